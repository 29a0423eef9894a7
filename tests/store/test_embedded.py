import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslens.errors import StoreError
from crosslens.store.embedded.store import EmbeddedStore
from tests.store.test_contract import MODEL, VECTORS, nearest, put, record

WRITER = """
import itertools, sys
from dataclasses import replace
from pathlib import Path
from crosslens.store.embedded.store import EmbeddedStore
from tests.store.test_contract import MODEL, record

store = EmbeddedStore(Path(sys.argv[1]))
for turn in itertools.count():
    store.upsert([replace(record((n + turn) % 1300, version=str(turn)), id=str(n)) for n in range(400)], MODEL)
    print(turn, flush=True)
"""


@pytest.fixture
def store(tmp_path):
    opened = EmbeddedStore(tmp_path / "index")
    opened.create(MODEL, {"first": b""})
    return opened


def test_searches_see_whole_commits_while_a_writer_runs_and_is_killed(store):
    for _ in range(3):
        with subprocess.Popen([sys.executable, "-c", WRITER, store.name], stdout=subprocess.PIPE) as writer:
            for _ in range(4):
                assert writer.stdout.readline()
                assert len({each.version for each in store.scan((), ["version"])}) == 1
                assert len(nearest(store, VECTORS[50], 5)) == 5
            writer.kill()
        stored = list(store.scan((), ["version", "features"]))
        assert (len(stored), len({each.version for each in stored})) == (400, 1)
        assert all(nearest(store, each.features, 1)[0][0].id == each.id for each in stored[::10])
    assert Path(store.name, "codes.int8").stat().st_size <= 800 * 24  # freed slots are used again


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 30), max_size=8)), max_size=8))
def test_any_history_leaves_what_a_dictionary_would(history):
    with tempfile.TemporaryDirectory() as folder:
        store, expected = EmbeddedStore(Path(folder)), set()
        store.create(MODEL, {"first": b""})
        for add, numbers in history:
            put(store, list(map(record, numbers))) if add else store.delete(list(map(str, numbers)))
            expected = expected | set(numbers) if add else expected - set(numbers)
        assert sorted(int(each.id) for each, _ in nearest(store, VECTORS[0], 100)) == sorted(expected)
        store.close()


def overwrite(start, end=None, keep_times=False):
    def damage(codes):
        content, status = bytearray(codes.read_bytes()), codes.stat()
        content[start:end] = bytes(len(content[start:end]))
        codes.write_bytes(content)
        os.utime(codes, ns=(status.st_atime_ns, status.st_mtime_ns + (not keep_times)))

    return damage


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda codes: os.truncate(codes, 1000), overwrite(0), overwrite(-24), overwrite(0, keep_times=True)],
    ids=["lost", "short", "zeroed", "one row zeroed", "zeroed with its times kept"],
)
def test_a_damaged_search_matrix_is_rebuilt(store, damage):
    put(store, [record(number) for number in range(500)])
    codes = Path(store.name, "codes.int8")
    whole = codes.read_bytes()
    damage(codes)
    assert nearest(store, VECTORS[499], 1)[0][0].id == "499"
    assert codes.read_bytes() == whole


def replace_all(store):
    """Give every slot another vector."""
    store.delete([str(number) for number in range(500)])
    put(store, [record(number) for number in range(500, 1000)])
    store.close()


@pytest.mark.parametrize(("restored", "first"), [("index.sqlite", 0), ("codes.int8", 500)])
def test_a_file_restored_alone_gives_no_wrong_result(store, tmp_path, restored, first):
    put(store, [record(number) for number in range(500)])
    store.close()
    backup = shutil.copy2(Path(store.name, restored), tmp_path)
    replace_all(store)
    shutil.copy2(backup, store.name)
    numbers = range(first, first + 500, 20)
    assert [int(nearest(store, VECTORS[number], 1)[0][0].id) for number in numbers] == list(numbers)


def test_a_read_only_index_with_a_wrong_matrix_is_searched_rightly_and_left_alone(store, monkeypatch):
    put(store, [record(number) for number in range(500)])
    store.close()
    overwrite(0)(Path(store.name, "codes.int8"))
    before = {file: file.read_bytes() for file in Path(store.name).iterdir()}
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert nearest(store, VECTORS[499], 1)[0][0].id == "499"
    assert {file: file.read_bytes() for file in Path(store.name).iterdir()} == before


def test_an_index_in_an_existing_folder_is_its_owners_alone(tmp_path):
    tmp_path.chmod(0o755)
    store = EmbeddedStore(tmp_path)
    store.create(MODEL, {"first": b""})
    put(store, [record(1)])
    modes = {file.name: file.stat().st_mode & 0o077 for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(("index.sqlite", "index.sqlite-wal", "index.sqlite-shm", "codes.int8"), 0)


def test_pages_of_identical_images_do_not_overlap(store):
    copies = [record(number) for number in range(400)]
    put(store, [type(each)(each.id, features=np.ones(24, np.float16)) for each in copies])
    first, more = ([each.id for each, _ in nearest(store, VECTORS[0], k)] for k in (10, 60))
    assert more[:10] == first


@pytest.mark.parametrize(("format", "message"), [(99, "Upgrade crosslens"), (1, "which no release reads")])
def test_an_unknown_format_is_refused_and_left_alone(store, format, message):
    with sqlite3.connect(Path(store.name, "index.sqlite")) as db:
        db.execute("UPDATE meta SET value = ? WHERE key = 'model'", [json.dumps({"format": format})])
    for use in (store.count, lambda: store.create(MODEL), lambda: store.upsert([record(1)], MODEL)):
        with pytest.raises(StoreError, match=message):
            use()


def test_something_else_in_the_place_of_the_database_is_named(tmp_path):
    (tmp_path / "index.sqlite").write_text("not a database" * 100)
    with pytest.raises(StoreError, match="not a database"):
        EmbeddedStore(tmp_path).create(MODEL)
    assert (tmp_path / "index.sqlite").read_text() == "not a database" * 100
