"""Turns the parts of a query into the one unit vector that is searched for, and picks the rule for a good match."""

from collections.abc import Sequence

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.errors import InputError
from crosslens.model.families import UNKNOWN_FAMILY, GoodMatchRule
from crosslens.model.model import Model


def query_vector(model: Model, text: str | None, example: Array | None, exclude: Sequence[str]) -> Array:
    """The text's vector, plus a share of the example's, less a share of the excluded texts', at unit length.

    example: an image's features, as (1, dimensions).
    """

    def text_vector(text: str) -> Array:
        return model.vectors("text", model.query_features(text))[0]

    levels = model.family.query
    parts = []
    if text and text.strip():
        parts.append(text_vector(text))
    if example is not None:
        parts.append(levels.image_weight * model.vectors("image", example)[0])
    if exclude:
        unwanted = unit(np.sum([text_vector(each) for each in exclude], 0))
        parts.append(-levels.exclude_weight * unwanted)
    return unit(np.sum(parts, 0))


def good_match_rule(model: Model, text: str | None, example: Array | None, exclude: Sequence[str]) -> GoodMatchRule:
    """The rule that says which of this query's hits are good matches.

    A family's levels hold only for a query of one part, in the encoder's own space. A query of several parts, or one
    through a head that joins two different encoders, is judged as if the family were unknown: by its best hit alone.
    """
    has_several_parts = bool(exclude) or (bool(text) and example is not None)
    is_in_own_space = model.head is None or model.head.text_encoder == model.encoder_id
    family = model.family if is_in_own_space and not has_several_parts else UNKNOWN_FAMILY
    return family.good_text_match if example is None else family.good_image_match


def check_query(text: str | None, example: object) -> None:
    """Refuse a query that has neither words nor an example image."""
    if not (text and text.strip()) and example is None:
        raise InputError("The query is empty. Give some words, such as 'a dog in the snow', or an example image.")
