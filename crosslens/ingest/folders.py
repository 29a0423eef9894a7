"""Keeps an index in step with files and folders."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from crosslens.errors import InputError
from crosslens.ingest.items import Item, Skipped
from crosslens.ingest.moves import Moves, mount_mark, offline_mount
from crosslens.ingest.pipeline import Pipeline
from crosslens.model.files import NEEDS_RAW, RAW_SUFFIXES, can_read_raw, is_hidden, is_image
from crosslens.model.listing import exclusion, image_files
from crosslens.store.conditions import Among, Condition, Prefix
from crosslens.store.protocol import batches
from crosslens.store.record import Record

Metadata = Mapping[str, Mapping[str, Any]]  # fields by path; a value of None clears that field

_MANY = 5


def resolve(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths that exist, less those that another of them covers."""
    found = set()
    for path in paths:
        if not os.path.exists(full := os.path.expanduser(path)):
            raise InputError(f"There is no file or folder {os.fspath(path)!r}. Check the path, and that it is mounted.")
        found.add(real_path(full))
    folders = [path for path in found if os.path.isdir(path)]
    return sorted(path for path in found if not any(_is_listed_in(folder, path) for folder in folders))


def real_path(path: str) -> str:
    """A linked file keeps its own name, as it does in a listing of its folder."""
    folder, name = os.path.split(path)
    return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)


def file_version(status: os.stat_result) -> str:
    """With the change time, since some editors keep a photo's size and modification time."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class FolderSync:
    def __init__(
        self, pipeline: Pipeline, source: str, metadata: Metadata, prune: bool | None, exclude: Sequence[str]
    ) -> None:
        self._pipeline, self._store, self._report = pipeline, pipeline.store, pipeline.report
        self._source, self._metadata, self._is_excluded = source, metadata, exclusion(exclude)
        self._insists, self._removes = bool(prune), prune if prune is not None else not self._store.is_server
        self._gone: dict[str, str | None] = {}  # by id: the folder that may only be unmounted, if there is one

    def run(self, roots: Sequence[str], is_ready: Callable[[str], bool] | None = None) -> None:
        """Add and update first, then remove, so that a moved file finds its vector under its old path."""
        folders = [root for root in roots if os.path.isdir(root)]
        changed = [item for folder in folders for item in self._changed_in(folder, folders)]
        for files in batches(sorted(set(roots) - set(folders)), 1024):
            changed += self._compare(((path, os.stat(path)) for path in files), self._stored(Among("path", files)))
        ready = [item for item in changed if not is_ready or is_ready(item.path or "")]
        moves = Moves(self._store, self._source, folders, list(self._gone) if ready else [], self._removes)
        self._pipeline.run(ready, len(ready), moves)
        if self._removes and len(ready) == len(changed):
            self._remove({id: folder for id, folder in self._gone.items() if id not in moves.claimed})

    def _stored(self, where: Condition) -> dict[str | None, Record]:
        columns = ("path", "version", "fields") if self._metadata else ("path", "version")
        return {record.path: record for record in self._store.scan([where, Among("source", [self._source])], columns)}

    def _changed_in(self, folder: str, folders: Sequence[str]) -> list[Item]:
        stored = self._stored(Prefix("path", os.path.join(folder, "")))
        count, unlisted = len(stored), list[Skipped]()
        files = image_files(folder, lambda path, why: unlisted.append(Skipped(path, why)), self._is_excluded, folders)
        changed = self._compare(files, stored)
        self._report.skipped += unlisted
        unknown = tuple(os.path.join(each.path, "") for each in unlisted)
        gone = {
            path: record
            for path, record in stored.items()
            if path and not (path + os.sep).startswith(unknown)
            if _is_listed_in(folder, path) or not os.path.lexists(path)
        }
        is_bare = len(stored) == count and not changed
        hollow = _hollow_folders(folder, gone)
        for path, record in gone.items():
            unmounted = folder if is_bare else offline_mount(record) or hollow.get(path)
            self._gone[record.id] = None if self._insists else unmounted
        if not can_read_raw() and (
            raw := {each.id for each in changed if str(each.path).lower().endswith(RAW_SUFFIXES)}
        ):
            self._report.skipped.append(Skipped(folder, f"{len(raw)} camera RAW files in it: reading them {NEEDS_RAW}"))
            return [each for each in changed if each.id not in raw]
        return changed

    def _compare(self, files: Iterable[tuple[str, os.stat_result]], stored: dict[str | None, Record]) -> list[Item]:
        """The files that differ from their records. Takes each file's record out of `stored`."""
        changed = []
        for path, status in files:
            old, version, fields = stored.pop(path, None), file_version(status), None
            if self._metadata and (row := self._metadata.get(real_path(path))) is not None:
                merged = {**(old.fields if old else {}), **row}
                fields = {name: value for name, value in merged.items() if value is not None}
            if old and (old.version or "").partition("@")[0] == version and fields in (None, old.fields):
                self._report.unchanged += 1
            else:
                id = hashlib.sha256(os.fsencode(f"{self._source}\0{path}")).hexdigest()[:32]
                version += mount_mark(path, status)
                changed.append(Item(id, path, fields, version=version, path=path, source=self._source))
        return changed

    def _remove(self, gone: Mapping[str, str | None]) -> None:
        for folder, count in Counter(filter(None, gone.values())).items():
            why = f"it has no images now, like a drive that isn't mounted; --prune removes its {count} from the index"
            self._report.skipped.append(Skipped(folder, why))
        for ids in batches((id for id, unmounted in gone.items() if not unmounted), 512):
            self._report.removed += self._store.delete(ids)
        if self._report.removed:
            self._store.refresh()


def _hollow_folders(root: str, gone: Iterable[str]) -> dict[str, str]:
    """By path, the folder above it that is still there but wholly empty, as a mount point is, and held many images."""

    @cache
    def emptied(folder: str) -> str | None:
        try:
            with os.scandir(folder) as listing:
                return None if any(listing) else folder
        except OSError:
            return emptied(os.path.dirname(folder)) if len(folder) > len(root) else None

    found = {path: folder for path in gone if (folder := emptied(os.path.dirname(path)))}
    held = Counter(found.values())
    return {path: folder for path, folder in found.items() if held[folder] >= _MANY}


def _is_listed_in(folder: str, path: str) -> bool:
    """Whether a listing of the folder takes in this path. Hidden files and odd suffixes get indexed only by name."""
    below = path.removeprefix(os.path.join(folder, ""))
    return (
        below not in (path, "")
        and not any(map(is_hidden, below.split(os.sep)))
        and (is_image(path) or os.path.isdir(path))
    )
