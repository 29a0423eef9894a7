"""What files and their sidecars say becomes fields, and what people say goes before it."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from crosslens import CrosslensError, Index, Item, Report
from crosslens.store.record import COLUMNS, Found
from tests.clients import client
from tests.pictures import described, unique, write

SKAGEN = {"latitude": 57.72, "longitude": 10.58, "city": "Skagen", "region": "North Denmark", "country": "Denmark"}


def takeout(caption):
    return json.dumps({"description": caption, "photoTakenTime": {"timestamp": "1600000000"}}).encode()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path.resolve() / "P"
    write(folder / "a.jpg", described(1))
    write(folder / "IMG-20210314-WA0007.jpg", unique(2))
    write(folder / "scan.jpg", unique(3))
    return folder


@pytest.fixture
def index(either, plain, folder):
    opened = Index(either, plain)
    opened.add(folder)
    return opened


def hit(index, name="a"):
    (found,) = (each for each in index.images() if Path(each.path or "").stem == name)
    return found


def names(index, **filters):
    return [Path(each.path).stem for each in index.images(**filters)]


def forget_metadata(index):
    """Make the records what they are after a migration."""
    records = [replace(each, found=Found(), metadata_version=None) for each in index.store.scan((), COLUMNS)]
    assert index.store.upsert(records, index.store.model()) == {}
    index.store.refresh()


def test_a_files_own_words_date_and_position_are_kept_and_filtered_by(index):
    assert (hit(index).fields, hit(index).taken) == ({"caption": "The harbour", **SKAGEN}, "2019-07-01T12:00:00")
    assert hit(index, "IMG-20210314-WA0007").taken == "2021-03-14T00:00:00"
    for near in ("Skagen", "skagen, Denmark", "57.7,10.6", "57.7N 10.6E", (57.7, 10.6)):
        assert names(index, near=near) == ["a"]
    assert [names(index, near="Aalborg", radius=each) for each in (None, 100, "60mi", "900 m")] == [
        [],
        ["a"],
        ["a"],
        [],
    ]
    assert names(index, where={"City": "SKAGEN", "taken": {"min": "2019-07", "max": 2019}}) == ["a"]
    assert names(index, where={"taken": "2021-03"}) == ["IMG-20210314-WA0007"]
    assert index.browse(since=2020).notes == ["The date filter leaves out 1 image without a date."]
    assert index.browse(since=2020, near="Skagen").notes == []


def test_a_sidecar_that_comes_changes_breaks_and_goes_is_noticed(index, folder, embedded):
    sidecar = folder / "scan.jpg.supplemental-metadata.json"
    for caption in ("First", "Second"):
        write(sidecar, takeout(caption))
        assert index.add(folder) == Report(updated=1, unchanged=2)
        assert (hit(index, "scan").fields, hit(index, "scan").taken) == ({"caption": caption}, "2020-09-13T12:26:40")
    assert index.add(folder / "scan.jpg") == Report(unchanged=1)
    write(sidecar, b"{")
    assert [each.path for each in index.add(folder).skipped] == [str(sidecar)]
    sidecar.unlink()
    index.add(folder)
    assert (hit(index, "scan").fields, hit(index, "scan").taken, embedded) == ({}, None, [])


def test_a_copy_does_not_get_the_sidecar_of_its_original(index, folder):
    write(folder / "scan.jpg.json", takeout("Mine"))
    index.add(folder)
    write(folder / "copy.jpg", unique(3))
    index.add(folder)
    assert (hit(index, "copy").fields, hit(index, "copy").taken) == ({}, None)


def test_an_older_index_catches_up_without_embedding(index, folder, embedded):
    upload, item = index.upload(described(4), "up.jpg"), Item("item", described(5), {"sku": "A"}, version="1")
    index.add(item)
    forget_metadata(index)
    embedded.clear()
    assert index.add([item, folder]) == Report(updated=3, unchanged=2)
    assert [index.get(id).fields["city"] for id in (upload.id, "item", hit(index).id)] == ["Skagen"] * 3
    assert (index.add([item, folder]), embedded) == (Report(unchanged=4), [])


def test_a_table_goes_before_the_file_and_reads_dates_by_their_column(index, folder):
    table = folder / "t.csv"
    table.write_text("image;Caption;Taken;sold\na.jpg;Ours;03/04/1961;2019\nscan.jpg;;25/12/1970;3 June 2024\n")
    assert index.add(folder, metadata=table) == Report(updated=2, unchanged=1)
    assert (hit(index).fields["caption"], hit(index).taken) == ("Ours", "1961-04-03T00:00:00")
    ranges = [{"min": "2024-06"}, {"max": "2020-01-31"}, {"min": 2019}, {"min": "2019-02", "max": 2023}]
    assert [names(index, where={"sold": each}) for each in ranges] == [["scan"], ["a"], ["a", "scan"], []]
    table.write_text("image,caption,taken\na.jpg,,03/04/1961\n")
    (skipped,) = index.add(folder, metadata=table).skipped
    assert "the day or the month first" in skipped.reason
    assert (hit(index).fields["caption"], hit(index).taken) == ("The harbour", "2019-07-01T12:00:00")


def test_a_table_gives_a_position_or_says_why_not(index, folder):
    table = write(folder / "t.csv", b"image;latitude;longitude\nscan.jpg;-33,92;18,42\na.jpg;north;1\n")
    (skipped,) = index.add(metadata=table).skipped
    assert (skipped.path, hit(index, "scan").fields["city"]) == ("'north' under 'latitude' in t.csv", "Cape Town")


def test_a_correction_outlasts_indexing_until_something_new_is_said(index, folder, plain, tmp_path):
    table = write(folder / "t.csv", b"image,caption\na.jpg,From the table\n")
    index.add(folder, metadata=table)
    assert index.edit(folder / "a.jpg", {"Caption": "Mine", "city": None}, taken=1961) == Report(updated=1)
    write(folder / "a.jpg", described(1, "Edited in the file"))
    index.add(folder, metadata=table)
    index.copy_to(copy := Index(tmp_path / "copy", plain))
    for each in (hit(index), hit(copy)):
        assert (each.fields["caption"], "city" in each.fields, each.taken) == ("Mine", False, "1961-01-01T00:00:00")
    index.edit(hit(index).id, reset=["caption", "city", "taken"])
    assert (hit(index).fields, hit(index).taken) == ({"caption": "From the table", **SKAGEN}, "2019-07-01T12:00:00")
    index.edit(hit(index).id, {"caption": "Mine again"})
    index.add(metadata=write(table, b"image,caption\na.jpg,Newer\n"))
    assert hit(index).fields["caption"] == "Newer"


def test_an_app_that_repeats_itself_does_not_undo_a_correction(index):
    item = Item("a", unique(7), {"Price": 5, "sku": "A"})
    index.add(item)
    index.edit("a", {"price": 4, "note": "checked"})
    index.add(item)
    assert index.get("a").fields == {"price": 4, "sku": "A", "note": "checked"}


def test_a_corrected_position_moves_the_place(index):
    index.edit(hit(index).id, {"latitude": 48.857, "longitude": 2.352})
    assert (hit(index).fields["city"], names(index, near="Paris"), names(index, near="Skagen")) == ("Paris", ["a"], [])
    index.edit(hit(index).id, {"latitude": None, "longitude": None})
    assert (hit(index).fields, names(index, near="Paris")) == ({"caption": "The harbour"}, [])


@pytest.mark.parametrize(
    "arguments", [{}, {"taken": "soon"}, {"taken": "01/02/2024"}, {"fields": {"latitude": 91}}, {"fields": {"": "x"}}]
)
def test_an_edit_that_makes_no_sense_changes_nothing(index, folder, arguments):
    before = list(index.images())
    with pytest.raises(CrosslensError):
        index.edit(folder, **arguments)
    with pytest.raises(CrosslensError, match=r"no image with the id or path 'b\.jpg'"):
        index.edit([folder, "b.jpg"], {"caption": "x"})
    assert list(index.images()) == before


def test_the_command_edits_lists_and_counts(index, folder, run, monkeypatch):
    at = ("--index", index.name)
    monkeypatch.chdir(folder)
    assert run("edit", ".", "--set", "people=Ann", "--set", "people=Bo", *at).stdout == "3 updated.\n"
    run("edit", "scan.jpg", "--set", "caption==1+1", "--unset", "people", "--taken", "June 1961", *at)
    assert run("list", "--until", 1999, *at).stdout == f"{folder}/scan.jpg\n"
    rows = list(csv.DictReader(io.StringIO(run("list", "--csv", *at).stdout)))
    assert [(row["people"], row["caption"]) for row in rows] == [
        ("Ann; Bo", ""),
        ("Ann; Bo", "The harbour"),
        ("", "'=1+1"),
    ]
    assert run("list", "--by", "People", "--json", *at).rows[0]["fields"] == {"people": {"Ann": 2, "Bo": 2}}
    assert "Skagen" in run("search", "--image", "a.jpg", "--by", "city", *at).stdout
    assert "Did you mean 'city'?" in run("list", "--by", "citty", *at, status=1).stderr


def test_http_edits_lists_and_counts(index, folder):
    api, id = client(index), hit(index).id
    edited = api.patch(f"/api/images/{id}", json={"fields": {"caption": None, "sku": "A1"}, "taken": "1961"}).json()
    assert (edited["fields"]["sku"], "caption" in edited["fields"], edited["taken"][:4]) == ("A1", False, "1961")
    assert api.patch(f"/api/images/{folder}", json={"taken": "1961"}).status_code == 404
    assert api.patch(f"/api/images/{id}", json={"taken": "soon"}).status_code == 400
    assert [json.loads(line)["id"] for line in api.get("/api/list?near=Skagen&radius=5km").text.splitlines()] == [id]
    assert api.get("/api/list?format=csv").text.count("\r\n") == 4
    assert api.get("/api/list?since=soon").status_code == 400
    assert api.get("/api/facets?by=sku&by=city").json()["fields"] == {"sku": {"A1": 1}, "city": {"Skagen": 1}}


def test_a_listing_goes_past_a_thousand(either, plain):
    index, content = Index(either, plain), unique(1)
    index.add(Item(str(number), content, path=f"/p/{number:04}") for number in range(1100))
    assert [each.id for each in index.images()] == list(map(str, range(1100)))


def test_a_server_has_a_point_for_kibanas_maps(elastic, plain, folder):
    Index(elastic.url, plain).add(folder)
    bounds = {"size": 0, "aggs": {"middle": {"geo_centroid": {"field": "crosslens.position"}}}}
    middle = elastic("POST", f"{elastic.name}/_search", bounds)["aggregations"]["middle"]["location"]
    assert middle == pytest.approx({"lat": 57.72, "lon": 10.58})


def test_sidecars_are_read_from_an_s3_server(s3, bucket, plain, tmp_path):
    s3.pipe({f"{bucket}/p/a.jpg": unique(1), f"{bucket}/p/a.jpg.json": takeout("First")})
    index = Index(tmp_path, plain)
    index.add(f"{bucket}/p")
    s3.pipe(f"{bucket}/p/a.jpg.json", takeout("Second"))
    assert (index.add(f"{bucket}/p"), hit(index).fields) == (Report(updated=1), {"caption": "Second"})
