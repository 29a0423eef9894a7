"""The documents of an index that other systems write, as `enrich` sees them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from crosslens.base.identity import ModelId
from crosslens.base.sequences import batches
from crosslens.errors import InputError, ModelError, StoreError
from crosslens.store.protocol import FORMAT, Parts
from crosslens.store.record import Revision
from crosslens.store.server import batch, documents, mappings, writing
from crosslens.store.server.connection import BRIEF, Json
from crosslens.store.server.enriched_layout import WAS_TRIED, EnrichedLayout
from crosslens.store.server.layout import field_mapping
from crosslens.store.server.store import ServerStore

_DEFAULT_FIELD = "image"
_STATE = [f"crosslens.{key}" for key in ("version", "encoder", "attempts", "retry_at", "metadata_version")]


@dataclass(frozen=True)
class Document:
    """Somebody else's document: the image that it names, and what we have made of that so far."""

    id: str
    revision: Revision
    image: Any  # the value of its image field, or None
    version: str | None  # of the image that our fields describe, or that failed
    has_vector: bool
    attempts: int  # that failed
    retry_at: float | None  # when a passing failure is due again; None for a lasting one
    metadata_version: str | None


@dataclass(frozen=True)
class Failure:
    """A document whose image couldn't be embedded."""

    document: Document
    version: str
    reason: str
    retry_in: float | None  # seconds; None if it isn't to be tried again


def enriched_model(store: ServerStore) -> ModelId | None:
    """The model of an index that has been enriched before. An index that can't be enriched is refused."""
    _, layout = _read_layout(store)
    return layout.model if layout else None


def adopt(store: ServerStore, field: str | None, model: ModelId, parts: Parts | None = None) -> None:
    """Add our fields to each index behind the name that lacks them, such as a data stream's newest."""
    found, layout = _read_layout(store)
    if layout and layout.model.encoder != model.encoder:
        raise ModelError(
            f"The index {store.name} was built with {layout.model.encoder}. Leave out --model to use that."
        )
    if layout and field not in (None, layout.image_field):
        raise InputError(f"The index {store.name} is enriched from {layout.image_field!r}. Leave out --field.")
    field = field or _DEFAULT_FIELD
    if not layout and not any(_may_have(mapping, field) for mapping in found.values()):
        raise InputError(f"The index {store.name} has no field {field!r}. Name the one with the images with --field.")
    if store.connection.is_opensearch:
        _check_knn_is_on(store)
    if not layout:
        store.replace_parts(parts or {})
        layout = EnrichedLayout(store.connection, found, model, store.options, uuid4().hex, FORMAT, field)
    store.prepare(layout)


def find(store: ServerStore, everything: bool, ids: Sequence[str] | None = None) -> Iterator[Json]:
    """Where the documents with an image and no vector are, or `everything` that has an image or had one."""
    layout = _layout(store)
    if everything:
        wanted: list[Json] = [layout.may_name_an_image(), WAS_TRIED]
    else:
        due = {"range": {"crosslens.retry_at": {"lte": int(time.time())}}}
        wanted = [{"bool": {"filter": layout.may_name_an_image(), "must_not": WAS_TRIED}}, due]
    among = {"match_all": {}} if ids is None else {"ids": {"values": list(ids)}}
    query = {"bool": {"filter": among, "should": wanted, "minimum_should_match": 1}}
    for hit in batch.scan(store.connection, store.index, query, False):
        if hit["_index"] in layout.mappings:
            routing = {"routing": hit["_routing"]} if "_routing" in hit else {}
            yield {"_index": hit["_index"], "_id": hit["_id"], **routing}


def read(store: ServerStore, found: Iterable[Json]) -> Iterator[Document]:
    """The documents that `find` found, a few at a time, so that they are fresh and take little memory."""
    layout = _layout(store)
    for group in batches(found, 32):
        wanted = [each | {"_source": [layout.image_field, *_STATE]} for each in group]
        for hit in batch.get(store.connection, store.index, wanted):
            ours = hit["_source"].get("crosslens") or {}
            state = (ours.get("version"), bool(ours.get("encoder")), ours.get("attempts") or 0, ours.get("retry_at"))
            yield Document(
                hit["_id"], documents.revision_of(hit), layout.image_of(hit), *state, ours.get("metadata_version")
            )


def record_failures(store: ServerStore, failures: Sequence[Failure]) -> None:
    """Note each failure in its document, and clear the vector of the image that the document had before."""
    changes = []
    for each in failures:
        retry_at = None if each.retry_in is None else int(time.time() + each.retry_in)
        noted = {"version": each.version, "error": each.reason, "attempts": each.document.attempts + 1}
        ours = documents.blank(store.layout) | noted | {"retry_at": retry_at}
        changes.append((each.document.id, each.document.revision, ours))
    writing.merge(store.layout, changes)


def forget(store: ServerStore, emptied: Sequence[Document]) -> None:
    """Remove our fields from documents that no longer name an image."""
    writing.merge(store.layout, [(document.id, document.revision, None) for document in emptied])


def _layout(store: ServerStore) -> EnrichedLayout:
    assert isinstance(store.layout, EnrichedLayout), "adopt comes first"
    return store.layout


def _read_layout(store: ServerStore) -> tuple[dict[str, Json], EnrichedLayout | None]:
    found = mappings.read(store.connection, BRIEF)
    if not found:
        raise StoreError(f"There is no index {store.name}. 'enrich' adds to one that exists: check the name.")
    layout = store.parse_layout(found)
    if layout is not None and not isinstance(layout, EnrichedLayout):
        raise StoreError(f"crosslens writes the index {store.name} itself. Use 'crosslens index' on it.")
    return found, layout


def _may_have(mapping: Json, field: str) -> bool:
    return bool(field_mapping(mapping, field)) or not mapping.get("properties") or "dynamic" in mapping


def _check_knn_is_on(store: ServerStore) -> None:
    settings = store.connection.request("GET", store.index, "_settings", flat_settings=True)
    without = [index for index, each in settings.items() if each["settings"].get("index.knn") != "true"]
    if without:
        raise StoreError(f"The index {without[0]} was made without index.knn. Reindex it with that setting on.")
