"""`crosslens serve`: the search page and the HTTP API. Parse, call, answer."""
