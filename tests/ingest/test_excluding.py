"""Excluded stays excluded."""

import base64
import json
from pathlib import Path

import pytest
import urllib3

from crosslens import CrosslensError, Index, Item, Report
from crosslens.store.embedded.codes import int8
from tests.clients import client

PUBLIC = {"1.jpg": "one", "2.jpg": "two", "trip/3.jpg": "three"}


def searched(run, library, *arguments):
    found = run("search", "--image", library.folder / "1.jpg", *arguments, *library.at, "--json")
    return sorted(Path(row["path"]).name for row in found.rows), found.stderr


def test_no_later_run_lets_it_in_until_it_is_taken_back(unindexed, run):
    library, index, secret = unindexed, unindexed.index, unindexed.folder / "private/4.jpg"
    index.add(library.folder, metadata=library.table, exclude="private/")
    (library.folder / "album").symlink_to("private")
    assert searched(run, library, library.folder)[0] == ["1.jpg", "2.jpg", "3.jpg"]
    ways_in = [library.folder.parent, secret.parent, secret, library.folder / "album", Item("a", secret)]
    reports = [index.add(each) for each in ways_in] + [index.add(metadata=library.table)]
    assert all("excludes 'private/'" in report.skipped[0].reason for report in reports[1:])
    assert library.shown() == PUBLIC
    assert index.status()["excluded"] == [{"pattern": "private/", "folder": str(library.folder)}]
    assert f"private/  {library.folder}" in run("status", *library.at).stdout
    assert str(library.folder) in run("include", "private", *library.at).stdout
    assert (index.add(library.folder).added, index.status()["excluded"]) == (1, [])


def test_a_table_alone_heeds_an_exclusion(unindexed):
    assert unindexed.index.add(metadata=unindexed.table, exclude="private/") == Report(added=3)
    unindexed.index.add(unindexed.folder)
    assert unindexed.shown() == PUBLIC


def everything_in(index):
    if "://" not in index.name:
        return b"".join(file.read_bytes() for file in Path(index.name).iterdir())
    server, _, name = index.name.rpartition("/")
    return urllib3.request("POST", f"{server}/*{name}*/_search", json={"size": 100, "_source": ["*"]}).data


def test_nothing_derived_stays_and_what_was_said_waits(library):
    id = library.id_of("private/4.jpg")
    record = library.index.store.lookup([id], ["thumbnail", "features"])[id]
    derived = [record.thumbnail, record.features.tobytes()]
    derived = (
        [*derived, int8([record.features]).tobytes()]
        if "://" not in library.index.name
        else map(base64.b64encode, derived)
    )
    traces = [each[-200:] for each in derived]
    assert all(trace in everything_in(library.index) for trace in traces)
    assert library.index.add(library.folder, exclude="private") == Report(unchanged=3, removed=1)
    assert not any(trace in everything_in(library.index) for trace in traces)
    assert (library.shown(), library.index.get(id), library.index.thumbnail(id)) == (PUBLIC, None, None)
    library.index.add(library.folder, prune=True)
    library.move("private/4.jpg", "private/renamed.jpg")
    library.index.include("private")
    library.index.add(library.folder)
    assert library.shown() == PUBLIC | {"private/renamed.jpg": "four"}


def test_a_photo_that_is_moved_into_an_excluded_folder_leaves_and_can_come_out_again(library):
    library.index.add(library.folder, exclude="private/")
    library.move("1.jpg", "private/1.jpg")
    assert library.index.add(library.folder).removed == 1
    library.move("private/4.jpg", "4.jpg")
    library.index.add(library.folder)
    assert library.shown() == {"2.jpg": "two", "trip/3.jpg": "three", "4.jpg": "four"}


def test_exclusions_follow_their_folder_when_it_moves(library):
    library.index.add(library.folder, exclude=library.folder / "private")
    library.folder = library.folder.rename(library.folder.with_name("renamed"))
    assert library.index.add(library.folder) == Report(moved=3)
    assert [each["folder"] for each in library.index.status()["excluded"]] == [str(library.folder)]


def test_exclusions_follow_a_folder_that_is_renamed_within_the_indexed_one(library):
    library.index.add(library.folder, exclude="private/")
    library.folder = library.folder.rename(library.folder.with_name("renamed"))
    assert library.index.add(library.folder.parent) == Report(moved=3)


def test_a_search_destroys_nothing_and_remembers_nothing(library, run):
    for folder in ([library.folder], []):
        assert searched(run, library, *folder, "--exclude", "private") == (["1.jpg", "2.jpg", "3.jpg"], "")
    assert (library.shown(), library.index.status()["excluded"]) == (library.captions, [])


def test_a_search_indexes_nothing_that_it_leaves_out(unindexed, run):
    unindexed.index.add(unindexed.folder / "trip")
    searched(run, unindexed, unindexed.folder, "--exclude", "private")
    assert unindexed.shown().keys() == PUBLIC.keys()


def test_either_slip_between_files_and_words_is_pointed_out(library):
    example = library.folder / "1.jpg"
    assert "use --not" in library.index.search(image=example, skip="people").notes[0]
    with pytest.raises(CrosslensError, match="looks like files"):
        library.index.search(image=example, exclude="private/")
    assert client(library.index).get("/api/search?q=dog&exclude=private/").status_code == 400


def test_taking_back_what_is_not_an_exclusion_changes_nothing(library, run):
    library.index.add(library.folder, exclude="private/")
    assert "It has 'private/'" in run("include", "privat", *library.at, status=1).stderr
    assert "by the pattern 'private/'" in run("include", library.folder / "private", *library.at, status=1).stderr
    assert len(Index(library.index.name).status()["excluded"]) == 1


def test_only_who_may_write_sees_the_exclusions(library):
    library.index.add(library.folder, exclude="private/")
    api = client(library.index, token="writer", read_token="reader")
    shown = [
        api.get("/api/status", headers={"authorization": f"Bearer {each}"}).json() for each in ("writer", "reader")
    ]
    assert ["private/" in json.dumps(each) for each in shown] == [True, False]
