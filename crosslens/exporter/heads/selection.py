"""Chooses a head: tries methods on held-out images, keeps the best, and fits that to all the examples."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.progress import progress
from crosslens.exporter.heads.examples import Examples, fold_numbers, split
from crosslens.exporter.heads.joining import join
from crosslens.exporter.heads.stage import UNIT_SPACE, Space
from crosslens.exporter.heads.validation import QueryResult, query_results, score

Fit = Callable[[Examples, int], Space]  # of the examples and a seed
Fold = tuple[Examples, Examples]  # those to fit, and those held out

_MARGIN = 0.002  # of MAP: what a later method must gain over an earlier one
_FOLDS = 5
_ENOUGH_HELD_OUT = 300  # images, over all folds


@dataclass(frozen=True)
class Method:
    """One way to fit a space, under the name that the report shows."""

    name: str
    fit: Fit
    # The weights to try when its space is joined to the space so far. With none, it replaces that space.
    join_weights: tuple[float, ...] = ()


Rounds = list[list[Method]]  # the methods of a round compete, and the winner builds on that of the round before
Step = tuple[Method, float | None]  # a method, and the weight that it was joined with, or None if it stands alone


@dataclass(frozen=True)
class Trial:
    """A candidate head, fitted to each fold and measured on what that fold holds out."""

    name: str
    steps: tuple[Step, ...]  # how to fit it again; none for the untrained encoder
    spaces: list[Space]  # one for each fold
    results: list[QueryResult]  # of all folds

    @property
    def score(self) -> float:
        """Its mean average precision."""
        return score(self.results) if self.results else 0.0


@dataclass(frozen=True)
class Selection:
    """The head that was chosen, and the trials that led to it."""

    untrained: Trial | None  # None where the two sides can't be compared without training
    trials: list[Trial]
    kept: Trial
    space: Space | None  # the kept one, fitted to all the examples; None if that is the untrained one


def held_out_masks(labels: Array, seed: int, only_one: bool = False) -> list[Array]:
    """For each fold, a mask of the images that it holds out: a fifth of them, or about a thousand of many.

    A small data set gets up to five folds, so that enough images judge the methods, unless `only_one`.
    """
    numbers = fold_numbers(labels, max(_FOLDS, len(labels) // 1000), seed)
    count = 1 if only_one else min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(labels)))
    masks = [numbers == fold for fold in range(count)]
    return [mask for mask in masks if mask.any()]


def folds_of(examples: Examples, masks: list[Array]) -> list[Fold]:
    """The examples to fit and to hold out, for each of the masks."""
    return [(examples.subset(fit), examples.subset(held)) for fit, held in map(split, masks)]


def select(examples: Examples, folds: list[Fold], rounds: Rounds, seed: int, must_train: bool) -> Selection:
    """Try each round's methods on the folds, and fit the winners to all the examples.

    Without `must_train`, a round whose best method is worse than the space before it changes nothing.
    """
    same_width = examples.images.shape[1] == examples.texts.shape[1]
    untrained = None
    if examples.shares_space or (examples.is_ready_features and same_width):
        untrained = _measured("untrained", (), [UNIT_SPACE] * len(folds), folds)

    kept = untrained
    trials: list[Trial] = []
    for methods in rounds:
        # Ready features of the same width are a baseline, but not known to be a space that is worth building on.
        base = kept if kept and (kept.steps or examples.shares_space) else None
        entrants = [_try(method, base, folds, seed) for method in progress(methods, "Trying", "methods")]
        trials += entrants
        winner = _best(entrants)
        if not kept or must_train or winner.score >= kept.score:
            kept = winner
    assert kept

    space = UNIT_SPACE
    for method, weight in kept.steps:
        fitted = method.fit(examples, seed)
        space = fitted if weight is None else join(space, fitted, weight)
    return Selection(untrained, trials, kept, space if kept.steps else None)


def _try(method: Method, base: Trial | None, folds: list[Fold], seed: int) -> Trial:
    """The trial of one method: joined to `base` at the best of its weights, or else alone."""
    spaces = [method.fit(fit, seed) for fit, _ in folds]
    if not base or not method.join_weights:
        return _measured(method.name, ((method, None),), spaces, folds)
    name = f"{base.name} + {method.name}" if base.steps else method.name
    trials = []
    for weight in method.join_weights:
        joined = [join(before, space, weight) for before, space in zip(base.spaces, spaces, strict=True)]
        trials.append(_measured(name, (*base.steps, (method, weight)), joined, folds))
    return _best(trials)


def _measured(name: str, steps: tuple[Step, ...], spaces: list[Space], folds: list[Fold]) -> Trial:
    results = [result for space, (_, held) in zip(spaces, folds, strict=True) for result in query_results(space, held)]
    return Trial(name, steps, spaces, results)


def _best(trials: list[Trial]) -> Trial:
    """The first trial whose score is within the margin of the highest."""
    scores = np.array([trial.score for trial in trials])
    return trials[int(np.argmax(scores >= scores.max() - _MARGIN))]
