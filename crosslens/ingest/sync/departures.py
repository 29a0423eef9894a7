"""Takes pictures out of the results, and keeps what people said of them for their return."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crosslens.base.sequences import batches
from crosslens.ingest.items import Item
from crosslens.ingest.plan import Entry
from crosslens.store.conditions import Among, AnyOf
from crosslens.store.protocol import Store
from crosslens.store.record import UPLOADS, WAITING, WHEREABOUTS, Record

_READ = tuple(column for column in WAITING if column != "gone_at")


def set_aside(store: Store, records: Sequence[Record]) -> list[Record]:
    """Have the pictures wait for their files. Returns those that were still as they were read."""
    left = []
    for batch in batches(records, 512):
        leaving = _still_there(store, batch)
        store.put_waiting(leaving)  # first, so that an interruption loses nothing
        store.delete([record.id for record in leaving])
        left += leaving
    if left:
        store.refresh()
    return left


def withdraw(store: Store, records: Sequence[Record]) -> int:
    """Erase all that was derived from excluded pictures. Only what people said of them waits. Returns their number."""
    count = 0
    for batch in batches(records, 512):
        leaving = _still_there(store, batch)
        store.put_waiting([as_withdrawn(each) for each in leaving if each.said])
        count += store.delete([record.id for record in leaving])
    if count:
        store.erase_deleted()
    return count


def as_withdrawn(record: Record) -> Record:
    """What waits of an excluded picture."""
    kept = {column: getattr(record, column) for column in ("source", "path", "said", "sha256", "size", "copied_from")}
    return Record(record.id, gone_at=time.time(), **kept)


def bequests(store: Store, left: Sequence[Record]) -> list[Entry]:
    """Entries that pass what was said of each picture that has left to its one remaining copy, if that has nothing.

    So a move that is made in two steps, a copy now and a deletion later, keeps its fields as any other does.
    """
    entries: dict[str, Entry] = {}
    for batch in batches([record for record in left if record.said], 256):
        keys = ("sha256", "pixel_hash", "path")
        wanted = AnyOf([Among(key, [getattr(each, key) for each in batch if getattr(each, key)]) for key in keys])
        remaining = defaultdict(list)
        for other in store.scan([wanted], (*WHEREABOUTS, "said", "sha256", "pixel_hash")):
            if other.source not in (None, UPLOADS):
                for key in keys:
                    remaining[getattr(other, key)].append(other)
        for record in batch:
            # Two hosts on one share may each have written a record of one file.
            doubles = [other for other in remaining[record.path] if other.source != record.source]
            copies = remaining[record.sha256] or (remaining[record.pixel_hash] if record.pixel_hash else []) or doubles
            if len(copies) == 1 and not copies[0].said:
                heir = copies[0]
                item = Item(heir.id, heir.path or "", version=heir.version, path=heir.path)
                entries.setdefault(heir.id, Entry(item, heir.source, heir.mount, inherited=record.said))
    return list(entries.values())


def _still_there(store: Store, records: Sequence[Record]) -> list[Record]:
    """The records with all that waits of them, less any that another writer has moved or changed meanwhile."""
    now, current = time.time(), store.lookup([record.id for record in records], (*_READ, "version"))
    return [
        replace(current[record.id], gone_at=now)
        for record in records
        if record.id in current
        and (current[record.id].path, current[record.id].version) == (record.path, record.version)
    ]
