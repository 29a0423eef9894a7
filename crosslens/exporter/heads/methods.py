"""The recipes, as settings of the stages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import numpy as np

from crosslens.errors import InputError
from crosslens.exporter.heads import classifiers
from crosslens.exporter.heads.cca import cca
from crosslens.exporter.heads.contrastive import contrastive
from crosslens.exporter.heads.examples import Examples, fold_numbers, split
from crosslens.exporter.heads.joining import for_familiar_texts
from crosslens.exporter.heads.labels import caption_familiarity, classified, distilled, label_space
from crosslens.exporter.heads.ranksvm import concept_space
from crosslens.exporter.heads.stage import NORMALISED, Space

Fit = Callable[[Examples, int], Space]  # with a seed

_LABEL_WEIGHTS = (2.0, 6.0)
_CORRELATION_WEIGHTS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_FEWEST_PAIRED_IMAGES = 24
_MOST_STACKED = 200_000  # images times labels. Boosting grows a tree for each label.


@dataclass(frozen=True)
class Method:
    name: str
    fit: Fit
    weights: tuple[float, ...] = ()  # to try in joining it to the space so far. With none, it replaces that space.


def correlation(examples: Examples, seed: int) -> Space:
    return cca(examples.images, examples.texts, examples.owners).space(examples.images, examples.texts)


def deep_correlation(examples: Examples, seed: int, linear_first: bool = False) -> Space:
    from crosslens.exporter.heads.dcca import dcca

    return dcca(examples, seed, linear_first)


def searchable(fit: Fit, then: Callable[[Examples, int], Space] = lambda examples, seed: NORMALISED) -> Fit:
    """A correlation space, and whatever is learnt within it."""

    def fitted(examples: Examples, seed: int) -> Space:
        first = fit(examples := examples.with_texts(), seed)
        space = first.then(then(examples.through(first), seed))
        return for_familiar_texts(space, caption_familiarity(examples)) if examples.is_shared else space

    return fitted


def stacking(examples: Examples, seed: int, **learners: classifiers.Classifier) -> Space:
    """Han et al.: DCCA and the base learners fit 70% of the images, and the meta-learners the rest."""
    from crosslens.exporter.heads.stacking import LEARNERS, stack, stacked_classifier

    chosen = learners or LEARNERS
    if not len(examples.texts):
        return classified(examples, seed, partial(stacked_classifier, learners=chosen))
    numbers = fold_numbers(examples.labels, 10, seed)
    held = np.isin(numbers, (0, 3, 6))
    space = deep_correlation(examples.subset(split(held)[0]), seed)
    within = examples.through(space)
    image = stack(within.images, within.labels, [split(held)], seed, chosen)
    text = stack(within.texts, within.labels[within.owners], [split(held[within.owners])], seed, chosen)
    return label_space(examples, space.image.then(image), space.text.then(text))


def _stacked_features(examples: Examples, seed: int) -> Space:
    from crosslens.exporter.heads.stacking import stacked_classifier

    return classified(examples, seed, stacked_classifier)


def rounds(recipe: str, examples: Examples, topics: int | None) -> list[list[Method]]:
    """The methods to try. The winner of each round is joined to that of the round before."""
    if recipe == "cmscr":
        cmscr = searchable(partial(deep_correlation, linear_first=True), lambda e, seed: concept_space(e, topics, seed))
        return [[Method("CMSCR", cmscr, _CORRELATION_WEIGHTS)]]
    if recipe == "stacking":
        return [[Method("stacking", stacking, _LABEL_WEIGHTS)]]
    if recipe == "dcca":
        return [[Method("DCCA", searchable(deep_correlation), _CORRELATION_WEIGHTS)]]
    if recipe == "cca":
        return [[Method("CCA", searchable(correlation), _CORRELATION_WEIGHTS)]]
    by_label = _label_methods(examples) if len(examples.names) > 1 else []
    by_caption = _caption_methods(examples) if examples.name_vectors is not None or not by_label else []
    return [each for each in (by_caption, by_label) if each]


def _label_methods(examples: Examples) -> list[Method]:
    """The usual winner first, since a later one has to be clearly better."""
    learn = distilled if examples.name_vectors is None else classified
    plain = {"kernel and logistic": classifiers.kernel_and_logistic, "kernel": classifiers.kernel_classifier}
    methods = [Method(name, partial(learn, classifier=each), _LABEL_WEIGHTS) for name, each in plain.items()]
    if examples.labels.sum(0).min() >= 30 and examples.labels.size <= _MOST_STACKED:
        methods.append(Method("stacking", _stacked_features, _LABEL_WEIGHTS))
    return methods


def _caption_methods(examples: Examples) -> list[Method]:
    if len(np.unique(examples.owners)) < _FEWEST_PAIRED_IMAGES:
        return []
    if examples.is_shared:
        return [Method("contrastive", contrastive), Method("CCA", searchable(correlation), _CORRELATION_WEIGHTS)]
    methods = [Method("CCA", searchable(correlation))]
    return [*methods, Method("DCCA", searchable(deep_correlation))] if find_spec("torch") else methods


def check_data(recipe: str, images: int, labels: int, has_captions: bool, is_shared: bool) -> None:
    """Refuses, before any image is read, what a recipe can't learn from."""
    if labels == 1 and (recipe == "stacking" or not has_captions):
        raise InputError("All the images have the same label, so there is nothing to tell apart. Add a second label.")
    if not labels and (recipe == "stacking" or not has_captions):
        raise InputError(f"The {recipe} recipe needs labels. Add a 'label' column, or use cmscr for captions alone.")
    correlates = recipe in ("cca", "dcca", "cmscr") or (has_captions and recipe == "stacking")
    if (correlates or (recipe == "auto" and labels < 2 and not is_shared)) and images < 2 * _FEWEST_PAIRED_IMAGES:
        raise InputError(f"{images} images are too few to correlate with texts. Give {2 * _FEWEST_PAIRED_IMAGES}.")
