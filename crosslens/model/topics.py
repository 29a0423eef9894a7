"""A fitted topic model at run time: Φ, and θ for a new document."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.words import words as plain_words

DOCUMENT_WORDS = 15  # an image's pseudo-document is its likeliest tags
_PASSES = 20  # of EM, for a new document
_LEAST_WEIGHT = 0.2  # of any topic of an image but its strongest
_MOST_TOPICS = 3  # of an image


@dataclass(frozen=True)
class Topics:
    """A tagger's topic model. Φ holds each topic's words, and θ is the mix of topics in one image or text.

    A word is its number in the tagger's list of words.
    """

    names: list[str]
    phi: Array  # (words, topics): p(w|t)
    idf: Array  # (words,): the inverse document frequency
    forms: dict[str, int]  # each word as texts spell it: "dogs" is the word "dog"
    learned: bool  # whether the tagger's graph gives θ; if not, it is folded in from the image's tags

    def fold_in(self, words: Array, counts: Array) -> Array:
        """θ as (documents, topics), by EM with Φ held fixed. words, counts: (documents, length).

        A document with no word of any topic gets all zeros.
        """
        phi, weights = self.phi[words], counts * self.idf[words]
        theta: Array = np.ones((len(words), len(self.names)), np.float32)
        for _ in range(_PASSES):
            ratio = weights / (np.einsum("dwt,dt->dw", phi, theta) + 1e-20)
            theta = theta * np.einsum("dwt,dw->dt", phi, ratio)
            theta /= theta.sum(1, keepdims=True) + 1e-20
        return theta

    def count_words(self, text: str) -> tuple[Array, Array]:
        """The known words of a text, and how often each occurs."""
        parts = plain_words(text).split()
        phrases = (" ".join(parts[start : start + n]) for n in (1, 2, 3) for start in range(len(parts) - n + 1))
        counts = Counter(self.forms[phrase] for phrase in phrases if phrase in self.forms)
        return np.array(list(counts), int), np.array(list(counts.values()), np.float32)

    def of_text(self, text: str) -> Array:
        """θ of a text, as (topics,)."""
        words, counts = self.count_words(text)
        theta: Array = self.fold_in(words[None], counts[None])[0]
        return theta


def pseudo_documents(scores: Array) -> tuple[Array, Array]:
    """A document for each image, made of its likeliest tags, so that a topic model can read images like texts.

    scores: a tagger's probabilities, as (images, words). Returns words and counts, each as (images, length).
    """
    length = min(DOCUMENT_WORDS, scores.shape[1])
    words = np.argpartition(-scores, length - 1, axis=1)[:, :length]
    return words, np.take_along_axis(scores, words, 1) ** 2  # squared, so that guesses count for little


def main_topics(theta: Array, most: int = _MOST_TOPICS, least: float = _LEAST_WEIGHT) -> list[int]:
    """The strongest topic, and any others that weigh enough."""
    order = np.argsort(-theta, kind="stable")[:most]
    return [int(topic) for place, topic in enumerate(order) if theta[topic] > (least if place else 0)]
