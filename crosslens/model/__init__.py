"""A model at run time: its encoder, head and tagger, and finding one that is already built."""
