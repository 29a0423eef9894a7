"""Keeps an index in step with folders as their files arrive."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import watchfiles

from crosslens.errors import ImageError, InputError, ModelChangedError, UnreachableError, reason
from crosslens.ingest.folders import file_version
from crosslens.ingest.items import Report
from crosslens.media.files import is_hidden, is_image, read_file
from crosslens.media.images import is_whole
from crosslens.media.listing import exclusion, image_files
from crosslens.store.conditions import Among, AnyOf, Prefix
from crosslens.store.protocol import Store

Sync = Callable[[Sequence[str], Callable[[str], bool]], Report]  # of paths, and a test of whether a file is ready

QUIET = 0.3  # seconds without a change, after which a file that decodes to its end is taken
PATIENCE = 30.0  # ... and after which any file is
_RETRY = 5.0
_WATCHING: dict[str, Any] = {
    "debounce": 200,
    "step": 20,
    "rust_timeout": 100,  # milliseconds
    "watch_filter": None,
    "yield_on_timeout": True,
    "ignore_permission_denied": True,
}


@dataclass
class _Waiting:
    version: str
    since: float
    is_whole: bool | None = None


class Watcher:
    def __init__(self, roots: Sequence[str], store: Store, sync: Sync, exclude: Sequence[str], rescan: float) -> None:
        self._roots, self._store, self._sync, self._rescan = roots, store, sync, rescan
        self._is_excluded = exclusion(exclude)
        self._waiting: dict[str, _Waiting] = {}
        self._unlisted: set[str] = set()  # the roots that are due for a listing

    def run(self, stop: threading.Event) -> Iterator[Report]:
        """A report for each piece of work, until `stop`. Events are heard from before the first listing."""
        while not stop.is_set():
            try:
                if not (present := self._present()):
                    raise InputError(f"There is no folder {self._roots[0]} now. Nothing is removed from the index.")
                self._unlisted, due = set(present), time.monotonic() + self._rescan
                for events in watchfiles.watch(*present, stop_event=stop, **_WATCHING):
                    for path in {path for _, path in events}:
                        self._hear(path)
                    if self._present() != present:  # a drive was mounted or taken away
                        break
                    if time.monotonic() > due:
                        self._unlisted, due = set(present), time.monotonic() + self._rescan
                    yield from self._work()
            except (OSError, InputError, UnreachableError, ModelChangedError, RuntimeError) as error:
                logging.getLogger("crosslens").warning("%s Trying again.", reason(error))
                stop.wait(_RETRY)

    def _present(self) -> dict[str, tuple[float, ...]]:
        return {root: tuple(os.stat(root))[1:3] for root in self._roots if os.path.isdir(root)}  # inode and device

    def _hear(self, path: str) -> None:
        root = next((root for root in self._roots if path.startswith(os.path.join(root, ""))), None)
        if not root or any(map(is_hidden, path.removeprefix(root).split(os.sep))):
            return
        if self._is_excluded and self._is_excluded(root, path, os.path.isdir(path)):
            return
        if os.path.islink(path):
            self._unlisted.add(root)
        elif os.path.isdir(path):
            for file, _ in image_files(path, lambda *_: None):
                self._hear(file)
        elif os.path.isfile(path):
            if is_image(path):
                self._note(path)
        elif self._store.count([AnyOf([Among("path", [path]), Prefix("path", os.path.join(path, ""))])]):
            self._unlisted.add(root)

    def _work(self) -> Iterator[Report]:
        ready = {path for path in list(self._waiting) if self._is_ready(path)}
        if not ready and not (self._unlisted and not self._waiting):
            return
        for path in ready:
            del self._waiting[path]

        def take(path: str) -> bool:
            if is_ready := path in ready or self._is_ready(path):
                self._waiting.pop(path, None)
            return is_ready

        # One run for what came and what went, so that a move is seen whole.
        yield self._sync([*self._unlisted, *filter(os.path.isfile, ready)], take)
        if not self._waiting:  # or else removals were put off
            self._unlisted.clear()

    def _note(self, path: str) -> _Waiting | None:
        try:
            status = os.stat(path)
        except OSError:
            self._waiting.pop(path, None)
            return None
        if path not in self._waiting or self._waiting[path].version != file_version(status):
            age = max(time.time() - max(status.st_ctime, status.st_mtime), 0)
            self._waiting[path] = _Waiting(file_version(status), time.monotonic() - age)
        return self._waiting[path]

    def _is_ready(self, path: str) -> bool:
        if not (waiting := self._note(path)) or (quiet := time.monotonic() - waiting.since) < QUIET:
            return False
        if quiet < PATIENCE and waiting.is_whole is None:
            try:
                waiting.is_whole = is_whole(read_file(path))
            except ImageError:
                waiting.is_whole = False
        return quiet >= PATIENCE or bool(waiting.is_whole)
