"""From a data set to the examples that heads learn from."""

from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.identity import EncoderId
from crosslens.exporter.datasets import Dataset
from crosslens.exporter.encoders import choosing
from crosslens.exporter.feature_cache import image_features, text_vectors
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.selection import held_out_masks
from crosslens.exporter.loading import DEFAULT_MODEL, PathLike
from crosslens.exporter.taggers.vocabulary import built_in
from crosslens.model.encoder import Encoder, TextEncoder
from crosslens.model.families import family_of
from crosslens.model.manifest import READY_FEATURES


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset  # less the images that can't be read
    examples: Examples
    held_out: list[Array]  # a mask for each fold
    ids: tuple[EncoderId, EncoderId]  # of the image and the text encoder
    encoder: Encoder | None = None  # ready features have neither
    text_encoder: TextEncoder | None = None


def label_matrix(dataset: Dataset) -> tuple[list[str], Array]:
    column = {name: number for number, name in enumerate(sorted({name for own in dataset.labels for name in own}))}
    matrix = np.zeros((len(dataset.images), len(column)), bool)
    for row, own in zip(matrix, dataset.labels, strict=True):
        row[[column[name] for name in own]] = True
    return list(column), matrix


def ready(dataset: Dataset, seed: int) -> Prepared:
    images, texts, (names, labels) = dataset.image_features, dataset.text_features, label_matrix(dataset)
    assert images is not None and texts is not None
    image, text = (EncoderId(READY_FEATURES, None, f"{side.shape[1]:064x}", side.shape[1]) for side in (images, texts))
    examples = Examples(images, texts, np.arange(len(texts)), labels, names)
    return Prepared(dataset, examples, held_out_masks(labels, seed), (image, text))


def embedded(
    dataset: Dataset, encoder: Encoder, text: PathLike | None, epochs: int, seed: int, use_captions: bool = True
) -> Prepared:
    """An encoder that learns, by fine-tuning or from the captions, sees no held-out image."""
    learns = bool(text and choosing.learned_kind(text))
    if text and not learns:  # what is wrong with it shows before the long work
        choosing.text_encoder(text, [], encoder.precision, seed)
    dataset, features = image_features(dataset, encoder)
    names, labels = label_matrix(dataset)
    masks = held_out_masks(labels, seed, only_one=bool(epochs) or learns)
    fit = np.flatnonzero(~masks[0]).tolist() if masks else list(range(len(features)))
    if epochs:
        encoder = choosing.fine_tuned(encoder, dataset.subset(fit).images, features[fit], labels[fit], epochs, seed)
        features = image_features(dataset, encoder)[1]
    reader: TextEncoder = encoder
    if text or not encoder.reads_text:
        seen = [caption for own in dataset.subset(fit).captions for caption in own]
        reader = choosing.text_encoder(text or DEFAULT_MODEL, [*seen, *names], encoder.precision, seed)
    captions = dataset.captions if use_captions else []
    words = built_in()
    commonest = np.argsort(words.priors or [], kind="stable")[::-1][:150]
    examples = Examples(
        features,
        text_vectors([caption for own in captions for caption in own], reader),
        np.array([image for image, own in enumerate(captions) for _ in own], int),
        labels,
        names,
        text_vectors(names, reader),
        text_vectors(words.texts[::14], reader).mean(0),
        is_shared=reader.id == encoder.id,
        subjects=text_vectors([words.texts[n] for n in commonest], reader) if names else None,
        family=family_of(reader.id),
    )
    return Prepared(dataset, examples, masks, (encoder.id, reader.id), encoder, reader)
