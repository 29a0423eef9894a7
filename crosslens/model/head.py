"""A trained head: from either side's features to the vector that is searched."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.cache import build_once, cache_folder
from crosslens.base.identity import EncoderId, HeadId
from crosslens.errors import ModelError, reason
from crosslens.model.runtimes.devices import open_session, run

FILE = "head.json"
TEXT_ENCODER = "text"  # the folder of one that the head carries

Side = Literal["image", "text"]


class Head:
    """`image.onnx` and `text.onnx` each take (rows, features) to a unit "vector", and perhaps to "concepts"."""

    def __init__(self, folder: Path, id: HeadId) -> None:
        self.folder, self.id = folder, id
        self._sessions: dict[Side, Any] = {}
        try:
            described = json.loads((folder / FILE).read_bytes())
            self.name: str = described["name"]
            self.concepts: list[str] = described["concepts"]
            self.text_encoder = EncoderId(**described["text_encoder"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"The head in {folder} is damaged ({reason(error)}). Copy or train it again.") from error

    def vectors(self, side: Side, features: Array) -> Array:
        return self._run(side, "vector", features)

    def weights(self, side: Side, features: Array) -> Array:
        """(rows, concepts), from 0 to 1."""
        return self._run(side, "concepts", features)

    @cached_property
    def packed(self) -> bytes:
        """For an index to carry."""
        if content_hash(packed := pack(self.folder)) != self.id.id:
            raise ModelError(f"The head in {self.folder} is damaged (its hash has changed). Copy or train it again.")
        return packed

    @classmethod
    def unpacked(cls, id: HeadId, fetch: Callable[[], bytes]) -> "Head":
        """An index's head, which is fetched once and kept in the cache."""

        def build(folder: Path) -> None:
            if content_hash(packed := fetch()) != id.id:
                raise ModelError("The head in the index is damaged. Apply its model again.")
            zipfile.ZipFile(io.BytesIO(packed)).extractall(folder)

        return cls(build_once(cache_folder() / "heads" / id.id, build), id)

    def _run(self, side: Side, output: str, features: Array) -> Array:
        if side not in self._sessions:
            self._sessions[side] = open_session(self.folder / f"{side}.onnx")
        blocks = np.array_split(np.asarray(features, np.float32), len(features) // 512 + 1)
        return np.concatenate([run(self._sessions[side], [output], block)[0] for block in blocks])


def pack(folder: Path) -> bytes:
    """As a ZIP archive. A file manager's hidden files stay out."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in sorted(file.relative_to(folder).as_posix() for file in folder.rglob("[!.]*") if file.is_file()):
            archive.writestr(zipfile.ZipInfo(name), (folder / name).read_bytes())
    return packed.getvalue()


def content_hash(packed: bytes) -> str:
    """Of the files' names and contents, not of the archive, whose bytes another Python may write otherwise."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            listing = [[name, hashlib.sha256(archive.read(name)).hexdigest()] for name in archive.namelist()]
    except zipfile.BadZipFile:
        return ""
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:16]
