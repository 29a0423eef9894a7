"""Decides what to write for each image. Nothing here reads a file or a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from crosslens.errors import InputError
from crosslens.ingest.items import Item, Skipped, checked_fields
from crosslens.store.record import Record, Said

_MOST_EARLIER_HASHES = 8

Effect = Literal["added", "updated", "moved", "unchanged"]  # the counter of `Report` that a write raises


@dataclass(frozen=True, slots=True)
class Entry:
    """An item on its way into the index, with what its source knows of it."""

    item: Item
    source: str | None = None
    mount: str | None = None
    amendments: Said = field(default_factory=Said)  # a table's row, which leaves the picture's other fields alone


@dataclass
class Plan:
    """The records to write for a batch of entries, each with its effect, and the entries that can't be written."""

    writes: list[tuple[Record, Effect]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def plan(arrived: Sequence[tuple[Entry, Record]], stored: Mapping[str, Record]) -> Plan:
    """What becomes of entries, each with a record of its content, given what is `stored` or waits under their ids."""
    planned, latest = Plan(), dict(stored)
    for entry, content in arrived:
        old = latest.get(entry.item.id)
        new = next_record(old, entry, content)
        try:
            if entry.amendments:  # within the limits by themselves, but perhaps not with the rest
                checked_fields(new.fields, "it")
        except InputError as error:
            planned.skipped.append(Skipped(new.path or new.id, str(error)))
            continue
        planned.writes.append((new, effect(old, new)))
        latest[new.id] = new
    return planned


def next_record(old: Record | None, entry: Entry, content: Record) -> Record:
    """A picture's record: what is derived from the content, where the entry says it is, and all that was said of it."""
    item, old = entry.item, old or Record(entry.item.id)
    earlier = [each for each in (old.sha256, *old.earlier_hashes) if each and each != content.sha256]
    return replace(
        content,
        id=item.id,
        source=entry.source,
        path=item.path,
        version=item.version,
        mount=entry.mount,
        said=said_after(old, entry),
        earlier_hashes=tuple(earlier[:_MOST_EARLIER_HASHES]) if entry.source else (),
        copied_from=old.copied_from,
        revision=old.revision,
    )


def said_after(old: Record, entry: Entry) -> Said:
    """What is said of a picture once the entry has had its say. An item's own fields replace all others."""
    said = old.said if entry.item.fields is None else Said(entry.item.fields)
    return said.amended(entry.amendments) if entry.amendments else said


def effect(old: Record | None, new: Record) -> Effect:
    """How a report counts a write. A picture that was waiting for its file is added again."""
    if old is None or old.gone_at is not None:
        return "added"
    if new.source and old.path != new.path:
        return "moved"
    return "unchanged" if (old.sha256, old.said) == (new.sha256, new.said) else "updated"


def has_to_be_read(old: Record | None, item: Item) -> bool:
    """Whether an item's image may be another than the stored one."""
    return old is None or item.version is None or (old.version, old.path) != (item.version, item.path)
