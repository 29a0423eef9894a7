"""Tries methods on validation splits, keeps the best, and fits that to all the examples."""

from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.progress import progress
from crosslens.exporter.heads.examples import Examples, fold_numbers, split
from crosslens.exporter.heads.joining import join
from crosslens.exporter.heads.methods import Method
from crosslens.exporter.heads.stage import NORMALISED, Space
from crosslens.exporter.heads.validation import Outcome, outcomes, score

Fold = tuple[Examples, Examples]  # to fit, and held out

_MARGIN = 0.002  # of MAP: what a later method must gain over an earlier one
_ENOUGH_HELD_OUT = 300


@dataclass(frozen=True)
class Trial:
    name: str
    steps: tuple[tuple[Method, float | None], ...]  # with the weight of each in its joining
    spaces: list[Space]  # one for each fold
    outcomes: list[Outcome]

    @property
    def score(self) -> float:
        return score(self.outcomes) if self.outcomes else 0.0


@dataclass(frozen=True)
class Selection:
    untrained: Trial | None
    trials: list[Trial]
    kept: Trial
    space: Space | None  # None where the untrained one is kept


def held_out_masks(labels: Array, seed: int, only_one: bool = False) -> list[Array]:
    """A fifth of the images, or about a thousand of many. A small data set gets further folds, to judge by enough."""
    numbers = fold_numbers(labels, max(5, len(labels) // 1000), seed)
    count = 1 if only_one else min(5, -(-5 * _ENOUGH_HELD_OUT // len(labels)))
    return [mask for fold in range(count) if (mask := numbers == fold).any()]


def folds_of(examples: Examples, masks: list[Array]) -> list[Fold]:
    return [(examples.subset(fit), examples.subset(held)) for fit, held in map(split, masks)]


def select(examples: Examples, folds: list[Fold], rounds: list[list[Method]], seed: int, must_train: bool) -> Selection:
    """Without `must_train`, a round whose best is worse than the space before it changes nothing."""

    def trial(name: str, steps: tuple[tuple[Method, float | None], ...], spaces: list[Space]) -> Trial:
        return Trial(
            name, steps, spaces, [o for s, (_, held) in zip(spaces, folds, strict=True) for o in outcomes(s, held)]
        )

    def tried(method: Method, before: Trial | None) -> Trial:
        spaces = [method.fit(fit, seed) for fit, _ in folds]
        if not (before and method.weights and (before.steps or examples.is_shared)):
            return trial(method.name, ((method, None),), spaces)
        name = f"{before.name} + {method.name}" if before.steps else method.name
        joined = (
            trial(
                name, (*before.steps, (method, w)), [join(*pair, w) for pair in zip(before.spaces, spaces, strict=True)]
            )
            for w in method.weights
        )
        return _best(list(joined))

    ready_and_alike = examples.name_vectors is None and examples.images.shape[1] == examples.texts.shape[1]
    untrained = trial("untrained", (), [NORMALISED] * len(folds)) if examples.is_shared or ready_and_alike else None
    kept, trials = untrained, list[Trial]()
    for methods in rounds:
        entered = [tried(method, kept) for method in progress(methods, "Trying", "methods")]
        trials += entered
        if not kept or must_train or _best(entered).score >= kept.score:
            kept = _best(entered)
    assert kept
    space = NORMALISED
    for method, weight in kept.steps:
        fitted = method.fit(examples, seed)
        space = fitted if weight is None else join(space, fitted, weight)
    return Selection(untrained, trials, kept, space if kept.steps else None)


def _best(trials: list[Trial]) -> Trial:
    scores = np.array([trial.score for trial in trials])
    return trials[int(np.argmax(scores >= scores.max() - _MARGIN))]
