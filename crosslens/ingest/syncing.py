"""What folders and buckets share: comparing a listing with the index, and removing what has gone."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from crosslens.base.sequences import batches
from crosslens.ingest.items import Item, Skipped
from crosslens.ingest.moves import Moves
from crosslens.ingest.pipeline import Pipeline
from crosslens.store.conditions import Among, Condition
from crosslens.store.record import Record

Metadata = Mapping[str, Mapping[str, Any]]  # fields by path; a value of None clears that field
Stored = dict[str | None, Record]  # by path


class Sync:
    """One run over one source."""

    def __init__(self, pipeline: Pipeline, source: str, metadata: Metadata, prune: bool | None) -> None:
        self.pipeline, self.store, self.report = pipeline, pipeline.store, pipeline.report
        self.source, self.metadata = source, metadata
        self.removes = prune if prune is not None else not self.store.is_server
        self._insists = bool(prune)
        self.gone: dict[str, str | None] = {}  # by id: the place that may only be out of reach, if there is one

    def stored(self, where: Condition) -> Stored:
        columns = ("path", "version", "fields") if self.metadata else ("path", "version")
        return {record.path: record for record in self.store.scan([where, Among("source", [self.source])], columns)}

    def change(self, stored: Stored, path: str, version: str, row: Mapping[str, Any] | None) -> Item | None:
        """The file as an item, if it differs from its record. Takes that record out of `stored`."""
        old, fields = stored.pop(path, None), None
        if row is not None:
            merged = {**(old.fields if old else {}), **row}
            fields = {name: value for name, value in merged.items() if value is not None}
        if old and (old.version or "").partition("@")[0] == version and fields in (None, old.fields):
            self.report.unchanged += 1
            return None
        id = hashlib.sha256(os.fsencode(f"{self.source}\0{path}")).hexdigest()[:32]
        return Item(id, path, fields, version=version, path=path, source=self.source)

    def miss(self, record: Record, out_of_reach: str | None) -> None:
        self.gone[record.id] = None if self._insists else out_of_reach

    def remove(self, moves: Moves, why_spared: str) -> None:
        """After all else, so that a moved file has found its vector under its old path."""
        gone = {id: place for id, place in self.gone.items() if id not in moves.claimed} if self.removes else {}
        for place, count in Counter(filter(None, gone.values())).items():
            self.report.skipped.append(Skipped(place, f"{why_spared}; --prune removes its {count} from the index"))
        for ids in batches((id for id, place in gone.items() if not place), 512):
            self.report.removed += self.store.delete(ids)
        if self.report.removed:
            self.store.refresh()
