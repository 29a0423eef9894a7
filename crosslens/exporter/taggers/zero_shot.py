"""A tagger that needs no training. It goes by each word's similarity to the image, and by how common the word is.

    p(word | image) = σ(min(a z + b ln prior + c, 2 (z − z₀)))

z is the word's cosine with the image, in standard deviations from the cosines of everyday words with the same image.
Without the prior, rare words that happen to be near would win. The second term keeps the commonest words from being
sure by their prior alone. a, b, c and z₀ are the `TagLevels` of the encoder's family.
"""

from collections.abc import Callable, Sequence

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.taggers.vocabulary import Vocabulary, built_in
from crosslens.model.families import TagLevels
from crosslens.model.tagger import Tagger

EmbedTexts = Callable[[Sequence[str]], Array]

_CONFIDENT = 0.5
_UNKNOWN_PRIOR = 0.02  # for a vocabulary without priors: somebody who lists a word expects to see it
_EVERYDAY_STEP = 14
_BLOCK = 1024  # words that are compared with all others at a time


def everyday_texts() -> list[str]:
    """An even sample of the built-in vocabulary, whose vectors show what all texts have in common."""
    return built_in().texts[::_EVERYDAY_STEP]


def zero_shot_tagger(id: str, name: str, vocabulary: Vocabulary, embed: EmbedTexts, levels: TagLevels) -> Tagger:
    """The tagger for a vocabulary, with the equation above as its graph."""
    vectors = embed(vocabulary.texts)
    reference = vectors if vocabulary == built_in() else embed(everyday_texts())
    priors = np.array(vocabulary.priors or [_UNKNOWN_PRIOR] * len(vectors))

    g = Graph(["images", vectors.shape[1]], np.float32)
    z = standard_scores(g, vectors, reference)
    log_odds = g("Add", g("Mul", z, levels.similarity_weight), levels.prior_weight * np.log(priors) + levels.bias)
    ceiling = g("Mul", g("Sub", z, levels.min_similarity), 2.0)
    g.output("words", g("Sigmoid", g("Min", log_odds, ceiling)))

    centred = vectors - reference.mean(0)
    hidden_by = commoner_synonyms(vocabulary.words, centred, priors, vocabulary.synonyms, levels.synonym_cosine)
    return Tagger(id, name, vocabulary.words, g.serialize(), _CONFIDENT, hidden_by)


def standard_scores(g: Graph, vectors: Array, reference: Array) -> str:
    """Add to the graph z for each of `vectors`, by the mean and spread of the input's cosines with `reference`."""
    mean = reference.mean(0)
    cosines = g("MatMul", "input", g.fp16_constant((vectors - mean).T))
    reference_cosines = cosines if reference is vectors else g("MatMul", "input", g.fp16_constant((reference - mean).T))
    spread = g("Div", g("ReduceL2", reference_cosines, [1]), len(reference) ** 0.5)
    return g("Div", cosines, g("Add", spread, 1e-6))


def commoner_synonyms(
    words: list[str], centred: Array, priors: Array, groups: Sequence[Sequence[str]], min_cosine: float
) -> list[list[int]]:
    """For each word, its near-synonyms that are at least as common. They hide it, since people filter by those.

    centred: (words, dimensions), the words' vectors less what all words share.
    groups: lists of words that are synonyms whatever their vectors say.
    """
    directions = unit(centred)
    near = [
        set(np.flatnonzero(cosines > min_cosine).tolist())
        for start in range(0, len(words), _BLOCK)
        for cosines in directions[start : start + _BLOCK] @ directions.T
    ]
    number_of = {word: number for number, word in enumerate(words)}
    for group in groups:
        members = {number_of[word] for word in group if word in number_of}
        for word in members:
            near[word] |= members
    return [
        sorted(other for other in near[word] - {word} if priors[other] >= priors[word]) for word in range(len(words))
    ]
