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
    """Fit the tagger, and return its ONNX graph, which gives "words" and "topics".

    features: (images, d). counts: (images, words). theta: (images, topics). word_vectors: (words, d).
    """
    order = np.random.default_rng(seed).permutation(len(features))
    features, counts, theta = unit(features[order]), counts[order], theta[order]
    words = counts.shape[1]

    # Stage 1.
    soft_counts = counts.astype(np.float32)
    soft_counts.data = 1 - 0.4**soft_counts.data  # a word in several captions is surer than a word in one
    targets = sparse.hstack([soft_counts, sparse.csr_array(theta)], format="csr")
    centre = features.mean(0)
    ridge = fit_ridge(unit(features - centre), targets, _RIDGE, _LANDMARKS)

    # Stage 2 has a row for each likely word of each image with a leave-one-out prediction.
    sample = len(ridge.left_out)
    predicted = ridge.left_out[:, :words]
    log_prior = np.log(((counts > 0).sum(0) + 0.5) / (len(features) + 1))
    cosines = features[:sample] @ (word_vectors - word_vectors.mean(0)).T
    z = cosines / (cosines.std(1, keepdims=True) + 1e-6)
    z_mean, z_spread = z.mean(0), z.std(0) + 0.01  # of each word, over the images
    candidates = np.argsort(-(predicted + 0.02 * z), axis=1)[:, :_CANDIDATES]

    def column(values: Array | int) -> Array:
        return np.take_along_axis(np.broadcast_to(values, z.shape), candidates, 1).ravel()

    evidence = [predicted, _root(predicted), z, (z - z_mean) / z_spread, log_prior, 1]
    truth = column(counts[:sample].toarray() > 0)
    weights = _logistic_regression(np.stack([column(each) for each in evidence], 1), truth)
    w_predicted, w_root, w_z, w_relative_z, w_prior, bias = weights

    g = Graph(["images", features.shape[1]], np.float32)
    prediction = ridge.add_to(g, g("LpNormalization", g("Sub", "input", centre)), in_fp16=True)
    of_words, of_topics = g.node("Split", (prediction, [words, theta.shape[1]]), 2, axis=1)
    terms = (
        g("Mul", of_words, w_predicted),
        g("Mul", g("Sqrt", g("Add", g("Relu", of_words), 0.01)), w_root),
        g("Mul", standard_scores(g, word_vectors, word_vectors), w_z + w_relative_z / z_spread),
        w_prior * log_prior + bias - w_relative_z * z_mean / z_spread,
    )
    g.output("words", g("Sigmoid", g("Sum", *terms)))
    g.output(
        "topics", g("LpNormalization", g("Relu", g("Sub", of_topics, 0.02)), p=1)
    )  # 0.02 is the regression's noise
    return g.serialize()


def _root(predicted: Array) -> Array:
    return np.sqrt(np.maximum(predicted, 0) + 0.01)


def _logistic_regression(x: Array, y: Array) -> Array:
    """The weights that predict y from x, by Newton's method. A penalty keeps them finite where the classes separate."""
    weights, penalty = np.zeros(x.shape[1]), 0.3 * x.var(0) + 0.001
    for _ in range(25):
        p = special.expit(x @ weights)
        hessian = (x.T * (p * (1 - p))) @ x + np.diag(penalty)
        weights -= np.linalg.solve(hessian, x.T @ (p - y) + penalty * weights)
    return weights
