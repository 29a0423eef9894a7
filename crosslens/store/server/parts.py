"""The taggers and heads that an index carries, in a small index beside it."""

import base64
import hashlib

from crosslens import es_templates
from crosslens.errors import StoreError
from crosslens.store.protocol import Parts
from crosslens.store.server import batch
from crosslens.store.server.connection import Connection
from crosslens.store.server.layout import create_index

_PART = 2**20


def _index(connection: Connection) -> str:
    return f"crosslens-taggers-{connection.address.index}"


def put_parts(connection: Connection, parts: Parts | None) -> None:
    for id, content in (parts or {}).items():
        _put(connection, id, content)


def _put(connection: Connection, id: str, content: bytes) -> None:
    """The list is written last and names the pieces by their hash, so a reader never joins those of two uploads."""
    create_index(connection, index := _index(connection), es_templates.read("taggers"))
    pieces = [content[start : start + _PART] for start in range(0, len(content), _PART)]
    parts = [(hashlib.sha256(piece).hexdigest(), {"data": base64.b64encode(piece).decode()}) for piece in pieces]
    listing = [(id, {"parts": [key for key, _ in parts]})]
    for documents in (parts, listing):
        if refused := batch.bulk(
            connection, ([{"index": {"_index": index, "_id": key}}, doc] for key, doc in documents)
        ):
            raise StoreError(f"Can't store the model in {index}: {min(refused.values())}.")


def get_part(connection: Connection, id: str) -> bytes:
    index = _index(connection)
    keys = [key for listing in batch.get(connection, index, [{"_id": id}]) for key in listing["_source"]["parts"]]
    parts = batch.get(connection, index, [{"_id": key} for key in keys])
    if not keys or len(parts) < len(keys):
        raise StoreError(f"The model of {connection.address} is missing from {index}. Restore that, or 'apply' one.")
    return b"".join(base64.b64decode(part["_source"]["data"]) for part in parts)
