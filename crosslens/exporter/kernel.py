"""Kernel ridge regression, k(x, y) = exp(−‖x − y‖² / 2), on the first rows as landmarks (Nyström)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from crosslens.base.arrays import Array
from crosslens.base.progress import progress
from crosslens.exporter.graph import Graph

LEFT_OUT_ROWS = 2000
_BLOCK = 2048


@dataclass(frozen=True)
class Ridge:
    landmarks: Array  # (m, dimensions)
    coefficients: Array  # (m, targets)
    mean: Array  # (targets,)
    left_out: Array  # (the first rows, targets): each predicted without itself

    def on(self, g: Graph, x: str, half: bool = False) -> str:
        """half: with the coefficients in float16. They cancel, so that suits only a strong ridge."""
        coefficients = g.half(self.coefficients) if half else self.coefficients
        return g("Add", g("MatMul", kernel_on(g, x, self.landmarks), coefficients), self.mean)


def as_landmarks(rows: Array) -> Array:
    """Rounded as a graph will hold them."""
    return rows.astype(np.float16).astype(np.float32)


def kernel(rows: Array, landmarks: Array) -> Array:
    """(rows, landmarks)."""
    exponent: Array = rows @ landmarks.T
    exponent -= (rows**2).sum(1, keepdims=True) / 2
    exponent -= (landmarks**2).sum(1) / 2
    return np.exp(exponent, out=exponent)


def kernel_on(g: Graph, x: str, landmarks: Array) -> str:
    lengths = g("Add", g("Mul", g("ReduceSumSquare", x, [1]), 0.5), (landmarks**2).sum(1) / 2)
    return g("Exp", g("Sub", g("MatMul", x, g.half(landmarks.T)), lengths))


def fit_ridge(x: Array, targets: sparse.csr_array, ridge: float, most_landmarks: int) -> Ridge:
    """Ridge on Z = K L⁻ᵀ, where L Lᵀ is the landmarks' own kernel. Time is linear in the rows, and memory flat.

    x: (rows, dimensions), shuffled.
    """
    mean, landmarks = targets.mean(0).astype(np.float32), as_landmarks(x[:most_landmarks])
    whitening = _factor(kernel(landmarks, landmarks), ridge / 20)
    gram = np.zeros((len(landmarks),) * 2, np.float32)
    moments = np.zeros((len(landmarks), len(mean)), np.float32)
    for start in progress(range(0, len(x), _BLOCK), "Learning", "blocks"):
        z = _solve(whitening, kernel(x[start : start + _BLOCK], landmarks).T)
        gram += z @ z.T
        moments += z @ targets[start : start + _BLOCK] - np.outer(z.sum(1), mean)
        if not start:
            sample = z[:, :LEFT_OUT_ROWS]
    lower = _factor(gram, ridge)
    weights = _solve(lower, _solve(lower, moments), "T")
    leverage = (_solve(lower, sample) ** 2).sum(0)[:, None]
    truth = targets[: sample.shape[1]].toarray()
    left_out = truth - (truth - mean - sample.T @ weights) / (1 - leverage)
    return Ridge(landmarks, _solve(whitening, weights, "T"), mean, left_out)


def _factor(matrix: Array, ridge: float) -> Array:
    matrix[np.diag_indices_from(matrix)] += ridge
    return linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)


def _solve(lower: Array, right: Array, trans: str = "N") -> Array:
    return linalg.solve_triangular(lower, right, trans, lower=True, check_finite=False)
