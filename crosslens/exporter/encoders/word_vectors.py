"""Reads word vectors as word2vec, GloVe and fastText save them."""

import struct
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from crosslens.errors import InputError, needs_extra, reason

with needs_extra("wordvectors"):
    from gensim import utils
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

MOST_WORDS = 100_000  # such files list the commonest first
_FASTTEXT = struct.pack("<i", 793712314)  # starts a file in fastText's own format


def read_word_vectors(file: Path, needed: Container[str] = ()) -> Any:
    """A file of word vectors, as gensim's `KeyedVectors`. It is read as binary if its name has `.bin`.

    Of a text file, only the first `MOST_WORDS` words and the `needed` ones are kept.
    """
    try:
        if ".bin" not in (suffix.lower() for suffix in file.suffixes):
            return _read_text_format(file, needed)
        with utils.open(str(file.absolute()), "rb") as stream:
            if stream.read(4) == _FASTTEXT:
                return load_facebook_vectors(str(file.absolute()))
        return KeyedVectors.load_word2vec_format(str(file.absolute()), binary=True, limit=10 * MOST_WORDS)
    except EOFError as error:
        raise InputError(f"{file} has fewer words than its header says. Copy it again, or correct that.") from error
    except (OSError, ValueError, struct.error) as error:
        raise InputError(
            f"Can't read word vectors from {file} ({reason(error)}). Give word2vec's, GloVe's or fastText's format."
        ) from error


def _read_text_format(file: Path, needed: Container[str]) -> Any:
    """Read lines of a word and its numbers, more leniently than gensim does.

    A header is skipped, since its count of words is often wrong. GloVe has none, and has some words with spaces.
    """
    rows: dict[str, Any] = {}
    dimensions = 0
    with utils.open(str(file.absolute()), encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if len(rows) >= MOST_WORDS and line.partition(" ")[0] not in needed:
                continue
            cells = line.rstrip().replace("\t", " ").split(" ")
            is_header = not rows and len(cells) == 2 and all(map(str.isdigit, cells))
            if is_header or not line.strip():
                continue
            dimensions = dimensions or len(cells) - 1
            try:
                vector = np.asarray_chkfinite(cells[1:][-dimensions:], np.float32).reshape(dimensions)
            except ValueError:
                raise ValueError(f"line {number} isn't a word and {dimensions} finite numbers") from None
            rows.setdefault(" ".join(cells[:-dimensions]), vector)
    if not rows:
        raise ValueError("it is empty")
    vectors = KeyedVectors(dimensions)
    vectors.add_vectors(list(rows), list(rows.values()))
    return vectors
