"""Keeps an index in step with files and folders."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from crosslens.errors import InputError
from crosslens.ingest.items import Item, Skipped
from crosslens.ingest.pipeline import Pipeline
from crosslens.model.files import is_hidden, is_image
from crosslens.model.listing import exclusion, image_files
from crosslens.store.conditions import Among, Condition, Prefix
from crosslens.store.protocol import batches
from crosslens.store.record import Record

Metadata = Mapping[str, Mapping[str, Any]]  # fields by path; a value of None clears that field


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
        self._source, self._metadata, self._prune = source, metadata, prune
        self._is_excluded = exclusion(exclude)
        self._vanished: list[str] = []

    def run(self, roots: Sequence[str], is_ready: Callable[[str], bool] | None = None) -> None:
        """Add and update first, then remove, so that a moved file finds its vector under its old path."""
        folders = [root for root in roots if os.path.isdir(root)]
        changed = [item for folder in folders for item in self._changed_in(folder)]
        for files in batches(sorted(set(roots) - set(folders)), 1024):
            changed += self._compare(((path, os.stat(path)) for path in files), self._stored(Among("path", files)))
        ready = [item for item in changed if not is_ready or is_ready(item.path or "")]
        self._pipeline.run(ready, len(ready))
        if len(ready) == len(changed):
            self._remove()

    def _stored(self, where: Condition) -> dict[str | None, Record]:
        columns = ("path", "version", "fields") if self._metadata else ("path", "version")
        return {record.path: record for record in self._store.scan([where, Among("source", [self._source])], columns)}

    def _changed_in(self, folder: str) -> Iterator[Item]:
        stored = self._stored(Prefix("path", os.path.join(folder, "")))
        count, unlisted = len(stored), list[Skipped]()
        files = image_files(folder, lambda path, why: unlisted.append(Skipped(path, why)), self._is_excluded)
        changed = self._compare(files, stored)
        yield from changed
        self._report.skipped += unlisted
        if not (self._prune if self._prune is not None else not self._store.is_server):
            return
        if stored and len(stored) == count and not changed and not unlisted and not self._prune:
            why = f"it has no images now, like a drive that isn't mounted; --prune removes its {count} from the index"
            self._report.skipped.append(Skipped(folder, why))
            return
        unknown = tuple(os.path.join(each.path, "") for each in unlisted)
        for path, record in stored.items():
            assert path
            if not (path + os.sep).startswith(unknown) and (_is_listed_in(folder, path) or not os.path.lexists(path)):
                self._vanished.append(record.id)

    def _compare(self, files: Iterable[tuple[str, os.stat_result]], stored: dict[str | None, Record]) -> list[Item]:
        """The files that differ from their records. Takes each file's record out of `stored`."""
        changed = []
        for path, status in files:
            old, version, fields = stored.pop(path, None), file_version(status), None
            if self._metadata and (row := self._metadata.get(real_path(path))) is not None:
                merged = {**(old.fields if old else {}), **row}
                fields = {name: value for name, value in merged.items() if value is not None}
            if old and old.version == version and fields in (None, old.fields):
                self._report.unchanged += 1
            else:
                id = hashlib.sha256(os.fsencode(f"{self._source}\0{path}")).hexdigest()[:32]
                changed.append(Item(id, path, fields, version=version, path=path, source=self._source))
        return changed

    def _remove(self) -> None:
        for ids in batches(self._vanished, 512):
            heirs = {}
            for record in self._store.lookup(ids, ("sha256", "fields")).values():
                if copies := self._pipeline.added.get(record.sha256):
                    heirs[copies.pop()] = record.fields
            described = self._store.lookup([id for id, fields in heirs.items() if fields], ["fields"])
            if described:
                self._pipeline.rewrite_fields({id: {**heirs[id], **new.fields} for id, new in described.items()})
            self._report.removed += self._store.delete(ids) - len(heirs)
            self._report.added -= len(heirs)
            self._report.moved += len(heirs)
        if self._vanished:
            self._store.refresh()


def _is_listed_in(folder: str, path: str) -> bool:
    """Whether a listing of the folder takes in this path. Hidden files and odd suffixes get indexed only by name."""
    below = path.removeprefix(os.path.join(folder, ""))
    return (
        below not in (path, "")
        and not any(map(is_hidden, below.split(os.sep)))
        and (is_image(path) or os.path.isdir(path))
    )
