"""From features to the probability of each label. `labels` is (rows, labels), and a row may have several or none."""

import warnings
from collections.abc import Callable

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
    return bool(np.allclose(labels.sum(1), 1, atol=1e-3))


def logistic(x: Array, labels: Array, seed: int = 0, strength: float = 100.0) -> Stage:
    """Multinomial where each row has one label, and one regression for each label where not."""
    z = (scaling := standardised(x, 1))(x)
    # Two faint rows at the centre for each label, so that none is missing or constant.
    columns = labels.shape[1]
    z_all, weight = np.vstack([z, np.zeros((2 * columns, z.shape[1]))]), [1.0] * len(z) + [1e-3] * 2 * columns
    labels_all = np.vstack([labels, np.eye(columns), np.eye(columns)[::-1]])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [
            LogisticRegression(C=strength, max_iter=300).fit(z_all, target, weight)
            for target in ([labels_all.argmax(1)] if is_exclusive(labels) else labels_all.T)
        ]
    weights, bias = np.vstack([fit.coef_ for fit in fits]).T, np.concatenate([fit.intercept_ for fit in fits])
    if len(bias) < columns:  # of two labels, the second's odds
        weights, bias = np.hstack([0 * weights, weights]), np.append(0, bias)

    def trained(rows: Array) -> Array:
        return np.hstack([fit.predict_proba(rows)[:, 0 if len(fits) == 1 else 1 :] for fit in fits])

    return scaling.then(linear(weights, bias).then(_link(labels)).checked("logistic regression", trained, z))


def kernel_classifier(x: Array, labels: Array, seed: int) -> Stage:
    """Kernel ridge regression to the labels, which may be soft. Leave-one-out picks the kernel and calibrates it."""
    order = np.random.default_rng(seed).permutation(len(x))
    x, labels = x[order], labels[order].astype(np.float32)
    z, targets = (scaling := kernel_inputs(x))(x), sparse.csr_array(labels)
    truth, prior = labels[:LEFT_OUT_ROWS], (labels.sum(0) + 0.5) / (len(labels) + 1)
    offset, smooth = np.log(prior if is_exclusive(labels) else prior / (1 - prior)), 1 / (len(truth) + 2)

    def fitted(setting: tuple[float, float], rows: int) -> tuple[float, float, float, Ridge]:
        ridge = fit_ridge(z[:rows] * setting[0] ** 0.5, targets[:rows], setting[1], _LANDMARKS)

        def loss(slope: float) -> float:
            odds, aim = slope * (ridge.left_out - ridge.mean) + offset, (1 - smooth) * truth + smooth * prior
            if is_exclusive(labels):
                return float(-(aim * special.log_softmax(odds, 1)).sum())
            return float(-(aim * special.log_expit(odds) + (1 - aim) * special.log_expit(-odds)).sum())

        best = optimize.minimize_scalar(loss, bounds=(3, 40))
        return best.fun, best.x, setting[0] ** 0.5, ridge

    tried = {setting: fitted(setting, LEFT_OUT_ROWS) for setting in _KERNELS}
    setting = min(tried, key=lambda each: tried[each][0])
    _, slope, scale, ridge = tried[setting] if len(z) <= LEFT_OUT_ROWS else fitted(setting, len(z))
    regression = Stage(ridge.add_to).checked(
        "kernel regression",
        lambda rows: kernel(rows, ridge.landmarks) @ ridge.coefficients + ridge.mean,
        z[:CHECKED_ROWS] * scale,
    )
    odds = operator("Mul", slope).then(operator("Add", offset - slope * ridge.mean))
    return scaling.then(operator("Mul", scale)).then(regression).then(odds).then(_link(labels))


def kernel_and_logistic(x: Array, labels: Array, seed: int) -> Stage:
    """They err on different rows, so their mean beats both."""
    return combined("Mean", kernel_classifier(x, labels, seed), logistic(x, labels > 0.5))


def kernel_inputs(x: Array) -> Stage:
    """Centred rows of about length 1. Counts, such as visual words, get χ² distances (Vedaldi and Zisserman 2012)."""
    if x.min() < 0 or x.shape[1] > 1024:
        return standardised(x, 1)
    step = 0.8
    positive = operator("Max", 1e-12)
    root, angle = positive.then(operator("Sqrt")), positive.then(operator("Log")).then(operator("Mul", step))
    waves = (
        Stage(lambda g, x, wave=wave: g("Mul", root.on(g, x), g(wave, angle.on(g, x))))  # type: ignore[misc]
        for wave in ("Cos", "Sin")
    )
    mapping = side_by_side(root, side_by_side(*waves).then(operator("Mul", (2 / np.cosh(np.pi * step)) ** 0.5)))
    mapped = mapping(x)
    return mapping.then(operator("Sub", mapped.mean(0))).then(operator("Div", np.sqrt(mapped.var(0).sum()) + 1e-12))


def _link(labels: Array) -> Stage:
    return operator("Softmax" if is_exclusive(labels) else "Sigmoid")
