"""Tells a file that was moved from one that is new, and a deleted file from one on a drive that isn't mounted."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import takewhile

from crosslens.base.sequences import batches
from crosslens.ingest.items import Item
from crosslens.store.conditions import Among, Condition, Not, Prefix
from crosslens.store.protocol import Store
from crosslens.store.record import Record, file_name

_READ = ("path", "version", "sha256", "fields")


class Moves:
    def __init__(
        self, store: Store, source: str, folders: Sequence[str] | None, gone: Sequence[str], removes: bool
    ) -> None:
        """gone: the ids of files that have left the listed `folders`. removes: whether their records may go.

        A bucket has no `folders`, and only its listed objects are known to have gone.
        """
        self._store, self._removes, self._looks_elsewhere = store, removes, folders is not None
        self._elsewhere: list[Condition] = [
            Among("source", [source]),
            *(Not(Prefix("path", os.path.join(f, ""))) for f in (folders or ())[:100]),
        ]
        self._left: dict[str | None, list[Record]] = {}  # by content
        self._listed, self._asked = set(gone), set[str]()
        self.claimed: set[str] = set()
        for ids in batches(gone, 1024):
            for record in store.lookup(ids, _READ).values():
                self._left.setdefault(record.sha256, []).append(record)

    @cached_property
    def _sizes(self) -> set[str]:
        return {_size(old.version) for left in self._left.values() for old in left}

    def may_have_moved(self, item: Item) -> bool:
        return _size(item.version) in self._sizes

    def origins(self, arrived: Sequence[Record]) -> dict[str, Record]:
        """By the id of a new record, the one that it takes over from: the same content, whose file has gone.

        Outside the listed folders, and where nothing is removed, the name has to be the same too.
        """
        hashes = {record.sha256 for record in arrived if record.sha256 and self._looks_elsewhere} - self._asked
        self._asked |= hashes
        for old in self._store.scan([Among("sha256", list(hashes)), *self._elsewhere], _READ) if hashes else ():
            if old.id not in self._listed and not os.path.lexists(old.path or ""):
                self._left.setdefault(old.sha256, []).append(old)
        found = {}
        for new in arrived:
            left = self._left.get(new.sha256, [])
            named = [old for old in left if file_name(old) == file_name(new)]
            if fitting := named or [old for old in left if self._removes and old.id in self._listed]:
                found[new.id] = max(fitting, key=lambda old: _likeness(old, new))
                left.remove(found[new.id])
        return found

    def claim(self, old: Record) -> bool:
        """Whether an origin's record is to go. One on a drive that isn't mounted stays: its file may only be copied."""
        if goes := self._removes and not offline_mount(old):
            self.claimed.add(old.id)
        return goes


def _size(version: str | None) -> str:
    return (version or "").partition(":")[0]


def _likeness(old: Record, new: Record) -> tuple[int, str]:
    """Of several copies, each follows the one whose path ends as its own does."""
    pairs = zip(reversed(old.path or ""), reversed(new.path or ""), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), old.path or ""


def mount_mark(path: str, status: os.stat_result) -> str:
    """For the end of a file's version: how much of its path is the mount point."""
    return f"@{len(_mount_point(os.path.dirname(path), status.st_dev))}"


def offline_mount(record: Record) -> str | None:
    """The folder at which the record's drive was mounted, if none is now."""
    _, marked, length = (record.version or "").rpartition("@")
    if not marked or not length.isdigit() or not record.path:
        return None
    return None if _is_mount(folder := record.path[: int(length)]) else folder


def _is_mount(folder: str) -> bool:
    return os.path.ismount(os.path.realpath(folder))


@lru_cache(4096)
def _mount_point(folder: str, device: int) -> str:
    return (
        folder if _is_mount(folder) or (parent := os.path.dirname(folder)) == folder else _mount_point(parent, device)
    )
