"""Transactions on the embedded store's SQLite file, from any thread."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crosslens.errors import InputError, StoreError, reason

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Database:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._idle: list[sqlite3.Connection] = []

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot, which no writer blocks or disturbs."""
        with self._connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Commits on success. Waits as long as another writer takes, in short spells so that it can be interrupted."""
        with self._connection() as db:
            while not db.in_transaction:
                try:
                    db.execute("PRAGMA journal_mode = WAL")
                    db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
            yield db
            db.commit()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!a} isn't valid Unicode, so an index can't hold it. Rename it.") from error
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED or "no such table" in str(error):
                raise StoreError(
                    f"The index {self.file.parent} is damaged ({reason(error)}). Restore it, or make a new one."
                ) from error
            raise StoreError(
                f"Can't use the index {self.file.parent} ({reason(error)}). "
                "Check its permissions and free space, or choose another with --index."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        # On a read-only volume SQLite can't make its shared-memory file, and has to be told that nobody writes.
        frozen = not os.access(self.file.parent, os.W_OK) and not os.path.exists(f"{self.file}-wal")
        uri = self.file.as_uri() + ("?immutable=1" if frozen else "")
        return sqlite3.connect(uri, timeout=5, isolation_level=None, check_same_thread=False, uri=True)
