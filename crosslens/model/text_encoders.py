"""The papers' text encoders at run time: a table of word vectors, and BERT."""

import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.base.identity import EncoderId
from crosslens.base.parallel import cores
from crosslens.base.words import words
from crosslens.errors import InputError, ModelError, reason
from crosslens.model.encoder import TextEncoder
from crosslens.model.manifest import FORMAT, check_format
from crosslens.model.runtimes.devices import chosen
from crosslens.model.tower import Precision, Tower

FILE = "text.json"


class WordTable:
    """A text is the mean of its words' rows. Stop words have none, and TF-IDF's weights are in the rows."""

    precision: Precision = "fp32"
    streams = 1  # its work is all Python's

    def __init__(self, folder: Path, id: EncoderId) -> None:
        self.folder, self.id = folder, id
        self._rows = {word: row for row, word in enumerate(json.loads((folder / "words.json").read_bytes()))}
        self._table = np.load(folder / "words.npy", "r")

    def embed_text(self, text: str, truncate: bool = False, alone: bool = False) -> Array:
        keys = ([word] if word in self._rows else subwords(word) for word in words(text).split())
        known = [rows for each in keys if (rows := [self._rows[key] for key in each if key in self._rows])]
        if not known and not truncate:
            raise InputError("The model knows no word of the text. Use words like those of its training captions.")
        return unit(sum((self._table[rows].mean(0, np.float32) for rows in known), np.zeros(self.id.dimensions)))


def subwords(word: str) -> list[str]:
    """FastText's character n-grams, marked so that none is taken for a word."""
    marked = f"<{word}>"
    return [f"#{marked[start : start + n]}" for n in range(3, 7) for start in range(len(marked) - n + 1)]


class Bert:
    """The mean of the last layer's tokens."""

    precision: Precision = "fp32"

    def __init__(self, folder: Path, id: EncoderId) -> None:
        self.folder, self.id = folder, id
        self._tower = Tower(folder, "text", "fp32", chosen(None))
        self.streams = cores()

    def embed_text(self, text: str, truncate: bool = False, alone: bool = False) -> Array:
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        if tokens.overflowing and not truncate:
            raise InputError(f"The text has more than the {len(tokens)} tokens that the model reads. Shorten it.")
        return self._tower(np.array(tokens.ids, np.int64), alone)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self.folder / "tokenizer.json"))


def describe(folder: Path, kind: Literal["words", "bert"], id: EncoderId) -> None:
    (folder / FILE).write_text(json.dumps({"format": FORMAT, "kind": kind, "encoder": asdict(id)}, indent=2))


def open_text_encoder(folder: Path) -> TextEncoder:
    try:
        described = json.loads((folder / FILE).read_bytes())
        check_format(described["format"], folder)
        id = EncoderId(**described["encoder"])
        return Bert(folder, id) if described["kind"] == "bert" else WordTable(folder, id)
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise ModelError(f"The text encoder in {folder} is damaged ({reason(error)}). Copy it again.") from error
