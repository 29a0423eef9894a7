"""`Model`: an encoder, a tagger and perhaps a head."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from crosslens.base.arrays import Array
from crosslens.base.identity import EncoderId, ModelId
from crosslens.model.encoder import Encoder, TextEncoder, embed_texts
from crosslens.model.families import Family, family_of
from crosslens.model.head import TEXT_ENCODER, Head, Side
from crosslens.model.tagger import Tagger, Tagging
from crosslens.model.text_encoders import open_text_encoder

if TYPE_CHECKING:
    from crosslens.media.images import ImageLike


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


@dataclass(frozen=True, eq=False)
class Model:
    """Finds its encoders when they are first needed: a text query through word vectors never needs the CNN."""

    encoder_id: EncoderId
    find_encoder: Callable[[EncoderId], Encoder]
    tagger_source: TaggerSource
    head: Head | None = None

    @property
    def id(self) -> ModelId:
        """Of its vectors: without the tagger."""
        return ModelId(self.encoder_id, None, self.head.id if self.head else None)

    @property
    def family(self) -> Family:
        """The levels that were tuned for its encoder."""
        return family_of(self.encoder_id)

    @property
    def encoder(self) -> Encoder:
        return self.find_encoder(self.encoder_id)

    @property
    def reads_text(self) -> bool:
        """An untrained CNN doesn't, and so has no tags either."""
        return bool(self.head) or self.encoder.reads_text

    @cached_property
    def text_encoder(self) -> TextEncoder:
        if self.head and (self.head.folder / TEXT_ENCODER).is_dir():
            return open_text_encoder(self.head.folder / TEXT_ENCODER)
        return self.find_encoder(self.head.text_encoder) if self.head else self.encoder

    @cached_property
    def tagger(self) -> Tagger:
        return self.tagger_source.load()

    @cached_property
    def query_features(self) -> Callable[[str], Array]:
        """As (1, dimensions). The latest are remembered, since paging, counting and explaining ask again."""
        return lru_cache(256)(lambda text: embed_texts(self.text_encoder, [text]))

    def vectors(self, side: Side, features: Array) -> Array:
        """What is searched, from an encoder's features."""
        return self.head.vectors(side, features) if self.head else features

    def embed_images(self, images: Iterable[ImageLike]) -> Array:
        """A unit float32 row for each path, bytes or Pillow image."""
        return self.vectors("image", self.encoder.embed_images(images))

    def embed_texts(self, texts: Iterable[str], truncate: bool = False) -> Array:
        """A unit float32 row for each text. One over the model's length is an error, unless `truncate`."""
        return self.vectors("text", embed_texts(self.text_encoder, texts, truncate))

    def tag(self, images: Iterable[ImageLike], k: int | None = None) -> list[Tagging]:
        """Each image's confident tags, or exactly `k` of them, and its topics."""
        features = self.encoder.embed_images(images)
        return self.tagger.tag(features, k)
