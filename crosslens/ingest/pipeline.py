"""Takes entries through reading, planning and writing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import ImageError
from crosslens.ingest.embedding import embed_entries
from crosslens.ingest.items import Report, Skipped
from crosslens.ingest.plan import Entry, has_to_be_read, plan, said_after
from crosslens.ingest.writer import Writer
from crosslens.store.conditions import Among
from crosslens.store.protocol import OVERTAKEN, Store
from crosslens.store.record import COLUMNS, HISTORY, Record

Arrival = tuple[Entry, Record]  # with a record of all that is derived from its content
Identify = Callable[[list[Arrival]], list[Arrival]]  # gives entries the ids of the pictures that they turn out to be

_COMMIT_EVERY = 32  # images: what an interruption can cost
_TRIES = 10  # of a write that other writers keep overtaking


class Pipeline:
    """The writes of one run, and their report.

    open_writer: makes the index if need be. It isn't called until something has changed.
    """

    def __init__(self, store: Store, open_writer: Callable[[], Writer]) -> None:
        self.store, self.open_writer, self.report = store, open_writer, Report()
        self._has_written = False

    def add(self, entries: Iterable[Entry], total: int | None = None) -> None:
        """Write the entries that differ from their records. An image whose version is the same isn't read."""
        self.embed(self._to_be_read(entries), total)

    def embed(self, entries: Iterable[Entry], total: int | None = None, identify: Identify | None = None) -> None:
        """Read, embed and write the entries."""
        remaining = iter(entries)
        first = next(remaining, None)
        if first is None:
            return
        embedded = embed_entries(chain([first], remaining), self.open_writer().encoder, self.store)
        for batch in batches(progress(embedded, "Indexing", "images", total), _COMMIT_EVERY):
            arrived = []
            for entry, content in batch:
                if isinstance(content, ImageError):
                    self.report.skipped.append(Skipped(entry.item.path or entry.item.id, str(content)))
                else:
                    arrived.append((entry, content))
            self._commit(identify(arrived) if identify else arrived)

    def refresh(self) -> None:
        """Make what has been written searchable."""
        if self._has_written:
            self.store.refresh()
            self._has_written = False

    def _to_be_read(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """The entries whose images may have changed. Those of which only something new is said are written here."""
        for batch in batches(entries, _COMMIT_EVERY):
            stored = self.store.lookup([entry.item.id for entry in batch], ("version", "path", "said"))
            amended = []
            for entry in batch:
                old = stored.get(entry.item.id)
                if not old or has_to_be_read(old, entry.item):
                    stored.pop(entry.item.id, None)  # so that a later entry with this id follows it
                    yield entry
                elif said_after(old, entry) == old.said:
                    self.report.unchanged += 1
                else:
                    amended.append(entry)
            if amended:
                whole = self.store.lookup([entry.item.id for entry in amended], COLUMNS)
                self._commit([(entry, whole[entry.item.id]) for entry in amended if entry.item.id in whole])

    def _commit(self, arrived: Sequence[Arrival]) -> None:
        """Plan and write a batch. What another writer has changed meanwhile is planned again, so both count."""
        for tries_left in reversed(range(_TRIES)):
            if not arrived:
                return
            writer = self.open_writer()
            stored = self._stored_or_waiting([entry.item.id for entry, _ in arrived])
            planned = plan(arrived, stored)
            refused = writer.upsert([record for record, _ in planned.writes])
            self._has_written = True
            self.store.delete_waiting([id for id, old in stored.items() if old.gone_at and id not in refused])
            again = {id for id, why in refused.items() if why == OVERTAKEN and tries_left}
            self.report.skipped += planned.skipped
            for record, effect in planned.writes:
                if record.id not in refused:
                    self.report.include(Report(**{effect: 1}))  # type: ignore[arg-type]
                elif record.id not in again:
                    self.report.skipped.append(Skipped(record.path or record.id, refused[record.id]))
            arrived = [(entry, content) for entry, content in arrived if entry.item.id in again]

    def _stored_or_waiting(self, ids: list[str]) -> dict[str, Record]:
        stored = self.store.lookup(ids, ("path", "sha256", "said", *HISTORY))
        others = [id for id in ids if id not in stored]
        waiting = self.store.waiting([Among("id", others)]) if others else ()
        return {record.id: record for record in waiting} | stored
