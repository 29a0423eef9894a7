"""Finds a model by name, folder or id, and builds its parts into the cache on first use."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from crosslens.base.cache import PARTIAL, build_once, cache_folder, digest, state_of
from crosslens.base.identity import EncoderId
from crosslens.errors import InputError, ModelError
from crosslens.exporter.taggers.vocabulary import Vocabulary, built_in, read_vocabulary
from crosslens.model import manifest
from crosslens.model.encoder import Encoder
from crosslens.model.head import Head
from crosslens.model.manifest import Manifest
from crosslens.model.model import Model, TaggerSource
from crosslens.model.runtimes.devices import Device, chosen, uses_gpu
from crosslens.model.tagger import Tagger
from crosslens.model.tower import Precision

PathLike = str | os.PathLike[str]
Opener = Callable[[Path], Encoder]
Finder = Callable[[EncoderId], Encoder]

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
READY_FEATURES = "ready features"  # the name of the encoder of a model that was trained on an .npz
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PINNED = {
    DEFAULT_MODEL: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
# Raise these when the exporter writes other graphs, and caches are rebuilt.
_ENCODER_BUILD = 3
_TAGGER_BUILD = 1


def load_model(
    model: PathLike | None = None,
    *,
    precision: Precision = "int8",
    vocabulary: PathLike | None = None,
    device: Device | None = None,
) -> Model:
    """Open a hub name, a folder with a checkpoint, or a crosslens model folder.

    precision: "int8" is the tuned path; "fp32" gives the checkpoint's own vectors.
    vocabulary: a file of tags to use in place of the built-in ones.
    device: "auto", "cpu" or "cuda". By default `CROSSLENS_DEVICE`, or "auto".
    """
    opener = _opener(precision, device)
    words = _read(vocabulary)
    name = os.fspath(model or DEFAULT_MODEL)
    folder = _model_folder(name, _PINNED.get(name))
    described = Manifest.read(folder)
    own = folder if described.inputs else folder / manifest.ENCODER
    find = _finder(opener, opener(own) if own.is_dir() else None, follow_paths=False)
    if described.inputs:
        return Model(described.encoder, find, _zero_shot(described.encoder, find, words))
    if words:
        raise InputError(f"The trained model {folder} has its own tags. Give either it or a vocabulary.")
    has_tags = described.encoder.name != READY_FEATURES
    tagger = TaggerSource.of(Tagger.read(folder)) if has_tags else _zero_shot(described.encoder, find, None)
    head = Head(folder / manifest.HEAD, described.head) if described.head else None
    return Model(described.encoder, find, tagger, head)


def model_of_index(
    wanted: EncoderId, precision: Precision, vocabulary: PathLike | None, device: Device | None
) -> Model:
    find = _finder(_opener(precision, device), None, follow_paths=True)
    return Model(wanted, find, _zero_shot(wanted, find, _read(vocabulary)))


def built(name: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder of the cache that `build` fills for this key."""
    return build_once(_encoders() / f"{Path(name).name[:60]}-{digest(key)}", build)


def checkpoint_of(name: str, revision: str | None = None) -> Path:
    """A local folder, or the hub's snapshot."""
    from crosslens.exporter.encoders.hub import download

    local = Path(name).expanduser().resolve()
    return local if local.is_dir() else download(name, revision or _PINNED.get(name))


def _read(vocabulary: PathLike | None) -> Vocabulary | None:
    return read_vocabulary(Path(vocabulary).expanduser()) if vocabulary else None


def _zero_shot(encoder: EncoderId, find: Finder, own: Vocabulary | None) -> TaggerSource:
    vocabulary = cache(lambda: own or built_in())

    def folder() -> Path:
        key = f"{_TAGGER_BUILD} {encoder.sha256} {vocabulary().sha256}"
        return cache_folder() / "taggers" / digest(key)

    def build(partial: Path) -> None:
        from crosslens.exporter.taggers.zero_shot import zero_shot_tagger

        name, embed = "own vocabulary" if own else "built-in vocabulary", find(encoder).embed_texts
        zero_shot_tagger(folder().name, name, vocabulary(), lambda texts: embed(texts, True)).write(partial)

    return TaggerSource(
        id=lambda: folder().name,
        load=lambda: Tagger.read(build_once(folder(), build)),
        is_ready=lambda: folder().exists(),
        is_default=own is None,
    )


def _opener(precision: Precision, device: Device | None) -> Opener:
    if chosen(device) == "cuda":
        uses_gpu("cuda")  # refuses before any download
    return lambda folder: Encoder(folder, precision, device)


def _finder(opener: Opener, own: Encoder | None, follow_paths: bool) -> Finder:
    """follow_paths: whether an encoder's name may be a folder to open. A stranger's manifest may not choose one."""
    if own and not own.folder.is_relative_to(_encoders()):
        with suppress(OSError):  # so that an index made with this folder finds it again without --model
            _encoders().mkdir(parents=True, exist_ok=True)
            _signpost(own.id).write_bytes(os.fsencode(own.folder))
    return cache(lambda wanted: own if own and own.id == wanted else _find_encoder(wanted, opener, follow_paths))


def _find_encoder(wanted: EncoderId, opener: Opener, follow_paths: bool) -> Encoder:
    """The very encoder that an index or a trained model was made with."""
    if wanted.name == READY_FEATURES:
        raise ModelError("This model was trained on ready features, and can't read images or texts. Give it an .npz.")
    folders = [file.parent for file in _encoders().glob(f"*/{manifest.FILE}") if file.parent.suffix != PARTIAL]
    with suppress(OSError):
        folders.append(Path(os.fsdecode(_signpost(wanted).read_bytes())))
    for folder in folders:
        if (folder / manifest.FILE).exists() and Manifest.read(folder).encoder == wanted:
            return opener(folder)
    is_path = not _HUB_NAME.fullmatch(wanted.name) or os.path.lexists(wanted.name)
    if wanted.name.endswith(manifest.FINE_TUNED) or (is_path and not follow_paths):
        raise ModelError(f"The encoder {wanted} isn't known on this machine. Use its folder once, with --model.")
    encoder = opener(_model_folder(wanted.name, wanted.revision))
    if encoder.id != wanted:
        raise ModelError(f"The model {wanted} has changed and is now {encoder.id}. Give the original with --model.")
    return encoder


def _encoders() -> Path:
    return cache_folder() / f"encoders-{_ENCODER_BUILD}"


def _signpost(encoder: EncoderId) -> Path:
    return _encoders() / f"{encoder.sha256[:16]}.path"


def _model_folder(name: str, revision: str | None) -> Path:
    local = Path(name).expanduser().resolve()
    if (local / manifest.FILE).exists():
        return local
    if not local.is_dir() and not _HUB_NAME.fullmatch(name):
        raise ModelError(f"There is no model folder {name}. Give a folder, or a hub name such as {DEFAULT_MODEL}.")

    def build(folder: Path) -> None:
        from crosslens.exporter.encoders.encoder import export_encoder

        source = checkpoint_of(name, revision)
        export_encoder(source, str(local) if local.is_dir() else name, None if local.is_dir() else source.name, folder)

    return built(local.name, state_of(local) if local.is_dir() else f"{name}@{revision}", build)
