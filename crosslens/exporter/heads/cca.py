"""Ridge canonical correlation analysis (Hotelling 1936).

    T = Σ₁₁^(−½) Σ₁₂ Σ₂₂^(−½) = U D Vᵀ        A = Σ₁₁^(−½) U        B = Σ₂₂^(−½) V

where Σᵢᵢ has `ridge` times its mean eigenvalue added. D holds the correlations.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosslens.base.arrays import Array
from crosslens.errors import InputError
from crosslens.exporter.heads.stage import Space, Stage, linear

DIMENSIONS = 128


@dataclass(frozen=True)
class Cca:
    """A fitted CCA. Each pair holds the image side at 0 and the text side at 1."""

    means: tuple[Array, Array]
    directions: tuple[Array, Array]  # A and B, as (features, components)
    correlations: Array

    def project(self, side: int, rows: Array) -> Array:
        """The canonical components of one side's rows."""
        return (rows - self.means[side]) @ self.directions[side]

    def space(self, x: Array, y: Array) -> Space:
        """The projections as a space, checked on the images x and the texts y.

        Each component is weighted by its correlation, so that the weak ones add little noise.
        """
        return Space(self._stage(0, x), self._stage(1, y))

    def _stage(self, side: int, rows: Array) -> Stage:
        weights = self.directions[side] * self.correlations
        stage = linear(weights, -self.means[side] @ weights)
        return stage.checked("CCA", lambda sample: self.project(side, sample) * self.correlations, rows)


def cca(x: Array, y: Array, image_of_text: Array, dimensions: int = DIMENSIONS, ridge: float = 0.3) -> Cca:
    """Fit a CCA with `dimensions` components, or with as many as the data's rank allows.

    x: (images, d). y: (texts, e). image_of_text: the row of x that each row of y is paired with.
    """
    pairing = sparse.csr_array((np.ones(len(y)), (image_of_text, np.arange(len(y)))), (len(x), len(y)))
    pairs = pairing.sum(1)
    means = (pairs @ x / len(y), y.mean(0, np.float64))
    x, y = x - means[0], y - means[1]
    first, second = _whitening((x.T * pairs) @ x / len(y), ridge), _whitening(y.T @ y / len(y), ridge)
    u, correlations, vt = np.linalg.svd(first.T @ (x.T @ (pairing @ y) / len(y)) @ second, full_matrices=False)
    kept = min(dimensions, int((correlations > 1e-6).sum()))
    if not kept:
        raise InputError("The images, or the texts, are all alike, so nothing correlates. Give more varied data.")
    return Cca(means, (first @ u[:, :kept], second @ vt[:kept].T), correlations[:kept])


def _whitening(covariance: Array, ridge: float) -> Array:
    """Σ^(−½) up to a rotation, without the directions in which nothing varies."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(1e-9 * values[-1], 1e-14)
    return vectors[:, kept] / np.sqrt(values[kept] + ridge * values.mean())
