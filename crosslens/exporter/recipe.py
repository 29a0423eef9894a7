"""Runs a recipe on prepared examples, and writes the model."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from crosslens.errors import InputError
from crosslens.exporter import output_folders
from crosslens.exporter.datasets import Dataset
from crosslens.exporter.feature_cache import text_vectors
from crosslens.exporter.heads import methods, report
from crosslens.exporter.heads.classifiers import kernel_classifier
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.selection import Selection, folds_of, select
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.heads.theta import theta_space
from crosslens.exporter.heads.writing import label_tagger, write_head
from crosslens.exporter.preparing import Prepared
from crosslens.exporter.taggers import artm
from crosslens.exporter.taggers.artm_recipe import Route, Trained, train_artm
from crosslens.exporter.taggers.corpus import corpus, documents
from crosslens.model import manifest
from crosslens.model.encoder import Encoder
from crosslens.model.manifest import Manifest
from crosslens.model.tagger import Tagger


@dataclass(frozen=True)
class Recipe:
    recipe: str
    name: str  # of the model
    topics: int | None
    route: Route
    regularisers: artm.Regularisers
    stop_words: Sequence[str]
    seed: int

    def learns_words(self, dataset: Dataset) -> bool:
        """Whether the tags come from a topic model, and not from the labels alone."""
        return self.recipe == "artm" or any(dataset.captions) or any(dataset.words)

    def check_words(self, dataset: Dataset) -> None:
        artm.topic_count(len(dataset.images), self.topics, len(corpus(documents(dataset, self.stop_words)).words))

    def run(self, prepared: Prepared, folder: Path) -> dict[str, Any]:
        examples, dataset = prepared.examples, prepared.dataset
        if prepared.encoder:
            examples = replace(examples, corpus=corpus(documents(dataset, self.stop_words)))
        words = self._topic_model(examples, prepared) if self.learns_words(dataset) else None
        summary: dict[str, Any] = words.report if words else {"images": len(examples.images)}
        selection, space = None, None
        if self.recipe != "artm" and (rounds := methods.rounds(self.recipe, examples, self.topics)):
            folds = folds_of(examples, prepared.held_out)
            selection = select(examples, folds, rounds, self.seed, must_train=self.recipe != "auto")
            space, summary = selection.space, summary | report.summary(selection, examples, folds)
            _warn_if_worse(selection)
        elif not examples.is_shared:
            if not words or not len(examples.with_texts().texts):
                raise InputError(f"{dataset.name} has no captions or labels to pair with images. Add such a column.")
            space = theta_space(words.tagger, words.theta, examples.with_texts())
        tagger = words.tagger if words else self._label_tagger(examples, space) if prepared.encoder else None

        def write(partial: Path) -> None:
            self._write_model(prepared, space, tagger, partial)
            settings = {"recipe": self.recipe, "tagger": self.route, "seed": self.seed, **asdict(self.regularisers)}
            if words:
                np.save(partial / "theta.npy", words.theta)
                settings["documents"] = _names(dataset)
            (partial / "training.json").write_text(json.dumps(settings | summary))
            (partial / "report.html").write_text(report.page(self.name, summary, selection), "utf-8", "replace")

        output_folders.write(folder, write)
        return summary

    def _topic_model(self, examples: Examples, prepared: Prepared) -> Trained:
        words = examples.corpus
        assert words and prepared.text_encoder
        count = artm.topic_count(len(examples.images), self.topics, len(words.words))
        vectors = np.zeros((len(words.words), examples.images.shape[1]), np.float32)  # no zero-shot evidence
        if examples.is_shared:
            vectors = text_vectors(words.words, prepared.text_encoder)
        return train_artm(
            self.name,
            words,
            examples.images,
            vectors,
            count,
            self.route,
            self.regularisers,
            self.seed,
            examples.family.tags.synonym_cosine,
        )

    def _label_tagger(self, examples: Examples, space: Space | None) -> Tagger:
        if space and space.concepts and space.concepts.names == examples.names and self.recipe != "cmscr":
            return label_tagger(self.name, examples.names, space.concepts.image)
        return label_tagger(self.name, examples.names, kernel_classifier(examples.images, examples.labels, self.seed))

    def _write_model(self, prepared: Prepared, space: Space | None, tagger: Tagger | None, folder: Path) -> None:
        """Whatever only torch could build again goes into the folder, so that it runs in the base install."""
        head, reader = None, prepared.text_encoder
        if space:
            carried = reader.folder if reader and not isinstance(reader, Encoder) else None
            head = write_head(self.name, space, prepared.examples, prepared.ids[1], carried, folder / manifest.HEAD)
        if tagger:
            own = hashlib.sha256(f"{tagger.id} {head.id}".encode()).hexdigest()[:12] if head else tagger.id
            replace(tagger, id=own).write(folder)
        if prepared.encoder and not prepared.encoder.reads_text:
            shutil.copytree(prepared.encoder.folder, folder / manifest.ENCODER)
        Manifest(prepared.ids[0], head=head).write(folder)


def _warn_if_worse(selection: Selection) -> None:
    if selection.untrained and selection.kept.score < selection.untrained.score:
        logging.getLogger("crosslens").warning("This recipe searches worse than no training. Try --recipe auto.")


def _names(dataset: Dataset) -> list[str]:
    """A model that is passed on shouldn't tell where its owner keeps things."""
    source = Path(dataset.name).resolve()
    root = source if source.is_dir() else source.parent
    return [
        Path(image).relative_to(root).as_posix() if Path(image).is_relative_to(root) else os.path.basename(image)
        for image in dataset.images
    ]
