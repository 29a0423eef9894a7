"""A block of the search matrix at one bit a dimension, for estimating scores eight times faster than reading it."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crosslens.arrays import Array, unit

ROWS = 131_072  # of a block
_HEADER = struct.Struct("<12sf")
_MOST_PARTS = 256  # Faiss adds a byte for each in 16 bits

_loaded: dict[Path, tuple[bytes, Any]] = {}


@dataclass(frozen=True)
class Sketch:
    """Product quantisation at four bits a part (André et al. 2015), fitted to this block alone.

    Its file holds a mark that is new each time, `error`, a byte for each row that is 1 if the row has been written
    since, and the Faiss index.
    """

    index: Any
    error: float  # the standard deviation of an estimate, for a query in a random direction
    fresh: Array  # (ROWS,) bool: the rows that it describes as they are now

    @classmethod
    def read(cls, file: Path) -> "Sketch | None":
        """None if it is missing or damaged. The block is then scanned, until it has a new one."""
        try:
            with file.open("rb") as stream:
                header, stale = stream.read(_HEADER.size), np.frombuffer(stream.read(ROWS), bool)
                if not (loaded := _loaded.get(file)) or loaded[0] != header or len(stale) < ROWS:
                    import faiss

                    loaded = _loaded[file] = header, faiss.deserialize_index(np.fromfile(stream, np.uint8))
        except OSError:
            return None
        except RuntimeError:
            with suppress(OSError):
                file.unlink()
            return None
        return cls(loaded[1], _HEADER.unpack(header)[1], ~stale)

    def best(self, vector: Array, among: Array, count: int) -> tuple[Array, Array]:
        """The `count` rows with the highest estimates, and those. among: a mask within `fresh`."""
        import faiss

        among = among[: self.index.ntotal]
        bits = None if among.all() else np.packbits(among, bitorder="little")
        only = None if bits is None else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        faiss.omp_set_num_threads(1)  # of this thread, which has a core's share of the blocks
        (estimates,), (rows,) = self.index.search(_padded(vector[None], self.index.d), count, params=only)
        return rows[rows >= 0], estimates[rows >= 0]


def write_sketch(file: Path, codes: Array) -> None:
    import faiss

    part = max(4, -(-codes.shape[1] // _MOST_PARTS))
    parts = -(-codes.shape[1] // part)
    index = faiss.IndexPQFastScan(parts * part, parts, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid = 8, 1
    index.train(sample := _padded(codes[np.random.default_rng(0).integers(len(codes), size=4096)], index.d))
    header = _HEADER.pack(os.urandom(12), (index.pq.decode(index.pq.compute_codes(sample)) - sample).std())
    for start in range(0, len(codes), 8192):
        index.add(_padded(codes[start : start + 8192], index.d))
    with (partial := file.with_name(f"{file.name}.partial")).open("wb") as stream:
        stream.writelines([header, (np.arange(ROWS) >= len(codes)).tobytes(), faiss.serialize_index(index)])
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def mark_stale(file: Path, rows: Array) -> None:
    """On disk when it returns, which has to be before the rows change."""
    if file.exists() and file.stat().st_size > _HEADER.size + ROWS:
        flags = np.memmap(file, bool, "r+", _HEADER.size, (ROWS,))
        flags[rows] = True
        flags.flush()


def fresh_rows(file: Path) -> int:
    """How many rows it describes as they are now, without loading it."""
    try:
        with file.open("rb") as stream:
            return stream.read(_HEADER.size + ROWS)[_HEADER.size :].count(0)
    except FileNotFoundError:
        return 0


def release() -> None:
    _loaded.clear()


def _padded(vectors: Array, dimensions: int) -> Array:
    padded = np.zeros((len(vectors), dimensions), np.float32)
    padded[:, : vectors.shape[1]] = unit(vectors)
    return padded
