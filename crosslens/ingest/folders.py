"""Keeps an index in step with files and folders."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from crosslens.base.sequences import batches
from crosslens.errors import InputError, install_command
from crosslens.ingest.items import Item, Skipped
from crosslens.ingest.moves import Moves, mount_mark, offline_mount
from crosslens.ingest.objects import is_remote
from crosslens.ingest.syncing import Stored, Sync
from crosslens.media.files import RAW_SUFFIXES, can_read_raw, is_hidden, is_image
from crosslens.media.listing import Exclusion, exclusion, image_files
from crosslens.store.conditions import Among, Prefix

_MANY = 5


def resolve(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths that exist, less those that another of them covers."""
    found = set()
    for path in paths:
        if is_remote(path):
            raise InputError("Object storage sends no events. Run 'crosslens index' on it at intervals.")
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


def sync_folders(
    sync: Sync, roots: Sequence[str], exclude: Sequence[str], is_ready: Callable[[str], bool] | None = None
) -> None:
    """roots: files and folders, from `resolve`."""
    folders, is_excluded = [root for root in roots if os.path.isdir(root)], exclusion(exclude)
    changed = [item for folder in folders for item in _changed_in(sync, folder, folders, is_excluded)]
    for files in batches(sorted(set(roots) - set(folders)), 1024):
        changed += _compare(sync, ((path, os.stat(path)) for path in files), sync.stored(Among("path", files)))
    ready = [item for item in changed if not is_ready or is_ready(item.path or "")]
    moves = Moves(sync.store, sync.source, folders, list(sync.gone) if ready else [], sync.removes)
    sync.pipeline.run(ready, len(ready), moves)
    if len(ready) == len(changed):
        sync.remove(moves, "it has no images now, like a drive that isn't mounted")


def _changed_in(sync: Sync, folder: str, folders: Sequence[str], is_excluded: Exclusion | None) -> list[Item]:
    stored = sync.stored(Prefix("path", os.path.join(folder, "")))
    count, unlisted = len(stored), list[Skipped]()
    files = image_files(folder, lambda path, why: unlisted.append(Skipped(path, why)), is_excluded, folders)
    changed = _compare(sync, files, stored)
    sync.report.skipped += unlisted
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
        sync.miss(record, folder if is_bare else offline_mount(record) or hollow.get(path))
    if not can_read_raw() and (raw := {each.id for each in changed if str(each.path).lower().endswith(RAW_SUFFIXES)}):
        why = f"{len(raw)} camera RAW files in it need an extra: {install_command('raw')}"
        sync.report.skipped.append(Skipped(folder, why))
        return [each for each in changed if each.id not in raw]
    return changed


def _compare(sync: Sync, files: Iterable[tuple[str, os.stat_result]], stored: Stored) -> list[Item]:
    changed = []
    for path, status in files:
        row = sync.metadata.get(real_path(path)) if sync.metadata else None
        if item := sync.change(stored, path, version := file_version(status), row):
            changed.append(replace(item, version=version + mount_mark(path, status)))
    return changed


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
