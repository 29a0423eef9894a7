"""The mathematics of the stages, on made-up features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, stats

from crosslens import CrosslensError
from crosslens.base.arrays import unit
from crosslens.exporter.heads import dcca, methods
from crosslens.exporter.heads.cca import cca
from crosslens.exporter.heads.classifiers import kernel_classifier, logistic
from crosslens.exporter.heads.contrastive import contrastive
from crosslens.exporter.heads.examples import Examples, fold_numbers
from crosslens.exporter.heads.joining import padded
from crosslens.exporter.heads.methods import Method
from crosslens.exporter.heads.ranksvm import rank_svm
from crosslens.exporter.heads.selection import folds_of, held_out_masks, select
from crosslens.exporter.heads.stacking import LEARNERS, stacked_classifier
from crosslens.exporter.heads.stage import NORMALISED, UNIT, Space, Stage, linear
from crosslens.exporter.heads.validation import outcomes, score
from crosslens.exporter.kernel import fit_ridge, kernel


def paired(count, labels=3, seed=0, bend=lambda hidden: hidden):
    """Both sides are noisy views of a hidden point near its label's centre."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    own = np.arange(count) % labels
    hidden = 1.5 * np.eye(4)[own] + 0.5 * random.normal(size=(count, 4))
    images, texts = (
        (view @ fixed.normal(size=(4, width)) + 0.1 * random.normal(size=(count, width))).astype(np.float32)
        for view, width in ((hidden, 12), (bend(hidden), 8))
    )
    return Examples(images, texts, np.arange(count), np.eye(labels, dtype=bool)[own], list("abcd"[:labels]))


def test_cca_agrees_with_the_generalised_eigenproblem_also_where_images_repeat():
    data = paired(300)
    x, y, owners = (
        data.images[:100].astype(float),
        data.texts.astype(float),
        np.random.default_rng(0).integers(99, size=300),
    )
    y = y + x[owners, :8]
    found, both = cca(x, y, owners, ridge=0), np.cov(np.hstack([x[owners], y]).T, bias=True)
    xx, xy, yy = both[:12, :12], both[:12, 12:], both[12:, 12:]
    expected = np.sqrt(linalg.eigh(xy.T @ np.linalg.solve(xx, xy), yy, eigvals_only=True))[::-1]
    assert found.correlations == pytest.approx(expected, abs=1e-6)
    assert found.project(0, x[owners]).T @ found.project(1, y) / 300 == pytest.approx(np.diag(expected), abs=1e-6)


def test_cca_is_capped_at_the_rank():
    data = paired(90)
    assert len(cca(data.images, data.labels.astype(float), data.owners).correlations) == 2


def test_the_loss_is_the_sum_of_correlations_and_its_gradient_is_right():
    data = paired(40)
    x, y = (torch.tensor(side[:, :4], dtype=torch.double, requires_grad=True) for side in (data.images, data.texts))
    expected = cca(data.images[:, :4].astype(float), data.texts[:, :4].astype(float), data.owners, ridge=0)
    assert dcca.correlation(x, y, 0).item() == pytest.approx(expected.correlations.sum())
    assert torch.autograd.gradcheck(dcca.correlation, (x, y))


def test_the_gradient_stays_finite_where_correlations_coincide_and_a_unit_is_dead():
    x = torch.cat([torch.linalg.qr(torch.randn(50, 4))[0], torch.zeros(50, 2)], 1).requires_grad_()
    dcca.correlation(x, x.detach()).backward()
    assert x.grad.abs().max() < 100


def test_the_sigmoid_inverts_the_cubic():
    y = dcca.NonSaturatingSigmoid.apply(x := torch.linspace(-50, 50, 101, dtype=torch.double, requires_grad=True))
    assert torch.allclose(y**3 / 3 + y, x)
    assert torch.autograd.gradcheck(dcca.NonSaturatingSigmoid.apply, x)


@pytest.mark.parametrize(("count", "linear_first"), [(600, True), (dcca.MOST_FULL_BATCH + 500, False)])
def test_dcca_finds_what_linear_cca_cannot(count, linear_first):
    fit, held = (paired(size, seed=size, bend=lambda hidden: np.abs(hidden - 0.4)) for size in (count, 400))
    deep = dcca.dcca(fit, 0, linear_first, (12, 64, 4))
    plain = methods.correlation(fit, 0)

    def total(space):
        return sum(stats.pearsonr(space.image(held.images), space.text(held.texts)).statistic[:4])

    assert total(deep) > total(plain) + 0.4


def test_rank_svm_scores_more_of_a_topic_higher():
    x = np.random.default_rng(0).normal(size=(200, 5))
    theta = stats.norm.cdf(np.column_stack([x[:, 0], -x[:, 3]]))
    assert (stats.pearsonr(x @ rank_svm(x, theta, 0), theta).statistic > 0.9).all()


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("classifier", [logistic, kernel_classifier, stacked_classifier])
def test_classifiers_give_probabilities(classifier, labels):
    fit, held = paired(120, labels), paired(90, labels, seed=1)
    found = classifier(fit.images, fit.labels, 0)(held.images)
    assert found.sum(1) == pytest.approx(1, abs=1e-4)
    assert (found.argmax(1) == held.labels.argmax(1)).mean() > 0.88


@pytest.mark.parametrize("classifier", [logistic, kernel_classifier, stacked_classifier])
def test_an_image_may_have_several_labels_or_none(classifier):
    x = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    labels = np.column_stack([x > 0, np.ones(500, bool)])
    assert ((classifier(x[:300], labels[:300], 0)(x[300:]) > 0.5) == labels[300:]).mean() > 0.93


def test_a_weak_ridge_keeps_its_predictions_in_a_graph():
    """Its coefficients are large and cancel each other, so their rounding errors add up."""
    random = np.random.default_rng(0)
    x = random.normal(0, 0.09, (1500, 64)).astype(np.float32)
    ridge = fit_ridge(x, sparse.csr_array(np.eye(10, dtype=np.float32)[random.integers(10, size=1500)]), 0.1, 1500)
    expected = kernel(x, ridge.landmarks) @ ridge.coefficients + ridge.mean
    np.testing.assert_allclose(Stage(ridge.add_to)(x), expected, atol=1e-3)


def test_the_meta_learner_sees_only_held_out_predictions():
    """A learner that knows its training rows by heart, and nothing else, would look perfect on those."""

    def memoriser(x, labels, seed):
        return linear(np.linalg.pinv(x) @ labels)

    x, labels = np.random.default_rng(0).normal(size=(90, 300)).astype(np.float32), paired(90).labels
    stacked = stacked_classifier(x, labels, 0, {"memoriser": memoriser, "SVM": LEARNERS["SVM"]})
    assert (memoriser(x, labels, 0)(x).argmax(1) == labels.argmax(1)).all()
    assert (stacked(x).argmax(1) == labels.argmax(1)).mean() < 0.9 or stacked(x).max(1).mean() < 0.7


@pytest.mark.parametrize("recipe", ["auto", "cca", "cmscr", "stacking"])
def test_no_validation_row_reaches_a_fit(recipe):
    data = paired(150)
    (held,) = masks = held_out_masks(data.labels, 0, only_one=True)
    other = replace(data, images=np.where(held[:, None], -data.images, data.images), texts=data.texts + held[:, None])
    trials = [
        select(each, folds_of(each, masks), methods.rounds(recipe, data, 3), 0, False).trials for each in (data, other)
    ]
    for first, second in zip(*trials, strict=True):
        assert np.allclose(first.spaces[0].image(data.images), second.spaces[0].image(data.images), atol=1e-5)
        assert np.allclose(first.spaces[0].text(data.texts), second.spaces[0].text(data.texts), atol=1e-5)
        assert first.score > second.score


def test_auto_keeps_no_training_over_a_worse_method():
    data = replace(data := paired(60), texts=data.images)
    spoil = Method("spoil", lambda examples, seed: Space(UNIT, linear(-np.eye(12)).then(UNIT)))
    folds = folds_of(data, held_out_masks(data.labels, 0))
    assert select(data, folds, [[spoil]], 0, must_train=False).space is None
    assert select(data, folds, [[spoil]], 0, must_train=True).kept.name == "spoil"


def test_captions_adapt_near_queries_and_leave_far_ones_alone():
    random = np.random.default_rng(0)
    hidden = np.pad(random.normal(size=(2300, 8)), ((0, 0), (0, 24)))
    images = unit(hidden + 0.3 * random.normal(size=hidden.shape) + 2 * np.eye(32)[-1])
    texts = unit(hidden + 0.7 * np.roll(hidden[:, :8], 1, 1) @ np.eye(8, 32))
    data = Examples(
        images, texts, np.arange(2300), np.zeros((2300, 0), bool), [], np.zeros((0, 32)), np.zeros(32), True
    )
    space, held = contrastive(data.subset(np.arange(2000)), 0), data.subset(np.arange(2000, 2300))
    assert score(outcomes(space, held)) > score(outcomes(NORMALISED, held)) + 0.1
    far = np.eye(32, dtype=np.float32)[10:20]
    assert np.array_equal(
        np.argsort(space.text(far) @ space.image(held.images).T)[:, -5:], np.argsort(far @ held.images.T)[:, -5:]
    )


def test_padding_turns_an_inner_product_into_a_cosine():
    p, q = np.random.default_rng(0).dirichlet([1] * 5, (2, 20))
    first, second = padded(0)(p), padded(1)(q)
    assert np.linalg.norm([first, second], axis=2) == pytest.approx(1, abs=1e-5)
    assert first @ second.T == pytest.approx(p @ q.T, abs=1e-5)


def test_a_graph_that_differs_from_its_trainer_is_refused():
    with pytest.raises(CrosslensError, match="ONNX graph of the doubling differs"):
        linear(np.eye(3) * 2.1).checked("doubling", lambda rows: 2 * rows, np.ones((5, 3)))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(2, 5))
def test_folds_deal_each_label_evenly_and_spare_a_labels_only_image(own, folds):
    numbers, own = fold_numbers(np.eye(5, dtype=bool)[own], folds, 0), np.array(own)
    for label in set(own):
        dealt = numbers[own == label]
        assert dealt.tolist() == [-1] if len(dealt) == 1 else np.ptp(np.bincount(dealt, minlength=folds)) <= 1
