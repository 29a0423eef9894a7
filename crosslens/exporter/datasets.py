"""The forms that `DATA` takes, read into one."""

import json
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.phrases import first_few
from crosslens.errors import InputError, reason
from crosslens.media.listing import image_files
from crosslens.media.tables import locate, read_table, read_text

_COLUMNS = {
    "captions": re.compile(r"(caption|description|text|sentence)s?[ _]?\d*"),
    "labels": re.compile(r"labels?|class|category"),
    "words": re.compile(r"words|tags|keywords"),
}

Entry = tuple[str, dict[str, list[str]]]  # an image's path, and its captions, labels and words


@dataclass(frozen=True)
class Dataset:
    """Parallel lists, with one entry for each distinct image."""

    name: str
    images: list[str]
    captions: list[list[str]]
    labels: list[list[str]]
    words: list[list[str]]  # tags that the data gives as such
    image_features: Array | None = None  # an .npz has these two in place of files and captions
    text_features: Array | None = None

    def subset(self, kept: list[int]) -> "Dataset":
        columns = (self.images, self.captions, self.labels, self.words)
        images, captions, labels, words = ([column[number] for number in kept] for column in columns)
        return Dataset(self.name, images, captions, labels, words)  # type: ignore[arg-type]


def label_text(label: str) -> str:
    """`AnnualCrop` and `annual_crop` as words."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower().split())


def read_dataset(data: str | os.PathLike[str]) -> Dataset:
    """Reads and checks everything but the pixels, so that a fault shows before the long work starts."""
    path = Path(data).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Give a table, a COCO captions file or a folder.")
    if path.suffix.lower() == ".npz":
        return _features(path)
    if path.is_dir():
        entries = list(_folder(path))
    elif coco := _coco_document(path):
        entries = _located(path, list(_coco(path, coco)), _coco_folders(path))
    else:
        entries = _located(path, list(_table(path)), [path.parent])
    merged: dict[str, dict[str, list[str]]] = {}
    for image, texts in entries:
        for kind in _COLUMNS:
            merged.setdefault(image, {}).setdefault(kind, []).extend(texts.get(kind, ()))
    bare = [os.path.basename(image) for image, texts in merged.items() if not any(texts.values())]
    if not merged:
        raise InputError(f"{path} has no images. Give a table with the columns image and caption, or image and label.")
    if bare and path.is_dir():
        raise InputError(
            f"{len(bare)} of the {len(merged)} images in {path} have no label or caption ({first_few(bare)}). "
            "Put each in a sub-folder named for its label, or put a .txt of captions beside it."
        )
    if bare:
        raise InputError(
            f"{len(bare)} of the {len(merged)} images in {path} have an empty caption and no label "
            f"({first_few(bare)}). Fill in their 'caption' or 'label', or leave them out."
        )
    captions, labels, words = ([texts[kind] for texts in merged.values()] for kind in _COLUMNS)
    return Dataset(
        str(path), list(merged), captions, [list(dict.fromkeys(map(label_text, each))) for each in labels], words
    )


def _located(file: Path, entries: list[Entry], folders: list[Path]) -> list[Entry]:
    found = {image: locate(image, folders) for image in dict.fromkeys(image for image, _ in entries)}
    if missing := [image for image, path in found.items() if path is None]:
        raise InputError(
            f"{len(missing)} of the {len(found)} images in {file} don't exist ({first_few(missing)}). "
            "Give paths relative to that file."
        )
    return [(os.path.abspath(found[image] or ""), texts) for image, texts in entries]


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [text for each in values if each is not None and (text := " ".join(str(each).split()))]


def _table(file: Path) -> Iterator[Entry]:
    for row in read_table(file):
        texts = {
            kind: [text for name, value in row.cells.items() if column.fullmatch(name) for text in _texts(value)]
            for kind, column in _COLUMNS.items()
        }
        for kind in ("labels", "words"):
            texts[kind] = _texts([part for text in texts[kind] for part in re.split("[,;|]", text)])
        texts["words"] = [word.lower() for word in texts["words"]]
        yield row.image, texts


def _coco_document(file: Path) -> dict[str, Any] | None:
    try:
        document = json.loads(read_text(file))
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) and "annotations" in document else None


def _coco(file: Path, document: dict[str, Any]) -> Iterator[Entry]:
    try:
        names = {image["id"]: str(image["file_name"]) for image in document["images"]}
        for annotation in document["annotations"]:
            yield names[annotation["image_id"]], {"captions": _texts(annotation["caption"])}
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{file} isn't a COCO captions file (no {error}). Give one like captions_val2017.json."
        ) from error


def _coco_folders(file: Path) -> list[Path]:
    """COCO keeps `annotations/captions_val2017.json` beside `val2017/`."""
    split, here = file.stem.rpartition("_")[2], file.absolute().parent
    return [base / name for base in (here, here.parent) for name in ("", split, "images", f"images/{split}")]


def _folder(folder: Path) -> Iterator[Entry]:
    def fail(path: str, why: str) -> None:
        raise InputError(f"Can't read {path} ({why}). Fix or remove it.")

    root = folder.resolve()
    for image, _ in image_files(str(root), fail):
        notes = [file for file in (Path(image).with_suffix(".txt"), Path(f"{image}.txt")) if file.is_file()]
        captions = _texts(read_text(notes[0]).splitlines()) if notes else []
        yield image, {"captions": captions, "labels": [*Path(image).relative_to(root).parts[:-1][:1]]}


def _feature_labels(labels: Array) -> list[list[str]]:
    """A label for each row, or a column of 0 and 1 for each label."""
    if labels.ndim == 2 and labels.shape[1] > 1:
        return [[f"label {column}" for column in np.flatnonzero(row)] for row in labels]
    return [[label] for label in labels.ravel().astype(str).tolist()]


def _features(file: Path) -> Dataset:
    try:
        with np.load(file) as arrays:
            image, text = arrays["image"].astype(np.float32), arrays["text"].astype(np.float32)
            labels = _feature_labels(arrays["label"]) if "label" in arrays else [[] for _ in image]
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Can't read {file} ({reason(error)}). Save the arrays image, text and label in it."
        ) from error
    if image.ndim != 2 or text.ndim != 2 or not 0 < len(image) == len(text) == len(labels):
        raise InputError(f"{file} has image {image.shape} and text {text.shape}. Give each array one row for a pair.")
    for name, rows in (("image", image), ("text", text)):
        if len(bad := np.flatnonzero(~np.isfinite(rows).all(1))):
            raise InputError(
                f"{file} has NaN or infinity in {len(bad)} rows of {name} ({first_few(bad.tolist())}). Drop them."
            )
    empty: list[list[str]] = [[] for _ in image]
    return Dataset(str(file), [f"row {number}" for number in range(len(image))], empty, labels, empty, image, text)
