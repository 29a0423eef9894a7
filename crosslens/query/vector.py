"""A query's texts and images as one unit vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslens.arrays import Array, unit
from crosslens.errors import InputError
from crosslens.model.model import Model

if TYPE_CHECKING:
    from crosslens.model.images import ImageLike

# Cosines between images spread about four times as widely as those of a text.
# Both weights were chosen on Flickr8k's training split.
_IMAGE_WEIGHT = 0.25
_EXCLUDE_WEIGHT = 0.5


def query_vector(model: Model, text: str | None, image: ImageLike | None, exclude: Sequence[str]) -> Array:
    wanted = [text] if text and text.strip() else []
    parts = list(model.embed_texts(wanted)) if wanted else []
    if image is not None:
        parts.append(_IMAGE_WEIGHT * model.embed_images([image])[0])
    if exclude:
        parts.append(-_EXCLUDE_WEIGHT * unit(model.embed_texts(exclude).sum(0)))
    return unit(np.sum(parts, 0))


def check_query(text: str | None, image: ImageLike | None) -> None:
    if not (text and text.strip()) and image is None:
        raise InputError(
            "The query is empty. Give some words, such as 'a dog in the snow', or an example with --image."
        )
