"""Additive regularisation of topic models (Smelik and Filchenkov 2016, §4.2, after Vorontsov 2014).

Maximises Σ_dw n_dw ln Σ_t φ_wt θ_td + R(Φ, Θ) by EM, whose M-step is

    φ_wt ∝ (n_wt − τ_Φ √(n_w n̄_w) − τ_D κ φ_wt Σ_{s≠t} φ_ws)₊        θ_td ∝ (n_td − τ_Θ n_d)₊

Each τ is a share of the counts that it acts on (κ scales the decorrelation to the corpus's total), so one setting
suits any corpus size. The root lets common words, such as "dog", stay in several topics. With all τ at 0 this is PLSA.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.errors import InputError, needs_extra
from crosslens.exporter.taggers import em

with needs_extra("train"):
    from scipy.sparse import csr_array

DOCUMENTS_PER_TOPIC = 4  # the fewest

_TOLERANCE = 0.005  # PLSA stops when perplexity falls by less than this share in _CHECK_EVERY passes
_CHECK_EVERY = 4
_REGULARISED_PASSES = 40
_POOLED_IMAGES = 6000
_KERNEL = 0.25  # a topic's kernel is the words with p(t|w) above this


@dataclass(frozen=True)
class Regularisers:
    """The strengths τ of the three regularisers, each as a share of the counts that it acts on."""

    sparse_phi: float = 0.07  # τ_Φ. Below 0 it smooths.
    sparse_theta: float = 0.06  # τ_Θ, likewise
    decorrelate: float = 0.03  # τ_D

    def __post_init__(self) -> None:
        if not all(-1 < strength < 1 for strength in astuple(self)) or self.decorrelate < 0:
            raise InputError(
                "A regulariser's strength is a share below 1, such as 0.05. Only sparsing may be negative."
            )


PLSA = Regularisers(0, 0, 0)


@dataclass(frozen=True)
class TopicModel:
    """A fitted topic model: each topic's words, and each training document's topics."""

    phi: Array  # (words, topics); each column sums to 1
    theta: Array  # (documents, topics); each row sums to 1, or to 0 for an empty document


def topic_count(documents: int, wanted: int | None, words: int | None = None) -> int:
    """How many topics to fit: the `wanted` number, or one that suits the corpus. Too small a corpus is an error."""
    count = wanted or max(2, min(50, int(documents**0.5), documents // DOCUMENTS_PER_TOPIC, words or 50))
    needed = DOCUMENTS_PER_TOPIC * count
    if documents < needed:
        advice = f"Ask for {documents // DOCUMENTS_PER_TOPIC} or fewer" if documents >= 8 else "Add more images"
        raise InputError(f"{documents} images are too few for {count} topics, which take {needed}. {advice}.")
    if words is not None and words < count:
        raise InputError(f"The images have {words} recurring words, too few for {count} topics. Ask for fewer.")
    return count


def tf_idf(counts: csr_array) -> tuple[csr_array, Array]:
    """The paper's TF-IDF weights, (n_dw / n_d) ln(D / D_w), and each word's IDF, which is the second factor.

    D counts one document more than there are, so that a word that is in every document keeps a little weight.
    """
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = np.log((counts.shape[0] + 1) / np.maximum(frequency, 1)).astype(np.float32)
    weights = counts.astype(np.float32)
    weights.data *= idf[weights.indices] / np.repeat(counts.sum(1), np.diff(counts.indptr))
    return weights, idf


def fit(
    counts: csr_array,
    topics: int,
    regularisers: Regularisers,
    seed: int = 0,
    start: Array | None = None,
    most_passes: int = 200,
) -> TopicModel:
    """Fit Φ and Θ to (documents, words) counts: by plain PLSA until that settles, and then with the regularisers.

    start: a Φ to start from, in place of one from anchor words. Topics that the regularisers empty are dropped.
    """
    n = counts.astype(np.float32)
    by_word, n_d, n_w = n.T.tocsr(), n.sum(1)[:, None], n.sum(0)[:, None]
    phi = _perturbed(_from_anchors(n, topics) if start is None else start, n_w, np.random.default_rng(seed))
    theta = np.full((n.shape[0], phi.shape[1]), 1 / topics, np.float32)

    previous = np.inf
    for done in range(1, most_passes + 1):
        theta = _overshoot(_expect(n, theta, phi), theta, axis=1)
        phi = _overshoot(_expect(by_word, phi, theta), phi, axis=0)
        if done % _CHECK_EVERY == 0:
            current = perplexity(n, TopicModel(phi, theta))
            if current > previous * (1 - _TOLERANCE):
                break
            previous = current

    regularised_passes = 0 if regularisers == PLSA else _REGULARISED_PASSES
    for done in range(1, regularised_passes + 1):
        # The strengths grow over the first half of the passes, since EM never undoes a zero.
        tau_phi, tau_theta, tau_d = (min(1, 2 * done / regularised_passes) * tau for tau in astuple(regularisers))
        theta = _normalise(_regularise(_expect(n, theta, phi), tau_theta * n_d), axis=1)
        overlap = phi * (phi.sum(1, keepdims=True) - phi)
        kappa = float(n_d.sum() / max(overlap.sum(), 0.01))
        cost = tau_phi * np.sqrt(n_w * n_w.mean()) + tau_d * kappa * overlap
        phi = _normalise(_regularise(_expect(by_word, phi, theta), cost), axis=0)

    alive = phi.any(0) & theta.any(0)
    phi, theta = np.ascontiguousarray(phi[:, alive]), np.ascontiguousarray(theta[:, alive])
    without_topics = np.flatnonzero(~theta.any(1))  # strong regularisers can take all of a document's topics away
    if len(without_topics):
        theta[without_topics] = n[without_topics] @ (phi + 1e-9)
    return TopicModel(phi, _normalise(theta, axis=1))


def visual_start(weights: csr_array, features: Array, topics: int, seed: int) -> Array:
    """A Φ to start from, fitted to documents that are each pooled with those of the images that look most alike.

    From words alone, topics of rare words lump unrelated scenes together.
    """
    sample = np.random.default_rng(seed).permutation(len(features))[:_POOLED_IMAGES]
    looks = unit(features[sample] - features[sample].mean(0, np.float32))
    size = int(np.clip(len(sample) // (4 * topics), 1, 10))
    blocks = np.array_split(looks, math.ceil(len(looks) / 500))
    alike = np.concatenate([np.argpartition(-block @ looks.T, size)[:, :size] for block in blocks])
    # A sparse matrix with a 1 in each image's row for each of the `size` images most like it.
    row_starts = np.arange(0, alike.size + 1, size, dtype=np.int32)
    entries = (np.ones(alike.size, np.float32), alike.ravel().astype(np.int32), row_starts)
    pooled = csr_array(entries, (len(sample), len(sample))) @ weights[sample]
    return fit(pooled, topics, Regularisers(0, 0.1, 0), seed).phi


def _expect(matrix: csr_array, own: Array, other: Array) -> Array:
    """The E-step: the expected counts of each row of the matrix in each topic. See `em.expect`."""
    expected = np.empty_like(own)
    em.expect(matrix.indptr, matrix.indices, matrix.data, own, other, expected)
    return expected


def _normalise(table: Array, axis: int) -> Array:
    """Scale the table in place to sum to 1 along an axis."""
    table /= np.expand_dims(np.einsum("ij->j" if axis == 0 else "ij->i", table), axis) + 1e-30
    table *= table > 1e-12  # denormal products would slow the processor a hundredfold
    return table


def _overshoot(expected: Array, old: Array, axis: int) -> Array:
    """An M-step that goes 1.5 times as far as EM's on the log scale, which halves the passes. It overwrites `old`."""
    new = _normalise(expected, axis)
    step = np.divide(new, np.add(old, 1e-20, out=old), out=old)
    new *= np.sqrt(np.clip(step, 0.1, 10, out=step), out=step)
    return _normalise(new, axis)


def _regularise(expected: Array, cost: Array) -> Array:
    """(n − cost)₊, except that no word or document loses its strongest topic."""
    kept: Array = np.maximum(expected - cost, 0)
    emptied = np.flatnonzero(~kept.any(1))
    strongest = emptied, expected[emptied].argmax(1)
    kept[strongest] = expected[strongest]
    return kept


def _perturbed(start: Array, n_w: Array, random: np.random.Generator) -> Array:
    """A Φ close to `start` that gives every word a chance in every topic."""
    phi = (start / start.sum(0) + 0.05 * n_w / n_w.sum()) * random.uniform(0.8, 1.2, start.shape)
    return _normalise(np.ascontiguousarray(phi, np.float32), axis=0)


def _from_anchors(n: csr_array, topics: int) -> Array:
    """A first Φ, with one anchor word for each topic (Arora et al. 2013).

    A word's company is the words that it occurs with, and the anchors are those whose companies differ most.
    From a random start EM takes five times the passes, and ends with topics merged and split.
    """
    present = csr_array((np.ones_like(n.data), n.indices, n.indptr), n.shape)
    frequency = present.sum(0) + 1e-6
    common = np.argsort(-frequency, kind="stable")[: 12 * topics]
    together = (present[:, common].T.tocsr() @ present).toarray().astype(np.float64)
    together[np.arange(len(common)), common] = 0
    totals = together.sum(1) + 1e-6
    company = together[:, common] / totals[:, None]
    gram = (company / frequency[common]) @ company.T
    # A rare word's company looks unusual by chance alone, so twice the sampling variance is taken off.
    novelty = gram.diagonal() - 2 * (company / frequency[common]).sum(1) / totals
    basis, anchors = np.zeros((topics, len(common))), []
    for topic in range(topics):  # a pivoted Cholesky factorisation
        anchor = int(novelty.argmax())
        anchors.append(anchor)
        residual = gram[anchor] - basis[:topic, anchor] @ basis[:topic]
        basis[topic] = residual / np.sqrt(max(residual[anchor], 1e-20))
        novelty -= basis[topic] ** 2
        novelty[anchor] = -np.inf
    phi: Array = together[anchors].T
    phi[common[anchors], np.arange(topics)] += 1  # a word may have no company at all
    return phi


def perplexity(n: csr_array, model: TopicModel) -> float:
    """exp(−mean ln p(w|d)) over the corpus, where lower is a better fit.

    Where the model gives a word of a document no chance at all, the word's share of the corpus stands in.
    """
    p = np.empty(n.nnz, np.float32)
    em.probabilities(n.indptr, n.indices, model.theta, model.phi, p)
    total = n.data.sum(dtype=np.float64)
    if not p.all():
        p[p == 0] = n.sum(0)[n.indices[p == 0]] / total
    return float(np.exp(-(n.data * np.log(p)).sum(dtype=np.float64) / total))


def quality(n: csr_array, model: TopicModel) -> dict[str, float]:
    """The paper's measures of a topic model (§7): its fit, its sparsity, and how distinct its topics' kernels are."""
    joint = model.phi * (n.sum(1) @ model.theta)
    p_topic = joint / (joint.sum(1, keepdims=True) + 1e-30)
    kernel = p_topic > _KERNEL
    return {
        "topics": model.phi.shape[1],
        "perplexity": perplexity(n, model),
        "phi_zeros": float(np.mean(model.phi[n.sum(0) > 0] == 0)),
        "theta_zeros": float(np.mean(model.theta == 0)),
        "purity": float((model.phi * kernel).sum(0).mean()),
        "contrast": float(((p_topic * kernel).sum(0) / np.maximum(kernel.sum(0), 1)).mean()),
    }
