"""From entries to what is derived from their content, on every core, embedding each distinct content once."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import groupby
from typing import TypeVar

import numpy as np

from crosslens.base.parallel import cores, parallel_map, workers
from crosslens.errors import ImageError
from crosslens.ingest.plan import Entry
from crosslens.ingest.sources.objects import StoredObject
from crosslens.model.encoder import Encoder
from crosslens.store.conditions import Among
from crosslens.store.protocol import Store
from crosslens.store.record import CONTENT, Record, pixel_hash

E = TypeVar("E", bound=Entry)

_BYTES_FOR_A_CORE = 16 * 2**20  # in a chunk
_REMEMBERED = 2048  # contents of this run, which a server may not show to a search yet


def embed_entries(entries: Iterable[E], encoder: Encoder, store: Store) -> Iterator[tuple[E, Record | ImageError]]:
    """Each entry, in order, with a record of its `CONTENT` columns or the reason why it has none.

    This thread reads one chunk ahead while the workers decode and embed, and does whatever the caller does with the
    results meanwhile too. Two chunks are in memory at most.
    """
    recent: OrderedDict[str, Future[Record]] = OrderedDict()
    running: list[tuple[E, Future[Record]]] = []
    with workers(encoder.streams) as pool:
        for chunk in _chunks(entries, max(32, 4 * encoder.streams)):
            finishing, running = running, _start(chunk, pool, encoder, store, recent)
            del chunk
            yield from ((entry, _result(future)) for entry, future in finishing)
        yield from ((entry, _result(future)) for entry, future in running)


def _chunks(entries: Iterable[E], most: int) -> Iterator[list[tuple[E, bytes | ImageError]]]:
    chunk: list[tuple[E, bytes | ImageError]] = []
    size, most_bytes = 0, max(4, cores()) * _BYTES_FOR_A_CORE
    for entry, content in _contents(entries):
        chunk.append((entry, content))
        size += len(content) if isinstance(content, bytes) else 0
        if len(chunk) >= most or size >= most_bytes:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _contents(entries: Iterable[E]) -> Iterator[tuple[E, bytes | ImageError]]:
    """The bytes of each entry. Objects are fetched several at a time, since each takes a round trip."""

    def read(entry: E) -> tuple[E, bytes | ImageError]:
        try:
            return entry, entry.item.read()
        except ImageError as error:
            return entry, error

    for are_remote, run in groupby(entries, lambda entry: isinstance(entry.item.image, StoredObject)):
        yield from parallel_map(read, run, 4 * min(cores(), 8)) if are_remote else map(read, run)  # noqa: B031


def _start(
    chunk: list[tuple[E, bytes | ImageError]],
    pool: Executor,
    encoder: Encoder,
    store: Store,
    recent: OrderedDict[str, Future[Record]],
) -> list[tuple[E, Future[Record]]]:
    """Hand the chunk's new contents to the workers, and take the others from this run or from the store."""
    hashes = [hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else "" for _, content in chunk]
    # Ids first: a placeholder image may have thousands of copies, and one of them is enough.
    new = [sha256 for sha256 in hashes if sha256 and sha256 not in recent]
    copies = {record.sha256: record.id for record in store.scan([Among("sha256", new)], ["sha256"])}
    stored = {record.sha256: record for record in store.lookup(list(copies.values()), CONTENT).values()}
    started = []
    for (entry, content), sha256 in zip(chunk, hashes, strict=True):
        future: Future[Record] = Future()
        if isinstance(content, ImageError):
            future.set_exception(content)
        elif sha256 in recent:
            future = recent[sha256]
            recent.move_to_end(sha256)
        elif sha256 in stored:
            future.set_result(stored[sha256])
            recent[sha256] = future
        else:
            future = recent[sha256] = pool.submit(_derive, content, sha256, encoder)
        started.append((entry, future))
    while len(recent) > _REMEMBERED:
        recent.popitem(last=False)
    return started


def _derive(content: bytes, sha256: str, encoder: Encoder) -> Record:
    from crosslens.media.images import decode

    picture = decode(content, encoder.decode_size)
    thumbnail = picture.thumbnail()
    return Record(
        id="",
        sha256=sha256,
        pixel_hash=pixel_hash(thumbnail, picture.width, picture.height),
        size=len(content),
        width=picture.width,
        height=picture.height,
        taken=picture.taken,
        thumbnail=thumbnail,
        features=encoder.embed_picture(picture).astype(np.float16),
    )


def _result(future: Future[Record]) -> Record | ImageError:
    try:
        return future.result()
    except ImageError as error:
        # A remembered exception would keep the file's bytes alive through its traceback.
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)
