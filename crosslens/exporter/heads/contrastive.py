"""A head that adapts a shared space to captions, and adds only three numbers to an image's vector.

    score = f · (t + (t − t̄) W) − h(f)

f is an image's features and t a text's. W minimises the cross-entropy of finding each caption's image. h is high for
a hub: an image that is near to many training captions q, and so comes first for the wrong ones. It has two terms
ln Σ_q exp(β f · q − u_q) / β. In one, u is 0; in the other, it discounts a caption by how well the training images
match it already. The scales that depend on the encoder are its family's `CaptionLevels`.
"""

import math

import numpy as np
from scipy.special import logsumexp, softmax

from crosslens.base.arrays import Array, unit
from crosslens.base.progress import progress
from crosslens.exporter.graph import Graph
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.joining import TRAINED_SHARE, gated, join, padded_to_unit
from crosslens.exporter.heads.labels import caption_familiarity
from crosslens.exporter.heads.stage import IDENTITY, UNIT, Space, Stage, combined, linear, operator

# Chosen on Flickr8k's training split.
_RATE = 0.15
_MOMENTUM = 0.8
_PASSES = 16
_BATCH = 1000
_MOST_STEPS = 1000
_TERM_WEIGHT = 0.3  # of each of h's two terms
_BANK = 12_000  # the most captions q that h sums over


def contrastive(examples: Examples, seed: int) -> Space:
    """Fit W and h. Both apply only to a query that is like the training captions."""
    levels = examples.family.captions
    random = np.random.default_rng(seed)
    mean = examples.texts.mean(0)
    weights = _fit_correction(examples, random)
    correction = linear(weights, -mean @ weights)
    correction.checked("contrastive map", lambda t: (t - mean) @ weights, examples.texts)
    is_familiar = caption_familiarity(examples)
    adapted = Space(UNIT, combined("Add", IDENTITY, gated(correction, is_familiar)).then(UNIT))

    images = random.permutation(examples.images)[: _BANK // 2]
    bank = adapted.text(random.permutation(examples.texts)[:_BANK])
    hubness = _hubness(bank, images, levels.hub_sharpness)
    # An image that is far from every caption gains no more than the least hub-like of these.
    low, median = np.percentile(hubness(images[:2000]), [1, 50])
    reach = levels.hub_reach
    bonus = hubness.then(operator("Max", low)).then(linear(np.array([[-1 / reach]]), median / reach))
    hubs = Space(bonus.then(padded_to_unit(0)), is_familiar.then(operator("Pad", [0, 0, 0, 2])))
    return join(adapted, hubs, reach * (1 - TRAINED_SHARE**2) ** 0.5 / TRAINED_SHARE)


def _hubness(bank: Array, images: Array, betas: tuple[float, float]) -> Stage:
    """h, from (rows, features) to (rows, 1). bank: the captions q. images: those that u is measured on."""
    blocks = np.array_split(bank, len(bank) // 1000 + 1)
    already_matched = np.concatenate([logsumexp(betas[1] * block @ images.T, 1) for block in blocks])

    def build(g: Graph, x: str) -> str:
        cosines = g("MatMul", x, g.fp16_constant(bank.T))
        terms = [
            g("Mul", g("ReduceLogSumExp", g("Sub", g("Mul", cosines, beta), u), [1]), _TERM_WEIGHT / beta)
            for beta, u in zip(betas, (0.0, already_matched), strict=True)
        ]
        return g("Add", *terms)

    return Stage(build)


def _fit_correction(examples: Examples, random: np.random.Generator) -> Array:
    """W, by averaged gradient descent from 0. The short run is the regulariser, and few images make it shorter."""
    levels = examples.family.captions
    x, t = examples.images - examples.images.mean(0), examples.texts
    bank = random.permutation(t)[: _BANK // 3]
    hubs = _hubness(bank, examples.images[: _BANK // 2], levels.hub_sharpness)(examples.images)[:, 0]
    centre = t.mean(0)

    # W adds nothing along the mean image, so that a query's scores keep their level.
    mean_image = unit(examples.images.mean(0))
    without_mean = np.eye(len(mean_image), dtype=np.float32) - np.outer(mean_image, mean_image)
    left, right = _preconditioner(t), without_mean @ _preconditioner(x) @ without_mean

    weights, velocity, average = np.zeros((3, t.shape[1], x.shape[1]), np.float32)
    steps = min(_PASSES * math.ceil(len(x) / _BATCH), _MOST_STEPS)
    for step in progress(range(1, steps + 1), "Learning captions", "steps"):
        captions = _one_caption_an_image(examples.image_of_text, random)
        # Each query has to find its own image, on the diagonal, among twice as many images as there are queries.
        queries, candidates = t[captions[:_BATCH]], examples.image_of_text[captions[: 2 * _BATCH]]
        scores = levels.sharpness * ((queries + (queries - centre) @ weights) @ x[candidates].T - hubs[candidates])
        error = softmax(scores, 1) - np.eye(*scores.shape, dtype=np.float32)
        gradient = (queries - centre).T @ (error @ x[candidates]) * (levels.sharpness / _BATCH)
        velocity = _MOMENTUM * velocity + left @ gradient @ right
        weights -= _RATE * velocity
        average += (weights - average) * 3 / (step + 2)
    return average


def _one_caption_an_image(image_of_text: Array, random: np.random.Generator) -> Array:
    """The rows of one random caption of each image, in random order."""
    shuffled = random.permutation(len(image_of_text))
    _, firsts = np.unique(image_of_text[shuffled], return_index=True)
    return shuffled[np.sort(firsts)]


def _preconditioner(rows: Array) -> Array:
    """A matrix that slows the descent along the directions in which the rows vary most."""
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    return (vectors * (values / (values.mean() + 1e-12) + 1) ** -0.5 @ vectors.T).astype(np.float32)
