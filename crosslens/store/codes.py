"""The embedded store's search matrix: a row of int8 for each slot, in a file that is mapped and scanned."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

import numkong
import numpy as np

from crosslens.arrays import Array
from crosslens.parallel import cores

_BLOCK = 16384


class Codes:
    """Only ever shortlists: scores come from the features in the database, and the file can be rebuilt from them."""

    def __init__(self, file: Path, dimensions: int) -> None:
        self.file, self._dimensions = file, dimensions

    def __len__(self) -> int:
        return self.file.stat().st_size // self._dimensions if self.file.exists() else 0

    def write(self, slots: Sequence[int], vectors: Array) -> None:
        """On disk when it returns, so the transaction that names these slots may commit."""
        self.file.touch()
        with self.file.open("rb+") as file:
            for slot, row in zip(slots, _int8(vectors), strict=True):
                file.seek(slot * self._dimensions)
                file.write(row.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def shortlist(self, vector: Array, slots: Array, count: int) -> Array:
        """The `count` of the ascending `slots` that are nearest by their codes. Ties go to the lower slot."""
        if len(slots) <= count:
            return slots
        status = self.file.stat()
        matrix = _mapped(self.file, status.st_ino, status.st_size // self._dimensions, self._dimensions)
        query = _int8(vector[None])

        def measure(block: Array) -> Array:
            span = matrix[block[0] : block[-1] + 1]
            if len(span) > 2 * len(block):  # sparse enough for copying the rows to pay
                return _distances(query, matrix[block])
            return _distances(query, span)[block - block[0] if len(span) > len(block) else slice(None)]

        blocks = np.array_split(slots, -(-len(slots) // _BLOCK))
        distances = (
            np.concatenate(list(_scanners(os.getpid()).map(measure, blocks))) if len(blocks) > 1 else measure(slots)
        )
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])
        return slots[near[np.argsort(distances[near], kind="stable")[:count]]]


def release() -> None:
    """Unmap the matrices, so that their files can go."""
    _mapped.cache_clear()


@lru_cache(4)
def _mapped(file: Path, inode: int, rows: int, dimensions: int) -> Array:
    """Kept from query to query, since mapping the pages anew takes as long as scanning them."""
    return np.asarray(np.memmap(file, np.int8, "r", shape=(rows, dimensions)))


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """By process, since threads don't survive a fork."""
    return ThreadPoolExecutor(cores())


def _distances(query: Array, rows: Array) -> Array:
    return np.asarray(numkong.cdist(query, rows, metric="angular"))[0]


def _int8(vectors: Array) -> Array:
    vectors = np.asarray(vectors, np.float32)
    codes: Array = np.round(vectors * (127 / np.abs(vectors).max(1, keepdims=True))).astype(np.int8)
    return codes
