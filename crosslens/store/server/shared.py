"""The documents of an index that other systems write, as `enrich` sees them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from crosslens.base.identity import ModelId
from crosslens.base.sequences import batches
from crosslens.errors import InputError, ModelError, StoreError
from crosslens.store.protocol import Parts
from crosslens.store.server import batch, documents, layout
from crosslens.store.server.connection import BRIEF, Json
from crosslens.store.server.documents import Stamp
from crosslens.store.server.layout import Layout, field_mapping
from crosslens.store.server.parts import put_parts
from crosslens.store.server.store import ServerStore

_FAILED = {"exists": {"field": "crosslens.error"}}
_STATE = [f"crosslens.{key}" for key in ("version", "encoder", "attempts", "retry_at")]


@dataclass(frozen=True)
class Document:
    id: str
    stamp: Stamp
    image: Any  # the value of its image field, or None
    version: str | None  # of the image that our fields describe, or that failed
    has_vector: bool
    attempts: int  # that failed
    retry_at: float | None  # when a passing failure is due again; None for a lasting one


@dataclass(frozen=True)
class Failure:
    document: Document
    version: str
    reason: str
    retry_in: float | None


def read_layout(store: ServerStore) -> tuple[dict[str, Json], Layout | None]:
    """The mappings behind the store's name, and its layout if it has been enriched before."""
    if not (mappings := layout.read_mappings(store.connection, BRIEF)):
        raise StoreError(f"There is no index {store.name}. 'enrich' adds to one that exists: check the name.")
    found = layout.parse_layout(mappings, store.name)
    if found and not found.image_field:
        raise StoreError(f"crosslens writes the index {store.name} itself. Use 'crosslens index' on it.")
    return mappings, found


def adopt(store: ServerStore, field: str, model: ModelId, parts: Parts | None = None) -> None:
    """Add our fields to each index behind the name that lacks them, such as a data stream's newest."""
    mappings, found = read_layout(store)
    if found and found.model.encoder != model.encoder:
        raise ModelError(f"The index {store.name} was built with {found.model.encoder}. Leave out --model to use that.")
    if found and found.image_field != field:
        raise InputError(f"The index {store.name} is enriched from {found.image_field!r}. Leave out --field.")
    if not found and not any(_may_have(mapping, field) for mapping in mappings.values()):
        raise InputError(f"The index {store.name} has no field {field!r}. Name the one with the images with --field.")
    if store.connection.is_opensearch:
        settings = store.connection.request("GET", store.index, "_settings", flat_settings=True)
        if plain := [index for index, each in settings.items() if each["settings"].get("index.knn") != "true"]:
            raise StoreError(f"The index {plain[0]} was made without index.knn. Reindex it with that setting on.")
    if not found:
        put_parts(store.connection, parts)
    store.prepare(found or Layout(model, store.settings, field, mappings))


def _may_have(mapping: Json, field: str) -> bool:
    return bool(field_mapping(mapping, field)) or not mapping.get("properties") or "dynamic" in mapping


def find(store: ServerStore, everything: bool, ids: Sequence[str] | None = None) -> Iterator[Json]:
    """Where the documents with an image and no vector are, or `everything` that has an image or had one."""
    has_image, _ = _has_image(store.layout)
    touched = {"exists": {"field": "crosslens.version"}}
    if everything:
        wanted: list[Json] = [has_image, touched]
    else:
        due = {"range": {"crosslens.retry_at": {"lte": int(time.time())}}}
        wanted = [{"bool": {"filter": has_image, "must_not": touched}}, due]
    among = {"match_all": {}} if ids is None else {"ids": {"values": list(ids)}}
    query = {"bool": {"filter": among, "should": wanted, "minimum_should_match": 1}}
    known = store.layout.mappings
    for hit in batch.scan(store.connection, store.index, query, False):
        if hit["_index"] in known:
            yield {"_index": hit["_index"], "_id": hit["_id"]} | (
                {"routing": hit["_routing"]} if "_routing" in hit else {}
            )


def read(store: ServerStore, found: Iterable[Json]) -> Iterator[Document]:
    """A few at a time, so that they are fresh and take little memory."""
    field = store.layout.image_field or ""
    for group in batches(found, 32):
        wanted = [each | {"_source": [field, *_STATE]} for each in group]
        for hit in batch.get(store.connection, store.index, wanted):
            ours = hit["_source"].get("crosslens") or {}
            state = (ours.get("version"), bool(ours.get("encoder")), ours.get("attempts") or 0, ours.get("retry_at"))
            yield Document(hit["_id"], Stamp.of(hit), _value(hit["_source"], field), *state)


def record_failures(store: ServerStore, failures: Sequence[Failure]) -> None:
    """A failure also clears the vector of the image that the document had before."""
    changes = []
    for each in failures:
        retry_at = None if each.retry_in is None else int(time.time() + each.retry_in)
        noted = {"version": each.version, "error": each.reason, "attempts": each.document.attempts + 1}
        changes.append(
            (each.document.id, each.document.stamp, documents.blank(store.layout) | noted | {"retry_at": retry_at})
        )
    store.write(changes)


def forget(store: ServerStore, emptied: Sequence[Document]) -> None:
    store.write([(document.id, document.stamp, None) for document in emptied])


def progress_report(store: ServerStore) -> Json:
    """How many documents wait for a first attempt, how many failed, and the commonest reasons."""
    has_image, is_exact = _has_image(store.layout)
    waiting = {"bool": {"filter": has_image, "must_not": {"exists": {"field": "crosslens.version"}}}}
    if is_exact:
        backlog = store.count_documents(waiting)
    else:
        field = store.layout.image_field or ""
        hits = batch.scan(store.connection, store.index, waiting, {"includes": [field]}, page=32)
        backlog = sum(_value(hit["_source"], field) is not None for hit in hits)
    example = {"example": {"top_hits": {"size": 1, "_source": False}}}
    reasons = {"reasons": {"terms": {"field": "crosslens.error", "size": 10}, "aggs": example}}
    request = {"query": _FAILED, "size": 0, "track_total_hits": True, "aggs": reasons}
    (reply,) = batch.search(store.connection, store.index, [request], BRIEF)
    failures = [
        {"reason": each["key"], "count": each["doc_count"], "example": each["example"]["hits"]["hits"][0]["_id"]}
        for each in reply["aggregations"]["reasons"]["buckets"]
    ]
    return {"backlog": backlog, "failed": reply["hits"]["total"]["value"], "failures": failures}


def _has_image(shared: Layout) -> tuple[Json, bool]:
    """A query for documents with an image, and whether it is exact. A binary or unindexed field can't be searched."""
    field = shared.image_field or ""
    for mapping in shared.mappings.values():
        own = field_mapping(mapping, field)
        if own.get("type") not in ("keyword", "text", "wildcard") or own.get("index") is False:
            return {"match_all": {}}, False
    return {"bool": {"should": [{"exists": {"field": field}}, {"term": {"_ignored": field}}]}}, True


def _value(source: Any, field: str) -> Any:
    """`a.b` may be spelled as nested objects or as one key, and a value may stand in a list of one."""
    if isinstance(source, list) and len(source) <= 1:
        return _value(source[0], field) if source else None
    if not field or isinstance(source, list):
        return source or None
    for key, value in source.items() if isinstance(source, dict) else ():
        if f"{field}.".startswith(f"{key}.") and (found := _value(value, field[len(key) + 1 :])) is not None:
            return found
    return None
