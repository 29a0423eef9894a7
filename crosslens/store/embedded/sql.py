"""The embedded store's tables, and records and conditions in their terms."""

import json
from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np

from crosslens.errors import InputError
from crosslens.store import paths
from crosslens.store.conditions import Among, AnyOf, Between, Condition, Not, Phrase, Prefix, QueryDsl, Where
from crosslens.store.record import Record, as_number, field_values

# `slot` is a record's row in the search matrix. Filters read only `images`, `terms` and `keywords`, which are narrow.
SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value)",
    """CREATE TABLE images (
        slot INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT, path TEXT, version TEXT, sha256 TEXT,
        size INTEGER, width INTEGER, height INTEGER, taken TEXT, tagger TEXT, tags TEXT, topics TEXT, fields TEXT)""",
    *(f"CREATE INDEX images_{column} ON images ({column})" for column in ("path", "sha256", "taken", "tagger")),
    "CREATE TABLE blobs (slot INTEGER PRIMARY KEY, features BLOB NOT NULL, thumbnail BLOB, vector BLOB)",
    """CREATE TABLE terms (
        field TEXT, value TEXT, slot INTEGER, number REAL, PRIMARY KEY (field, value, slot)) WITHOUT ROWID""",
    "CREATE INDEX terms_slot ON terms (slot)",
    "CREATE VIRTUAL TABLE keywords USING fts5 (text, tokenize = 'ascii')",
    "CREATE TABLE free (slot INTEGER PRIMARY KEY)",
)
IN_LIST = "IN (SELECT value FROM json_each(?))"

# The parts of a tally, as the values to count and the table that they stand in.
COUNTED = {
    "tags": "value FROM terms WHERE field = 'tags'",
    "topics": "value FROM terms WHERE field = 'topics'",
    "folders": r"rtrim(path, replace(replace(path, '/', ''), '\', '')) FROM images WHERE path NOT NULL",
    "years": "substr(taken, 1, 4) FROM images WHERE taken NOT NULL",
}

_ENCODE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("tags", "topics", "fields"), json.dumps),
    "path": lambda text: text and paths.stored(text),
}
_DECODE: dict[str, Callable[[Any], Any]] = {
    "tags": lambda text: tuple(json.loads(text)),
    "topics": lambda text: tuple(json.loads(text)),
    "fields": json.loads,
    "path": lambda text: text and paths.restored(text),
    "features": lambda blob: np.frombuffer(blob, "<f2"),
}


def meta(db: Connection, key: str) -> Any:
    return db.execute("SELECT (SELECT value FROM meta WHERE key = ?)", [key]).fetchone()[0]


def select(columns: Sequence[str]) -> str:
    join = " JOIN blobs USING (slot)" if {"features", "thumbnail"} & set(columns) else ""
    return f"SELECT {', '.join(['slot', 'id', *columns])} FROM images{join}"


def record(row: Sequence[Any], columns: Sequence[str]) -> Record:
    """From a row of `select(columns)`."""
    values = dict(zip(columns, row[2:], strict=True))
    for column in _DECODE.keys() & values.keys():
        values[column] = _DECODE[column](values[column])
    return Record(row[1], stamp=row[0], **values)


def cells(record: Record, columns: Sequence[str]) -> list[Any]:
    """For `LIGHT` columns."""
    return [_ENCODE[name](getattr(record, name)) if name in _ENCODE else getattr(record, name) for name in columns]


def terms(record: Record, slot: int) -> list[tuple[str, str, int, float | None]]:
    return [
        *((column, value, slot, None) for column in ("tags", "topics") for value in getattr(record, column)),
        *((f"fields.{name}", text, slot, as_number(text)) for name, text in field_values(record)),
    ]


def where(conditions: Where) -> tuple[str, list[Any]]:
    """A WHERE clause and its parameters."""
    parameters: list[Any] = []
    return " WHERE " + (" AND ".join(_sql(each, parameters) for each in conditions) or "1"), parameters


def _sql(condition: Condition, parameters: list[Any]) -> str:
    match condition:
        case AnyOf(conditions):
            return f"({' OR '.join(_sql(each, parameters) for each in conditions) or '0'})"
        case Not(Among("tagger", [value])):  # in this form, through the column's index
            parameters += [value, value]
            return "(tagger IS NULL OR tagger < ? OR tagger > ?)"
        case Not(inner):
            return f"NOT ifnull({_sql(inner, parameters)}, 0)"
        case QueryDsl():
            raise InputError("A Query DSL filter needs a search server. In an embedded index, filter with --where.")
    if isinstance(condition, Phrase) or _is_term(condition):
        return f"slot IN ({slots(condition, parameters)})"
    return _test(condition.field, condition, parameters)


def slots(condition: Condition, parameters: list[Any]) -> str:
    """A query for the slots that meet a condition, from the narrowest table that can tell. A slot may repeat."""
    match condition:
        case AnyOf(conditions) if conditions:
            return " UNION ALL ".join(slots(each, parameters) for each in conditions)
        case Phrase(words):
            parameters.append(f'"{words}"')
            return "SELECT rowid AS slot FROM keywords WHERE keywords MATCH ?"
        case Among() | Between() | Prefix() if _is_term(condition):
            parameters.append(condition.field)
            test = _test("number" if isinstance(condition, Between) else "value", condition, parameters)
            return f"SELECT slot FROM terms WHERE field = ? AND {test}"
    return f"SELECT slot FROM images WHERE {_sql(condition, parameters)}"


def _is_term(condition: Among | Between | Prefix) -> bool:
    return condition.field in ("tags", "topics") or condition.field.startswith("fields.")


def _test(column: str, condition: Among | Between | Prefix, parameters: list[Any]) -> str:
    match condition:
        case Among(_, values):
            parameters.append(json.dumps(list(map(paths.stored, values))))
            return f"{column} {IN_LIST}"
        case Prefix(_, text):
            parameters += [paths.stored(text), paths.stored(text) + "\U0010ffff"]
            return f"{column} BETWEEN ? AND ?"
        case Between(_, low, high):
            ends = {sign: end for sign, end in ((">=", low), ("<=", high)) if end is not None}
            parameters += ends.values()
            return f"({' AND '.join([f'{column} NOT NULL', *(f'{column} {sign} ?' for sign in ends)])})"
