"""Widens an annotation with its words' neighbours among word vectors (Smelik and Filchenkov 2016, §5.1)."""

from collections.abc import Sequence
from pathlib import Path

from crosslens.errors import InputError, needs_extra, reason

_MOST_VECTORS = 200_000  # such files list the commonest words first, and the rest make poor tags
_LEAST_COSINE = 0.6


class Expander:
    def __init__(self, file: Path) -> None:
        """`file` is in word2vec's format: binary if its name has `.bin`, or else text."""
        with needs_extra("wordvectors"):
            from gensim.models import KeyedVectors
        try:
            self._vectors = KeyedVectors.load_word2vec_format(
                str(file.absolute()), binary=".bin" in file.suffixes, limit=_MOST_VECTORS
            )
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"Can't read word vectors from {file} ({reason(error)}). Give word2vec's format."
            ) from error

    def related(self, words: Sequence[str], each: int = 2) -> list[str]:
        """The nearest neighbours of each word that aren't stop words, other forms of a word, or there already."""
        from crosslens.exporter.lemmas import STOP_WORDS, candidates

        seen, related = set(words), []
        for word in filter(self._vectors.__contains__, words):
            taken = 0
            for neighbour, cosine in self._vectors.most_similar(word, topn=10):
                forms = {neighbour := neighbour.lower(), *candidates(neighbour)}
                if taken < each and cosine >= _LEAST_COSINE and neighbour.isalpha() and not forms & (seen | STOP_WORDS):
                    related.append(neighbour)
                    seen |= forms
                    taken += 1
        return related
