"""Adapts a shared space to captions, and stores only three further numbers for an image.

    score = f · (t + (t − t̄) W) − h(f)

W minimises the cross-entropy of finding each caption's image. h is high for a hub: an image that is near to many
training captions q, and so comes first for the wrong ones. It has two terms ln Σ_q exp(β f · q − u_q) / β. In one,
u is 0; in the other, it discounts a caption by how well the training images match it already.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from crosslens.base.arrays import Array, unit
from crosslens.base.progress import progress
from crosslens.exporter.graph import Graph
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.joining import SHARE, gated, join, padded
from crosslens.exporter.heads.labels import caption_familiarity
from crosslens.exporter.heads.stage import SAME, UNIT, Space, Stage, combined, linear, operator

# Chosen on Flickr8k's training split.
_SHARPNESS, _RATE, _MOMENTUM, _PASSES, _BATCH = 45.0, 0.15, 0.8, 16, 1000
_BETAS, _TERM_WEIGHT = (60.0, 100.0), 0.3
_BANK, _MOST_STEPS = 12_000, 1000
_REACH = 0.06  # of h from its median


def contrastive(examples: Examples, seed: int) -> Space:
    random, mean = np.random.default_rng(seed), examples.texts.mean(0)
    weights = _residual(examples, random)
    change = linear(weights, -mean @ weights).checked("contrastive map", lambda t: (t - mean) @ weights, examples.texts)
    gate = caption_familiarity(examples)
    adapted = Space(UNIT, combined("Add", SAME, gated(change, gate)).then(UNIT))

    images = random.permutation(examples.images)[: _BANK // 2]
    hubness = _hubness(adapted.text(random.permutation(examples.texts)[:_BANK]), images)
    # An image that is far from every caption gains no more than the least hub-like of these.
    low, usual = np.percentile(hubness(images[:2000]), [1, 50])
    bonus = hubness.then(operator("Max", low)).then(linear(np.array([[-1 / _REACH]]), usual / _REACH))
    hubs = Space(bonus.then(padded(0)), gate.then(operator("Pad", [0, 0, 0, 2])))
    return join(adapted, hubs, _REACH * (1 - SHARE**2) ** 0.5 / SHARE)


def _hubness(bank: Array, images: Array) -> Stage:
    blocks = np.array_split(bank, len(bank) // 1000 + 1)
    matched = np.concatenate([logsumexp(_BETAS[1] * block @ images.T, 1) for block in blocks])

    def build(g: Graph, x: str) -> str:
        cosines = g("MatMul", x, g.half(bank.T))
        terms = (
            g("Mul", g("ReduceLogSumExp", g("Sub", g("Mul", cosines, beta), u), [1]), _TERM_WEIGHT / beta)
            for beta, u in zip(_BETAS, (0.0, matched), strict=True)
        )
        return g("Add", *terms)

    return Stage(build)


def _residual(examples: Examples, random: np.random.Generator) -> Array:
    """W, by averaged gradient descent from 0. The short run is the regulariser, and few images make it shorter."""
    x, t = examples.images - examples.images.mean(0), examples.texts
    hubs = _hubness(random.permutation(t)[: _BANK // 3], examples.images[: _BANK // 2])(examples.images)[:, 0]
    centre, along = t.mean(0), unit(examples.images.mean(0))
    aside = np.eye(len(along), dtype=np.float32) - np.outer(along, along)  # so that a query's scores keep their level
    left, right = _preconditioner(t), aside @ _preconditioner(x) @ aside
    weights, velocity, average = np.zeros((3, t.shape[1], x.shape[1]), np.float32)
    for step in progress(range(1, min(_PASSES * -(-len(x) // _BATCH), _MOST_STEPS) + 1), "Learning captions", "steps"):
        shuffled = random.permutation(len(t))
        rows = shuffled[np.sort(np.unique(examples.owners[shuffled], return_index=True)[1])]  # one for each image
        shown, asked = examples.owners[rows[: 2 * _BATCH]], t[rows[:_BATCH]]
        scores = _SHARPNESS * ((asked + (asked - centre) @ weights) @ x[shown].T - hubs[shown])
        error = softmax(scores, 1) - np.eye(*scores.shape, dtype=np.float32)
        gradient = (asked - centre).T @ (error @ x[shown]) * (_SHARPNESS / _BATCH)
        velocity = _MOMENTUM * velocity + left @ gradient @ right
        weights -= _RATE * velocity
        average += (weights - average) * 3 / (step + 2)
    return average


def _preconditioner(rows: Array) -> Array:
    """Slows the directions in which the rows vary most."""
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    return (vectors * (values / (values.mean() + 1e-12) + 1) ** -0.5 @ vectors.T).astype(np.float32)
