"""The embedded store: a folder with a SQLite database, and a search matrix derived from it."""

import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from crosslens.arrays import Array, best_by_cosine
from crosslens.errors import StoreError, reason
from crosslens.identity import ModelId
from crosslens.store import sql
from crosslens.store.codes import Codes
from crosslens.store.conditions import Among, Where
from crosslens.store.database import Database
from crosslens.store.protocol import FORMAT, Query, Ranking, Retag, batches, check_format, check_model
from crosslens.store.record import LIGHT, TAGS, Record, keywords


class EmbeddedStore:
    """A write puts its codes in slots that no committed record uses, then commits: a crash between does no harm."""

    is_server = False

    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self._folder = folder
        self._database = Database(folder / "index.sqlite")
        if folder.is_file():
            raise StoreError(f"{folder} is a file, and an index is a folder. Choose another with --index.")

    @property
    def source(self) -> str:
        """The host's name when the index was made, so that a renamed laptop or a new container is still itself."""
        with self._reading() as db:
            return str(_meta(db, "source")) if db else platform.node()

    def model(self) -> ModelId | None:
        with self._reading() as db:
            return self._model(db) if db else None

    def create(self, model: ModelId, tagger: bytes | None = None) -> None:
        if self.model():
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds thumbnails of private photos
        except OSError as error:
            raise StoreError(f"Can't make the index {self.name} ({reason(error)}). Choose another --index.") from error
        with self._database.writing() as db:
            if not _has_tables(db):
                for statement in sql.SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO meta VALUES ('source', ?)", [platform.node()])
                _set_model(db, model, tagger)

    def tagger(self, id: str) -> bytes:
        with self._database.reading() as db:
            check_model(self._model(db).tagger, id, self.name)
            return bytes(db.execute("SELECT value FROM meta WHERE key = 'tagger'").fetchone()[0])

    def lookup(self, ids: Sequence[str], columns: Sequence[str]) -> dict[str, Record]:
        return {record.id: record for record in self.scan([Among("id", ids)], columns)}

    def scan(self, where: Where, columns: Sequence[str]) -> Iterator[Record]:
        clause, parameters = sql.where(where)
        with self._reading() as db:
            for row in db.execute(sql.select(columns) + clause, parameters) if db else ():
                yield sql.record(row, columns)

    def count(self, where: Where = ()) -> int:
        clause, parameters = sql.where(where)
        with self._reading() as db:
            return int(db.execute(f"SELECT count(*) FROM images{clause}", parameters).fetchone()[0]) if db else 0

    def nearest(self, query: Query, wheres: Sequence[Where], columns: Sequence[str]) -> list[Ranking]:
        with self._reading() as db:
            return [self._nearest(db, query, where, columns) if db else [] for where in wheres]

    def _nearest(self, db: Connection, query: Query, where: Where, columns: Sequence[str]) -> Ranking:
        check_model(self._model(db).encoder, query.encoder, self.name)
        if not len(slots := _matching_slots(db, where)):
            return []
        if len(codes := self._codes(db)) <= slots[-1]:
            with self._writing(self._model(db)):  # rebuilds the matrix
                pass
        shortlist = codes.shortlist(query.vector, slots, 2 * query.k + 100)
        slots, features = _features(db, f"WHERE slot {sql.IN_LIST}", json.dumps(shortlist.tolist()))
        best = {int(slots[place]): score for place, score in best_by_cosine(features, query.vector, query.k)}
        records = _by_slot(db, list(best), columns)
        return [(records[slot], score) for slot, score in best.items()]

    def upsert(self, records: Sequence[Record], model: ModelId) -> dict[str, str]:
        records = list({record.id: record for record in records}.values())
        if not records:
            return {}
        features = np.array([record.features for record in records], "<f2")
        with self._writing(model) as db:
            slots = _take_slots(db, len(records))
            _delete(db, [record.id for record in records])
            self._codes(db).write(slots, features)
            insert = f"INSERT INTO images (slot, id, {', '.join(LIGHT)}) VALUES (?, ?{', ?' * len(LIGHT)})"
            for slot, record, vector in zip(slots, records, features, strict=True):
                db.execute(insert, [slot, record.id, *sql.cells(record, LIGHT)])
                db.execute("INSERT INTO blobs VALUES (?, ?, ?)", [slot, vector.tobytes(), record.thumbnail])
                db.execute("INSERT INTO keywords (rowid, text) VALUES (?, ?)", [slot, keywords(record)])
                _add_terms(db, slot, record)
        return {}

    def update_tags(self, records: Sequence[Record], model: ModelId) -> None:
        with self._writing(model) as db:
            _update_tags(db, records)

    def delete(self, ids: Sequence[str]) -> int:
        if not ids or not self.model():
            return 0
        with self._database.writing() as db:
            return _delete(db, ids)

    def refresh(self) -> None:
        """Commits are visible at once."""

    def switch(self, old: ModelId, new: ModelId, tagger: bytes, retag: Retag) -> None:
        """One transaction: readers keep the old generation until it commits, and writers wait their turn."""
        with self._writing(old) as db:
            for slots in batches(_matching_slots(db, ()).tolist(), 1024):
                _update_tags(db, retag(list(_by_slot(db, slots, ("sha256", "features")).values())))
            _set_model(db, new, tagger)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _reading(self) -> Iterator[Connection | None]:
        if not self._database.file.exists():
            yield None
            return
        with self._database.reading() as db:
            yield db if _has_tables(db) and self._model(db) else None

    @contextmanager
    def _writing(self, model: ModelId) -> Iterator[Connection]:
        """A transaction under `model`, in which the search matrix is whole even if its file was lost or cut short."""
        with self._database.writing() as db:
            check_model(self._model(db), model, self.name)
            codes = self._codes(db)
            missing = db.execute("SELECT slot FROM images WHERE slot >= ? ORDER BY slot", [len(codes)]).fetchall()
            for batch in batches((slot for (slot,) in missing), 8192):
                slots, features = _features(db, "WHERE slot BETWEEN ? AND ?", batch[0], batch[-1])
                codes.write(slots.tolist(), features)
            yield db

    def _model(self, db: Connection) -> ModelId:
        check_format(stored := json.loads(_meta(db, "model")), self.name)
        return ModelId.parse(stored)

    def _codes(self, db: Connection) -> Codes:
        return Codes(self._folder / "codes.int8", self._model(db).encoder.dimensions)


def _has_tables(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master").fetchone())


def _meta(db: Connection, key: str) -> str:
    return str(db.execute("SELECT value FROM meta WHERE key = ?", [key]).fetchone()[0])


def _set_model(db: Connection, model: ModelId, tagger: bytes | None) -> None:
    stored = json.dumps({"format": FORMAT, **asdict(model)})
    db.execute("INSERT OR REPLACE INTO meta VALUES ('model', ?), ('tagger', ?)", [stored, tagger])


def _slot_count(db: Connection) -> int:
    highest = "SELECT max(ifnull((SELECT max(slot) FROM images), -1), ifnull((SELECT max(slot) FROM free), -1))"
    return int(db.execute(highest).fetchone()[0]) + 1


def _matching_slots(db: Connection, where: Where) -> Array:
    """Ascending. They come as one string, which is ten times faster than as rows."""
    clause, parameters = sql.where(where)
    listed = db.execute(f"SELECT group_concat(slot) FROM {'images' if where else 'free'}{clause}", parameters)
    slots = np.fromstring(listed.fetchone()[0] or "", np.int64, sep=",")
    return np.sort(slots) if where else np.delete(np.arange(_slot_count(db)), slots)


def _features(db: Connection, clause: str, *parameters: str | int) -> tuple[Array, Array]:
    slots, blobs = zip(*db.execute(f"SELECT slot, features FROM blobs {clause} ORDER BY slot", parameters), strict=True)
    return np.array(slots), np.frombuffer(b"".join(blobs), "<f2").reshape(len(slots), -1)


def _by_slot(db: Connection, slots: list[int], columns: Sequence[str]) -> dict[int, Record]:
    rows = db.execute(f"{sql.select(columns)} WHERE slot {sql.IN_LIST}", [json.dumps(slots)])
    return {row[0]: sql.record(row, columns) for row in rows}


def _take_slots(db: Connection, count: int) -> list[int]:
    end = _slot_count(db)
    reused = [slot for (slot,) in db.execute("SELECT slot FROM free ORDER BY slot LIMIT ?", [count])]
    db.execute(f"DELETE FROM free WHERE slot {sql.IN_LIST}", [json.dumps(reused)])
    return [*reused, *range(end, end + count - len(reused))]


def _add_terms(db: Connection, slot: int, record: Record) -> None:
    db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?, ?, ?)", sql.terms(record, slot))


def _update_tags(db: Connection, records: Sequence[Record]) -> None:
    update = "UPDATE images SET tagger = ?, tags = ?, topics = ? WHERE id = ? AND sha256 IS ?"
    for record in records:
        if db.execute(update, [*sql.cells(record, TAGS), record.id, record.sha256]).rowcount:
            (slot,) = db.execute("SELECT slot FROM images WHERE id = ?", [record.id]).fetchone()
            db.execute("DELETE FROM terms WHERE slot = ? AND +field IN ('tags', 'topics')", [slot])
            _add_terms(db, slot, record)


def _delete(db: Connection, ids: Sequence[str]) -> int:
    slots = db.execute(f"SELECT slot FROM images WHERE id {sql.IN_LIST}", [json.dumps(list(ids))]).fetchall()
    for table in ("images", "blobs", "terms"):
        db.executemany(f"DELETE FROM {table} WHERE slot = ?", slots)
    db.executemany("DELETE FROM keywords WHERE rowid = ?", slots)
    db.executemany("INSERT INTO free VALUES (?)", slots)
    return len(slots)
