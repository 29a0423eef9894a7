"""The topic model and the learned tagger, on made-up corpora."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from crosslens.base.arrays import unit
from crosslens.exporter import kernel
from crosslens.exporter.taggers import artm, em, learned
from crosslens.model.tagger import Tagger
from crosslens.model.topics import Topics


def planted(documents, seed=0, topics=10, words=300):
    """Word counts that were drawn from a known Φ and Θ, and those two."""
    random = np.random.default_rng(seed)
    phi, theta = random.dirichlet([0.05] * words, topics), random.dirichlet([0.1] * topics, documents)
    return csr_array(random.multinomial(40, theta @ phi).astype(np.float32)), phi, theta


def test_the_e_step_is_bayes_rule():
    n, phi, theta = planted(20)
    phi, theta = (np.ascontiguousarray(table + 1e-3, np.float32) for table in (phi.T, theta))
    n_td = np.empty_like(theta)
    em.expect(n.indptr, n.indices, n.data, theta, phi, n_td)
    joint = theta[:, None] * phi
    np.testing.assert_allclose(
        n_td, np.einsum("dw,dwt->dt", n.toarray(), joint / joint.sum(2, keepdims=True)), rtol=1e-4
    )


def test_planted_topics_are_found():
    n, phi, _ = planted(1500)
    assert (unit(phi) @ unit(artm.fit(n, 10, artm.PLSA).phi.T).T).max(1).min() > 0.95


@pytest.mark.parametrize("documents", [400, 4000])
def test_the_same_regularisers_work_at_any_size(documents):
    n, _ = artm.tf_idf(planted(documents)[0])
    plain, sparse, smooth, apart = (
        artm.quality(n, artm.fit(n, 10, artm.Regularisers(*strengths)))
        for strengths in ((0, 0, 0), (), (-0.01, -0.01, 0), (0, 0, 0.1))
    )
    assert all(sparse[measure] > plain[measure] for measure in ("phi_zeros", "theta_zeros", "purity"))
    assert (sparse["topics"], smooth["theta_zeros"], smooth["phi_zeros"]) == (10, 0, 0)
    assert sparse["perplexity"] < 1.25 * plain["perplexity"]
    assert apart["contrast"] > plain["contrast"]


def test_a_seeded_run_repeats_on_any_number_of_cores():
    n = planted(300)[0]
    first, threads = artm.fit(n, 10, artm.Regularisers(), seed=1), numba.get_num_threads()
    numba.set_num_threads(1)
    again = artm.fit(n, 10, artm.Regularisers(), seed=1)
    numba.set_num_threads(threads)
    np.testing.assert_array_equal(first.phi, again.phi)
    assert not np.array_equal(first.phi, artm.fit(n, 10, artm.Regularisers(), seed=2).phi)


@given(
    st.integers(0, 999), st.floats(0.02, 1), st.tuples(st.floats(-0.9, 0.9), st.floats(-0.9, 0.9), st.floats(0, 0.9))
)
def test_the_tables_are_distributions_whatever_the_corpus(seed, density, strengths):
    counts = np.random.default_rng(seed).random((12, 6)) < density
    counts[0, :3] = True
    model = artm.fit(artm.tf_idf(csr_array(counts.astype(np.float32)))[0], 3, artm.Regularisers(*strengths))
    np.testing.assert_allclose(model.phi.sum(0), 1, atol=1e-4)
    np.testing.assert_allclose(model.theta.sum(1), counts.any(1), atol=1e-4)
    assert min(model.phi.min(), model.theta.min()) >= 0


def test_the_papers_measures():
    n = csr_array(np.array([[3, 1, 0], [0, 1, 3]], np.float32))
    model = artm.TopicModel(np.array([[0.75, 0], [0.25, 0], [0, 1]], np.float32), np.eye(2, dtype=np.float32))
    perplexity = np.exp(-(3 * np.log(0.75) + np.log(0.25) + np.log(2 / 8)) / 8)  # the last by the unigram model
    expected = {"topics": 2, "perplexity": perplexity, "phi_zeros": 0.5, "theta_zeros": 0.5, "purity": 1, "contrast": 1}
    assert artm.quality(n, model) == pytest.approx(expected)
    weights, _ = artm.tf_idf(n)
    np.testing.assert_allclose(weights.toarray()[0], [0.75 * np.log(3), 0.25 * np.log(1.5), 0], rtol=1e-6)


def test_a_new_text_folds_in():
    phi = np.array([[0.5, 0], [0.5, 0], [0, 1]], np.float32)
    topics = Topics(["a", "b"], phi, np.ones(3, np.float32), {"dogs": 0, "ice cream": 1, "sea": 2}, False)
    np.testing.assert_allclose(topics.of_text("Dogs, dogs and ice-cream by the sea"), [0.75, 0.25], atol=1e-5)
    assert not topics.of_text("nothing known").any()


@pytest.mark.parametrize("landmarks", [6000, 200])
def test_the_learned_tagger_predicts_words_and_topics_of_new_images(landmarks, monkeypatch):
    monkeypatch.setattr(learned, "_LANDMARKS", landmarks)
    monkeypatch.setattr(kernel, "_BLOCK", 256)
    n, phi, theta = planted(900)
    random = np.random.default_rng(1)
    features = unit(theta @ random.normal(size=(10, 32)) + random.normal(0, 0.05, (900, 32)))
    graph = learned.learned_graph(features[:800], n[:800], theta[:800], unit(random.normal(size=(300, 32))), 0)
    words, topics = Tagger("", "", [""] * 300, graph, 0.5, [], Topics([], phi.T, np.ones(300), {}, True)).scores(
        features[800:]
    )
    truth = n[800:].toarray() > 0

    def precision(scores):
        return np.take_along_axis(truth, np.argsort(-scores, 1)[:, :10], 1).mean()

    assert precision(words) > 0.95 * precision(theta[800:] @ phi)
    assert truth[words > 0.7].mean() > 0.7
    assert (topics.argmax(1) == theta[800:].argmax(1)).mean() > 0.9
