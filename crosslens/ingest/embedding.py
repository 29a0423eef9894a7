"""Items to records, on every core, embedding each distinct content once."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace
from itertools import groupby

import numpy as np

from crosslens.base.parallel import cores, parallel_map, workers
from crosslens.errors import ImageError
from crosslens.ingest.items import Item
from crosslens.ingest.objects import StoredObject
from crosslens.model.encoder import Encoder
from crosslens.store.conditions import Among
from crosslens.store.protocol import Store
from crosslens.store.record import Record

_CONTENT = ("sha256", "size", "width", "height", "taken", "thumbnail", "features")
_BYTES_FOR_A_CORE = 16 * 2**20  # in a chunk
_REMEMBERED = 2048  # contents of this run, which a server may not show to a search yet

Embedded = tuple[Item, Record | ImageError]


def embed_items(items: Iterable[Item], encoder: Encoder, store: Store) -> Iterator[Embedded]:
    """Each item, in order, with its record or the reason why it has none.

    This thread reads one chunk ahead while the workers decode and embed, and does whatever the caller does with the
    results meanwhile too. Two chunks are in memory at most.
    """
    recent: OrderedDict[str, Future[Record]] = OrderedDict()
    running: list[tuple[Item, Future[Record]]] = []
    with workers(encoder.streams) as pool:
        for chunk in _chunks(items, max(32, 4 * encoder.streams)):
            finishing, running = running, _start(chunk, pool, encoder, store, recent)
            del chunk
            yield from (_finish(*each) for each in finishing)
        yield from (_finish(*each) for each in running)


def _chunks(items: Iterable[Item], most: int) -> Iterator[list[tuple[Item, bytes | ImageError]]]:
    chunk: list[tuple[Item, bytes | ImageError]] = []
    size, most_bytes = 0, max(4, cores()) * _BYTES_FOR_A_CORE
    for item, content in _contents(items):
        chunk.append((item, content))
        size += len(content) if isinstance(content, bytes) else 0
        if len(chunk) >= most or size >= most_bytes:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _contents(items: Iterable[Item]) -> Iterator[tuple[Item, bytes | ImageError]]:
    """Objects are fetched several at a time, since each takes a round trip."""

    def read(item: Item) -> tuple[Item, bytes | ImageError]:
        try:
            return item, item.read()
        except ImageError as error:
            return item, error

    for are_remote, run in groupby(items, lambda item: isinstance(item.image, StoredObject)):
        yield from parallel_map(read, run, 4 * min(cores(), 8)) if are_remote else map(read, run)  # noqa: B031


def _start(
    chunk: list[tuple[Item, bytes | ImageError]],
    pool: Executor,
    encoder: Encoder,
    store: Store,
    recent: OrderedDict[str, Future[Record]],
) -> list[tuple[Item, Future[Record]]]:
    hashes = [hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else "" for _, content in chunk]
    # Ids first: a placeholder image may have thousands of copies, and one of them is enough.
    new = [sha256 for sha256 in hashes if sha256 and sha256 not in recent]
    copies = {record.sha256: record.id for record in store.scan([Among("sha256", new)], ["sha256"])}
    stored = {record.sha256: record for record in store.lookup(list(copies.values()), _CONTENT).values()}
    started = []
    for (item, content), sha256 in zip(chunk, hashes, strict=True):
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
            future = recent[sha256] = pool.submit(_describe, content, sha256, encoder)
        started.append((item, future))
    while len(recent) > _REMEMBERED:
        recent.popitem(last=False)
    return started


def _describe(content: bytes, sha256: str, encoder: Encoder) -> Record:
    from crosslens.media.images import decode

    picture = decode(content, encoder.decode_size)
    return Record(
        id="",
        sha256=sha256,
        size=len(content),
        width=picture.width,
        height=picture.height,
        taken=picture.taken,
        thumbnail=picture.thumbnail(),
        features=encoder.embed_picture(picture).astype(np.float16),
    )


def _finish(item: Item, future: Future[Record]) -> Embedded:
    try:
        content = future.result()
    except ImageError as error:
        # A remembered exception would keep the file's bytes alive through its traceback.
        error.__cause__ = error.__context__ = None
        return item, error.with_traceback(None)
    own = {"id": item.id, "source": item.source, "path": item.path, "version": item.version, "stamp": item.stamp}
    return item, replace(content, fields=item.fields or {}, **own)
