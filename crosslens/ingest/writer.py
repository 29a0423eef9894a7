"""Writes records with the tags of whichever tagger the index has at that moment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from crosslens.errors import ModelChangedError
from crosslens.identity import ModelId
from crosslens.model.tagger import Tagger
from crosslens.progress import progress
from crosslens.store.conditions import Among, Not, Where
from crosslens.store.protocol import Store, batches
from crosslens.store.record import Record

T = TypeVar("T")


def tagged(records: Sequence[Record], tagger: Tagger | None) -> list[Record]:
    if not tagger or not records:
        return [replace(record, tagger=None, tags=(), topics=()) for record in records]
    return [
        replace(
            record, tagger=tagger.id, tags=tuple(t.word for t in each.tags), topics=tuple(t.name for t in each.topics)
        )
        for record, each in zip(records, tagger.tag(np.array([record.features for record in records])), strict=True)
    ]


def untagged(model: ModelId) -> Where:
    return [Not(Among("tagger", [model.tagger]))] if model.tagger else []


class Writer:
    def __init__(self, store: Store, model: ModelId) -> None:
        self.store, self.model = store, model
        self._tagger: Tagger | None = None

    @property
    def tagger(self) -> Tagger | None:
        if not self.model.tagger:
            return None
        if not self._tagger or self._tagger.id != self.model.tagger:
            self._tagger = Tagger.unpack(self.store.tagger(self.model.tagger))
        return self._tagger

    def upsert(self, records: Sequence[Record]) -> dict[str, str]:
        return self._under_current_model(lambda: self.store.upsert(tagged(records, self.tagger), self.model))

    def tag_the_rest(self) -> None:
        """Tag, from their stored features, the records that were written before the index had its tagger."""
        if total := self.store.count(where := untagged(self.model)):
            ids = [record.id for record in self.store.scan(where, ())]
            for batch in batches(progress(ids, "Tagging", "images", total), 512):
                self._under_current_model(lambda batch=batch: self._retag(batch))  # type: ignore[misc]
            self.store.refresh()

    def apply(self, tagger: Tagger) -> None:
        """Make it the index's tagger, for all records."""
        if tagger.id != self.model.tagger:
            new = replace(self.model, tagger=tagger.id)
            self.store.switch(self.model, new, tagger.pack(), lambda records: tagged(records, tagger))
            self.model, self._tagger = new, tagger
        self.tag_the_rest()

    def _retag(self, ids: list[str]) -> None:
        records = self.store.scan([Among("id", ids)], ("sha256", "features"))
        self.store.update_tags(tagged(list(records), self.tagger), self.model)

    def _under_current_model(self, write: Callable[[], T]) -> T:
        """A write that a change of tagger overtook is made again. Features stay good as long as the encoder does."""
        while True:
            try:
                return write()
            except ModelChangedError:
                current = self.store.model()
                if not current or current == self.model or current.encoder != self.model.encoder:
                    raise
                self.model = current
