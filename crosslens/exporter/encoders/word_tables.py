"""Text encoders that are a table with a row for each word: word vectors, and TF-IDF."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.identity import EncoderId
from crosslens.base.words import words
from crosslens.errors import InputError, needs_extra
from crosslens.exporter.taggers.stop_words import STOP_WORDS
from crosslens.model.text_encoders import subwords, write_description

_WORD_DIMENSIONS = 100
_TF_IDF_DIMENSIONS = 512
_WORDS_SEEN = 3_000_000  # by Word2Vec, over all passes: a small corpus needs many


def export_trained(kind: str, texts: Sequence[str], seed: int, folder: Path) -> None:
    """Learn a table from the texts, and write it into `folder`. kind: "tfidf", "word2vec" or "fasttext"."""
    documents = [_content_words(text) for text in texts]
    if not any(documents):
        raise InputError(f"The captions and labels have only stop words, so {kind} can't learn. Give fuller ones.")
    if kind == "tfidf":
        _write(kind, _tf_idf(documents, seed), folder)
        return
    with needs_extra("wordvectors"):
        from gensim.models import FastText, Word2Vec

    passes = int(np.clip(_WORDS_SEEN // sum(map(len, documents)), 5, 100))
    # One worker, since several don't repeat from a seed.
    settings = {"vector_size": _WORD_DIMENSIONS, "sg": 1, "window": 10, "min_count": 1, "workers": 1, "seed": seed}
    if kind == "fasttext":
        trained = FastText(documents, epochs=passes, bucket=200_000, **settings)
    else:
        trained = Word2Vec(documents, epochs=passes, **settings)
    _write(kind, _rows(trained.wv, documents), folder)


def export_file(file: Path, texts: Sequence[str], folder: Path) -> None:
    """Write a file of word vectors into `folder` as a table, of its commonest words and those of the texts."""
    from crosslens.exporter.encoders.word_vectors import read_word_vectors

    documents = [_content_words(text) for text in texts]
    rows = _rows(read_word_vectors(file, {word for each in documents for word in each}), documents)
    if texts and not any(word in rows for each in documents for word in each):
        raise InputError(f"{file} has no word of the captions or labels. Give vectors in their language.")
    _write(file.name, rows, folder)


def _content_words(text: str) -> list[str]:
    return [word for word in words(text).split() if word not in STOP_WORDS]


def _rows(vectors: Any, documents: Sequence[Sequence[str]]) -> dict[str, Array]:
    """The rows to keep of gensim's vectors: the commonest words, the documents' words, and FastText's n-grams."""
    from gensim.models.fasttext_inner import ft_hash_bytes

    from crosslens.exporter.encoders.word_vectors import MOST_WORDS

    used = sorted({word for each in documents for word in each})
    rows: dict[str, Array] = {}
    for key in [*vectors.index_to_key[:MOST_WORDS], *filter(vectors.__contains__, used)]:
        plain = _content_words(key)
        if len(plain) == 1 and len(plain[0]) == len(key):  # one whole word, without punctuation
            rows.setdefault(plain[0], vectors[key])
    buckets = getattr(vectors, "bucket", 0)  # only FastText has them
    if buckets:
        grams = (gram for word in used for gram in subwords(word) if vectors.min_n < len(gram) <= vectors.max_n + 1)
        rows |= {gram: vectors.vectors_ngrams[ft_hash_bytes(gram[1:].encode()) % buckets] for gram in grams}
        rows |= {word: np.zeros(vectors.vector_size) for word in sorted(STOP_WORDS)}  # or their n-grams would count
    return rows


def _tf_idf(documents: Sequence[Sequence[str]], seed: int) -> dict[str, Array]:
    """A row for each word, such that a text's rows add up to its TF-IDF vector, or to its main singular directions."""
    with needs_extra("train"):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.utils.extmath import randomized_svd

    fitted = TfidfVectorizer(analyzer=list, max_features=50_000, dtype=np.float32)
    weights = fitted.fit_transform(documents)
    if weights.shape[1] <= _TF_IDF_DIMENSIONS:
        basis = np.eye(weights.shape[1])
    else:
        _, _, basis = randomized_svd(weights, _TF_IDF_DIMENSIONS, random_state=seed)
    return dict(zip(fitted.get_feature_names_out(), (basis * fitted.idf_).T, strict=True))


def _write(name: str, rows: Mapping[str, Array], folder: Path) -> None:
    table, listed = np.array(list(rows.values()), np.float16), json.dumps(list(rows)).encode()
    if not np.isfinite(table).all():
        raise InputError(f"{name} has vectors with NaN or huge numbers in them. Give another file.")
    np.save(folder / "words.npy", table)
    (folder / "words.json").write_bytes(listed)
    sha256 = hashlib.sha256(listed + table.tobytes()).hexdigest()
    write_description(folder, "words", EncoderId(name, None, sha256, table.shape[1]))
