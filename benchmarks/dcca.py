"""DCCA against cca-zoo's, on Flickr8k through ResNet-50 and Word2Vec: the same inputs, layers and batch size."""

import time
from itertools import islice

import lightning
import numpy as np
import torch
from cca_zoo.deep import DCCA, MultiviewDataset
from harness import parser, row
from torch import nn

from crosslens.exporter import preparing
from crosslens.exporter.datasets import read_dataset
from crosslens.exporter.encoders import choosing
from crosslens.exporter.heads import dcca
from crosslens.exporter.heads.selection import folds_of
from crosslens.exporter.heads.stage import Space

WIDTHS = (256, 512, 128)


class Sigmoid(nn.Module):
    """Our activation, as a layer for cca-zoo's networks."""

    def forward(self, x):
        return dcca.NonSaturatingSigmoid.apply(x)


def ours(fit, held, checks):
    """Seconds of training so far, and the held-out correlation, at each check."""
    spent, start = 0.0, time.perf_counter()
    for image, text in islice(dcca.train(fit, WIDTHS, False, 0), checks):
        spent += time.perf_counter() - start
        yield spent, dcca.held_out_correlation(image.outputs, text.outputs, fit, held)
        start = time.perf_counter()


def theirs(fit, held, epochs):
    """The same two figures for cca-zoo, after each epoch."""
    first, second, last = WIDTHS
    networks = [
        nn.Sequential(
            nn.Linear(side.shape[1], first), Sigmoid(), nn.Linear(first, second), Sigmoid(), nn.Linear(second, last)
        )
        for side in (fit.images, fit.texts)
    ]
    found = []

    class Watch(lightning.Callback):
        def on_train_epoch_start(self, *_):
            self.start = time.perf_counter()

        def on_train_epoch_end(self, *_):
            spent = time.perf_counter() - self.start + (found[-1][0] if found else 0)
            image, text = (lambda rows, net=net: net(torch.tensor(rows)).detach().numpy() for net in networks)
            found.append((spent, dcca.held_out_correlation(image, text, fit, held)))

    pairs = torch.utils.data.DataLoader(
        MultiviewDataset([fit.images[fit.image_of_text], fit.texts]), 1024, True, drop_last=True
    )
    quiet = dict.fromkeys(("logger", "enable_progress_bar", "enable_checkpointing", "enable_model_summary"), False)
    lightning.Trainer(max_epochs=epochs, callbacks=[Watch()], **quiet).fit(DCCA(last, networks), pairs)
    return found


if __name__ == "__main__":
    data = read_dataset(parser(__doc__).parse_args().data / "flickr8k/train.csv")
    prepared = preparing.from_images(
        data, choosing.image_encoder("resnet50", "int8"), "word2vec", fine_tune_epochs=0, seed=0
    )
    ((fit, held),) = folds_of(prepared.examples, prepared.held_out)
    scaling = Space(dcca.input_scaling(fit.images), dcca.input_scaling(fit.texts))
    fit, held = fit.through(scaling), held.through(scaling)
    torch.manual_seed(0)
    peer, own = np.array(theirs(fit, held, 30)), np.array(list(ours(fit, held, 30)))
    row("Held-out correlation", "crosslens, s", "cca-zoo, s", "ratio")
    for level in peer[:, 1].max() * np.array([0.8, 0.9, 1]):
        first, second = (min(curve[curve[:, 1] >= level, 0], default=np.inf) for curve in (own, peer))
        row(level, first, second, second / first)
    row("The best", own[:, 1].max(), peer[:, 1].max(), "")
