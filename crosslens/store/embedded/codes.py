"""The embedded store's search matrix: a row of int8 for each slot, in a file that is mapped, and its sketches."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numkong
import numpy as np

from crosslens.base.arrays import Array
from crosslens.store.embedded import sketch
from crosslens.store.embedded.sketch import Sketch

_MOST_READ = 1000  # scattered rows. Mapping them would soon bring the whole matrix into the process.
_MOST_STALE = 4096  # rows of a block that are scanned before it gets a new sketch


class Codes:
    """Only ever shortlists: scores come from the features in the database, and the files can be rebuilt from them."""

    def __init__(self, file: Path, dimensions: int) -> None:
        self.file, self._dimensions = file, dimensions

    def __len__(self) -> int:
        return self.file.stat().st_size // self._dimensions if self.file.exists() else 0

    def write(self, slots: Sequence[int], vectors: Array) -> None:
        """On disk when it returns, so the transaction that names these slots may commit."""
        blocks, rows = np.divmod(slots, sketch.ROWS)
        for block in set(blocks.tolist()):
            sketch.uncover(self._sketch_file(block), rows[blocks == block])
        self.file.touch()
        with self.file.open("rb+") as file:
            for slot, row in zip(slots, int8(vectors), strict=True):
                file.seek(slot * self._dimensions)
                file.write(row.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def cosines(self, query: Array, slots: Array) -> Array:
        """query: one row from `int8`. slots: ascending."""
        if not len(slots):
            return np.empty(0)
        status = self.file.stat()
        matrix = _mapped(self.file, status.st_ino, status.st_size // self._dimensions, self._dimensions)
        span = matrix[slots[0] : slots[-1] + 1]
        if len(span) <= 2 * len(slots):  # too dense for copying the rows to pay
            return cosines(query, span)[slots - slots[0]]
        if len(slots) > _MOST_READ or len(span) < sketch.ROWS or not hasattr(os, "pread"):
            return cosines(query, matrix.take(slots, 0))
        with self.file.open("rb", buffering=0) as file:
            descriptor, size = file.fileno(), self._dimensions
            rows = b"".join([os.pread(descriptor, size, place) for place in (slots * size).tolist()])
        return cosines(query, np.frombuffer(rows, np.int8).reshape(-1, size))

    def sketch(self, block: int) -> tuple[Sketch, Array] | None:
        return sketch.read_sketch(self._sketch_file(block))

    def outdated(self) -> Iterator[int]:
        """The blocks that are due for a sketch. A matrix of less than one block is scanned quickly enough."""
        is_large = len(self) >= sketch.ROWS and self._dimensions > 1
        for block, start in enumerate(range(0, len(self), sketch.ROWS) if is_large else ()):
            if min(len(self) - start, sketch.ROWS) - sketch.covered_rows(self._sketch_file(block)) > _MOST_STALE:
                yield block

    def update_sketch(self, block: int) -> None:
        """Only while no writer runs."""
        offset = block * sketch.ROWS * self._dimensions
        if len(rows := np.fromfile(self.file, np.int8, sketch.ROWS * self._dimensions, offset=offset)):
            whole = len(rows) // self._dimensions * self._dimensions
            sketch.write_sketch(self._sketch_file(block), rows[:whole].reshape(-1, self._dimensions))

    def owns(self, file: Path) -> bool:
        return file.name.startswith(f"{self.file.stem}.")

    def _sketch_file(self, block: int) -> Path:
        return self.file.with_suffix(f".{block}.sketch")


def release() -> None:
    """Unmap the matrices, so that their files can go."""
    _mapped.cache_clear()
    sketch.release()


def cosines(query: Array, rows: Array) -> Array:
    return 1 - np.asarray(numkong.cdist(query, rows, metric="angular"))[0]


def int8(vectors: Array) -> Array:
    vectors = np.asarray(vectors, np.float32)
    return np.round(vectors * (127 / np.abs(vectors).max(1, keepdims=True))).astype(np.int8)


@lru_cache(4)
def _mapped(file: Path, inode: int, rows: int, dimensions: int) -> Array:
    """Kept from query to query, since mapping the pages anew takes as long as scanning them."""
    return np.asarray(np.memmap(file, np.int8, "r", shape=(rows, dimensions)))
