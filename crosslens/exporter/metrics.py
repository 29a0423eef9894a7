"""Retrieval and tagging measures."""

from collections.abc import Sequence

import numpy as np

from crosslens.base.arrays import Array

Groups = Sequence[Sequence[int] | Array]

_BLOCK = 256  # queries that are scored at a time


def ranks(queries: Array, candidates: Array, relevant: Groups) -> list[Array]:
    """For each query, the ascending places, from 1, of its relevant candidates.

    queries: (q, d). candidates: (c, d). relevant: for each query, at least one index into the candidates.
    """
    found = []
    for start in range(0, len(queries), _BLOCK):
        block = slice(start, start + _BLOCK)
        for scores, wanted in zip(queries[block] @ candidates.T, relevant[block], strict=True):
            own = np.sort(scores[np.asarray(wanted)])[::-1]
            others = np.sort(np.delete(scores, np.asarray(wanted)))
            # A tie counts against the relevant result, so a model that scores everything alike gets nothing.
            found.append(np.arange(1, len(own) + 1) + len(others) - np.searchsorted(others, own))
    return found


def average_precision(places: Array) -> float:
    """The mean precision at the relevant results of one query, from their ascending places."""
    return float(np.mean(np.arange(1, len(places) + 1) / places)) if len(places) else 0.0


def retrieval(found: Sequence[Array]) -> dict[str, float]:
    """Mean average precision (MAP) and recall, from what `ranks` gives.

    MAP at 50 divides by the relevant results within the top 50, as Wang and Shi's does.
    """
    return {
        "map": float(np.mean([average_precision(places) for places in found])),
        "map@50": float(np.mean([average_precision(places[places <= 50]) for places in found])),
        **{f"recall@{k}": float(np.mean([places[0] <= k for places in found])) for k in (1, 5, 10)},
    }


def annotation(tags: Sequence[Sequence[str]], truth: Sequence[set[str]]) -> dict[str, float]:
    """Mean precision and mean recall over the images that have true words, and the F1 of those two means."""
    pairs = [
        (len(true.intersection(given)), len(given), len(true)) for given, true in zip(tags, truth, strict=True) if true
    ]
    hits, given, true = np.array(pairs or [(0, 1, 1)]).T
    precision, recall = float(np.mean(hits / given)), float(np.mean(hits / true))
    return {"precision@10": precision, "recall@10": recall, "f1@10": 2 * precision * recall / (precision + recall or 1)}
