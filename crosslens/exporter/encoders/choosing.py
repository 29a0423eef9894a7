"""The encoders that `--image-encoder` and `--text-encoder` name."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from crosslens.base.arrays import Array
from crosslens.base.cache import state_of
from crosslens.base.paths import PathLike
from crosslens.errors import InputError, ModelError
from crosslens.exporter.loading import build_encoder_once, checkpoint_of, load_model
from crosslens.model import catalog, manifest, text_encoders
from crosslens.model.encoder import Encoder, TextEncoder
from crosslens.model.text_encoders import open_text_encoder
from crosslens.model.tower import Precision

_LEARNED = ("tfidf", "word2vec", "fasttext")


def image_encoder(name: PathLike | None, precision: Precision) -> Encoder:
    """The encoder for anything that `load_model` takes, or for the bare name of a timm architecture."""
    if name and _is_bare_name(os.fspath(name)):
        from crosslens.exporter.encoders.cnn import hub_name

        name = hub_name(os.fspath(name))
    return load_model(name, precision=precision).encoder


def _is_bare_name(name: str) -> bool:
    """Whether it looks like `resnet50`, and so is neither a hub name nor a path."""
    return name.replace("_", "").replace(".", "").isalnum() and not os.path.exists(name)


def learned_kind(name: PathLike) -> str | None:
    """The kind of text encoder that a name such as `TF-IDF` asks to learn from the captions, or None for any other."""
    kind = os.fspath(name).lower().replace("-", "")
    return kind if kind in _LEARNED else None


def text_encoder(name: PathLike, texts: Sequence[str], precision: Precision, seed: int) -> TextEncoder:
    """The text encoder for a name, built into the cache if need be.

    name: a kind to learn, a file of word vectors, an exported folder, or a SigLIP or BERT by folder or hub name.
    texts: what it may learn from.
    """
    from crosslens.exporter.encoders import word_tables
    from crosslens.exporter.encoders.hub import architecture_of

    name, path = os.fspath(name), Path(name).expanduser().resolve()
    texts_hash = hashlib.sha256(repr(list(texts)).encode(errors="replace")).hexdigest()
    kind = learned_kind(name)
    if kind:
        if not texts:
            raise InputError(f"{kind} learns from captions, and there are none. Give the DATA to learn from.")
        build = partial(word_tables.export_trained, kind, texts, seed)
        return open_text_encoder(build_encoder_once(kind, f"{seed} {texts_hash}", build))
    if path.is_file():
        build = partial(word_tables.export_file, path, texts)
        return open_text_encoder(build_encoder_once(path.name, f"{state_of(path)} {texts_hash}", build))
    if (path / text_encoders.FILE).exists():
        return open_text_encoder(path)

    may_be_hub_name = name.count("/") == 1 and not name.startswith((".", "~", "/"))
    if not path.is_dir() and not may_be_hub_name:
        raise ModelError(
            f"There is no text encoder {name}. Give {', '.join(_LEARNED)}, a file of vectors or a hub name."
        )
    if not catalog.is_model_folder(path):
        checkpoint = checkpoint_of(name)
        if architecture_of(checkpoint) == "other":
            build = partial(_export_bert, checkpoint, path.name)
            return open_text_encoder(build_encoder_once(name, state_of(checkpoint), build))
    return load_model(name, precision=precision).encoder


def _export_bert(checkpoint: Path, name: str, folder: Path) -> None:
    from crosslens.exporter.encoders.bert import export_bert  # here, so that a cached BERT needs no torch

    export_bert(checkpoint, name, folder)


def fine_tuned(
    encoder: Encoder, images: Sequence[str], features: Array, labels: Array, epochs: int, seed: int
) -> Encoder:
    """A timm encoder after fine-tuning on the images' labels. The cache keeps it for another run on the same data."""

    def build(folder: Path) -> None:
        from crosslens.exporter.encoders.cnn import Cnn
        from crosslens.exporter.encoders.fine_tuning import fine_tune

        cnn = Cnn(checkpoint_of(encoder.id.name, encoder.id.revision))
        fine_tune(cnn, encoder, images, features, labels, epochs, seed)
        cnn.export(Path(encoder.id.name).name + manifest.FINE_TUNED, None, folder)

    data = hashlib.sha256(features.tobytes() + labels.tobytes()).hexdigest()
    return Encoder(build_encoder_once("fine-tuned", f"{encoder.id.sha256} {data} {epochs} {seed}", build))
