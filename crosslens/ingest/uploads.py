"""Images that arrive as bytes, kept as files in a folder of our own."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from crosslens.errors import ImageError, InputError, StoreError, reason
from crosslens.ingest.items import Item, Report
from crosslens.store.protocol import Store

SOURCE = "uploads"


class NotAnUploadError(InputError):
    """The id is that of an image which was indexed in another way."""


class Uploads:
    """A file is on disk before its record is, and leaves after it."""

    def __init__(self, folder: Path, store: Store, add: Callable[[Item], Report]) -> None:
        self.folder, self._store, self._add = folder, store, add
        self._locks = [threading.Lock() for _ in range(64)]  # by id

    def put(self, content: bytes, name: str, id: str | None, fields: Mapping[str, Any] | None) -> str:
        """Returns the id. Without one, the same name and bytes get the same id, so a retry adds nothing."""
        digest = hashlib.sha256(repr((id, name)).encode() + content).hexdigest()
        item = Item(id or digest[:32], content, fields, source=SOURCE)
        with self._locks[hash(item.id) % len(self._locks)]:
            self._keep(item, content, self.folder / f"{date.today():%Y-%m}" / f"{digest[:12]}_{_plain(name)}")
        return item.id

    def _keep(self, item: Item, content: bytes, file: Path) -> None:
        old = self._file_of(item.id)
        try:
            _write(file, content)
        except OSError as error:
            raise StoreError(f"Can't keep the upload in {self.folder} ({reason(error)}). Free some space.") from error
        if skipped := self._add(replace(item, path=str(file))).skipped:
            if file != old:
                file.unlink()
            raise ImageError(f"Can't index the upload: {skipped[0].reason}.")
        if old and old != file:
            old.unlink(missing_ok=True)

    def delete(self, id: str) -> bool:
        with self._locks[hash(id) % len(self._locks)]:
            file = self._file_of(id)
            existed = bool(self._store.delete([id]))
            self._store.refresh()
            if file:
                file.unlink(missing_ok=True)
        return existed

    def _file_of(self, id: str) -> Path | None:
        """None too if the record names a file outside the folder, as one from another host does."""
        if not (record := self._store.lookup([id], ("source", "path")).get(id)):
            return None
        if record.source != SOURCE:
            raise NotAnUploadError(f"The id {id!r:.80} is that of an image that wasn't uploaded. Choose another.")
        file = Path(record.path or "").resolve()
        return file if file.parent.parent == self.folder else None


def _plain(name: str) -> str:
    """The last part of a client's path, without what any file system forbids."""
    last = re.sub(r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]', "_", re.split(r"[/\\]", name)[-1])
    return last.encode()[-200:].decode(errors="ignore").rstrip(". ") or "upload"


def _write(file: Path, content: bytes) -> None:
    for folder in (file.parent.parent, file.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    for folder in file.parents[:3] if os.name == "posix" else ():  # the names have to last too
        os.fsync(descriptor := os.open(folder, os.O_RDONLY))
        os.close(descriptor)
