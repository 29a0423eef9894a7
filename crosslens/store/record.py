"""What an index keeps of one image."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from crosslens.base.arrays import Array
from crosslens.base.words import words


@dataclass(frozen=True, slots=True)
class Record:
    """A store fills only the columns that were asked for."""

    id: str
    source: str | None = None  # who may remove it: the host that lists its folder
    path: str | None = None
    version: str | None = None  # changes whenever the bytes may have
    sha256: str | None = None
    size: int | None = None
    width: int | None = None
    height: int | None = None
    taken: str | None = None  # ISO 8601, on the camera's clock
    thumbnail: bytes | None = None  # JPEG
    features: Array | None = field(default=None, compare=False)  # the encoder's unit vector, in fp16
    fields: Mapping[str, Any] = field(default_factory=dict)
    tagger: str | None = None  # the id of the tagger that gave it these two:
    tags: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    vector: Array | None = field(default=None, compare=False)  # what a head made of the features, in fp16
    stamp: Any = field(default=None, compare=False)  # the store's own mark of the state that was read

    @property
    def searched(self) -> Array:
        searched = self.features if self.vector is None else self.vector
        assert searched is not None
        return searched


COLUMNS = tuple(each.name for each in fields(Record) if each.name not in ("id", "vector", "stamp"))
LIGHT = tuple(column for column in COLUMNS if column not in ("thumbnail", "features"))
TAGS = ("tagger", "tags", "topics")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def file_name(record: Record) -> str:
    return re.split(r"[/\\]", record.path or "")[-1]


def folder_name(record: Record) -> str:
    """With its last separator."""
    return (record.path or "").removesuffix(file_name(record))


def keywords(record: Record) -> str:
    """The words of the file name and the fields, with a token between them that no phrase can span."""
    return " ¦ ".join(map(words, [file_name(record), *(text for _, text in field_values(record))]))


def field_values(record: Record) -> Iterator[tuple[str, str]]:
    """Each plain value of the user's fields, as filters see it: the name in lower case and the value as text."""
    for name, value in record.fields.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str | int | float):
                yield name.lower(), as_text(each)


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def as_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None
