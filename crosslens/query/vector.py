"""Turns the parts of a query into the one unit vector that is searched for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.model.model import Model


@dataclass(frozen=True)
class QueryVector:
    """A query's vector, and those of its text and its example by themselves."""

    whole: Array
    text: Array | None
    example: Array | None
    is_steered: bool  # away from some words


def query_vector(model: Model, text: str | None, example: Array | None, exclude: Sequence[str]) -> QueryVector:
    """The text's vector, plus a share of the example's, less a share of the excluded texts', at unit length.

    example: an image's features, as (1, dimensions).
    """

    def text_vector(text: str) -> Array:
        return model.vectors("text", model.query_features(text))[0]

    levels = model.family.query
    of_text = text_vector(text) if text else None
    of_example = None if example is None else model.vectors("image", example)[0]
    parts = [weight * each for weight, each in ((1, of_text), (levels.image_weight, of_example)) if each is not None]
    if exclude:
        parts.append(-levels.exclude_weight * unit(np.sum([text_vector(each) for each in exclude], 0)))
    return QueryVector(unit(np.sum(parts, 0)), of_text, of_example, bool(exclude))
