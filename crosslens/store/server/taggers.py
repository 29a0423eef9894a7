"""The taggers that an index carries, in a small index beside it."""

import base64
import hashlib

from crosslens import es_templates
from crosslens.errors import StoreError
from crosslens.store.server import batch
from crosslens.store.server.connection import Connection
from crosslens.store.server.layout import create_index

_PART = 2**20


def _index(connection: Connection) -> str:
    return f"crosslens-taggers-{connection.address.index}"


def put_tagger(connection: Connection, id: str, content: bytes) -> None:
    """The head is written last and names its parts by their hash, so a reader never joins parts of two uploads."""
    create_index(connection, index := _index(connection), es_templates.read("taggers"))
    pieces = [content[start : start + _PART] for start in range(0, len(content), _PART)]
    parts = [(hashlib.sha256(piece).hexdigest(), {"data": base64.b64encode(piece).decode()}) for piece in pieces]
    head = [(id, {"parts": [key for key, _ in parts]})]
    for documents in (parts, head):
        if refused := batch.bulk(
            connection, ([{"index": {"_index": index, "_id": key}}, doc] for key, doc in documents)
        ):
            raise StoreError(f"Can't store the tagger in {index}: {min(refused.values())}.")


def get_tagger(connection: Connection, id: str) -> bytes:
    index = _index(connection)
    keys = [key for head in batch.get(connection, index, [{"_id": id}]) for key in head["_source"]["parts"]]
    parts = batch.get(connection, index, [{"_id": key} for key in keys])
    if not keys or len(parts) < len(keys):
        raise StoreError(f"The tagger of {connection.address} is missing from {index}. Restore that, or 'apply' one.")
    return b"".join(base64.b64decode(part["_source"]["data"]) for part in parts)
