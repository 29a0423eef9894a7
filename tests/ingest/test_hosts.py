"""One folder seen from several hosts, and several folders under one path."""

import os
import platform
import shutil

import pytest

from crosslens import Index, Report
from crosslens.ingest import items
from tests.pictures import unique, write


def test_two_hosts_on_one_share_keep_one_record_of_an_edited_file(library):
    for step, host in enumerate("baab", 10):
        write(library.folder / "1.jpg", unique(step))
        assert library.index.add(library.folder, source=host) == Report(updated=1, unchanged=3)
    assert library.shown() == library.captions


def test_hosts_that_are_known_to_share_a_folder_still_do_when_all_of_it_changes(library):
    library.index.add(library.folder, source="b")
    for number, name in enumerate(library.captions, 10):
        write(library.folder / name, unique(number))
    assert library.index.add(library.folder, source="b") == Report(updated=4)


def test_hosts_with_other_files_under_one_path_leave_each_other_alone(library):
    """They have one file in common, as they might a logo."""
    shutil.rmtree(library.folder)
    for number, name in ((1, "1.jpg"), (8, "2.jpg"), (9, "own.jpg")):
        write(library.folder / name, unique(number))
    assert library.index.add(library.folder, source="b", prune=True) == Report(added=2, unchanged=1)
    assert sorted(filter(None, (hit.fields.get("caption") for hit in library.index.browse(10)))) == sorted(
        library.captions.values()
    )


@pytest.mark.parametrize("with_the_photos", [False, True])
def test_a_copy_on_another_host_follows_its_folders(library, monkeypatch, with_the_photos):
    monkeypatch.setattr(platform, "node", lambda: "another host")
    copy = Index(f"{library.index.name}-copy")
    library.index.copy_to(copy)
    if with_the_photos:
        os.rename(library.folder, library.folder.with_name("old"))
        shutil.copytree(library.folder.with_name("old"), library.folder, copy_function=shutil.copy)
        assert copy.add(library.folder) == Report(unchanged=4)
    with monkeypatch.context() as patch:
        patch.delattr(items, "read_file")
        assert copy.add(library.folder) == Report(unchanged=4)
    write(library.folder / "1.jpg", unique(9))
    (library.folder / "2.jpg").unlink()
    assert copy.add(library.folder, prune=True) == Report(updated=1, unchanged=2, removed=1)
    assert library.shown(copy) == {"1.jpg": "one", "trip/3.jpg": "three", "private/4.jpg": "four"}
