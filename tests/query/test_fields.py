"""Cells stay as typed, numbers are compared as numbers, and a filter passes over nothing in silence."""

import csv
from pathlib import Path

import pytest

from crosslens import CrosslensError, Index, Item
from tests.clients import client
from tests.pictures import unique, write

TABLE = {
    "a.jpg": {"article": "702.611.500", "sizes": "38,40", "host": "192.168.100.200", "rating": "5.0", "price": "49.90"},
    "b.jpg": {"article": "007", "price": "EUR 12", "weight": "1.234"},
    "c.jpg": {"article": "7", "price": "on request", "weight": "12,5", "length": "12 cm"},
}


@pytest.fixture
def index(either, plain, tmp_path):
    with (tmp_path / "t.csv").open("w") as file:
        writer = csv.DictWriter(file, ["image", *{name: None for cells in TABLE.values() for name in cells}])
        writer.writeheader()
        for number, (name, cells) in enumerate(TABLE.items()):
            write(tmp_path / name, unique(number))
            writer.writerow({"image": name, **cells})
    opened = Index(either, plain)
    opened.add(metadata=tmp_path / "t.csv")
    return opened


def names(index, **where):
    return "".join(sorted(Path(hit.path).stem for hit in index.browse(where=where)))


def test_cells_stay_as_typed_and_match_as_text_or_as_numbers(index):
    assert {Path(hit.path).name: hit.fields for hit in index.browse()} == TABLE
    assert [names(index, price=each) for each in (49.9, "49.9", "49.90", 12, "EUR 12")] == ["a", "a", "a", "b", "b"]
    assert [names(index, article=each) for each in ("7", "007", "702.611.500")] == ["c", "b", "a"]
    assert (names(index, rating=5), names(index, weight={"min": 1000})) == ("a", "b")


def test_a_range_says_what_it_cannot_compare(index, caplog):
    hits = index.browse(where={"price": {"max": 20}})
    assert [Path(hit.path).name for hit in hits] == ["b.jpg"]
    assert hits.notes == caplog.messages == ["Images whose price isn't a number are left out ('on request')."]
    with pytest.raises(CrosslensError, match="'12 cm', which isn't a plain number"):
        index.browse(where={"length": {"max": 20}})


def test_a_field_that_no_image_has_is_named_with_the_near_ones(index, run, tmp_path):
    search = ("search", "--image", tmp_path / "a.jpg", "--index", index.name)
    for option in (["--where", "prize=5"], ["--where", "prize<=5"], ["--collapse", "Prize"]):
        assert "no image has the field 'prize'. did you mean 'price'?" in run(*search, *option, status=1).stderr.lower()
    api = client(index)
    assert api.get("/api/images?where=prize=5").status_code == api.get("/api/facets?where=prize=5").status_code == 400
    (note,) = api.get("/api/images?where=colour=red").json()["notes"]
    assert "No image has the field 'colour'. There are: " in note
    assert "article" in note
    assert api.get("/api/images?where=price=1").json() == {"hits": [], "notes": []}


def test_a_folder_that_cannot_be_one_is_refused(index):
    assert client(index).get("/api/images?folder=%00").status_code == 400


def test_many_rows_for_one_image_and_many_columns(either, plain, tmp_path):
    write(tmp_path / "a.jpg", unique(1))
    index, table = Index(either, plain), tmp_path / "t.csv"
    table.write_text("image,note\n" + "".join(f"a.jpg,{number % 20_000}\n" for number in range(50_000)))
    index.add(metadata=table)
    assert index.browse()[0].fields["note"] == list(map(str, range(20_000)))
    assert index.add(Item("exif", unique(2), {f"tag{number}": number for number in range(600)})).added == 1
