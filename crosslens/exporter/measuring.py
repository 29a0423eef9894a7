"""`evaluate`."""

from pathlib import Path
from typing import Literal

from crosslens.base.phrases import first_few
from crosslens.errors import InputError, needs_extra
from crosslens.exporter import evaluation
from crosslens.exporter.datasets import Dataset, read_dataset
from crosslens.exporter.feature_cache import image_features, text_vectors
from crosslens.exporter.loading import PathLike, load_model
from crosslens.model.model import Model
from crosslens.model.tower import Precision


def evaluate(
    data: PathLike,
    *,
    model: PathLike | Model | None = None,
    precision: Precision = "int8",
    vocabulary: PathLike | None = None,
    words: PathLike | None = None,
    only: Literal["search", "tags"] | None = None,
) -> evaluation.Scores:
    """Measure search, tags and illustration. `words` is a table of true tags, in place of the captions' lemmas."""

    def opened() -> Model:
        return model if isinstance(model, Model) else load_model(model, precision=precision, vocabulary=vocabulary)

    dataset = read_dataset(data)
    if dataset.image_features is not None:
        return _ready_features(dataset, opened() if model else None)
    return _images(dataset, _true_words(dataset, words, only) if only != "search" else None, opened(), only != "tags")


def _images(dataset: Dataset, truth: dict[str, set[str]] | None, model: Model, search: bool) -> evaluation.Scores:
    dataset, features = image_features(dataset, model.encoder)
    images, scores = model.vectors("image", features), evaluation.Scores()
    texts, images_of_text = evaluation.queries(dataset) if search else ([], [])
    if texts:
        vectors = model.vectors("text", text_vectors(texts, model.text_encoder))
        scores |= evaluation.both_ways(images, vectors, images_of_text)
    if texts and any(dataset.captions) and any(dataset.labels):
        names, members = evaluation.label_queries(dataset)
        named = model.vectors("text", text_vectors(names, model.text_encoder))
        scores["label_to_image"] = evaluation.both_ways(images, named, members)["text_to_image"]
    if truth:
        scores["tags"] = evaluation.tags(model.tagger, features, [truth[image] for image in dataset.images])
        if texts and any(dataset.captions) and model.tagger.topics:
            scores["illustration"] = evaluation.illustration(
                model.tagger, features, images, texts, vectors, images_of_text, model.family.query.topic_bonus
            )
    if not scores:
        raise InputError(f"{dataset.name} has no captions or labels to search with. Add a 'caption' or 'label' column.")
    return scores


def _ready_features(dataset: Dataset, model: Model | None) -> evaluation.Scores:
    images, texts = dataset.image_features, dataset.text_features
    assert images is not None and texts is not None
    if model and model.head:
        wanted = (model.encoder_id.dimensions, model.head.text_encoder.dimensions)
        if wanted != (given := (images.shape[1], texts.shape[1])):
            raise InputError(
                f"The model takes image and text features of {wanted} dimensions, not {given}. Give those."
            )
        images, texts = model.vectors("image", images), model.vectors("text", texts)
    return evaluation.ready_features(dataset, images, texts)


def _true_words(dataset: Dataset, table: PathLike | None, only: str | None) -> dict[str, set[str]] | None:
    if table:
        listed = read_dataset(table)
        truth = {image: set(words) for image, words in zip(listed.images, listed.words, strict=True)}
        if missing := [Path(image).name for image in dataset.images if not truth.get(image)]:
            raise InputError(f"{table} has no words for {len(missing)} images ({first_few(missing)}). Add their rows.")
        return truth
    if not only and not evaluation.can_lemmatize():
        return None
    with needs_extra("train"):
        from crosslens.exporter.taggers.corpus import documents

    return dict(zip(dataset.images, map(set, documents(dataset)), strict=True))
