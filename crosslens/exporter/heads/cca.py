"""Ridge canonical correlation analysis (Hotelling 1936).

    T = Σ₁₁^(−½) Σ₁₂ Σ₂₂^(−½) = U D Vᵀ        A = Σ₁₁^(−½) U        B = Σ₂₂^(−½) V

where Σᵢᵢ has `ridge` times its mean eigenvalue added. D holds the correlations.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosslens.base.arrays import Array
from crosslens.errors import InputError
from crosslens.exporter.heads.stage import Space, linear

DIMENSIONS = 128


@dataclass(frozen=True)
class Cca:
    means: tuple[Array, Array]
    directions: tuple[Array, Array]  # A and B, as (features, components)
    correlations: Array

    def project(self, side: int, rows: Array) -> Array:
        return (rows - self.means[side]) @ self.directions[side]

    def space(self, x: Array, y: Array) -> Space:
        """Each component counts by its correlation, so that the weak ones add little noise."""
        image, text = (
            linear(a, -mean @ a).checked("CCA", lambda r, s=side: self.project(s, r) * self.correlations, rows)  # type: ignore[misc]
            for side, (mean, directions, rows) in enumerate(zip(self.means, self.directions, (x, y), strict=True))
            for a in [directions * self.correlations]
        )
        return Space(image, text)


def cca(x: Array, y: Array, owners: Array, dimensions: int = DIMENSIONS, ridge: float = 0.3) -> Cca:
    """x: (images, d). y: (texts, e). owners: the row of x that each row of y is paired with.

    No more components are returned than the data's rank allows.
    """
    pairing = sparse.csr_array((np.ones(len(y)), (owners, np.arange(len(y)))), (len(x), len(y)))
    pairs = pairing.sum(1)
    means = (pairs @ x / len(y), y.mean(0, np.float64))
    x, y = x - means[0], y - means[1]
    first, second = _whitening((x.T * pairs) @ x / len(y), ridge), _whitening(y.T @ y / len(y), ridge)
    u, correlations, vt = np.linalg.svd(first.T @ (x.T @ (pairing @ y) / len(y)) @ second, full_matrices=False)
    if not (kept := min(dimensions, int((correlations > 1e-6).sum()))):
        raise InputError("The images, or the texts, are all alike, so nothing correlates. Give more varied data.")
    return Cca(means, (first @ u[:, :kept], second @ vt[:kept].T), correlations[:kept])


def _whitening(covariance: Array, ridge: float) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(1e-9 * values[-1], 1e-14)
    return vectors[:, kept] / np.sqrt(values[kept] + ridge * values.mean())
