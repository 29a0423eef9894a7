"""Finds a model by name, folder or id, and builds its parts into the cache on first use."""

import hashlib
import os
from functools import cache
from pathlib import Path

from crosslens.cache import PARTIAL, build_once, cache_folder
from crosslens.errors import InputError, ModelError
from crosslens.exporter.vocabulary import Vocabulary, built_in, read_vocabulary
from crosslens.identity import EncoderId
from crosslens.model import manifest
from crosslens.model.encoder import Encoder
from crosslens.model.manifest import Manifest
from crosslens.model.model import Model, TaggerSource
from crosslens.model.tagger import Tagger
from crosslens.model.tower import Precision

PathLike = str | os.PathLike[str]

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
_PINNED = {
    DEFAULT_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
# Raise these when the exporter writes other graphs, and caches are rebuilt.
_ENCODER_BUILD = 2
_TAGGER_BUILD = 1


def load_model(
    model: PathLike | None = None, *, precision: Precision = "int8", vocabulary: PathLike | None = None
) -> Model:
    """Open a hub name, a folder with a SigLIP checkpoint, or a crosslens model folder.

    precision: "int8" is the tuned path; "fp32" gives the checkpoint's own vectors.
    vocabulary: a file of tags to use in place of the built-in ones.
    """
    words = _read(vocabulary)
    name = os.fspath(model or DEFAULT_MODEL)
    folder = _model_folder(name, _PINNED.get(name))
    if (described := Manifest.read(folder)).inputs:
        encoder = Encoder(folder, precision)
        return Model(encoder, _zero_shot(encoder, words))
    if words:
        raise InputError(f"The trained model {folder} has its own tags. Give either it or a vocabulary.")
    return Model(_find_encoder(described.encoder, precision), TaggerSource.of(Tagger.read(folder)))


def model_of_index(wanted: EncoderId, precision: Precision, vocabulary: PathLike | None) -> Model:
    words = _read(vocabulary)
    encoder = _find_encoder(wanted, precision)
    return Model(encoder, _zero_shot(encoder, words))


def _read(vocabulary: PathLike | None) -> Vocabulary | None:
    return read_vocabulary(Path(vocabulary).expanduser()) if vocabulary else None


def _zero_shot(encoder: Encoder, own: Vocabulary | None) -> TaggerSource:
    vocabulary = cache(lambda: own or built_in())

    def folder() -> Path:
        key = f"{_TAGGER_BUILD} {encoder.id.sha256} {vocabulary().sha256}"
        return cache_folder() / "taggers" / hashlib.sha256(key.encode()).hexdigest()[:12]

    def build(partial: Path) -> None:
        from crosslens.exporter.zero_shot import zero_shot_tagger

        name = "own vocabulary" if own else "built-in vocabulary"
        zero_shot_tagger(folder().name, name, vocabulary(), lambda texts: encoder.embed_texts(texts, True)).write(
            partial
        )

    return TaggerSource(
        id=lambda: folder().name,
        load=lambda: Tagger.read(build_once(folder(), build)),
        is_ready=lambda: folder().exists(),
        is_default=own is None,
    )


def _find_encoder(wanted: EncoderId, precision: Precision) -> Encoder:
    """The very encoder that an index or a trained model was made with."""
    for file in _encoders().glob(f"*/{manifest.FILE}"):
        if file.parent.suffix != PARTIAL and Manifest.read(file.parent).encoder == wanted:
            return Encoder(file.parent, precision)
    encoder = Encoder(_model_folder(wanted.name, wanted.revision), precision)
    if encoder.id != wanted:
        raise ModelError(f"The model {wanted} has changed and is now {encoder.id}. Give the original with --model.")
    return encoder


def _encoders() -> Path:
    return cache_folder() / f"encoders-{_ENCODER_BUILD}"


def _model_folder(name: str, revision: str | None) -> Path:
    local = Path(name).expanduser().resolve()
    if (local / manifest.FILE).exists():
        return local
    if local.is_dir():
        key = repr([local, *((file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(local.iterdir()))])
    elif name.startswith((".", "~")) or os.path.isabs(name) or name.count("/") != 1:
        raise ModelError(f"There is no model folder {name}. Give a folder, or a hub name such as {DEFAULT_MODEL}.")
    else:
        key = f"{name}@{revision}"

    def build(folder: Path) -> None:
        from crosslens.exporter.encoder import export_encoder
        from crosslens.exporter.hub import download

        if local.is_dir():
            export_encoder(local, str(local), None, folder)
        else:
            snapshot = download(name, revision)
            export_encoder(snapshot, name, snapshot.name, folder)

    return build_once(_encoders() / f"{local.name}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}", build)
