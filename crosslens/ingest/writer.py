"""Writes records with the tags and vectors of whichever tagger and head the index has at that moment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import numpy as np

from crosslens.base.identity import EncoderId, ModelId
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import ModelChangedError
from crosslens.model.head import Head
from crosslens.model.tagger import Tagger
from crosslens.store.conditions import Among, Not, Where
from crosslens.store.protocol import Parts, Store
from crosslens.store.record import Record

T = TypeVar("T")


def derived(records: Sequence[Record], tagger: Tagger | None, head: Head | None = None) -> list[Record]:
    """The records with all that follows from their features."""
    if not tagger or not records:
        return [replace(record, tagger=None, tags=(), topics=(), vector=None) for record in records]
    features = np.array([record.features for record in records])
    vectors = head.vectors("image", features).astype(np.float16) if head else [None] * len(records)
    return [
        replace(
            record,
            tagger=tagger.id,
            tags=tuple(tag.word for tag in each.tags),
            topics=tuple(topic.name for topic in each.topics),
            vector=vector,
        )
        for record, each, vector in zip(records, tagger.tag(features), vectors, strict=True)
    ]


def untagged(model: ModelId) -> Where:
    return [Not(Among("tagger", [model.tagger]))] if model.tagger else []


def parts_of(encoder: EncoderId, tagger: Tagger | None, head: Head | None) -> tuple[ModelId, Parts]:
    parts = ({tagger.id: tagger.pack()} if tagger else {}) | ({head.id.id: head.packed} if head else {})
    return ModelId(encoder, tagger.id if tagger else None, head.id if head else None), parts


def head_of(store: Store, model: ModelId) -> Head | None:
    head = model.head
    return Head.unpacked(head, lambda: store.part(head.id)) if head else None


class Writer:
    def __init__(self, store: Store, model: ModelId) -> None:
        self.store, self.model = store, model
        self._tagger_of = lru_cache(1)(lambda id: Tagger.unpack(store.part(id)) if id else None)
        self._head_of = lru_cache(1)(lambda model: head_of(store, model))

    @property
    def tagger(self) -> Tagger | None:
        return self._tagger_of(self.model.tagger)

    @property
    def head(self) -> Head | None:
        return self._head_of(self.model)

    def upsert(self, records: Sequence[Record]) -> dict[str, str]:
        return self._under_current_model(
            lambda model: self.store.upsert(derived(records, self.tagger, self.head), model)
        )

    def tag_the_rest(self) -> None:
        """Tag, from their stored features, the records that were written before the index had its tagger."""
        if self.model.tagger and (ids := [record.id for record in self.store.scan(untagged(self.model), ())]):
            for batch in batches(progress(ids, "Tagging", "images"), 512):
                self._under_current_model(lambda model, batch=batch: self._retag(batch, model))  # type: ignore[misc]
            self.store.refresh()

    def apply(self, tagger: Tagger, head: Head | None) -> None:
        """Make them the index's tagger and head, for all records."""
        if (tagger.id, head and head.id) != (self.model.tagger, self.model.head):
            new, parts = parts_of(self.model.encoder, tagger, head)
            self.store.switch(self.model, new, parts, lambda records: derived(records, tagger, head))
            self.model = new
        self.tag_the_rest()

    def _retag(self, ids: list[str], model: ModelId) -> None:
        records = self.store.scan([Among("id", ids)], ("sha256", "features"))
        self.store.update_tags(derived(list(records), self.tagger, self.head), model)

    def _under_current_model(self, write: Callable[[ModelId], T]) -> T:
        """A write that a change of model overtook is made again. Features stay good as long as the encoder does."""
        while True:
            used = self.model
            try:
                return write(used)
            except ModelChangedError:
                current = self.store.model()
                if not current or current == used or current.encoder != used.encoder:
                    raise
                self.model = current
