"""What people say stays with the picture."""

import shutil

import pytest

from crosslens import Index, Item, Report
from crosslens.ingest.writer import Writer
from tests.pictures import unique, write

OTHERS = {"trip/3.jpg": "three", "private/4.jpg": "four"}


def test_shifted_names_keep_their_captions_and_links(library, embedded):
    ids = [library.id_of("1.jpg"), library.id_of("2.jpg")]
    library.move("2.jpg", "3.jpg")
    library.move("1.jpg", "2.jpg")
    write(library.folder / "1.jpg", unique(9))
    assert library.index.add(library.folder) == Report(added=1, moved=2, unchanged=2)
    assert library.shown() == {"1.jpg": None, "2.jpg": "one", "3.jpg": "two", **OTHERS}
    assert ([library.id_of("2.jpg"), library.id_of("3.jpg")], len(embedded)) == (ids, 1)


def test_a_new_rating_and_a_new_name_at_once(library):
    write(library.folder / "1.jpg", unique(2, rating=5))
    write(library.folder / "best.jpg", unique(1, rating=4))
    (library.folder / "2.jpg").unlink()
    assert library.index.add(library.folder) == Report(moved=2, unchanged=2)
    assert library.shown() == {"1.jpg": "two", "best.jpg": "one", **OTHERS}


def test_a_folder_that_was_away_comes_back_with_its_captions(library, tmp_path):
    id, keeps = library.id_of("trip/3.jpg"), library.index.store.keeps_gone_files
    (library.folder / "trip").rename(tmp_path / "away")
    library.index.add(library.folder)
    assert ("trip/3.jpg" in library.shown(), library.index.status()["waiting"]) == (keeps, not keeps)
    (tmp_path / "away").rename(library.folder / "trip")
    library.index.add(library.folder)
    assert (library.shown(), library.id_of("trip/3.jpg")) == (library.captions, id)
    assert library.index.status()["waiting"] == 0


@pytest.mark.parametrize("order", [("P", "Q"), ("Q", "P")])
def test_a_move_to_another_folder_that_is_indexed_in_its_turn(library, order):
    id = library.id_of("1.jpg")
    library.move("1.jpg", "../Q/renamed.jpg")
    library.move("2.jpg", "1.jpg")
    for name in order:
        library.index.add(library.folder.parent / name)
    assert library.shown() == {"../Q/renamed.jpg": "one", "1.jpg": "two", **OTHERS}
    assert library.index.get(id).path.endswith("Q/renamed.jpg")


def test_an_editor_that_puts_the_old_file_aside_first(library):
    library.move("2.jpg", "2.jpg~")
    library.index.add(library.folder)
    write(library.folder / "2.jpg", unique(9))
    library.index.add(library.folder)
    assert library.shown() == library.captions
    library.move("2.jpg~", "original.jpg")
    library.index.add(library.folder)
    assert library.shown() == library.captions | {"original.jpg": "two"}


def test_a_picture_that_another_is_moved_over_waits(library):
    library.move("1.jpg", "2.jpg")
    assert library.index.add(library.folder) == Report(moved=1, unchanged=2, removed=1)
    assert library.shown() == {"2.jpg": "one", **OTHERS}
    write(library.folder / "found.jpg", unique(2))
    library.index.add(library.folder)
    assert library.shown() == {"2.jpg": "one", "found.jpg": "two", **OTHERS}


def test_a_move_in_two_steps(library):
    shutil.copy(library.folder / "1.jpg", library.folder / "copy.jpg")
    library.index.add(library.folder)
    assert library.shown()["copy.jpg"] is None
    (library.folder / "1.jpg").unlink()
    library.index.add(library.folder, prune=True)
    assert library.shown() == {"copy.jpg": "one", "2.jpg": "two", **OTHERS}


def test_a_picture_that_turns_up_has_what_was_said_before_a_stranger_took_its_name(library):
    library.move("1.jpg", "../Q/1.jpg")
    write(library.folder / "1.jpg", unique(9))
    library.table.write_text("image,caption\nP/1.jpg,nine\n")
    library.index.add(library.folder, metadata=library.table)
    library.index.add(library.folder.parent / "Q")
    assert library.shown() == library.captions | {"1.jpg": "nine", "../Q/1.jpg": "one"}


def test_a_move_that_leaves_a_link_behind(library):
    library.move("1.jpg", "new.jpg")
    (library.folder / "1.jpg").symlink_to("new.jpg")
    assert library.index.add(library.folder) == Report(moved=1, unchanged=3)
    assert library.shown() == {"new.jpg": "one", "2.jpg": "two", **OTHERS}


def test_only_prune_and_delete_forget(library, tmp_path):
    for name in ("1.jpg", "2.jpg"):
        (library.folder / name).rename(tmp_path / name)
    library.index.add(library.folder)
    assert library.index.delete(library.folder / "1.jpg") == 1
    (tmp_path / "1.jpg").rename(library.folder / "1.jpg")
    library.index.add(library.folder, prune=True)
    (tmp_path / "2.jpg").rename(library.folder / "2.jpg")
    library.index.add(library.folder)
    assert library.shown() == {"1.jpg": None, "2.jpg": None, **OTHERS}


def test_each_of_many_copies_follows_its_own(either, plain, tmp_path):
    skus = [f"sku{number}" for number in range(300)]
    for sku in skus:
        write(tmp_path / "old" / sku / "main.jpg", unique(0))
    (tmp_path / "old/t.csv").write_text("\n".join(["image,sku", *(f"{sku}/main.jpg,{sku}" for sku in skus)]))
    index = Index(either, plain)
    index.add(tmp_path / "old", metadata=tmp_path / "old/t.csv")
    assert index.add((tmp_path / "old").rename(tmp_path / "new")) == Report(moved=300)
    assert all(hit.path.endswith(f"/new/{hit.fields['sku']}/main.jpg") for hit in index.browse(300))


@pytest.mark.parametrize("writes", range(1, 4))
def test_a_run_that_dies_between_its_writes_loses_nothing(library, monkeypatch, writes):
    library.move("1.jpg", "x.jpg")
    library.move("2.jpg", "1.jpg")
    library.move("trip/3.jpg", "2.jpg")
    library.move("private/4.jpg", "trip/3.jpg")
    upsert, calls = Writer.upsert, []

    def dying(writer, records):
        calls.append(upsert(writer, records))
        if len(calls) == writes:
            raise KeyboardInterrupt
        return calls[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("crosslens.ingest.pipeline._COMMIT_EVERY", 1)
        patch.setattr(Writer, "upsert", dying)
        library.index.add(library.folder)
    library.index.store.refresh()
    library.index.add(library.folder, prune=True)
    assert library.shown() == {"x.jpg": "one", "1.jpg": "two", "2.jpg": "three", "trip/3.jpg": "four"}


def test_a_caption_that_another_writer_gives_meanwhile_is_kept(library, monkeypatch):
    id, upsert = library.id_of("1.jpg"), Writer.upsert
    library.table.write_text("image,sku\nP/1.jpg,A1\n")

    def overtaken(writer, records):
        monkeypatch.setattr(Writer, "upsert", upsert)
        library.table.write_text("image,price\nP/1.jpg,5\n")
        Index(library.index.name).add(metadata=library.table)
        return upsert(writer, records)

    monkeypatch.setattr(Writer, "upsert", overtaken)
    assert library.index.add(metadata=library.table) == Report(updated=1)
    assert library.index.get(id).fields == {"caption": "one", "sku": "A1", "price": "5"}


def test_an_apps_item_is_no_file_of_the_folder(library):
    library.index.add(Item("app", library.folder / "1.jpg", {"sku": "A1"}))
    library.move("1.jpg", "moved.jpg")
    library.index.add(library.folder, prune=True)
    assert (library.index.get("app").fields, library.shown()["moved.jpg"]) == ({"sku": "A1"}, "one")


def test_folders_may_lie_very_deep(plain, tmp_path):
    folder = tmp_path / "P"
    folder.mkdir()
    for _ in range(1500):
        folder /= "d"
        folder.mkdir()
    (folder / "a.jpg").write_bytes(unique(1))
    try:
        index = Index(tmp_path / "index", plain)
        assert index.add(tmp_path / "P", exclude="private/") == Report(added=1)
    finally:  # shutil.rmtree would recurse
        (folder / "a.jpg").unlink()
        while folder != tmp_path:
            folder.rmdir()
            folder = folder.parent
