"""The vectors of a data set's images and texts, cached so that a second run takes seconds."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from crosslens.arrays import Array, unit
from crosslens.cache import cache_folder
from crosslens.errors import InputError
from crosslens.exporter.datasets import Dataset
from crosslens.identity import ModelId
from crosslens.ingest.folders import file_version
from crosslens.ingest.items import Item
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.writer import Writer
from crosslens.model.encoder import Encoder, TextEncoder
from crosslens.parallel import parallel_map
from crosslens.progress import progress
from crosslens.store.database import Database
from crosslens.store.sql import IN_LIST
from crosslens.store.embedded import EmbeddedStore
from crosslens.store.protocol import batches
from crosslens.tables import examples


def image_features(data: Dataset, encoder: Encoder) -> tuple[Dataset, Array]:
    """The data less any images that can't be read, and the features of the rest. The cache is an index."""
    store, model = EmbeddedStore(_folder(encoder) / "images"), ModelId(encoder.id)
    ids = [hashlib.sha256(os.fsencode(path)).hexdigest()[:32] for path in data.images]
    try:
        store.create(model)
        pipeline = Pipeline(store, lambda: (encoder, Writer(store, model)))
        items = [Item(id, path, version=file_version(os.stat(path))) for id, path in zip(ids, data.images, strict=True)]
        pipeline.run(items, len(items))
        found = {
            id: each.features for batch in batches(ids, 4096) for id, each in store.lookup(batch, ["features"]).items()
        }
    finally:
        store.close()
    if unreadable := {each.path: each.reason for each in pipeline.report.skipped}:
        listed = examples([f"{os.path.basename(path)}: {why}" for path, why in unreadable.items()])
        message = f"{len(unreadable)} of the {len(ids)} images in {data.name} can't be read ({listed})."
        if 2 * len(unreadable) > len(ids):
            raise InputError(f"{message} Fix or remove them.")
        logging.getLogger("crosslens").warning("%s Going on without them.", message)
    kept = [number for number, path in enumerate(data.images) if path not in unreadable]
    return data.subset(kept), unit(np.array([found[ids[number]] for number in kept]))


def text_vectors(texts: Sequence[str], encoder: TextEncoder) -> Array:
    """Cached text by text, so that an interrupted run and an edited table lose nothing."""
    (folder := _folder(encoder)).mkdir(mode=0o700, parents=True, exist_ok=True)
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts]
    with closing(Database(folder / "texts.sqlite")) as cache:
        with cache.writing() as db:
            db.execute("CREATE TABLE IF NOT EXISTS texts (key TEXT PRIMARY KEY, vector BLOB)")
            found = dict(db.execute(f"SELECT * FROM texts WHERE key {IN_LIST}", [json.dumps(keys)]))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        embedded = parallel_map(lambda key: (key, encoder.embed_text(missing[key], True).tobytes()), missing)
        for batch in batches(progress(embedded, "Embedding", "texts", len(missing)), 128):
            found.update(batch)
            with cache.writing() as db:
                db.executemany("INSERT OR REPLACE INTO texts VALUES (?, ?)", batch)
    return np.frombuffer(bytearray().join(found[key] for key in keys), np.float32).reshape(-1, encoder.id.dimensions)


def _folder(encoder: Encoder | TextEncoder) -> Path:
    return cache_folder() / "features" / f"{encoder.id.sha256[:12]}-{encoder.precision}"
