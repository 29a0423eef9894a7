"""Keeps an index in step with a source: which file is which picture, and what becomes of those that have gone."""
