"""Retrieval and tagging measures."""

from collections.abc import Sequence

import numpy as np

from crosslens.arrays import Array


def retrieval(queries: Array, candidates: Array, relevant: Sequence[Sequence[int]]) -> dict[str, float]:
    """Mean average precision over the whole ranking, and the share of queries with a relevant result in the top k.

    queries: (q, d). candidates: (c, d). relevant: for each query, at least one index into the candidates.
    """
    first, precision = [], []
    for start in range(0, len(queries), 256):
        for scores, wanted in zip(queries[start : start + 256] @ candidates.T, relevant[start:], strict=False):
            others = np.sort(np.delete(scores, wanted))
            found = np.arange(1, len(wanted) + 1)
            # A tie counts against the relevant result, so a model that scores everything alike gets nothing.
            ranks = found + len(others) - np.searchsorted(others, np.sort(scores[list(wanted)])[::-1])
            first.append(ranks[0])
            precision.append(np.mean(found / ranks))
    recalls = {f"recall@{k}": float(np.mean(np.array(first) <= k)) for k in (1, 5, 10)}
    return {"map": float(np.mean(precision)), **recalls}


def annotation(tags: Sequence[Sequence[str]], truth: Sequence[set[str]]) -> dict[str, float]:
    """Mean precision and mean recall over the images that have true words, and the F1 of those two means."""
    pairs = [
        (len(true.intersection(given)), len(given), len(true)) for given, true in zip(tags, truth, strict=True) if true
    ]
    hits, given, true = np.array(pairs or [(0, 1, 1)]).T
    precision, recall = float(np.mean(hits / given)), float(np.mean(hits / true))
    return {"precision@10": precision, "recall@10": recall, "f1@10": 2 * precision * recall / (precision + recall or 1)}
