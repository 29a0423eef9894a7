"""What each released format looks like on disk. The folders here never change: a new format adds its own.

Their tagger has no weights. It reads a vector's first three numbers as the scores of "dog", "puppy" and "snow".
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from crosslens import Index, Item, load_model
from crosslens.store.protocol import Query
from crosslens.store.record import COLUMNS, Record
from tests.pictures import jpeg

HERE = Path(__file__).parent
AXES = np.eye(768, dtype=np.float32)


def test_an_index_of_format_1_opens_whole(tmp_path, model):
    index = Index(shutil.copytree(HERE / "index-1", tmp_path / "index"))
    described = ("host", "/photos/IMG_2041.jpg", "v1", "ab" * 32, 9, 4, 3, "2024-06-30T12:00:00", b"jpeg", None)
    whole = Record("a", *described, {"sku": "A-1", "price": 5}, "format1", ("dog",), ("dog puppy",))
    assert index.store.lookup(["a"], COLUMNS) == {"a": whole}
    (ranking,) = index.store.nearest(Query(model.encoder.id, AXES[2], 5), [()], ())
    assert [(record.id, score) for record, score in ranking] == [("b", 1), ("a", 0)]
    hits = index.search("IMG_2041", tag="dog", topic="puppy", since=2024, where={"price": {"max": 5}})
    assert [(hit.id, hit.exact) for hit in hits] == [("a", True)]
    assert index.add(Item("new", jpeg())).added == 1
    assert index.status().items() >= {"images": 3, "tagger": "three words", "topics": 2, "untagged": 0}.items()


@pytest.mark.parametrize("start", ["index-1", "index-2"])
def test_format_2_has_a_head_and_format_1_can_take_one(tmp_path, model, start):
    """The head has no weights either: it repeats a vector's first two numbers."""
    index, trained = Index(shutil.copytree(HERE / start, tmp_path / "index")), load_model(HERE / "model-3")
    if start == "index-1":
        index.apply(trained)
    query = Query(model.encoder.id, trained.vectors("image", AXES[:1])[0], 5, trained.head.id)
    (ranking,) = index.store.nearest(query, [()], ("tags", "fields"))
    assert [(record.id, record.tags, round(score, 3)) for record, score in ranking] == [
        ("a", ("dog",), 1),
        ("b", (), 0),
    ]
    assert ranking[0][0].fields == {"sku": "A-1", "price": 5}
    assert index.add(Item("new", jpeg())).added == 1
    assert index.search("a red circle", 1)[0].id == "new"
    assert index.status().items() >= {"images": 3, "head": "two labels", "untagged": 0}.items()
