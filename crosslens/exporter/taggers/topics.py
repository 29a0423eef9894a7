"""A fitted Φ as the topics of a tagger: named, and ready for new texts."""

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.words import words as plain_words
from crosslens.exporter.taggers.lemmas import spellings
from crosslens.model.tagger import Tagger
from crosslens.model.topics import Topics

_NAME_WORDS = 3


def as_topics(tagger: Tagger, phi: Array, idf: Array, learned: bool) -> Topics:
    """The `Topics` for a Φ over the tagger's words. learned: whether the tagger's graph gives θ."""
    return Topics(_topic_names(tagger, phi, idf), phi, idf, _word_forms(tagger, phi), learned)


def _topic_names(tagger: Tagger, phi: Array, idf: Array) -> list[str]:
    """A distinct name for each topic: its three leading words, or more where another topic has the same three."""
    names: list[str] = []
    # Dividing by √idf strikes a balance between the words that set a topic apart and those that its images share.
    for weights in phi.T / np.sqrt(idf):
        ranked = [int(word) for word in np.argsort(-weights, kind="stable")[:20] if weights[word] > weights.max() / 50]
        words: list[str] = []
        for word in tagger.distinct(ranked):
            if set(tagger.words[word].split()).isdisjoint(" ".join(words).split()):  # not "race, car, race car"
                words.append(tagger.words[word])
        choices = [" ".join(words[:length]) for length in range(_NAME_WORDS, 2 * _NAME_WORDS)]
        choices.append(f"{choices[0]} {len(names) + 1}")
        names.append(next(name for name in choices if name not in names))
    return names


def _word_forms(tagger: Tagger, phi: Array) -> dict[str, int]:
    """From every spelling of a word of some topic to that word's number. A word's own spelling goes before others'."""
    used = [(word, tagger.words[word]) for word in np.flatnonzero(phi.any(1)).tolist()]
    inflected = {plain_words(form): word for word, lemma in used for form in sorted(spellings(lemma))}
    return inflected | {plain_words(lemma): word for word, lemma in used}
