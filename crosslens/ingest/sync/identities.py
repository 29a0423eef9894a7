"""Tells which picture a new or changed file is, so that its id and what people said of it stay with it.

A file is, in this order:

1. the picture that was at its path, if it has the same content;
2. a picture with the same content whose own file has gone or holds something else: it has moved;
3. the picture that was at its path, unless that has moved: it has been edited;
4. a new picture.

The content is the same if the bytes are, or else the pixels, as after a change of rating.
"""

import hashlib
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from crosslens.base.parallel import parallel_map
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.ingest.sources.source import ListedFile, Source
from crosslens.ingest.sync.fingerprints import Fingerprint, fingerprint
from crosslens.store.conditions import Among, AnyOf
from crosslens.store.protocol import Store
from crosslens.store.record import UPLOADS, WHEREABOUTS, Record, Said


@dataclass(frozen=True)
class Identity:
    """The picture that a file is. A new one may inherit what was said of another, as an edit's original does."""

    id: str
    source: str
    inherited: Said = field(default_factory=Said)


@dataclass
class _Known:
    """The records that have one hash."""

    free: list[Record] = field(default_factory=list)  # those whose files have gone or changed, by `_backwards`
    in_place: dict[str | None, Record] = field(default_factory=dict)  # by path: all the others
    said_elsewhere: Said = field(default_factory=Said)  # of an edit of this content, or of it on an unmounted drive


class Identities:
    """The identities given out in one run. `settle` comes first, then `of_new` for each batch, then `of_revisited`."""

    def __init__(
        self,
        store: Store,
        source: Source,
        files: dict[str, ListedFile],
        is_own: Callable[[Record], bool],
        decode_size: int,
    ) -> None:
        self._store, self._source, self._files, self._is_own = store, source, files, is_own
        self._decode_size = decode_size
        self.claimed: set[str] = set()  # the ids of the pictures that have been found again
        self._settled: dict[str, Identity] = {}  # by path
        self._fingerprints: dict[str, Fingerprint] = {}  # by path
        self._known: dict[str | None, _Known] = {}  # by hash
        self._any_waits = bool(store.count_waiting())

    def settle(self, revisited: Sequence[tuple[ListedFile, list[Record]]], unlisted: Sequence[Record]) -> None:
        """Read the files at known paths, and tell those that are still their picture or have become another."""
        hashes = {record.sha256 for _, there in revisited for record in there} | {each.sha256 for each in unlisted}
        images = (self._source.image(file) for file, _ in revisited)
        found = parallel_map(lambda image: fingerprint(image, self._decode_size, hashes), images)
        for (file, there), content in zip(
            revisited, progress(found, "Comparing", "files", len(revisited)), strict=True
        ):
            self._fingerprints[file.path] = content
            same = next(filter(content.matches, there), None)
            if same:
                self._settled[file.path] = self._claim(same, file.path)
        changed = [file.path for file, _ in revisited if file.path not in self._settled]
        for paths in batches(changed, 256):
            self._settled |= self._moved_to({path: self._fingerprints[path] for path in paths})

    def of_new(self, contents: dict[str, Fingerprint], new_ids: dict[str, str]) -> dict[str, Identity]:
        """By path, the identities of files at paths that the index doesn't know."""
        moved = self._moved_to(contents)
        return {path: moved.get(path) or self._new(new_ids[path], content) for path, content in contents.items()}

    def of_revisited(self, revisited: Sequence[tuple[ListedFile, list[Record]]]) -> dict[str, Identity]:
        """By path, the identities of the files at known paths, once every move has been seen."""
        strangers = []
        for file, there in revisited:
            if file.path in self._settled:
                continue
            edited = next((each for each in there if self._may_have_become(each, file)), None)
            if edited:
                self._settled[file.path] = self._claim(edited, file.path)
            else:
                strangers.append(file.path)
        for path, id in self.new_ids(strangers).items():
            self._settled[path] = self._new(id, self._fingerprints[path])
        return self._settled

    def new_ids(self, paths: Sequence[str]) -> dict[str, str]:
        """By path, an id that no picture has. It is made from the path, so that two writers choose the same."""
        return {path: id for batch in batches(paths, 1024) for path, id in self._free_ids(batch)}

    def _free_ids(self, paths: list[str]) -> Iterator[tuple[str, str]]:
        attempt = 0
        while paths:
            ids = {path: _id(self._source.name, path, attempt) for path in paths}
            stored = self._store.lookup(list(ids.values()), ["path"])
            taken = {id for path, id in ids.items() if id in stored and stored[id].path != path} | (
                self.claimed & set(ids.values())
            )
            if self._any_waits:
                taken |= {record.id for record in self._store.waiting([Among("id", list(ids.values()))])}
            yield from ((path, id) for path, id in ids.items() if id not in taken)
            paths, attempt = [path for path, id in ids.items() if id in taken], attempt + 1

    def _may_have_become(self, record: Record, file: ListedFile) -> bool:
        """Whether a changed file is an edit of the record. A copy of another picture is no return of one that waits."""
        if record.id in self.claimed:
            return False
        known = self._known.get(self._fingerprints[file.path].sha256, _Known())
        return record.gone_at is None or not any(each.said for each in known.in_place.values())

    def _new(self, id: str, content: Fingerprint) -> Identity:
        return Identity(id, self._source.name, self._known.get(content.sha256, _Known()).said_elsewhere)

    def _claim(self, record: Record, path: str) -> Identity:
        self.claimed.add(record.id)
        return Identity(record.id, record.source if record.source and record.path == path else self._source.name)

    def _moved_to(self, contents: dict[str, Fingerprint]) -> dict[str, Identity]:
        """By path, the pictures that these files turn out to be by their content."""
        self._look_up({key for each in contents.values() for key in (each.sha256, each.pixel_hash) if key})
        found = {}
        for path, content in contents.items():
            for known in filter(None, map(self._known.get, (content.sha256, content.pixel_hash))):
                record = known.in_place.get(path) or self._take_likeliest(known.free, path)
                if record:
                    found[path] = self._claim(record, path)
                    break
        return found

    def _take_likeliest(self, free: list[Record], path: str) -> Record | None:
        """Take from the list the record whose path ends most like this one, so that each copy follows its own."""
        while free:
            place = bisect(free, path[::-1], key=_backwards)
            neighbours = range(max(place - 1, 0), min(place + 1, len(free)))
            record = free.pop(max(neighbours, key=lambda each: _likeness(free[each], path)))
            if record.id not in self.claimed:
                return record
        return None

    def _look_up(self, hashes: set[str]) -> None:
        """Learn which records have these hashes. Each is asked for once, since a placeholder may have thousands."""
        wanted = list(hashes - self._known.keys())
        if not wanted:
            return
        same_content = [Among("sha256", wanted), Among("pixel_hash", wanted)]
        columns = (*WHEREABOUTS, "said", "sha256", "pixel_hash", "size", "earlier")
        records = list(self._store.scan([AnyOf([*same_content, Among("earlier", wanted)])], columns))
        if self._any_waits:
            records += really_waiting(self._store, list(self._store.waiting([AnyOf(same_content)])))
        found: dict[str | None, _Known] = defaultdict(_Known)
        for record in sorted(records, key=_backwards):
            if record.source in (None, UPLOADS) or record.id in self.claimed:
                continue
            for key in record.earlier.keys() & set(wanted):
                found[key].said_elsewhere = record.earlier[key]
            for key in {record.sha256 or "", record.pixel_hash or ""}.intersection(wanted):
                if not self._has_left_its_path(record):
                    found[key].in_place[record.path] = record
                elif self._source.is_out_of_reach(record):  # its file may only have been copied
                    found[key].said_elsewhere = record.said
                else:
                    found[key].free.append(record)
        self._known |= found

    def _has_left_its_path(self, record: Record) -> bool:
        """Whether a record's picture is no longer where it was. Of another host's, only that host can tell."""
        if not self._is_own(record):
            return record.gone_at is not None
        path = record.path or ""
        file = self._files.get(path) or self._source.find(record)
        if file is None or file.version == record.version:
            return file is None
        if path not in self._fingerprints:
            self._fingerprints[path] = fingerprint(self._source.image(file), self._decode_size, [record.sha256])
        return not self._fingerprints[path].matches(record)


def really_waiting(store: Store, waiting: Sequence[Record]) -> list[Record]:
    """Those of the records that aren't stored as well, as they are for a moment on their way out or back."""
    stored = {id for batch in batches(waiting, 1024) for id in store.lookup([each.id for each in batch], ())}
    return [record for record in waiting if record.id not in stored]


def _id(source: str, path: str, attempt: int) -> str:
    return hashlib.sha256(os.fsencode(f"{source}\0{path}" + "\0" * attempt)).hexdigest()[:32]


def _backwards(record: Record) -> str:
    """A sort key by which paths that end alike stand together."""
    return (record.path or "")[::-1]


def _likeness(record: Record, path: str) -> tuple[int, bool]:
    """How many characters the two paths share at their ends, and then whether anything is said of the record."""
    pairs = zip(_backwards(record), reversed(path), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), bool(record.said)
