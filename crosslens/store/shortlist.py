"""The slots that may be nearest to a vector: by a scan of their codes, after sketches have ruled out most of many."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numkong
import numpy as np

from crosslens.arrays import Array
from crosslens.parallel import cores
from crosslens.store import sketch
from crosslens.store.codes import Codes, int8
from crosslens.store.sketch import Sketch

T = TypeVar("T")
R = TypeVar("R")

_SCANNED = 4096  # rows that one thread scans at a time
_FEW = 2048  # rows of a block, which are quicker to scan than its sketch is
_DEPTHS = (1000, 12_000)  # how many estimates a block is asked for, before all its rows are scanned
_SAMPLE = 200
_SPREADS = 3.5  # how far above the usual an estimate's error may be, in standard deviations


def shortlist(codes: Codes, vector: Array, allowed: Array, k: int) -> Array:
    """Slots among which the best `k` are, of those in the mask `allowed`. Ties go to the lower slot."""
    count = 2 * k + 50
    if np.count_nonzero(allowed) <= count:
        return np.flatnonzero(allowed)
    matrix, query = codes.matrix(), int8(vector[None])

    def scores(slots: Array) -> Array:
        parts = np.array_split(slots, len(slots) // _SCANNED + 1)
        return np.concatenate(_on_all_cores(lambda part: _cosines(matrix, query, part), parts))

    slots = _candidates(codes, vector, allowed, k, scores)
    found = scores(slots)
    near = np.flatnonzero(found >= _kth(found, count))
    return slots[near[np.argsort(-found[near], kind="stable")[:count]]]


class _Block:
    """`slots` and `estimates` list, best first, every allowed row whose estimate is above `_listed_to`."""

    def __init__(self, start: int, own: Sketch, among: Array, vector: Array) -> None:
        self._start, self._sketch, self._among, self._vector = start, own, among, vector
        self._list(_DEPTHS[0], None)
        if len(self.slots) < _SAMPLE // 8:
            self._list(_DEPTHS[0], among)

    def sample(self, least: float) -> Array:
        """The slots with estimates of at least that, and a few in any case."""
        return self.slots[: max(_SAMPLE // 8, int(np.count_nonzero(self.estimates >= least)))]

    def rivals(self, score: float, sampled: Array) -> Array:
        """The slots that may reach the score, judged by the true scores of the `sample`."""
        errors = sampled - self.estimates[: len(sampled)]
        # Look-alikes share one error, so a sample of them shows less spread than the block has.
        floor = score - max(errors.mean(), 0) - _SPREADS * max(errors.std(), self._sketch.error)
        if self._listed_to > floor:
            self._list(_DEPTHS[1], self._among)
        if self._listed_to > floor:
            return self._start + np.flatnonzero(self._among)
        return self.slots[: max(len(sampled), int(np.count_nonzero(self.estimates >= floor)))]

    def _list(self, depth: int, among: Array | None) -> None:
        rows, estimates = self._sketch.best(self._vector, depth, among)
        self._listed_to = estimates[-1] if len(rows) == depth else -np.inf
        self.slots, self.estimates = self._start + rows[self._among[rows]], estimates[self._among[rows]]


def _candidates(codes: Codes, vector: Array, allowed: Array, k: int, scores: Callable[[Array], Array]) -> Array:
    """Ascending. The best estimates are checked first, which shows what it takes to win and how wrong they can be.

    So a query among look-alikes, where estimates say little, takes longer and doesn't miss more.
    """

    def opened(start: int) -> tuple[Array, _Block | None]:
        """The slots that no sketch speaks for, and the block if one does."""
        mask = allowed[start : start + sketch.ROWS]
        if np.count_nonzero(mask) <= _FEW or not (found := codes.sketch(start // sketch.ROWS)):
            return start + np.flatnonzero(mask), None
        own, among = found
        uncovered = start + np.flatnonzero(mask & ~among[: len(mask)])
        among[: len(mask)] &= mask
        among[len(mask) :] = False
        return uncovered, _Block(start, own, among, vector)

    unsketched, found = zip(*_on_all_cores(opened, range(0, len(allowed), sketch.ROWS)), strict=True)
    if not (blocks := [block for block in found if block and len(block.slots)]):
        return np.concatenate(unsketched)
    least = _kth(np.concatenate([block.estimates for block in blocks]), _SAMPLE + 2 * k)
    samples = [block.sample(least) for block in blocks]
    checked = scores(np.concatenate(samples))
    score = _kth(checked, k) if len(checked) >= k else -np.inf
    by_block = np.split(checked, np.cumsum(list(map(len, samples)))[:-1])
    rivals = [block.rivals(score, sampled) for block, sampled in zip(blocks, by_block, strict=True)]
    return np.sort(np.concatenate([*unsketched, *rivals]))


def _cosines(matrix: Array, query: Array, slots: Array) -> Array:
    if not len(slots):
        return np.empty(0)
    span = matrix[(first := slots.min()) : slots.max() + 1]
    is_dense = len(span) <= 2 * len(slots)  # too dense for copying the rows to pay
    cosines = 1 - np.asarray(numkong.cdist(query, span if is_dense else matrix.take(slots, 0), metric="angular"))[0]
    return cosines[slots - first] if is_dense else cosines


def _kth(values: Array, k: int) -> float:
    """The k-th highest, or the lowest of fewer."""
    place = max(len(values) - k, 0)
    return float(np.partition(values, place)[place])


def _on_all_cores(function: Callable[[T], R], inputs: Sequence[T]) -> list[R]:
    return list((_scanners(os.getpid()).map if len(inputs) > 1 else map)(function, inputs))


@cache
def _scanners(process: int) -> ThreadPoolExecutor:
    """By process, since threads don't survive a fork."""
    return ThreadPoolExecutor(cores())
