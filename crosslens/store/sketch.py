"""A block of the search matrix in 64 bytes a row, for estimating scores much faster than by reading it.

Rows are turned onto the block's principal components, which are grouped in threes, a large one with small ones, and each
group is quantised to four bits: product quantisation, scanned by Faiss.

A file holds a mark that is new each time, a byte for each row that is 1 unless the sketch speaks for that row, and
four NumPy arrays: the mean, the components, the error and the Faiss index.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crosslens.arrays import Array, unit

ROWS = 131_072  # of a block
_MARK = 16  # bytes
_GROUPS = 128
_FITTED = 8192  # rows
_ODD = 1 / 1024  # the share of rows that are left to be scanned. A lone receipt among photos would be described badly.


@dataclass(frozen=True)
class Sketch:
    mean: Array
    components: Array  # (components, dimensions)
    error: float  # the standard deviation of an estimate, for a badly described row and a query in a random direction
    index: Any

    def best(self, vector: Array, count: int, among: Array | None = None) -> tuple[Array, Array]:
        """The `count` rows with the highest estimates, best first, and those. A mask doubles the time."""
        import faiss

        bits = None if among is None else np.packbits(among, bitorder="little")
        only = None if bits is None else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        faiss.omp_set_num_threads(1)  # of this thread, which has a core's share of the blocks
        (estimates,), (rows,) = self.index.search(np.einsum("ij,j", self.components, vector)[None], count, params=only)
        return rows[rows >= 0], estimates[rows >= 0] + self.mean @ vector


_loaded: dict[Path, tuple[bytes, Sketch]] = {}


def read_sketch(file: Path) -> tuple[Sketch, Array] | None:
    """With the mask of the rows that it speaks for. None if it is missing or damaged: the block is then scanned."""
    try:
        with file.open("rb") as stream:
            mark, covered = _head(stream)
            if not (loaded := _loaded.get(file)) or loaded[0] != mark:
                import faiss

                mean, components, error, index = (np.load(stream) for _ in range(4))
                loaded = _loaded[file] = mark, Sketch(mean, components, float(error), faiss.deserialize_index(index))
            return loaded[1], covered
    except OSError:
        return None
    except (ValueError, EOFError, RuntimeError):
        with suppress(OSError):  # so that the next run makes another
            file.unlink()
        return None


def covered_rows(file: Path) -> int:
    try:
        with file.open("rb") as stream:
            return int(np.count_nonzero(_head(stream)[1]))
    except (FileNotFoundError, ValueError):
        return 0


def write_sketch(file: Path, codes: Array) -> None:
    import faiss

    sample = unit(codes[np.random.default_rng(0).integers(len(codes), size=_FITTED)])
    mean, groups = sample.mean(0), min(_GROUPS, codes.shape[1] // 3)
    largest = np.linalg.eigh(np.cov(sample.T))[1].T[::-1].astype(np.float32)
    components = largest[[place for n in range(groups) for place in (n, 2 * groups - 1 - n, 3 * groups - 1 - n)]]
    index = faiss.IndexPQFastScan(3 * groups, groups, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter = 8
    index.train((sample - mean) @ components.T)
    lost = []  # the squared length of what a row's code leaves out
    for start in range(0, len(codes), _FITTED):
        index.add(turned := (centred := unit(codes[start : start + _FITTED]) - mean) @ components.T)
        rounding = index.pq.decode(index.pq.compute_codes(turned)) - turned
        lost.append((centred**2).sum(1) - (turned**2).sum(1) + (rounding**2).sum(1))
    worst_first = np.argsort(-(squares := np.concatenate(lost)))
    (uncovered := np.arange(ROWS) >= len(codes))[worst_first[: int(_ODD * len(codes))]] = True
    error = np.sqrt(max(np.quantile(squares, 0.99), 0) / codes.shape[1])
    with (partial := file.with_name(f"{file.name}.partial")).open("wb") as stream:
        stream.write(os.urandom(_MARK) + uncovered.tobytes())
        for array in (mean, components, error, faiss.serialize_index(index)):
            np.save(stream, array)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(file)


def uncover(file: Path, rows: Array) -> None:
    """On disk when it returns, which has to be before the rows change."""
    if covered_rows(file):
        flags = np.memmap(file, bool, "r+", _MARK, (ROWS,))
        flags[rows] = True
        flags.flush()


def release() -> None:
    _loaded.clear()


def _head(stream: BinaryIO) -> tuple[bytes, Array]:
    return stream.read(_MARK), ~np.frombuffer(stream.read(ROWS), bool, ROWS)
