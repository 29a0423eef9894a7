"""From files to pictures and words: listing, decoding, and reading tables."""
