"""Made-up features of images and texts, for the tests of heads and recipes."""

import numpy as np

from crosslens.exporter.heads.examples import Examples


def paired(count, labels=3, seed=0, text_view=lambda hidden: hidden):
    """Both sides are noisy views of a hidden point near its label's centre."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    own = np.arange(count) % labels
    hidden = 1.5 * np.eye(4)[own] + 0.5 * random.normal(size=(count, 4))
    images, texts = (
        (view @ fixed.normal(size=(4, width)) + 0.1 * random.normal(size=(count, width))).astype(np.float32)
        for view, width in ((hidden, 12), (text_view(hidden), 8))
    )
    return Examples(images, texts, np.arange(count), np.eye(labels, dtype=bool)[own], list("abcd"[:labels]))
