"""The learned tagger: features to words and θ, in two stages that need no search for settings.

1. Kernel ridge regression, k(x, y) = exp(cos(x − μ, y − μ) − 1), on a sample of the images as landmarks (Nyström).
2. One logistic regression for all words, from that prediction, the word's frequency and its zero-shot similarity.
   Ridge underrates rare words, which the encoder often knows. It is fitted on leave-one-out predictions.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special

from crosslens.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.zero_shot import standard_scores
from crosslens.progress import progress

_LANDMARKS = 6000
_RIDGE = 0.4
_BLOCK = 2048
_CALIBRATION_IMAGES = 2000
_CANDIDATES = 100  # the words of an image that the second stage learns to rank


@dataclass(frozen=True)
class _Ridge:
    centre: Array
    landmarks: Array  # (m, dimensions), centred and of unit length
    coefficients: Array  # (m, targets)
    mean: Array  # (targets,)
    left_out: Array  # (images in the sample, targets): each predicted without itself


def learned_graph(features: Array, counts: sparse.csr_array, theta: Array, word_vectors: Array, seed: int) -> bytes:
    """features: (images, d). counts: (images, words). theta: (images, topics). word_vectors: (words, d)."""
    order = np.random.default_rng(seed).permutation(len(features))
    features, counts, theta, words = unit(features[order]), counts[order], theta[order], counts.shape[1]
    soft = counts.astype(np.float32)
    soft.data = 1 - 0.4**soft.data  # a word in several captions is surer than a word in one
    ridge = _fit_ridge(features, sparse.hstack([soft, sparse.csr_array(theta)], format="csr"))

    sample = len(ridge.left_out)
    log_prior = np.log(((counts > 0).sum(0) + 0.5) / (len(features) + 1))
    cosines = features[:sample] @ (word_vectors - word_vectors.mean(0)).T
    z = cosines / (cosines.std(1, keepdims=True) + 1e-6)
    usual, spread = z.mean(0), z.std(0) + 0.01
    predicted = ridge.left_out[:, :words]
    evidence = [predicted, _root(predicted), z, (z - usual) / spread, log_prior, 1]
    best = np.argsort(-(predicted + 0.02 * z), axis=1)[:, :_CANDIDATES]
    *columns, truth = (
        np.take_along_axis(np.broadcast_to(each, z.shape), best, 1).ravel()
        for each in (*evidence, counts[:sample].toarray() > 0)
    )
    linear, root, raw, relative, prior, constant = _logistic_regression(np.stack(columns, 1), truth)

    g = Graph(["images", features.shape[1]], np.float32)
    similarity = g("MatMul", g("LpNormalization", g("Sub", "input", ridge.centre)), g.half(ridge.landmarks.T))
    prediction = g("Add", g("MatMul", g("Exp", g("Sub", similarity, 1.0)), g.half(ridge.coefficients)), ridge.mean)
    r, topics = g.node("Split", (prediction, [words, theta.shape[1]]), 2, axis=1)
    terms = (
        g("Mul", r, linear),
        g("Mul", g("Sqrt", g("Add", g("Relu", r), 0.01)), root),
        g("Mul", standard_scores(g, word_vectors, word_vectors), raw + relative / spread),
        prior * log_prior + constant - relative * usual / spread,
    )
    g.output("words", g("Sigmoid", g("Sum", *terms)))
    g.output("topics", g("LpNormalization", g("Relu", g("Sub", topics, 0.02)), p=1))  # less the regression's noise
    return g.serialize()


def _root(predicted: Array) -> Array:
    return np.sqrt(np.maximum(predicted, 0) + 0.01)


def _fit_ridge(features: Array, targets: sparse.csr_array) -> _Ridge:
    """Ridge on Z = K L⁻ᵀ, where L Lᵀ is the landmarks' own kernel. Time is linear in the images, and memory flat."""
    centre, mean = features.mean(0), targets.mean(0).astype(np.float32)
    x = unit(features - centre)
    landmarks = x[:_LANDMARKS].astype(np.float16).astype(np.float32)  # as the graph will hold them

    def kernel(rows: Array) -> Array:
        similarity: Array = landmarks @ rows.T - 1
        return np.exp(similarity, out=similarity)

    def factor(matrix: Array, ridge: float) -> Array:
        matrix[np.diag_indices_from(matrix)] += ridge
        return linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)

    def solve(lower: Array, right: Array, trans: str = "N") -> Array:
        return linalg.solve_triangular(lower, right, trans, lower=True, check_finite=False)

    whitening = factor(kernel(landmarks), 0.02)
    gram = np.zeros((len(landmarks),) * 2, np.float32)
    moments = np.zeros((len(landmarks), len(mean)), np.float32)
    for start in progress(range(0, len(x), _BLOCK), "Learning tags", "blocks"):
        z = solve(whitening, kernel(x[start : start + _BLOCK]))
        gram += z @ z.T
        moments += z @ targets[start : start + _BLOCK] - np.outer(z.sum(1), mean)
        if not start:
            sample = z[:, :_CALIBRATION_IMAGES]
    lower = factor(gram, _RIDGE)
    weights = solve(lower, solve(lower, moments), "T")
    leverage = (solve(lower, sample) ** 2).sum(0)[:, None]
    truth = targets[: sample.shape[1]].toarray()
    left_out = truth - (truth - mean - sample.T @ weights) / (1 - leverage)
    return _Ridge(centre, landmarks, solve(whitening, weights, "T"), mean, left_out)


def _logistic_regression(x: Array, y: Array) -> Array:
    """By Newton's method, with enough of a penalty to stay finite where the classes separate."""
    weights, penalty = np.zeros(x.shape[1]), 0.3 * x.var(0) + 0.001
    for _ in range(25):
        p = special.expit(x @ weights)
        hessian = (x.T * (p * (1 - p))) @ x + np.diag(penalty)
        weights -= np.linalg.solve(hessian, x.T @ (p - y) + penalty * weights)
    return weights
