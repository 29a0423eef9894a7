"""A query's texts and example as one unit vector."""

from collections.abc import Sequence

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.errors import InputError
from crosslens.model.families import GoodMatchRule
from crosslens.model.model import Model

# All chosen on Flickr8k's training split. Cosines between images spread about four times as widely as those of a text.
_IMAGE_WEIGHT = 0.25
_EXCLUDE_WEIGHT = 0.5
_TEXT_BAR = GoodMatchRule(min_top_score=0.088, min_score=0.07, min_share_of_top=0.65)
_IMAGE_BAR = GoodMatchRule(min_score=0.72)


def query_vector(model: Model, text: str | None, example: Array | None, exclude: Sequence[str]) -> Array:
    """example: an image's features, as (1, dimensions)."""

    def vector(text: str) -> Array:
        return model.vectors("text", model.query_features(text))[0]

    parts = [vector(text)] if text and text.strip() else []
    if example is not None:
        parts.append(_IMAGE_WEIGHT * model.vectors("image", example)[0])
    if exclude:
        parts.append(-_EXCLUDE_WEIGHT * unit(np.sum([vector(each) for each in exclude], 0)))
    return unit(np.sum(parts, 0))


def good_match_rule(model: Model, text: str | None, example: Array | None, exclude: Sequence[str]) -> GoodMatchRule:
    """Only a plain query in SigLIP's own space has a known level. Others are judged by their best hit alone."""
    if exclude or (text and example is not None) or (model.head and model.head.text_encoder != model.encoder_id):
        return GoodMatchRule(min_share_of_top=0.65 if example is None else 0.85)
    return _TEXT_BAR if example is None else _IMAGE_BAR


def check_query(text: str | None, example: object) -> None:
    if not (text and text.strip()) and example is None:
        raise InputError("The query is empty. Give some words, such as 'a dog in the snow', or an example image.")
