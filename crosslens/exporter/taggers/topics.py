"""A fitted Φ as the topics of a tagger: named, and ready for new texts."""

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.words import words as plain_words
from crosslens.exporter.taggers.lemmas import spellings
from crosslens.model.tagger import Tagger
from crosslens.model.topics import Topics

_NAME_WORDS = 3


def as_topics(tagger: Tagger, phi: Array, idf: Array, learned: bool) -> Topics:
    names: list[str] = []
    for column in phi.T / np.sqrt(idf):  # between the words that set a topic apart and those that its images share
        ranked = [int(word) for word in np.argsort(-column, kind="stable")[:20] if column[word] > column.max() / 50]
        words: list[str] = []
        for word in tagger.distinct(ranked):
            if set(tagger.words[word].split()).isdisjoint(" ".join(words).split()):  # not "race, car, race car"
                words.append(tagger.words[word])
        choices = [" ".join(words[:length]) for length in range(_NAME_WORDS, 2 * _NAME_WORDS)]
        names.append(next(name for name in [*choices, f"{choices[0]} {len(names) + 1}"] if name not in names))
    used = [(word, tagger.words[word]) for word in np.flatnonzero(phi.any(1)).tolist()]
    forms = {plain_words(form): word for word, lemma in used for form in sorted(spellings(lemma))}
    return Topics(names, phi, idf, forms | {plain_words(lemma): word for word, lemma in used}, learned)
