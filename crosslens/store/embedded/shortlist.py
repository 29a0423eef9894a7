"""The slots that may be nearest to a vector: by a scan of their codes, after sketches have ruled out most of many."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.parallel import cores
from crosslens.store.embedded import sketch
from crosslens.store.embedded.codes import Codes, cosines, int8
from crosslens.store.embedded.sketch import Sketch

T = TypeVar("T")
R = TypeVar("R")
Scored = tuple[Array, Array]  # slots and their cosines

_SCANNED = 8192  # rows that one thread scans at a time
_FEW = 2048  # rows of a block, which are quicker to read than its sketch is
_DEPTHS = (1000, 16_000)  # how many estimates a block is asked for, before all its rows are scanned
_SAMPLE = 16  # rows of each block
_SPREADS = 3.75  # how far above the usual an estimate's error may be, in standard deviations


def shortlist(codes: Codes, vector: Array, allowed: Array, k: int) -> Array:
    """Slots among which the best `k` are, of those in the mask `allowed`. Ties go to the lower slot.

    The rows with the best estimates are scored first, which shows what it takes to win and how wrong estimates can be.
    So a query among look-alikes, where estimates say little, takes longer and doesn't miss more.
    """
    count, query = 2 * k + 50, int8(vector[None])
    if np.count_nonzero(allowed) <= count:
        return np.flatnonzero(allowed)

    def scored(slots: Array) -> Scored:
        slots = np.sort(slots, kind="stable")
        parts = np.array_split(slots, len(slots) // _SCANNED + 1)
        return slots, np.concatenate(_on_all_cores(lambda part: codes.cosines(query, part), parts))

    def opened(start: int) -> tuple[Array, _Block | None]:
        """The slots that no sketch speaks for, and the block if one does."""
        mask = allowed[start : start + sketch.ROWS]
        found = codes.sketch(start // sketch.ROWS) if np.count_nonzero(mask) > _FEW else None
        if not found:
            return start + np.flatnonzero(mask), None
        own, covered = found
        bits = sketch.packed(mask)
        return start + sketch.rows_of(bits & ~covered), _Block(start, own, bits & covered, vector)

    unsketched, found = zip(*_on_all_cores(opened, range(0, len(allowed), sketch.ROWS)), strict=True)
    results = [scored(np.concatenate(unsketched)), *(block.outliers(query) for block in found if block)]
    blocks = [block for block in found if block and len(block.slots)]
    if blocks:
        least = _kth(np.concatenate([block.estimates for block in blocks]), count)
        sample = scored(np.concatenate([block.sample(least) for block in blocks]))
        results.append(sample)
        known = np.concatenate([scores for _, scores in results])
        score = _kth(known, k) if len(known) >= k else -np.inf
        floors = {block: block.floor(score, sample) for block in blocks}
        each = _on_all_cores if any(block.estimates[-1] >= floors[block] for block in blocks) else _in_turn
        rivals = np.concatenate(each(lambda block: block.above(floors[block]), blocks))
        results.append(scored(rivals[~np.isin(rivals, sample[0])]))
    slots, scores = map(np.concatenate, zip(*results, strict=True))
    near = np.flatnonzero(scores >= _kth(scores, count))
    return slots[near[np.lexsort((slots[near], -scores[near]))[:count]]]


class _Block:
    """One sketched block during a search, with its best `slots` by their `estimates`, best first."""

    def __init__(self, start: int, own: Sketch, among: Array, vector: Array) -> None:
        self._start, self._sketch, self._among, self._vector = start, own, among, vector
        places, bits = own.outliers // 8, (1 << own.outliers % 8).astype(np.uint8)
        self._allowed_outliers = among[places] & bits > 0
        np.bitwise_and.at(among, places, ~bits)
        self.slots, self.estimates = self._best(_DEPTHS[0])

    def outliers(self, query: Array) -> Scored:
        """The rows that the sketch keeps whole, with their true scores."""
        scores = cosines(query, self._sketch.outlier_codes)
        return self._start + self._sketch.outliers[self._allowed_outliers], scores[self._allowed_outliers]

    def sample(self, least: float) -> Array:
        """The slots with estimates of at least that, and a few in any case."""
        self._sampled = max(_SAMPLE, int(np.count_nonzero(self.estimates >= least)))
        return self.slots[: self._sampled]

    def floor(self, score: float, sample: Scored) -> float:
        """The estimate from which a row may reach the score."""
        errors = sample[1][np.searchsorted(sample[0], self.slots[: self._sampled])] - self.estimates[: self._sampled]
        # Look-alikes share one error, so a sample of them shows less spread than the block has.
        return score - max(errors.mean(), 0) - _SPREADS * max(errors.std(), float(self._sketch.error))

    def above(self, floor: float) -> Array:
        """The slots whose estimates reach the floor, or all of them if those are very many."""
        for depth in _DEPTHS:
            slots, estimates = (self.slots, self.estimates) if depth == _DEPTHS[0] else self._best(depth)
            if len(slots) < depth or estimates[-1] < floor:
                return slots[estimates >= floor]
        return self._start + sketch.rows_of(self._among)

    def _best(self, depth: int) -> Scored:
        rows, estimates = self._sketch.best(self._vector, depth, self._among)
        return self._start + rows, estimates


def _kth(values: Array, k: int) -> float:
    """The k-th highest, or the lowest of fewer."""
    place = max(len(values) - k, 0)
    return float(np.partition(values, place)[place])


def _on_all_cores(function: Callable[[T], R], inputs: Sequence[T]) -> list[R]:
    return list(_scanners(os.getpid()).map(function, inputs)) if len(inputs) > 1 else _in_turn(function, inputs)


def _in_turn(function: Callable[[T], R], inputs: Sequence[T]) -> list[R]:
    return list(map(function, inputs))


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """A pool of threads for each process, since threads don't survive a fork."""
    return ThreadPoolExecutor(cores())
