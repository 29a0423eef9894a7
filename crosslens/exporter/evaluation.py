"""How well a model searches a data set."""

import re
from collections import defaultdict
from collections.abc import Sequence

from crosslens.arrays import Array, unit
from crosslens.errors import InputError
from crosslens.exporter.datasets import Dataset
from crosslens.exporter.metrics import retrieval
from crosslens.model.encoder import Encoder

Scores = dict[str, dict[str, float]]


def label_text(label: str) -> str:
    """`AnnualCrop` and `annual_crop` as words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower()


def evaluate(data: Dataset, encoder: Encoder) -> Scores:
    """With captions, each is a query for its own image. With labels alone, each name is a query for all of its images."""
    if any(data.captions):
        texts = [caption for captions in data.captions for caption in captions]
        owners = [[image] for image, captions in enumerate(data.captions) for _ in captions]
    else:
        members = _members(data.labels)
        texts, owners = [label_text(label) for label in members], list(members.values())
    if not texts:
        raise InputError(f"{data.name} has no captions or labels to search with. Add a 'caption' or 'label' column.")
    return _both_ways(encoder.embed_images(data.images), encoder.embed_texts(texts, truncate=True), owners)


def evaluate_features(data: Dataset) -> Scores:
    """Ready features that share a space. Rows with the same label are relevant to each other."""
    images, texts = data.image_features, data.text_features
    assert images is not None and texts is not None
    if images.shape != texts.shape:
        raise InputError(
            f"The image and text features of {data.name} have {images.shape[1]} and {texts.shape[1]} dimensions, "
            "so they can't be compared. Give features from one shared space."
        )
    members = _members(data.labels)
    return _both_ways(unit(images), unit(texts), [members[ls[0]] if ls else [n] for n, ls in enumerate(data.labels)])


def _members(labels: Sequence[Sequence[str]]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for image, names in enumerate(labels):
        for name in names:
            members[name].append(image)
    return members


def _both_ways(images: Array, texts: Array, images_of_text: Sequence[Sequence[int]]) -> Scores:
    texts_of_image = defaultdict(list)
    for text, owners in enumerate(images_of_text):
        for image in owners:
            texts_of_image[image].append(text)
    return {
        "text_to_image": retrieval(texts, images, images_of_text),
        "image_to_text": retrieval(images[list(texts_of_image)], texts, list(texts_of_image.values())),
    }
