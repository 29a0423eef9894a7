"""A tagger that needs no training: each word's similarity to the image, and how common the word is.

    p(word | image) = σ(min(a z + b ln prior + c, 2 (z − z₀)))

z is the word's cosine in standard deviations from the cosines of ordinary words with the same image. Without the prior,
rare words that happen to be near win. The second term keeps the commonest from being sure by their prior alone.
"""

from collections.abc import Callable, Sequence

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.taggers.vocabulary import Vocabulary, built_in
from crosslens.model.tagger import Tagger

EmbedTexts = Callable[[Sequence[str]], Array]

# Chosen on Flickr8k's training split. There, z for "person" is under z₀ in more than 97% of the photos of dogs alone.
_A, _B, _C, _Z0 = 1.3, 0.7, -1.3, 2.2
_CONFIDENT = 0.5
_UNKNOWN_PRIOR = 0.02  # somebody who lists a word expects to see it
_NEAR_SYNONYMS = 0.78  # the cosine between two words, less what all words share


def zero_shot_tagger(id: str, name: str, vocabulary: Vocabulary, embed: EmbedTexts) -> Tagger:
    ordinary = built_in()
    vectors = embed(vocabulary.texts)
    reference = vectors if vocabulary == ordinary else embed(ordinary.texts[::14])
    priors = np.array(vocabulary.priors or [_UNKNOWN_PRIOR] * len(vectors))
    g = Graph(["images", vectors.shape[1]], np.float32)
    z = standard_scores(g, vectors, reference)
    odds = g("Add", g("Mul", z, _A), _B * np.log(priors) + _C)
    g.output("words", g("Sigmoid", g("Min", odds, g("Mul", g("Sub", z, _Z0), 2.0))))
    hidden_by = synonyms(vocabulary.words, vectors - reference.mean(0), priors, vocabulary.synonyms)
    return Tagger(id, name, vocabulary.words, g.serialize(), _CONFIDENT, hidden_by)


def standard_scores(g: Graph, vectors: Array, reference: Array) -> str:
    """z for each of `vectors`, against the mean and spread of the input's cosines with `reference`."""
    mean = reference.mean(0)
    cosines = g("MatMul", "input", g.half((vectors - mean).T))
    spread = cosines if reference is vectors else g("MatMul", "input", g.half((reference - mean).T))
    return g("Div", cosines, g("Add", g("Div", g("ReduceL2", spread, [1]), len(reference) ** 0.5), 1e-6))


def synonyms(words: list[str], centred: Array, priors: Array, groups: Sequence[Sequence[str]]) -> list[list[int]]:
    """For each word, its near-synonyms that are at least as common. The commoner one is what people filter by."""
    directions, place = unit(centred), {word: number for number, word in enumerate(words)}
    near = [
        set(np.flatnonzero(row > _NEAR_SYNONYMS).tolist())
        for start in range(0, len(words), 1024)
        for row in directions[start : start + 1024] @ directions.T
    ]
    for group in groups:
        for word in (known := {place[word] for word in group if word in place}):
            near[word] |= known
    return [
        sorted(other for other in near[word] - {word} if priors[other] >= priors[word]) for word in range(len(words))
    ]
