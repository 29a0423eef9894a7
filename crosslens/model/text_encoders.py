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
from crosslens.errors import InputError, ModelError, TextTooLongError, reason
from crosslens.model.encoder import TextEncoder
from crosslens.model.manifest import FORMAT, check_format
from crosslens.model.runtimes.devices import chosen
from crosslens.model.tower import Precision, Tower

FILE = "text.json"


class WordTable:
    """A text encoder that is a table with a vector for each word. A text's features are the mean of its words'.

    It serves Word2Vec, GloVe, FastText and TF-IDF, whose weights are part of the vectors. Stop words have no vector.
    """

    precision: Precision = "fp32"
    streams = 1  # its work is all in Python, so more threads would only wait for each other

    def __init__(self, folder: Path, id: EncoderId) -> None:
        self.folder, self.id = folder, id
        self._rows = {word: row for row, word in enumerate(json.loads((folder / "words.json").read_bytes()))}
        self._table = np.load(folder / "words.npy", "r")

    def embed_text(self, text: str, truncate: bool = False, alone: bool = False) -> Array:
        """The features of one text, as `TextEncoder` describes."""
        known = [rows for rows in map(self._rows_of, words(text).split()) if rows]
        if not known and not truncate:
            raise InputError("The model knows no word of the text. Use words like those of its training captions.")
        word_vectors = (self._table[rows].mean(0, np.float32) for rows in known)
        return unit(sum(word_vectors, np.zeros(self.id.dimensions)))

    def knows_word(self, word: str) -> bool:
        return word in self._rows

    def _rows_of(self, word: str) -> list[int]:
        """The word's own row, or else those of its character n-grams, which only a FastText table has."""
        keys = [word] if word in self._rows else subwords(word)
        return [self._rows[key] for key in keys if key in self._rows]


def subwords(word: str) -> list[str]:
    """FastText's character n-grams, marked so that none is taken for a word."""
    marked = f"<{word}>"
    return [f"#{marked[start : start + n]}" for n in range(3, 7) for start in range(len(marked) - n + 1)]


class Bert:
    """A BERT-like text encoder. A text's features are the mean of its tokens in the last layer."""

    precision: Precision = "fp32"

    def __init__(self, folder: Path, id: EncoderId) -> None:
        self.folder, self.id = folder, id
        self._tower = Tower(folder, "text", "fp32", chosen(None))
        self.streams = cores()

    def embed_text(self, text: str, truncate: bool = False, alone: bool = False) -> Array:
        """The features of one text, as `TextEncoder` describes."""
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        if tokens.overflowing and not truncate:
            raise TextTooLongError(f"The text has more than the {len(tokens)} tokens that the model reads. Shorten it.")
        return self._tower(np.array(tokens.ids, np.int64), alone)

    def knows_word(self, word: str) -> bool:
        return len(self._tokenizer.encode(word, add_special_tokens=False)) == 1

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self.folder / "tokenizer.json"))


def write_description(folder: Path, kind: Literal["words", "bert"], id: EncoderId) -> None:
    """Write `text.json`, which is to a text encoder's folder what the manifest is to a model's."""
    (folder / FILE).write_text(json.dumps({"format": FORMAT, "kind": kind, "encoder": asdict(id)}, indent=2))


def open_text_encoder(folder: Path) -> TextEncoder:
    """The `WordTable` or `Bert` in a folder."""
    try:
        described = json.loads((folder / FILE).read_bytes())
        check_format(described["format"], folder)
        id = EncoderId(**described["encoder"])
        return Bert(folder, id) if described["kind"] == "bert" else WordTable(folder, id)
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise ModelError(f"The text encoder in {folder} is damaged ({reason(error)}). Copy it again.") from error
