"""English words that say nothing of a picture."""

from importlib.resources import files

STOP_WORDS = frozenset(files(__package__).joinpath("stop_words.txt").read_text("utf-8").split())
