"""Taggers and their topics: zero-shot, learned, and ARTM."""
