"""The embedded store: a folder with a SQLite database, and a search matrix derived from it."""

import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import filterfalse
from pathlib import Path
from sqlite3 import Connection
from uuid import uuid4

import numpy as np

from crosslens.base.arrays import Array, best_by_cosine
from crosslens.base.identity import ModelId
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import StoreError, reason
from crosslens.store import paths
from crosslens.store.conditions import Among, Where
from crosslens.store.embedded import sql
from crosslens.store.embedded.codes import Codes, release
from crosslens.store.embedded.database import Database
from crosslens.store.embedded.shortlist import shortlist
from crosslens.store.embedded.slots import Masks, take_slots
from crosslens.store.protocol import (
    CONVERTED,
    FORMAT,
    MOST_COUNTED,
    Convert,
    Counts,
    Parts,
    Query,
    Ranking,
    check_model,
    read_model,
)
from crosslens.store.record import LIGHT, TAGS, Record, keywords


class EmbeddedStore:
    """A write puts its codes in slots that no committed record uses, then commits: a crash between does no harm."""

    is_server = False

    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self._folder = folder
        self._database = Database(folder / "index.sqlite")
        self._masks = Masks()
        if folder.is_file():
            raise StoreError(f"{folder} is a file, and an index is a folder. Choose another with --index.")

    @property
    def source(self) -> str:
        """The host's name when the index was made, so that a renamed laptop or a new container is still itself."""
        with self._reading() as db:
            return sql.meta(db, "source") if db else platform.node()

    def model(self) -> ModelId | None:
        with self._reading() as db:
            return self._model(db) if db else None

    def create(self, model: ModelId, parts: Parts | None = None) -> None:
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
                _set_model(db, model, parts or {})

    def part(self, id: str) -> bytes:
        with self._database.reading() as db:
            model = self._model(db)
            key = "head" if model.head and model.head.id == id else "tagger"
            check_model(key == "head" or model.tagger == id, True, self.name)
            return bytes(sql.meta(db, key))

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

    def tally(self, where: Where) -> Counts:
        clause, parameters = sql.where(where)
        among = f" AND slot IN (SELECT slot FROM images{clause})" if where else ""
        with self._reading() as db:
            queries = (
                f"SELECT count(*), {values}{among} GROUP BY 2 ORDER BY 1 DESC, 2 LIMIT {MOST_COUNTED}"
                for values in sql.COUNTED.values()
            )
            counted = [
                {paths.restored(v): n for n, v in db.execute(query, parameters) if v} if db else {} for query in queries
            ]
        return Counts(self.count(where), *counted)

    def newest(self, where: Where, k: int, columns: Sequence[str]) -> list[Record]:
        clause, parameters = sql.where(where)
        query = f"{sql.select(columns)}{clause} ORDER BY taken DESC, slot DESC LIMIT ?"
        with self._reading() as db:
            return [sql.record(row, columns) for row in db.execute(query, [*parameters, k])] if db else []

    def nearest(self, query: Query, wheres: Sequence[Where], columns: Sequence[str]) -> list[Ranking]:
        with self._reading() as db:
            return [self._nearest(db, query, where, columns) if db else [] for where in wheres]

    def _nearest(self, db: Connection, query: Query, where: Where, columns: Sequence[str]) -> Ranking:
        query.check(model := self._model(db), self.name)
        if not (allowed := self._masks.matching(db, where)).any():
            return []
        if allowed[len(codes := self._codes(db)) :].any():
            with self._writing(model):  # rebuilds the matrix
                pass
        try:
            listed = shortlist(codes, query.vector, allowed, query.k)
        except FileNotFoundError:  # a switch has just replaced the matrix
            check_model(self.model(), model, self.name)
            raise
        slots, vectors = _vectors(db, model, f"WHERE slot {sql.IN_LIST}", json.dumps(listed.tolist()))
        best = {int(slots[place]): score for place, score in best_by_cosine(vectors, query.vector, query.k)}
        records = _by_slot(db, list(best), columns)
        return [(records[slot], score) for slot, score in best.items()]

    def upsert(self, records: Sequence[Record], model: ModelId) -> dict[str, str]:
        records = list({record.id: record for record in records}.values())
        if not records:
            return {}
        with self._writing(model) as db:
            slots = take_slots(db, len(records))
            _delete(db, [record.id for record in records])
            self._codes(db).write(slots, np.array([record.searched for record in records], "<f2"))
            insert = f"INSERT INTO images (slot, id, {', '.join(LIGHT)}) VALUES (?, ?{', ?' * len(LIGHT)})"
            for slot, record in zip(slots, records, strict=True):
                db.execute(insert, [slot, record.id, *sql.cells(record, LIGHT)])
                db.execute(
                    "INSERT INTO blobs VALUES (?, ?, ?, ?)",
                    [slot, _blob(record.features), record.thumbnail, _blob(record.vector)],
                )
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
            _mark_written(db)
            return _delete(db, ids)

    def refresh(self) -> None:
        """Commits are visible at once. This makes them quick to search, holding writers up for a block at a time."""
        with self._reading() as db:
            outdated = list(self._codes(db).outdated()) if db else []
        for block in progress(outdated, "Sketching", "blocks"):
            with self._database.writing() as db:
                if block in (codes := self._codes(db)).outdated():
                    codes.update_sketch(block)

    def switch(self, old: ModelId, new: ModelId, parts: Parts, convert: Convert) -> None:
        """One transaction: readers keep the old generation until it commits, and writers wait their turn."""
        with self._writing(old) as db:
            _set_model(db, new, parts)
            if new_vectors := (new.encoder, new.head) != (old.encoder, old.head):
                db.execute("INSERT OR REPLACE INTO meta VALUES ('codes', ?)", [uuid4().hex[:8]])
            codes = self._codes(db)
            for slots in batches(
                progress(np.flatnonzero(self._masks.matching(db, ())).tolist(), "Applying", "images"), 1024
            ):
                records = convert(list(_by_slot(db, slots, CONVERTED).values()))
                _update_tags(db, records)
                if new_vectors:
                    codes.write([each.stamp for each in records], np.array([each.searched for each in records]))
                    rows = [(_blob(each.features), _blob(each.vector), each.stamp) for each in records]
                    db.executemany("UPDATE blobs SET features = ?, vector = ? WHERE slot = ?", rows)
        release()
        with self._database.writing() as db:  # the old matrix, and any that an interrupted switch left
            for file in filterfalse(self._codes(db).owns, self._folder.glob("codes*.*")):
                with suppress(OSError):  # Windows, while a search has it mapped
                    file.unlink()
        self.refresh()

    def close(self) -> None:
        release()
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
            if json.loads(sql.meta(db, "model"))["format"] < 2:
                db.execute("ALTER TABLE blobs ADD COLUMN vector BLOB")
                _set_model(db, model, {})
            codes = self._codes(db)
            missing = db.execute("SELECT slot FROM images WHERE slot >= ? ORDER BY slot", [len(codes)]).fetchall()
            for batch in batches((slot for (slot,) in missing), 8192):
                slots, vectors = _vectors(db, model, "WHERE slot BETWEEN ? AND ?", batch[0], batch[-1])
                codes.write(slots.tolist(), vectors)
            _mark_written(db)
            yield db

    def _model(self, db: Connection) -> ModelId:
        return read_model(lambda: json.loads(sql.meta(db, "model")), self.name)

    def _codes(self, db: Connection) -> Codes:
        """Each change of vectors has its own file, so that searches keep the old one until it commits."""
        name = f"codes-{int(generation, 16):08x}" if (generation := sql.meta(db, "codes")) else "codes"
        return Codes(self._folder / f"{name}.int8", self._model(db).dimensions)


def _has_tables(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master").fetchone())


def _mark_written(db: Connection) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES ('state', ?)", [uuid4().hex])


def _set_model(db: Connection, model: ModelId, parts: Parts) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES ('model', ?)", [json.dumps({"format": FORMAT, **asdict(model)})])
    for key, id in (("tagger", model.tagger), ("head", model.head and model.head.id)):
        if id is None or id in parts:
            db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [key, id and parts[id]])


def _blob(vector: Array | None) -> bytes | None:
    return None if vector is None else vector.astype("<f2").tobytes()


def _vectors(db: Connection, model: ModelId, clause: str, *parameters: str | int) -> tuple[Array, Array]:
    select = f"SELECT slot, {'vector' if model.head else 'features'} FROM blobs {clause} ORDER BY slot"
    slots, blobs = zip(*db.execute(select, parameters), strict=True)
    return np.array(slots), np.frombuffer(b"".join(blobs), "<f2").reshape(len(slots), -1)


def _by_slot(db: Connection, slots: list[int], columns: Sequence[str]) -> dict[int, Record]:
    rows = db.execute(f"{sql.select(columns)} WHERE slot {sql.IN_LIST}", [json.dumps(slots)])
    return {row[0]: sql.record(row, columns) for row in rows}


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
