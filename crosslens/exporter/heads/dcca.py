"""Deep CCA (Andrew et al. 2013), and CMC-DCCA with its linear first layer (Wang and Shi 2018, §2.2).

    Loss = −α corr(I₁, T₁) − corr(I₂, T₂) + λ ‖Θ‖²        corr = ‖Σ₁₁^(−½) Σ₁₂ Σ₂₂^(−½)‖_tr

I₁ and T₁ are the first layers' outputs, and I₂ and T₂ the last ones'. α is 1 for CMC-DCCA and 0 for DCCA.
The first layers start at the directions of linear CCA.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from sklearn.utils.extmath import randomized_svd

from crosslens.base.arrays import Array
from crosslens.base.progress import progress
from crosslens.errors import InputError, needs_extra
from crosslens.exporter.heads.cca import DIMENSIONS, Cca, cca
from crosslens.exporter.heads.examples import Examples, fold_numbers, split
from crosslens.exporter.heads.stage import IDENTITY, Space, Stage, linear, operator
from crosslens.exporter.torch_device import torch_device

with needs_extra("deep"):
    import torch
    from torch import Tensor, nn

Network = Callable[[Array], Array]

MOST_FULL_BATCH = 2500  # pairs. Up to here L-BFGS, as in the paper; beyond, Adam on mini-batches.
_MOST_INPUTS = 512  # wider features are cut to their principal components
_RIDGE = 1e-3  # r, which is added to the covariances
_FULL_BATCH_DECAY = 0.1  # λ
_MINI_BATCH_DECAY = 1e-4  # λ, which is less here, since noise holds the networks back too
_BATCH, _RATE, _STEPS_PER_CHECK = 1024, 1.5e-3, 25
_FULL_WEIGHT_CORRELATION = 0.2  # the held-out correlation from which a component counts in full
_NOISE = 0.3  # on the images of a mini-batch, each of which comes round many times
_PATIENCE, _LEAST_GAIN, _MOST_CHECKS = 3, 0.01, 200  # stop after 3 checks that gain under 1%


def correlation(first: Tensor, second: Tensor, ridge: float = _RIDGE) -> Tensor:
    """The sum of the canonical correlations.

    Cholesky factors stand in for the square roots, and give the same singular values. Their gradient, like that of
    a sum of singular values, stays finite where eigenvalues coincide, which an eigendecomposition's doesn't.
    """
    both, width = torch.cov(torch.cat([first, second], 1).T).double(), first.shape[1]
    if ridge:
        both = both + (ridge + 1e-6 * both.detach().diag().max()) * torch.eye(len(both), device=both.device)
    lower, other = torch.linalg.cholesky(both[:width, :width]), torch.linalg.cholesky(both[width:, width:])
    half_whitened = torch.linalg.solve_triangular(lower, both[:width, width:], upper=False)
    return torch.linalg.svdvals(torch.linalg.solve_triangular(other, half_whitened.T, upper=False)).sum()


class NonSaturatingSigmoid(torch.autograd.Function):
    """Andrew et al.'s activation: the inverse of y³/3 + y, which is 2 sinh(asinh(1.5 x) / 3).

    It is spelled out in exp and log, since torch's sinh is slow.
    """

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        z = x.abs().mul_(1.5)
        root = z.square().add_(1).sqrt_().add_(z).log_().div_(3).exp_()
        y = (root - root.reciprocal()).copysign_(x)
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient / context.saved_tensors[0].square().add_(1)


# The same function, for a head's graph.
_SIGMOID = Stage(lambda g, x: g("Mul", g("Sinh", g("Div", g("Asinh", g("Mul", x, 1.5)), 3.0)), 2.0))


class Branch(nn.Module):
    """The network of one side. The sigmoid follows every layer but the last, and in CMC-DCCA not the first either."""

    def __init__(self, start: Array, widths: Sequence[int], linear_first: bool) -> None:
        """start: the initial weights of some of the first layer's units, as (inputs, units). widths: of each layer."""
        super().__init__()
        layers: Any = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((len(start), *widths)))
        self.layers = layers
        self.has_sigmoid = [not linear_first, *[True] * (len(widths) - 2), False]
        with torch.no_grad():
            layers[0].weight.mul_(0.5)[: start.shape[1]] = torch.tensor(start.T)
            for hidden in layers[1:-1]:  # away from 0, where the sigmoid is nearly straight
                hidden.weight.mul_(1.5)
                hidden.bias.normal_()

    def forward(self, x: Tensor) -> list[Tensor]:
        """Every layer's output."""
        outputs = [x]
        for layer, has_sigmoid in zip(self.layers, self.has_sigmoid, strict=True):
            y = layer(outputs[-1])
            outputs.append(NonSaturatingSigmoid.apply(y) if has_sigmoid else y)
        return outputs[1:]

    def outputs(self, rows: Array) -> Array:
        """The last layer's output for an array, without gradients."""
        with torch.no_grad():
            x = torch.as_tensor(rows, device=next(self.parameters()).device)
            return torch.cat([self(block)[-1] for block in x.split(4096)]).cpu().numpy()

    def stage(self) -> Stage:
        """The network as a stage of a head."""
        stage = IDENTITY
        for layer, has_sigmoid in zip(self.layers, self.has_sigmoid, strict=True):
            weight, bias = (each.detach().cpu().numpy() for each in layer.parameters())
            stage = stage.then(linear(weight.T, bias)).then(_SIGMOID if has_sigmoid else IDENTITY)
        return stage


def dcca(examples: Examples, seed: int, linear_first: bool = False, widths: Sequence[int] = ()) -> Space:
    """Fit a network for each side, and then a CCA of their outputs. A tenth of the images decides when to stop.

    linear_first: whether this is CMC-DCCA. widths: of the layers, which otherwise follow from the size of the data.
    """
    outputs = int(np.clip(len(examples.images) // 32, 8, min(DIMENSIONS, 2 * examples.texts.shape[1])))
    scaling = Space(input_scaling(examples.images), input_scaling(examples.texts))
    scaled = examples.through(scaling)
    fit, held = map(scaled.subset, split(fold_numbers(scaled.labels, 10, seed) == 0))
    checkpoints = train(fit, widths or (2 * outputs, 4 * outputs, outputs), linear_first, seed)
    image_branch, text_branch = _best_checkpoint(checkpoints, fit, held)
    image = image_branch.stage().checked("DCCA network", image_branch.outputs, scaled.images)
    text = text_branch.stage().checked("DCCA network", text_branch.outputs, scaled.texts)

    # The networks have learnt some of their pairs by heart, so a component has to hold on the others too.
    found, held_correlations = _final_cca(image, text, fit, held)
    trust = (isotonic_regression(held_correlations, increasing=False).x / _FULL_WEIGHT_CORRELATION).clip(1e-3, 1)
    final = replace(found, correlations=found.correlations * trust).space(image(held.images), text(held.texts))
    return scaling.then(Space(image, text)).then(final)


def _best_checkpoint(checkpoints: Iterator[Any], fit: Examples, held: Examples) -> Any:
    """Go on training until the held-out correlation stops growing, and return the two branches at their best."""
    scores: list[float] = []
    best = None
    for _, branches in zip(progress(range(_MOST_CHECKS), "DCCA", "checks"), checkpoints, strict=False):
        try:
            scores.append(held_out_correlation(branches[0].outputs, branches[1].outputs, fit, held))
        except InputError:  # where little correlates, the decay can shrink the networks to nothing
            if not best:
                raise
            break
        if scores[-1] == max(scores):
            best = deepcopy(branches)
        if len(scores) > _PATIENCE:
            earlier = max(scores[:-_PATIENCE])
            if max(scores) - earlier <= _LEAST_GAIN * abs(earlier):
                break
    assert best
    return best


def input_scaling(rows: Array) -> Stage:
    """A stage that centres rows like these and gives them a mean variance of 1. Wide ones are cut by PCA."""
    stage = operator("Sub", rows.mean(0))
    if rows.shape[1] > _MOST_INPUTS:
        sample = stage(rows[:: len(rows) // 10_000 + 1])
        stage = stage.then(linear(randomized_svd(sample, _MOST_INPUTS, n_iter=2, random_state=0)[2].T))
    return stage.then(operator("Div", stage(rows).std() + 1e-12))


def train(examples: Examples, widths: Sequence[int], linear_first: bool, seed: int) -> Iterator[Any]:
    """Train without end, and yield the image's and the text's `Branch` after every few steps."""
    device = torch_device()
    torch.manual_seed(seed)
    x, y, image_of_text = (
        torch.as_tensor(each, device=device) for each in (examples.images, examples.texts, examples.image_of_text)
    )
    start = cca(examples.images, examples.texts, examples.image_of_text, widths[0]).directions
    branches = nn.ModuleList(Branch(directions, widths, linear_first) for directions in start).to(device)

    def loss(images: Tensor, texts: Tensor, decay: float = 0) -> Tensor:
        """The loss of a batch. It also leaves its gradients in the branches."""
        first, second = branches[0](images), branches[1](texts)
        total = decay * sum(each.square().sum() for each in branches.parameters()) if decay else 0
        total = total - correlation(first[-1], second[-1])
        if linear_first:
            total = total - correlation(first[0], second[0])
        branches.zero_grad()
        total.backward()
        return total.detach()

    if len(y) <= MOST_FULL_BATCH:
        lbfgs = torch.optim.LBFGS(branches.parameters(), max_iter=8, line_search_fn="strong_wolfe")
        while True:
            yield branches
            lbfgs.step(lambda: loss(x[image_of_text], y, _FULL_BATCH_DECAY))
    adam = torch.optim.Adam(branches.parameters(), _RATE, weight_decay=2 * _MINI_BATCH_DECAY, fused=True)
    averaged = deepcopy(branches).requires_grad_(False)  # a moving average of the weights, which is what is kept
    noise = _NOISE * torch.randn(8 * _BATCH, x.shape[1], device=device)  # drawn once, since drawing is slow
    while True:
        for _ in range(_STEPS_PER_CHECK):
            rows = torch.randint(len(y), (_BATCH,), device=device)
            loss(x[image_of_text[rows]] + noise[torch.randint_like(rows, len(noise))], y[rows])
            adam.step()
            for average, current in zip(averaged.parameters(), branches.parameters(), strict=True):
                average.lerp_(current.detach(), 0.1)
        yield averaged


def held_out_correlation(image: Network, text: Network, fit: Examples, held: Examples) -> float:
    """The sum of the correlations on `held`, along canonical directions that come from `fit` alone."""
    return float(_final_cca(image, text, fit, held, len(fit.texts) // 6000 + 1)[1].sum())


def _final_cca(image: Network, text: Network, fit: Examples, held: Examples, step: int = 1) -> tuple[Cca, Array]:
    """A CCA of the networks' outputs, on every `step`-th text of `fit`; and its correlations on `held`."""
    found = cca(image(fit.images), text(fit.texts[::step]), fit.image_of_text[::step], ridge=_RIDGE)
    x, y = found.project(0, image(held.images))[held.image_of_text], found.project(1, text(held.texts))
    x, y = x - x.mean(0), y - y.mean(0)
    return found, (x * y).sum(0) / (np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0) + 1e-12)
