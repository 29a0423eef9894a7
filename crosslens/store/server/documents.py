"""Records as the `crosslens` object of a document, and back."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.words import words
from crosslens.store import paths
from crosslens.store.record import COLUMNS, TAGS, Record, as_number, field_values, file_name, folder_name, keywords
from crosslens.store.server.connection import Json
from crosslens.store.server.layout import Layout

_JPEG_URI = "data:image/jpeg;base64,"
_DERIVED = ("encoder", "vector", "folder", "name", "caption", "keywords", "numbers", "fields_json")
_FAILURE = ("error", "attempts", "retry_at")


def blank(layout: Layout) -> Json:
    """An update merges objects key by key, so a write that replaces ours has to name every key."""
    return dict.fromkeys((*COLUMNS, *_DERIVED, *_FAILURE, *layout.vectors))


@dataclass(frozen=True)
class Stamp:
    """Where a document is, and the state in which it was read."""

    index: str
    routing: str | None
    seq_no: int
    primary_term: int

    @classmethod
    def of(cls, hit: Json) -> "Stamp":
        return cls(hit["_index"], hit.get("_routing"), hit["_seq_no"], hit["_primary_term"])

    def unchanged(self) -> Json:
        """Bulk parameters for a write that is dropped if anybody else has written since."""
        routing = {"routing": self.routing} if self.routing else {}
        return {"if_seq_no": self.seq_no, "if_primary_term": self.primary_term, **routing}


def field_key(name: str) -> str:
    """A user's field name as a key of the mapping, where a dot would open an object and a star is a pattern."""
    return re.sub(r"[%.*]|^\s|\s$|^$", lambda found: "%" + found[0].encode().hex(), name)


def vector_json(vector: Array) -> list[float]:
    return list(np.round(vector.astype(np.float64), 5).tolist())


def tag_fields(record: Record) -> Json:
    return {column: getattr(record, column) for column in TAGS}


def vector_fields(record: Record, layout: Layout) -> Json:
    return {layout.exact: _fp16(record.searched), layout.vector: vector_json(record.searched)}


def model_fields(record: Record, layout: Layout) -> Json:
    """All that depends on the model."""
    assert record.features is not None
    own = {"encoder": layout.model.encoder.sha256, "features": _fp16(record.features)}
    return own | tag_fields(record) | vector_fields(record, layout)


def derived_fields(record: Record, layout: Layout) -> Json:
    """In a shared index, a document that lacks the tagger's tags may lack its head's vector too."""
    return tag_fields(record) | (vector_fields(record, layout) if layout.image_field else {})


def searched(hit: Json, layout: Layout) -> Array:
    return np.frombuffer(base64.b64decode(hit["_source"]["crosslens"][layout.exact]), "<f2")


def _fp16(vector: Array) -> str:
    return base64.b64encode(vector.astype("<f2").tobytes()).decode()


def encode(record: Record, layout: Layout) -> Json:
    texts, numbers = defaultdict(list), defaultdict(list)
    for name, text in field_values(record):
        texts[field_key(name)].append(text)
        if (number := as_number(text)) is not None:
            numbers[field_key(name)].append(number)
    return {
        **blank(layout),
        **{column: getattr(record, column) for column in COLUMNS},
        "thumbnail": _thumbnail(record, layout.settings.thumbnail_url),
        **model_fields(record, layout),
        "path": record.path and paths.stored(record.path),
        "folder": paths.stored(folder_name(record)) or None,
        "name": words(file_name(record)),
        "caption": texts.get("caption"),
        "keywords": keywords(record),
        # In lists of one, which an update replaces and doesn't merge, so that a field that is gone goes.
        "fields": [texts],
        "numbers": [numbers],
        "fields_json": json.dumps(record.fields, ensure_ascii=False),
    }


def _thumbnail(record: Record, template: str | None) -> str | None:
    if not template:
        return record.thumbnail and _JPEG_URI + base64.b64encode(record.thumbnail).decode()  # type: ignore[return-value]
    values = {
        "id": quote(record.id, ""),
        "name": quote(file_name(record), "", errors="surrogateescape"),
        "path": quote((record.path or "").replace("\\", "/").lstrip("/"), errors="surrogateescape"),
        "sha256": record.sha256 or "",
    }
    return re.sub(r"\{(\w+)\}", lambda found: values[found[1]], template)


def source_filter(columns: Sequence[str], layout: Layout) -> Json:
    """In a shared index, the user's fields are the rest of the document."""
    wanted = {"encoder", *("fields_json" if column == "fields" else column for column in columns)}
    if layout.image_field and "fields" in columns:
        return {"excludes": [layout.image_field, *(f"crosslens.{key}" for key in blank(layout).keys() - wanted)]}
    return {"includes": [f"crosslens.{key}" for key in wanted]}


def decode(hit: Json, columns: Sequence[str]) -> Record:
    theirs = dict(hit["_source"])
    ours = theirs.pop("crosslens")
    values: dict[str, Any] = {column: ours.get(column) for column in columns}
    for column in values.keys() & {"tags", "topics"}:
        values[column] = tuple(values[column] or ())
    if values.get("path"):
        values["path"] = paths.restored(values["path"])
    if "fields" in values:
        values["fields"] = theirs | json.loads(ours["fields_json"])
    if "features" in values:
        values["features"] = np.frombuffer(base64.b64decode(values["features"]), "<f2")
    if uri := values.get("thumbnail"):
        values["thumbnail"] = base64.b64decode(uri.removeprefix(_JPEG_URI)) if uri.startswith(_JPEG_URI) else None
    return Record(hit["_id"], stamp=Stamp.of(hit), **values)


def is_image(hit: Json) -> bool:
    """False for a document that is missing, or that holds no image of ours."""
    return bool((hit.get("_source", {}).get("crosslens") or {}).get("encoder"))
