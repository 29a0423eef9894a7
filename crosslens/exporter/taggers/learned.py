"""The learned tagger: features to words and θ, in two stages that need no search for settings.

1. Kernel ridge regression, k(x, y) = exp(cos(x − μ, y − μ) − 1).
2. One logistic regression for all words, from that prediction, the word's frequency and its zero-shot similarity.
   Ridge underrates rare words, which the encoder often knows. It is fitted on leave-one-out predictions.
"""

import numpy as np
from scipy import sparse, special

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.kernel import fit_ridge
from crosslens.exporter.taggers.zero_shot import standard_scores

_LANDMARKS = 6000
_RIDGE = 0.4
_CANDIDATES = 100  # the words of an image that the second stage learns to rank


def learned_graph(features: Array, counts: sparse.csr_array, theta: Array, word_vectors: Array, seed: int) -> bytes:
    """features: (images, d). counts: (images, words). theta: (images, topics). word_vectors: (words, d)."""
    order = np.random.default_rng(seed).permutation(len(features))
    features, counts, theta, words = unit(features[order]), counts[order], theta[order], counts.shape[1]
    soft = counts.astype(np.float32)
    soft.data = 1 - 0.4**soft.data  # a word in several captions is surer than a word in one
    centre, targets = features.mean(0), sparse.hstack([soft, sparse.csr_array(theta)], format="csr")
    ridge = fit_ridge(unit(features - centre), targets, _RIDGE, _LANDMARKS)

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
    prediction = ridge.on(g, g("LpNormalization", g("Sub", "input", centre)), half=True)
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


def _logistic_regression(x: Array, y: Array) -> Array:
    """By Newton's method, with enough of a penalty to stay finite where the classes separate."""
    weights, penalty = np.zeros(x.shape[1]), 0.3 * x.var(0) + 0.001
    for _ in range(25):
        p = special.expit(x @ weights)
        hessian = (x.T * (p * (1 - p))) @ x + np.diag(penalty)
        weights -= np.linalg.solve(hessian, x.T @ (p - y) + penalty * weights)
    return weights
