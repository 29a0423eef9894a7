"""The embedded store: a folder with a SQLite database, and a search matrix derived from it."""
