"""Deep CCA, on made-up features. It needs torch."""

import numpy as np
import pytest
import torch
from scipy import stats

from crosslens.exporter.heads import dcca
from crosslens.exporter.heads.cca import cca
from crosslens.exporter.recipes.cca import fit_cca
from tests.exporter.paired_features import paired


def test_the_loss_is_the_sum_of_correlations_and_its_gradient_is_right():
    data = paired(40)
    x, y = (torch.tensor(side[:, :4], dtype=torch.double, requires_grad=True) for side in (data.images, data.texts))
    expected = cca(data.images[:, :4].astype(float), data.texts[:, :4].astype(float), data.image_of_text, ridge=0)
    assert dcca.correlation(x, y, 0).item() == pytest.approx(expected.correlations.sum())
    assert torch.autograd.gradcheck(dcca.correlation, (x, y))


def test_the_gradient_stays_finite_where_correlations_coincide_and_a_unit_is_dead():
    x = torch.cat([torch.linalg.qr(torch.randn(50, 4))[0], torch.zeros(50, 2)], 1).requires_grad_()
    dcca.correlation(x, x.detach()).backward()
    assert x.grad.abs().max() < 100


def test_the_sigmoid_inverts_the_cubic():
    x = torch.linspace(-50, 50, 101, dtype=torch.double, requires_grad=True)
    y = dcca.NonSaturatingSigmoid.apply(x)
    assert torch.allclose(y**3 / 3 + y, x)
    assert torch.autograd.gradcheck(dcca.NonSaturatingSigmoid.apply, x)


@pytest.mark.parametrize(("count", "linear_first"), [(600, True), (dcca.MOST_FULL_BATCH + 500, False)])
def test_dcca_finds_what_linear_cca_cannot(count, linear_first):
    fit, held = (paired(size, seed=size, text_view=lambda hidden: np.abs(hidden - 0.4)) for size in (count, 400))
    deep = dcca.dcca(fit, 0, linear_first, (12, 64, 4))
    plain = fit_cca(fit, 0)

    def total(space):
        return sum(stats.pearsonr(space.image(held.images), space.text(held.texts)).statistic[:4])

    assert total(deep) > total(plain) + 0.4
