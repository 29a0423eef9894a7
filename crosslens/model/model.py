"""`Model`: an encoder and a tagger."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from crosslens.arrays import Array
from crosslens.model.encoder import Encoder
from crosslens.model.tagger import Tagger, Tagging

if TYPE_CHECKING:
    from crosslens.model.images import ImageLike


@dataclass(frozen=True)
class TaggerSource:
    """A tagger before it is loaded, which for a new vocabulary takes a minute."""

    id: Callable[[], str]
    load: Callable[[], Tagger]
    is_ready: Callable[[], bool]
    is_default: bool = False  # an index's own tagger goes before it

    @classmethod
    def of(cls, tagger: Tagger) -> TaggerSource:
        return cls(lambda: tagger.id, lambda: tagger, lambda: True)


class Model:
    def __init__(self, encoder: Encoder, tagger_source: TaggerSource) -> None:
        self.encoder, self.tagger_source = encoder, tagger_source

    @cached_property
    def tagger(self) -> Tagger:
        return self.tagger_source.load()

    def embed_images(self, images: Iterable[ImageLike]) -> Array:
        """A unit float32 row for each path, bytes or Pillow image."""
        return self.encoder.embed_images(images)

    def embed_texts(self, texts: Iterable[str], truncate: bool = False) -> Array:
        """A unit float32 row for each text. One over the model's length is an error, unless `truncate`."""
        return self.encoder.embed_texts(texts, truncate)

    def tag(self, images: Iterable[ImageLike], k: int | None = None) -> list[Tagging]:
        """Each image's confident tags, or exactly `k` of them, and its topics."""
        features = self.embed_images(images)
        return self.tagger.tag(features, k)
