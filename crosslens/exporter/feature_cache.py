"""The vectors of a data set's images and texts, cached so that a second run takes seconds."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.base.cache import cache_folder
from crosslens.base.identity import ModelId
from crosslens.base.parallel import parallel_map
from crosslens.base.phrases import first_few
from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.errors import InputError
from crosslens.exporter.datasets import Dataset
from crosslens.ingest.folders import file_version
from crosslens.ingest.items import Item
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder, TextEncoder
from crosslens.store.embedded.database import Database
from crosslens.store.embedded.sql import IN_LIST
from crosslens.store.embedded.store import EmbeddedStore
from crosslens.store.record import Record


def embed_files(paths: Sequence[str], encoder: Encoder) -> tuple[dict[str, Record], dict[str, str]]:
    """By path: the hash and features of each readable file, and the fault of each other. The cache is an index."""
    ids = {hashlib.sha256(os.fsencode(path)).hexdigest()[:32]: path for path in paths}
    with closing(EmbeddedStore(_folder(encoder) / "images")) as store:
        store.create(model := ModelId(encoder.id))
        pipeline = Pipeline(store, lambda: (encoder, Writer(store, model)))
        pipeline.run([Item(id, path, version=file_version(os.stat(path))) for id, path in ids.items()], len(ids))
        records = [
            each for batch in batches(ids, 4096) for each in store.lookup(batch, ["sha256", "features"]).values()
        ]
    unreadable = {each.path: each.reason for each in pipeline.report.skipped}
    return {ids[each.id]: each for each in records if ids[each.id] not in unreadable}, unreadable


def image_features(data: Dataset, encoder: Encoder) -> tuple[Dataset, Array]:
    """The data less any images that can't be read, and the features of the rest."""
    found, unreadable = embed_files(data.images, encoder)
    if unreadable:
        listed = first_few([f"{os.path.basename(path)}: {why}" for path, why in unreadable.items()])
        message = f"{len(unreadable)} of the {len(data.images)} images in {data.name} can't be read ({listed})."
        if 2 * len(unreadable) > len(data.images):
            raise InputError(f"{message} Fix or remove them.")
        logging.getLogger("crosslens").warning("%s Going on without them.", message)
    data = data.subset([number for number, path in enumerate(data.images) if path in found])
    return data, unit(np.array([found[path].features for path in data.images]))


def text_vectors(texts: Sequence[str], encoder: TextEncoder) -> Array:
    """Cached text by text, so that an interrupted run and an edited table lose nothing."""
    (folder := _folder(encoder)).mkdir(mode=0o700, parents=True, exist_ok=True)
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts]
    with closing(Database(folder / "texts.sqlite")) as cache:
        with cache.writing() as db:
            db.execute("CREATE TABLE IF NOT EXISTS texts (key TEXT PRIMARY KEY, vector BLOB)")
            found = dict(db.execute(f"SELECT * FROM texts WHERE key {IN_LIST}", [json.dumps(keys)]))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        embedded = parallel_map(
            lambda key: (key, encoder.embed_text(missing[key], True).tobytes()), missing, encoder.streams
        )
        for batch in batches(progress(embedded, "Embedding", "texts", len(missing)), 128):
            found.update(batch)
            with cache.writing() as db:
                db.executemany("INSERT OR REPLACE INTO texts VALUES (?, ?)", batch)
    return np.frombuffer(bytearray().join(found[key] for key in keys), np.float32).reshape(-1, encoder.id.dimensions)


def _folder(encoder: Encoder | TextEncoder) -> Path:
    return cache_folder() / "features" / f"{encoder.id.sha256[:12]}-{encoder.precision}"
