"""What an index keeps of one picture, sorted by the three kinds of knowledge."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from crosslens.base.arrays import Array
from crosslens.base.numbers import as_text, parse_number
from crosslens.base.words import words

UPLOADS = "uploads"  # the source of the pictures that arrived as bytes, and whose files the index keeps


@dataclass(frozen=True, slots=True)
class Said:
    """What people have said of a picture. Nothing can make it again, so it is removed only on request."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    # "." or "," by field, where a cell such as `1.234` could be two numbers and the rest of its column told which.
    decimal_marks: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.fields)

    def amended(self, newer: "Said") -> "Said":
        """This with the fields of `newer` in place of its own. A field that is None there is cleared."""
        fields = {**self.fields, **newer.fields}
        cleared = {name for name, value in newer.fields.items() if value is None}
        marks = {name: mark for name, mark in self.decimal_marks.items() if name not in newer.fields}
        return Said({name: fields[name] for name in fields if name not in cleared}, {**marks, **newer.decimal_marks})


@dataclass(frozen=True, slots=True)
class Revision:
    """The state in which a record was read. A write that carries it is refused if another has come between."""

    number: int
    term: int = 0  # this and the rest are a server's: the primary term, and where the document is
    index: str = ""
    routing: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One picture, which keeps its id when its file is moved or edited. A store fills only the columns asked for."""

    id: str

    # Whereabouts, which the next listing would find again
    source: str | None = None  # the host or bucket that lists it, or `UPLOADS`. None for an app's item.
    path: str | None = None
    version: str | None = None  # changes whenever the bytes may have; only ever compared
    mount: str | None = None  # the folder at which its drive was mounted

    # Said by people
    said: Said = field(default_factory=Said)

    # Derived from the content
    sha256: str | None = None
    pixel_hash: str | None = None  # stays the same when only the file's metadata is edited
    size: int | None = None
    width: int | None = None
    height: int | None = None
    taken: str | None = None  # ISO 8601, on the camera's clock
    thumbnail: bytes | None = None  # JPEG
    features: Array | None = field(default=None, compare=False)  # the encoder's unit vector, in fp16

    # Derived from the features
    tagger: str | None = None  # the id of the tagger that gave it the tags and topics
    tags: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    vector: Array | None = field(default=None, compare=False)  # what a head made of the features, in fp16

    # History
    earlier_hashes: tuple[str, ...] = ()  # the `sha256` of its file before the latest edits
    copied_from: str | None = None  # the identity of the index that `copy` took it from
    gone_at: float | None = field(default=None, compare=False)  # since when it has been waiting for its file
    revision: Revision | None = field(default=None, compare=False)

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.said.fields

    @property
    def searched(self) -> Array:
        """The vector that a query is compared with."""
        searched = self.features if self.vector is None else self.vector
        assert searched is not None
        return searched


WHEREABOUTS = ("source", "path", "version", "mount")
CONTENT = ("sha256", "pixel_hash", "size", "width", "height", "taken", "thumbnail", "features")
TAGS = ("tagger", "tags", "topics")
HISTORY = ("earlier_hashes", "copied_from")
COLUMNS = (*WHEREABOUTS, "said", *CONTENT, *TAGS, *HISTORY)
# All that is kept of a picture whose file has gone: what was said of it, and enough to know it when it returns.
WAITING = ("source", "path", "said", "sha256", "pixel_hash", "size", *HISTORY, "gone_at")


def pixel_hash(thumbnail: bytes, width: int | None, height: int | None) -> str:
    """A hash of what a picture looks like. The thumbnail stands for the pixels, since it carries no metadata."""
    return hashlib.sha256(f"{width}x{height}".encode() + thumbnail).hexdigest()[:32]


def file_name(path: str | None) -> str:
    """The last part of a path of any system, or of a URL."""
    return re.split(r"[/\\]", path or "")[-1]


def folder_name(path: str | None) -> str:
    """All but the last part of a path, with the separator at its end."""
    return (path or "").removesuffix(file_name(path))


@dataclass(frozen=True, slots=True)
class FieldValue:
    """One plain value of a user's field, as filters see it."""

    name: str  # in lower case
    text: str
    number: float | None


def field_values(record: Record) -> Iterator[FieldValue]:
    """The values of the record's fields. Each member of a list counts, and nested objects don't."""
    for name, value in record.fields.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str | int | float):
                text = as_text(each)
                mark = record.said.decimal_marks.get(name) if isinstance(each, str) else None
                yield FieldValue(name.lower(), text, parse_number(text, mark))


def keywords(record: Record) -> str:
    """The words of the file name and the fields, with a token between them that no phrase can span."""
    return " ¦ ".join(map(words, [file_name(record.path), *(value.text for value in field_values(record))]))
