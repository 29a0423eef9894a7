"""What each released index format looks like. The files here never change: a new format adds its own.

`index-2-uploads` and `server-2` were made from `photos/`, which lay at `/photos`, and have one upload each.
"""

import io
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crosslens import Index, Item, Report, load_model
from crosslens.store import format2
from crosslens.store.protocol import Query
from tests.pictures import jpeg

HERE = Path(__file__).parent
FIELDS = {
    "a.jpg": {"caption": "A red one", "price": "EUR 12"},
    "b.jpg": {"caption": "A green one", "price": "49.90"},
    "c.jpg": {},
    "c06419d28c55_up.png": {"sku": "A1"},
}


def fields(index):
    return {Path(hit.path).name: hit.fields for hit in index.browse()}


def recorded_format(folder):
    with closing(sqlite3.connect(folder / "index.sqlite")) as db:
        return json.loads(db.execute("SELECT value FROM meta WHERE key = 'model'").fetchone()[0])["format"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(HERE / "index-2-uploads", tmp_path / "index")


@pytest.fixture
def on_server(remote, tmp_path):
    dump = json.loads((HERE / "server-2/index.json").read_text())
    if remote.is_opensearch:
        vector = {
            "type": "knn_vector",
            "dimension": 3,
            "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"},
        }
        dump["mappings"]["properties"]["crosslens"]["properties"]["vector"] = vector
    aliases = {remote.name: {}, f"{remote.name}-000001-write-00000000": {}}
    settings = {"index.knn": True} if remote.is_opensearch else {}
    remote("PUT", f"{remote.name}-000001", {"mappings": dump["mappings"], "aliases": aliases, "settings": settings})
    for id, document in dump["documents"].items():
        remote("PUT", f"{remote.name}/_doc/{id}?refresh", document)
    return Index(remote.url, uploads=shutil.copytree(HERE / "server-2/uploads", tmp_path / "uploads"))


def is_whole(index):
    assert fields(index) == FIELDS
    assert index.search(image=Image.new("RGB", (9, 9), "green"), k=1)[0].path == "/photos/trip/b.jpg"
    assert Image.open(io.BytesIO(index.preview("sku-1", 1000).jpeg)).size == (400, 300)
    versions = {(each.version or "").count("@") for each in index.store.scan((), ["version"])}
    assert (versions, {each.mount for each in index.store.scan((), ["mount"])}) == ({0}, {"/", None})


def carries_on(index, tmp_path, embedded):
    """Its photos have moved since."""
    ids, photos = {hit.id for hit in index.browse()}, shutil.copytree(HERE / "photos", tmp_path / "photos")
    embedded.clear()
    assert (index.add(photos, source="host"), embedded) == (Report(moved=3), [])
    assert (fields(index), {hit.id for hit in index.browse()}) == (FIELDS, ids)
    assert [Path(hit.path).name for hit in index.browse(where={"price": {"max": 20}})] == ["a.jpg"]
    assert index.delete_upload("sku-1")
    assert not list(tmp_path.rglob("*_up.png"))


def test_an_embedded_index_of_format_2_opens_whole_and_private(folder, plain, tmp_path, embedded):
    folder.chmod(0o755)
    index = Index(folder)
    is_whole(index)
    assert {file.stat().st_mode & 0o077 for file in folder.glob("*.*")} == {0}
    carries_on(index, tmp_path, embedded)


def test_a_servers_index_of_format_2_opens_whole(on_server, remote, plain, tmp_path, embedded):
    before = remote("GET", f"*{remote.name}*")
    is_whole(on_server)
    assert on_server.copy_to(Index(tmp_path / "copy")) == Report(added=4)
    assert remote("GET", f"*{remote.name}*") == before  # a role that only reads can do all that
    is_whole(Index(tmp_path / "copy"))
    identity = on_server.store.identity()
    shutil.rmtree(tmp_path / "copy")
    carries_on(on_server, tmp_path, embedded)
    assert on_server.store.identity() == identity


def dying(monkeypatch):
    upgraded, seen = format2.upgraded, []

    def upgrade(record):
        seen.append(record)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return upgraded(record)

    monkeypatch.setattr(format2, "upgraded", upgrade)


def test_a_migration_that_dies_leaves_the_old_index(folder, plain, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        dying(patch)
        Index(folder).status()
    assert recorded_format(folder) == 2
    is_whole(Index(folder))
    assert recorded_format(folder) == 3


def test_a_servers_migration_that_dies_leaves_the_old_index(on_server, remote, plain, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        dying(patch)
        on_server.add(Item("new", jpeg()))
    assert remote("GET", remote.name)[f"{remote.name}-000001"]["mappings"]["_meta"]["crosslens"]["format"] == 2
    is_whole(on_server)


def test_a_read_only_index_of_format_2_is_read_and_left_alone(folder, plain, tmp_path, monkeypatch):
    before, access = {file: file.read_bytes() for file in folder.rglob("*.*")}, os.access
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(folder) and access(path, mode))
    is_whole(Index(folder))
    assert Index(folder).copy_to(Index(tmp_path / "restored")) == Report(added=4)
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before


def test_an_index_of_format_2_keeps_its_head_tags_and_topics(tmp_path, model):
    """Neither has weights: the head repeats a vector's first two numbers, and the tagger reads them as two words."""
    index, trained = Index(shutil.copytree(HERE / "index-2", tmp_path / "index")), load_model(HERE / "model-3")
    query = Query(model.encoder.id, trained.vectors("image", np.eye(1, 768))[0], 5, trained.head.id)
    (ranking,) = index.store.nearest(query, [()], ("tags", "said"))
    assert [(each.id, each.tags, round(score, 3)) for each, score in ranking] == [("a", ("dog",), 1), ("b", (), 0)]
    assert ranking[0][0].fields == {"sku": "A-1", "price": 5}
    hits = index.search("IMG_2041", tag="dog", since=2024, where={"price": {"max": 5}})
    assert [(hit.id, hit.exact) for hit in hits] == [("a", True)]
    assert index.add(Item("new", jpeg())).added == 1
    assert index.search("a red circle", 1)[0].id == "new"
    assert index.status().items() >= {"images": 3, "head": "two labels", "untagged": 0}.items()
