"""Training, measuring and exporting a model."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.cache import build_whole
from crosslens.catalog import PathLike, load_model
from crosslens.errors import InputError, needs_extra, reason
from crosslens.exporter import evaluation
from crosslens.exporter.datasets import Dataset, read_dataset
from crosslens.exporter.topic_tables import write_table
from crosslens.features import image_features, text_vectors
from crosslens.model import manifest
from crosslens.model.manifest import Manifest
from crosslens.model.model import Model
from crosslens.model.tower import Precision
from crosslens.tables import examples, read_text

_TRAINED_FILES = {manifest.FILE, "tagger.json", "tagger.onnx", "phi.npy", "idf.npy", "theta.npy", "training.json"}


def train(
    data: PathLike,
    out: PathLike,
    *,
    model: PathLike | Model | None = None,
    precision: Precision = "int8",
    topics: int | None = None,
    tagger: Literal["learned", "nearest"] = "learned",
    stop_words: PathLike | None = None,
    seed: int = 0,
    **strengths: float,
) -> dict[str, Any]:
    """Fit topics and a tagger to captioned or labelled images, and write the model folder `out`.

    strengths: `sparse_phi`, `sparse_theta` and `decorrelate`. Returns the measures of ARTM and of plain PLSA.
    """
    from crosslens.exporter import artm
    from crosslens.exporter.artm_recipe import train_artm
    from crosslens.exporter.corpus import corpus, documents

    regularisers, dataset, folder = artm.Regularisers(**strengths), read_dataset(data), _writable(out, _TRAINED_FILES)
    if tagger not in ("learned", "nearest"):
        raise InputError(f"There is no tagger {tagger!r}. Choose learned or nearest.")
    if dataset.image_features is not None:
        raise InputError(f"The artm recipe learns words, and {dataset.name} holds only features. Give it the images.")
    stopped = read_text(Path(stop_words)).lower().replace(",", " ").split() if stop_words else []
    bags = dict(zip(dataset.images, documents(dataset, stopped), strict=True))
    artm.topic_count(len(bags), topics, len(corpus(list(bags.values())).words))

    encoder = _open(model, precision, None).encoder
    dataset, features = image_features(dataset, encoder)
    words = corpus([bags[image] for image in dataset.images])
    count = artm.topic_count(len(features), topics, len(words.words))
    trained = train_artm(
        folder.name, words, features, text_vectors(words.words, encoder), count, tagger, regularisers, seed
    )
    settings = {"recipe": "artm", "tagger": tagger, "seed": seed, **asdict(regularisers)}
    root = Path(data).expanduser().resolve()
    names = [_name(image, root if root.is_dir() else root.parent) for image in dataset.images]

    def write(partial: Path) -> None:
        trained.tagger.write(partial)
        np.save(partial / "theta.npy", trained.theta)
        (partial / "training.json").write_text(json.dumps({**settings, **trained.report, "documents": names}))
        Manifest(encoder.id).write(partial)

    try:
        build_whole(_writable(folder, _TRAINED_FILES), write)
    except OSError as error:
        raise InputError(
            f"Can't write {folder} ({reason(error)}). Choose another --out; the features are cached."
        ) from error
    return trained.report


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
    dataset = read_dataset(data)
    if dataset.image_features is not None:
        return evaluation.ready_features(dataset)
    truth = _true_words(dataset, words, only) if only != "search" else None
    opened = _open(model, precision, vocabulary)
    dataset, features = image_features(dataset, opened.encoder)
    scores: evaluation.Scores = {}
    texts, images_of_text = evaluation.queries(dataset) if only != "tags" else ([], [])
    if texts:
        vectors = text_vectors(texts, opened.encoder)
        scores |= evaluation.both_ways(features, vectors, images_of_text)
    if truth:
        scores["tags"] = evaluation.tags(opened.tagger, features, [truth[image] for image in dataset.images])
        if texts and any(dataset.captions) and opened.tagger.topics:
            scores["illustration"] = evaluation.illustration(opened.tagger, features, texts, vectors, images_of_text)
    if not scores:
        raise InputError(f"{dataset.name} has no captions or labels to search with. Add a 'caption' or 'label' column.")
    return scores


def export(out: PathLike, model: PathLike | None = None) -> list[Path]:
    """An encoder's ONNX folder, or a trained model's Φ and Θ as CSV."""
    opened = load_model(model)
    if opened.tagger_source.is_default:
        folder = _writable(out, {file.name for file in opened.encoder.folder.iterdir()})
        build_whole(folder, lambda partial: _copy(opened.encoder.folder, partial))
        return sorted(folder.iterdir())
    source, topics = Path(model or "").expanduser(), opened.tagger.topics
    assert topics
    images = json.loads((source / "training.json").read_bytes())["documents"]
    tables = {
        "phi.csv": ("word", opened.tagger.words, topics.phi),
        "theta.csv": ("image", images, np.load(source / "theta.npy")),
    }
    (folder := Path(out).expanduser()).mkdir(parents=True, exist_ok=True)
    for name, (heading, rows, table) in tables.items():
        with (folder / name).open("w", encoding="utf-8") as file:
            write_table(file, heading, rows, topics.names, table)
    return [folder / name for name in tables]


def _copy(source: Path, folder: Path) -> None:
    for file in source.iterdir():
        shutil.copyfile(file, folder / file.name)


def _open(model: PathLike | Model | None, precision: Precision, vocabulary: PathLike | None) -> Model:
    return model if isinstance(model, Model) else load_model(model, precision=precision, vocabulary=vocabulary)


def _name(image: str, root: Path) -> str:
    """A model that is passed on shouldn't tell where its owner keeps things."""
    return Path(image).relative_to(root).as_posix() if Path(image).is_relative_to(root) else Path(image).name


def _writable(out: PathLike, ours: set[str]) -> Path:
    """A folder may be replaced only if it is empty, or holds a model and nothing else."""
    folder = Path(out).expanduser().resolve()
    names = {file.name for file in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or names - ours or (names and manifest.FILE not in names) or folder == Path.cwd():
        raise InputError(f"{folder} is in use for other things than a model. Choose a new folder.")
    return folder


def _true_words(dataset: Dataset, table: PathLike | None, only: str | None) -> dict[str, set[str]] | None:
    if table:
        listed = read_dataset(table)
        truth = {image: set(words) for image, words in zip(listed.images, listed.words, strict=True)}
        if missing := [Path(image).name for image in dataset.images if not truth.get(image)]:
            raise InputError(f"{table} has no words for {len(missing)} images ({examples(missing)}). Add their rows.")
        return truth
    if not only and not evaluation.can_lemmatize():
        return None
    with needs_extra("train"):
        from crosslens.exporter.corpus import documents

    return dict(zip(dataset.images, map(set, documents(dataset)), strict=True))
