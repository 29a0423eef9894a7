"""From features to the probability of each label. `labels` is (rows, labels), and a row may have several or none."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from crosslens.base.arrays import Array
from crosslens.exporter.heads.stage import CHECKED_ROWS, Stage, combined, linear, operator, side_by_side, standardised
from crosslens.exporter.kernel import LEFT_OUT_ROWS, Ridge, fit_ridge, kernel

Classifier = Callable[[Array, Array, int], Stage]  # of features, labels and a seed

_LANDMARKS = 3000
_KERNELS = ((0.5, 0.1), (1.0, 0.3), (3.0, 1.0))  # the length of a row, squared, and the ridge: for clean to noisy data


def is_exclusive(labels: Array) -> bool:
    """Whether every row has exactly one label, or soft labels that add up to 1."""
    return bool(np.allclose(labels.sum(1), 1, atol=1e-3))


def logistic(x: Array, labels: Array, seed: int = 0, strength: float = 100.0) -> Stage:
    """Logistic regression: multinomial where each row has one label, and otherwise one regression for each label.

    strength: scikit-learn's C, where more fits the data more closely.
    """
    scaling = standardised(x, 1)
    z = scaling(x)
    # Two faint rows at the centre for each label, so that none is missing or constant.
    columns = labels.shape[1]
    z_all = np.vstack([z, np.zeros((2 * columns, z.shape[1]))])
    labels_all = np.vstack([labels, np.eye(columns), np.eye(columns)[::-1]])
    row_weights = [1.0] * len(z) + [1e-3] * 2 * columns
    targets = [labels_all.argmax(1)] if is_exclusive(labels) else labels_all.T
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [LogisticRegression(C=strength, max_iter=300).fit(z_all, target, row_weights) for target in targets]
    weights, bias = np.vstack([fit.coef_ for fit in fits]).T, np.concatenate([fit.intercept_ for fit in fits])
    if len(bias) < columns:  # with two labels, scikit-learn gives only the second one's log odds
        weights, bias = np.hstack([0 * weights, weights]), np.append(0, bias)

    def trained(rows: Array) -> Array:
        return np.hstack([fit.predict_proba(rows)[:, 0 if len(fits) == 1 else 1 :] for fit in fits])

    return scaling.then(
        linear(weights, bias).then(_to_probabilities(labels)).checked("logistic regression", trained, z)
    )


@dataclass(frozen=True)
class _CalibratedRidge:
    """A kernel regression, and how to turn its predictions into log odds."""

    ridge: Ridge
    scale: float  # of its input rows, which sets the kernel's width
    slope: float  # from a prediction to log odds
    loss: float  # the cross-entropy of its leave-one-out predictions


def kernel_classifier(x: Array, labels: Array, seed: int) -> Stage:
    """Kernel ridge regression to the labels, which may be soft. Leave-one-out picks the kernel and calibrates it."""
    order = np.random.default_rng(seed).permutation(len(x))
    x, labels = x[order], labels[order].astype(np.float32)
    scaling = kernel_inputs(x)
    z, targets = scaling(x), sparse.csr_array(labels)
    prior = (labels.sum(0) + 0.5) / (len(labels) + 1)
    prior_odds = np.log(prior if is_exclusive(labels) else prior / (1 - prior))
    truth = labels[:LEFT_OUT_ROWS]
    smoothing = 1 / (len(truth) + 2)
    aim = (1 - smoothing) * truth + smoothing * prior

    def fit(setting: tuple[float, float], rows: int) -> _CalibratedRidge:
        squared_length, penalty = setting
        scale = squared_length**0.5
        ridge = fit_ridge(z[:rows] * scale, targets[:rows], penalty, _LANDMARKS)

        def loss(slope: float) -> float:
            odds = slope * (ridge.left_out - ridge.mean) + prior_odds
            if is_exclusive(labels):
                return float(-(aim * special.log_softmax(odds, 1)).sum())
            return float(-(aim * special.log_expit(odds) + (1 - aim) * special.log_expit(-odds)).sum())

        found = optimize.minimize_scalar(loss, bounds=(3, 40))
        return _CalibratedRidge(ridge, scale, slope=found.x, loss=found.fun)

    # The settings are compared on a sample, and the winner is fitted again if there are more rows than that.
    tried = {setting: fit(setting, LEFT_OUT_ROWS) for setting in _KERNELS}
    setting = min(tried, key=lambda each: tried[each].loss)
    best = tried[setting] if len(z) <= LEFT_OUT_ROWS else fit(setting, len(z))
    ridge, scale, slope = best.ridge, best.scale, best.slope
    regression = Stage(ridge.add_to).checked(
        "kernel regression",
        lambda rows: kernel(rows, ridge.landmarks) @ ridge.coefficients + ridge.mean,
        z[:CHECKED_ROWS] * scale,
    )
    odds = operator("Mul", slope).then(operator("Add", prior_odds - slope * ridge.mean))
    return scaling.then(operator("Mul", scale)).then(regression).then(odds).then(_to_probabilities(labels))


def kernel_and_logistic(x: Array, labels: Array, seed: int) -> Stage:
    """The mean of the kernel classifier and logistic regression. They err on different rows, so it beats both."""
    return combined("Mean", kernel_classifier(x, labels, seed), logistic(x, labels > 0.5))


def kernel_inputs(x: Array) -> Stage:
    """A stage that prepares rows like these for the kernel: centred, and about 1 long.

    Counts, such as visual words, are first mapped so that their distances are χ² (Vedaldi and Zisserman 2012).
    """
    if x.min() < 0 or x.shape[1] > 1024:
        return standardised(x, 1)
    step = 0.8
    positive = operator("Max", 1e-12)
    root, angle = positive.then(operator("Sqrt")), positive.then(operator("Log")).then(operator("Mul", step))

    def wave(function: str) -> Stage:
        return Stage(lambda g, x: g("Mul", root.add_to(g, x), g(function, angle.add_to(g, x))))

    waves = side_by_side(wave("Cos"), wave("Sin")).then(operator("Mul", (2 / np.cosh(np.pi * step)) ** 0.5))
    mapping = side_by_side(root, waves)
    mapped = mapping(x)
    return mapping.then(operator("Sub", mapped.mean(0))).then(operator("Div", np.sqrt(mapped.var(0).sum()) + 1e-12))


def _to_probabilities(labels: Array) -> Stage:
    return operator("Softmax" if is_exclusive(labels) else "Sigmoid")
