"""The encoders that `--image-encoder` and `--text-encoder` name."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from crosslens.base.arrays import Array
from crosslens.base.cache import state_of
from crosslens.errors import InputError, ModelError
from crosslens.exporter.loading import PathLike, build_encoder_once, checkpoint_of, load_model
from crosslens.model import manifest, text_encoders
from crosslens.model.encoder import Encoder, TextEncoder
from crosslens.model.tower import Precision

LEARNED = ("tfidf", "word2vec", "fasttext")


def image_encoder(name: PathLike | None, precision: Precision) -> Encoder:
    """A model that `load_model` takes, or the bare name of a timm architecture."""
    if name and os.fspath(name).replace("_", "").replace(".", "").isalnum() and not os.path.exists(name):
        from crosslens.exporter.encoders.cnn import hub_name

        name = hub_name(os.fspath(name))
    return load_model(name, precision=precision).encoder


def learns(name: PathLike) -> bool:
    return os.fspath(name).lower().replace("-", "") in LEARNED


def text_encoder(name: PathLike, texts: Sequence[str], precision: Precision, seed: int) -> TextEncoder:
    """texts: what it may learn from."""
    from crosslens.exporter.encoders import word_tables
    from crosslens.exporter.encoders.hub import family

    name, path = os.fspath(name), Path(name).expanduser().resolve()
    learnt_from = hashlib.sha256(repr(list(texts)).encode(errors="replace")).hexdigest()
    if learns(name):
        kind = name.lower().replace("-", "")
        if not texts:
            raise InputError(f"{kind} learns from captions. Give the DATA to learn from.")
        folder = build_encoder_once(
            kind, f"{seed} {learnt_from}", partial(word_tables.export_trained, kind, texts, seed)
        )
    elif path.is_file():
        folder = build_encoder_once(
            path.name, f"{state_of(path)} {learnt_from}", partial(word_tables.export_file, path, texts)
        )
    elif (path / text_encoders.FILE).exists():
        folder = path
    elif not path.is_dir() and (name.count("/") != 1 or name.startswith((".", "~", "/"))):
        raise ModelError(
            f"There is no text encoder {name}. Give {', '.join(LEARNED)}, a file of vectors or a hub name."
        )
    elif (path / manifest.FILE).exists() or family(checkpoint := checkpoint_of(name)) != "other":
        return load_model(name, precision=precision).encoder
    else:
        folder = build_encoder_once(name, state_of(checkpoint), partial(_export_bert, checkpoint, path.name))
    return text_encoders.open_text_encoder(folder)


def _export_bert(checkpoint: Path, name: str, folder: Path) -> None:
    from crosslens.exporter.encoders.bert import export_bert

    export_bert(checkpoint, name, folder)


def fine_tuned(
    encoder: Encoder, images: Sequence[str], features: Array, labels: Array, epochs: int, seed: int
) -> Encoder:
    def build(folder: Path) -> None:
        from crosslens.exporter.encoders.cnn import Cnn
        from crosslens.exporter.encoders.fine_tuning import fine_tune

        cnn = Cnn(checkpoint_of(encoder.id.name, encoder.id.revision))
        fine_tune(cnn, encoder, images, features, labels, epochs, seed)
        cnn.export(Path(encoder.id.name).name + manifest.FINE_TUNED, None, folder)

    data = hashlib.sha256(features.tobytes() + labels.tobytes()).hexdigest()
    return Encoder(build_encoder_once("fine-tuned", f"{encoder.id.sha256} {data} {epochs} {seed}", build))
