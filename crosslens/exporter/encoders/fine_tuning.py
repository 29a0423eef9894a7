"""Fine-tunes a CNN on labels. The classifier is fitted first, so that its early errors don't spoil the features."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from crosslens.base.arrays import Array
from crosslens.base.parallel import parallel_map
from crosslens.base.progress import progress
from crosslens.exporter.encoders.cnn import Cnn
from crosslens.exporter.torch_device import torch_device
from crosslens.media.images import load
from crosslens.model.encoder import Encoder

_BATCH = 16
_RATE = 1e-4


def fine_tune(
    cnn: Cnn, encoder: Encoder, images: Sequence[str], features: Array, labels: Array, epochs: int, seed: int
) -> None:
    """Train `cnn` in place to tell the labels apart, through a linear classifier that is then dropped.

    encoder: the same network before tuning, which gave `features`. labels: (images, labels), bool.
    """
    device = torch_device()
    torch.manual_seed(seed)
    random, x = np.random.default_rng(seed), torch.tensor(features, device=device)
    targets = torch.tensor(labels / np.maximum(labels.sum(1, keepdims=True), 1), dtype=x.dtype, device=device)
    centre, spread = x.mean(0), x.std(0).mean() * x.shape[1] ** 0.5
    classifier = nn.Linear(x.shape[1], labels.shape[1]).to(device)

    def step(optimiser: torch.optim.Optimizer, features: torch.Tensor, targets: torch.Tensor) -> None:
        optimiser.zero_grad()
        nn.functional.cross_entropy(classifier((features - centre) / spread), targets, label_smoothing=0.1).backward()
        optimiser.step()

    classifier_only = torch.optim.AdamW(classifier.parameters(), 0.05)
    for _ in range(100):
        step(classifier_only, x, targets)

    cnn.to(device).eval()  # batch normalisation keeps its statistics: these batches are too small to give new ones
    order = np.concatenate([random.permutation(len(images)) for _ in range(epochs)])
    batches = np.array_split(order, math.ceil(len(order) / _BATCH))
    whole_network = torch.optim.AdamW([*cnn.parameters(), *classifier.parameters()], _RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(whole_network, len(batches))
    for rows in progress(batches, "Fine-tuning", "batches"):
        pixels = parallel_map(lambda row: encoder.pixels(load(images[row], encoder.decode_size)), rows)
        step(whole_network, cnn(torch.tensor(np.stack(list(pixels)), device=device)), targets[rows])
        schedule.step()
