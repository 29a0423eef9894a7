"""Texts ranked for an image."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crosslens.base.arrays import best_by_cosine
from crosslens.base.sequences import as_list
from crosslens.errors import InputError
from crosslens.model.model import Model
from crosslens.store.conditions import Has
from crosslens.store.protocol import Store
from crosslens.store.record import FIELDS
from crosslens.store.searchable import field_values

if TYPE_CHECKING:
    from crosslens.media.images import ImageLike


@dataclass(frozen=True)
class Description:
    """A text, and how well it fits an image."""

    text: str
    score: float  # the cosine to the image


def describe(store: Store, model: Model, image: ImageLike, k: int, texts: Iterable[str] | None) -> list[Description]:
    """The `k` texts nearest to an image: of these, or else of the index's captions."""
    from crosslens.exporter.feature_cache import text_vectors

    listed = _captions(store) if texts is None else list(dict.fromkeys(filter(str.strip, as_list(texts))))
    if not listed:
        raise InputError("There are no texts to rank. Give some with --texts, or index captions with --metadata.")
    (vector,) = model.embed_images([image])
    vectors = model.vectors("text", text_vectors(listed, model.text_encoder))
    return [Description(listed[place], score) for place, score in best_by_cosine(vectors, vector, k)]


def _captions(store: Store) -> list[str]:
    values = (value for record in store.scan([Has("fields.caption")], FIELDS) for value in field_values(record))
    return sorted({value.text for value in values if value.name == "caption" and value.text})
