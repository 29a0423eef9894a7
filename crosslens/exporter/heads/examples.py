"""What a head learns from, and how it is split."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from crosslens.base.arrays import Array
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.taggers.corpus import Corpus
from crosslens.model.families import UNKNOWN_FAMILY, Family


@dataclass(frozen=True)
class Examples:
    images: Array  # (n, d)
    texts: Array  # (m, e): the captions, or the rows of an .npz
    owners: Array  # (m,): the image of each
    labels: Array  # (n, labels), bool
    names: list[str]  # of the labels
    name_vectors: Array | None = None  # (labels, e); None for ready features
    ordinary: Array | None = None  # (e,): the mean of everyday texts; None for ready features
    is_shared: bool = False  # whether the two sides' features can be compared as they are
    corpus: Corpus | None = None
    subjects: Array | None = None  # (s, e): the things that photos most often show
    family: Family = UNKNOWN_FAMILY  # of the text encoder

    def subset(self, rows: Array) -> Examples:
        """These images, each with all of its texts."""
        place = np.full(len(self.images), -1)
        place[rows] = np.arange(len(rows))
        kept = place[self.owners] >= 0
        corpus = self.corpus and Corpus(self.corpus.words, self.corpus.counts[rows])
        own = {"images": self.images[rows], "texts": self.texts[kept], "owners": place[self.owners[kept]]}
        return replace(self, labels=self.labels[rows], corpus=corpus, **own)  # type: ignore[arg-type]

    def with_texts(self) -> Examples:
        """Where there are no captions, an image's texts are the names of its labels."""
        if len(self.texts) or self.name_vectors is None:
            return self
        owners, labels = np.nonzero(self.labels)
        return replace(self, texts=self.name_vectors[labels], owners=owners)

    def through(self, space: Space) -> Examples:
        names = space.text(self.name_vectors) if self.name_vectors is not None and self.names else self.name_vectors
        return replace(self, images=space.image(self.images), texts=space.text(self.texts), name_vectors=names)


def fold_numbers(labels: Array, folds: int, seed: int) -> Array:
    """A fold for each image, dealt evenly within its rarest label. A label's only image is in none: -1."""
    counts = np.append(labels.sum(0), len(labels) + 1)  # the last stands for no label
    strata = np.where(np.column_stack([labels, np.ones(len(labels), bool)]), counts, np.inf).argmin(1)
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), strata))
    order = order[counts[strata[order]] > 1]
    numbers = np.full(len(labels), -1)
    numbers[order] = np.arange(len(order)) % folds
    return numbers


def split(held_out: Array) -> tuple[Array, Array]:
    """The rows to fit and the rows held out, from a mask."""
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
