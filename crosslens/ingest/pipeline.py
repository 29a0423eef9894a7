"""Brings a store up to date with some items."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import ImageError
from crosslens.ingest.embedding import Embedded, embed_items
from crosslens.ingest.items import Item, Report, Skipped
from crosslens.ingest.moves import Moves
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder
from crosslens.store.conditions import Among
from crosslens.store.protocol import Store
from crosslens.store.record import COLUMNS, Record

Spread = Callable[[list[Item]], Iterable[Report]]  # has other machines write them

_COMMIT_EVERY = 32  # images: what an interruption can cost


class Pipeline:
    """One run. `prepare` opens the model and the index for writing, and isn't called until something has changed."""

    def __init__(
        self, store: Store, prepare: Callable[[], tuple[Encoder, Writer]], spread: Spread | None = None
    ) -> None:
        self.store, self.report = store, Report()
        self._prepare, self._spread = prepare, spread

    def run(self, items: Iterable[Item], total: int | None = None, moves: Moves | None = None) -> None:
        """Write the items, and make them searchable."""
        if self._spread and moves:  # the items of a listing, which any worker can open
            listed = list(items)
            items = [item for item in listed if moves.may_have_moved(item)]  # these need no embedding
            if others := [item for item in listed if not moves.may_have_moved(item)]:
                self._prepare()
                for report in self._spread(others):
                    self.report.include(report)
                self.store.refresh()
            total = len(items)
        if self.write(items, total, moves):
            self.store.refresh()

    def write(self, items: Iterable[Item], total: int | None = None, moves: Moves | None = None) -> bool:
        """Returns whether any had changed."""
        changed = self._changed(items)
        if (first := next(changed, None)) is None:
            return False
        encoder, writer = self._prepare()
        embedded = embed_items(chain([first], changed), encoder, self.store)
        for batch in batches(progress(embedded, "Indexing", "images", total), _COMMIT_EVERY):
            self._commit(batch, writer, moves)
        return True

    def _changed(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items that have to be read. Where only the fields differ, they are rewritten here."""
        for batch in batches(items, _COMMIT_EVERY):
            stored = self.store.lookup([item.id for item in batch], ("version", "path", "fields"))
            described = {}
            for item in batch:
                old = stored.get(item.id)
                if not old or item.version is None or (old.version, old.path) != (item.version, item.path):
                    stored.pop(item.id, None)
                    yield item
                elif item.fields is None or item.fields == old.fields:
                    self.report.unchanged += 1
                else:
                    described[item.id] = item.fields
            if described:
                self._rewrite_fields(described)
                self.report.updated += len(described)

    def _rewrite_fields(self, fields: Mapping[str, Mapping[str, object]]) -> None:
        records = self.store.lookup(list(fields), COLUMNS).values()
        self._upsert([replace(record, fields=fields[record.id], stamp=None) for record in records], self._prepare()[1])
        self.store.refresh()

    def _commit(self, batch: list[Embedded], writer: Writer, moves: Moves | None) -> None:
        stored = self.store.lookup([item.id for item, _ in batch], ("sha256", "version", "fields"))
        # Hosts that mount one share see the same file at the same path. It is one image, and stays with the first.
        paths = [item.path for item, _ in batch if item.source and item.path and item.id not in stored]
        others = self.store.scan([Among("path", paths)], ("source", "path", "sha256", "fields")) if paths else ()
        shared = {(record.path, record.sha256): record for record in others if record.source}
        records = []
        for item, record in batch:
            if isinstance(record, ImageError):
                self.report.skipped.append(Skipped(item.path or item.id, str(record)))
            elif item.source and (first := shared.get((record.path, record.sha256))):
                stored[first.id] = first
                records.append(
                    replace(record, id=first.id, source=first.source, fields={**first.fields, **record.fields})
                )
            else:
                keep = item.fields is None and item.id in stored
                records.append(replace(record, fields=stored[item.id].fields) if keep else record)
        arrived = [each for each in records if each.id not in stored or stored[each.id].version is None]
        origins = moves.origins(arrived) if moves else {}
        records = [replace(r, fields={**origins[r.id].fields, **r.fields}) if r.id in origins else r for r in records]
        leaving = {id: old for id, old in origins.items() if moves and moves.claim(old)}
        moved = self._hand_over(records, leaving, writer) if leaving else set()
        for record in self._upsert(records, writer):
            old, stored[record.id] = stored.get(record.id), record
            if record.id in moved:
                self.report.moved += 1
            elif old is None:
                self.report.added += 1
            elif (old.sha256, old.fields) == (record.sha256, record.fields):
                self.report.unchanged += 1
            else:
                self.report.updated += 1

    def _hand_over(self, records: list[Record], origins: Mapping[str, Record], writer: Writer) -> set[str]:
        """The new records stand, without a version, before the old ones go. So an interrupted move resumes."""
        moved = origins.keys() - writer.upsert([replace(each, version=None) for each in records if each.id in origins])
        self.store.delete([origins[id].id for id in moved])
        return moved

    def _upsert(self, records: list[Record], writer: Writer) -> list[Record]:
        refused = writer.upsert(records)
        self.report.skipped += [
            Skipped(each.path or each.id, refused[each.id]) for each in records if each.id in refused
        ]
        return [record for record in records if record.id not in refused]
