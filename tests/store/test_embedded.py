import json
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


@pytest.mark.parametrize("keep", [None, 1000])
def test_a_lost_or_short_search_matrix_is_rebuilt(store, keep):
    put(store, [record(number) for number in range(500)])
    codes = Path(store.name, "codes.int8")
    whole = codes.read_bytes()
    codes.write_bytes(whole[:keep]) if keep else codes.unlink()
    assert nearest(store, VECTORS[499], 1)[0][0].id == "499"
    assert codes.read_bytes() == whole


def test_pages_of_identical_images_do_not_overlap(store):
    copies = [record(number) for number in range(400)]
    put(store, [type(each)(each.id, features=np.ones(24, np.float16)) for each in copies])
    first, more = ([each.id for each, _ in nearest(store, VECTORS[0], k)] for k in (10, 60))
    assert more[:10] == first


def test_a_later_format_is_refused_and_left_alone(store):
    with sqlite3.connect(Path(store.name, "index.sqlite")) as db:
        db.execute("UPDATE meta SET value = ? WHERE key = 'model'", [json.dumps({"format": 99})])
    for use in (store.count, lambda: store.create(MODEL), lambda: store.upsert([record(1)], MODEL)):
        with pytest.raises(StoreError, match="Upgrade crosslens"):
            use()


def test_something_else_in_the_place_of_the_database_is_named(tmp_path):
    (tmp_path / "index.sqlite").write_text("not a database" * 100)
    with pytest.raises(StoreError, match="not a database"):
        EmbeddedStore(tmp_path).create(MODEL)
    assert (tmp_path / "index.sqlite").read_text() == "not a database" * 100
