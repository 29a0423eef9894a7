"""Widens an annotation with its words' neighbours among word vectors (Smelik and Filchenkov 2016, §5.1)."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from crosslens.exporter.encoders.word_vectors import read_word_vectors
from crosslens.exporter.taggers.vocabulary import built_in

_LEAST_COSINE = 0.6


class Expander:
    """Suggests further tags for an image: the neighbours of its tags in a file of word vectors.

    It suggests only the tagger's own `tags` and the built-in ones. Other neighbours are often nothing that a picture
    could show, and are sometimes offensive.
    """

    def __init__(self, file: str, tags: Iterable[str]) -> None:
        self._allowed = {*tags, *built_in().words}
        self._neighbours = cache(self._nearest)
        self._vectors = read_word_vectors(Path(file).expanduser())

    def related(self, words: Sequence[str], each: int = 2) -> list[str]:
        """The tags to add to `words`: for each of them, up to `each` neighbours that aren't there already."""
        seen = dict.fromkeys(words)
        for word in filter(self._vectors.__contains__, words):
            # Only mutual ones: a vague word is near to many others, but they aren't the nearest to it.
            mutual = [other.lower() for other in self._neighbours(word) if word in self._neighbours(other)]
            seen |= dict.fromkeys([other for other in mutual if other in self._allowed and other not in seen][:each])
        return list(seen)[len(words) :]

    def _nearest(self, word: str) -> list[str]:
        return [neighbour for neighbour, cosine in self._vectors.most_similar(word, topn=6) if cosine >= _LEAST_COSINE]
