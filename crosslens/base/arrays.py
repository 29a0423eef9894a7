"""The array type, and the two operations on vectors that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit(vectors: Array) -> Array:
    """Scale each row to length 1, as float32."""
    vectors = np.asarray(vectors, np.float32)
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def best_by_cosine(features: Array, vector: Array, k: int) -> list[tuple[int, float]]:
    """The places and cosines of the k rows nearest to a unit vector. Equal rows score the same and keep their order."""
    scores = np.einsum("ij,j->i", unit(features), vector).clip(-1, 1)
    return [(int(place), float(scores[place])) for place in np.argsort(-scores, kind="stable")[:k]]
