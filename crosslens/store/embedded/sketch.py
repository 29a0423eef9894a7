"""A block of the search matrix in 64 bytes a row, for estimating scores much faster than by reading it.

Rows are turned onto the block's principal components, which are paired, a large one with a small one, and each pair is
quantised to four bits: product quantisation, scanned by Faiss.

A file holds a mark that is new each time, a bit for each row that is set while the sketch speaks for that row, and
the fields of `Sketch`: five NumPy arrays and the Faiss index.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crosslens.base.arrays import Array, unit

ROWS = 131_072  # of a block
_MARK = 16  # bytes
_PAIRS = 128
_FITTED = 8192  # rows
_OUTLIERS = 128  # rows


@dataclass(frozen=True)
class Sketch:
    """A compressed block, which estimates each row's cosine to a query."""

    mean: Array
    components: Array  # (components, dimensions)
    error: Array  # the standard deviation of an estimate, for a badly described row and a query in a random direction
    outliers: Array  # the rows that it describes worst, such as a lone receipt among photos, and so keeps whole
    outlier_codes: Array
    index: Any

    def best(self, vector: Array, count: int, among: Array) -> tuple[Array, Array]:
        """The `count` rows with the highest estimates, best first, and those. among: a mask, as from `packed`."""
        import faiss

        only = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(among))
        faiss.omp_set_num_threads(1)  # of this thread, which has a core's share of the blocks
        (estimates,), (rows,) = self.index.search(np.einsum("ij,j", self.components, vector)[None], count, params=only)
        return rows[rows >= 0], estimates[rows >= 0] + self.mean @ vector


_loaded: dict[Path, tuple[bytes, Sketch]] = {}


def read_sketch(file: Path) -> tuple[Sketch, Array] | None:
    """A sketch, with the `packed` mask of the rows that it speaks for. None if it is missing or damaged."""
    try:
        with file.open("rb") as stream:
            mark, covered = _head(stream)
            loaded = _loaded.get(file)
            if not loaded or loaded[0] != mark:
                import faiss

                mean, components, error, outliers, outlier_codes = (np.load(stream) for _ in range(5))
                index = faiss.read_index(faiss.PyCallbackIOReader(stream.read))
                index.implem = 15  # Faiss's kernel without blocks of queries, which reads memory faster
                loaded = _loaded[file] = mark, Sketch(mean, components, error, outliers, outlier_codes, index)
            return loaded[1], covered
    except OSError:
        return None
    except (ValueError, EOFError, RuntimeError):
        with suppress(OSError):  # so that the next run makes another
            file.unlink()
        return None


def covered_rows(file: Path) -> int:
    """How many rows a sketch still speaks for."""
    try:
        with file.open("rb") as stream:
            return int(np.bitwise_count(_head(stream)[1]).sum())
    except (FileNotFoundError, ValueError):
        return 0


def write_sketch(file: Path, codes: Array, mode: int) -> None:
    """Sketch a block of int8 rows, in a file with these permissions."""
    import faiss

    sample = unit(codes[np.random.default_rng(0).integers(len(codes), size=_FITTED)])
    mean, pairs = sample.mean(0), min(_PAIRS, codes.shape[1] // 2)
    largest = np.linalg.eigh(np.cov(sample.T))[1].T[::-1].astype(np.float32)
    components = largest[[place for n in range(pairs) for place in (n, 2 * pairs - 1 - n)]]
    index = faiss.IndexPQFastScan(2 * pairs, pairs, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter = 8
    index.train((sample - mean) @ components.T)
    lost = []  # the squared length of what a row's code leaves out
    for start in range(0, len(codes), _FITTED):
        centred = unit(codes[start : start + _FITTED]) - mean
        turned = centred @ components.T
        index.add(turned)
        rounding = index.pq.decode(index.pq.compute_codes(turned)) - turned
        lost.append((centred**2).sum(1) - (turned**2).sum(1) + (rounding**2).sum(1))
    squares = np.concatenate(lost)
    outliers = np.argsort(-squares)[:_OUTLIERS]
    error = np.sqrt(max(np.quantile(squares, 0.9), 0) / codes.shape[1])
    partial = file.with_name(f"{file.name}.partial")
    partial.touch(mode)
    with partial.open("wb") as stream:
        stream.write(os.urandom(_MARK) + packed(np.ones(len(codes), bool)).tobytes())
        for array in (mean, components, error, outliers, codes[outliers]):
            np.save(stream, array)
        stream.write(faiss.serialize_index(index))
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def uncover(file: Path, rows: Array) -> None:
    """Stop a sketch from speaking for some rows. That is on disk when it returns, before the rows change."""
    if covered_rows(file):
        flags = np.memmap(file, np.uint8, "r+", _MARK, (ROWS // 8,))
        flags &= ~packed(np.isin(np.arange(ROWS), rows))
        flags.flush()


def packed(mask: Array) -> Array:
    """A bit for each row of a block."""
    bits = np.zeros(ROWS // 8, np.uint8)
    bits[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    return bits


def rows_of(bits: Array) -> Array:
    """The rows that a `packed` mask has set."""
    return np.flatnonzero(np.unpackbits(bits, bitorder="little")) if bits.any() else np.empty(0, int)


def release() -> None:
    """Forget the sketches that are loaded."""
    _loaded.clear()


def _head(stream: BinaryIO) -> tuple[bytes, Array]:
    return stream.read(_MARK), np.frombuffer(stream.read(ROWS // 8), np.uint8, ROWS // 8)
