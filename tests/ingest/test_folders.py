import os
import shutil

import pytest

from crosslens import CrosslensError, Index, Item
from crosslens.ingest import items
from crosslens.ingest.items import Report
from tests.pictures import jpeg, save


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate(["a.jpg", "B.JPEG", "trip/c.jpg"]):
        save(tmp_path / "photos" / name, seed=seed)
    return (tmp_path / "photos").resolve()


@pytest.fixture
def index(tmp_path, tiny, photos):
    opened = Index(tmp_path / "index", tiny)
    assert opened.add(photos) == Report(added=3)
    return opened


def paths(index, root):
    return sorted(os.path.relpath(each.path, root) for each in index.store.scan((), ["path"]))


def test_only_what_changed_is_read_and_only_new_content_embedded(target, tiny, photos, embedded, monkeypatch):
    index = Index(target, tiny)
    shutil.copy(photos / "a.jpg", photos / "twin.jpg")
    assert (index.add(photos), len(embedded)) == (Report(added=4), 3)
    with monkeypatch.context() as patch:
        patch.delattr(items, "read_file")
        assert index.add(photos) == Report(unchanged=4)
    (photos / "trip/c.jpg").rename(photos / "moved.jpg")
    shutil.copy(photos / "a.jpg", photos / "trip/copy.jpg")
    save(photos / "B.JPEG", seed=9)
    (photos / "twin.jpg").write_bytes((photos / "twin.jpg").read_bytes())
    assert index.add(photos, prune=True) == Report(added=1, updated=1, moved=1, unchanged=2)
    assert len(embedded) == 4
    (photos / "moved.jpg").unlink()
    assert index.add(photos).removed == (not index.store.keeps_gone_files)
    index.add(photos, prune=True)
    assert paths(index, photos) == ["B.JPEG", "a.jpg", "trip/copy.jpg", "twin.jpg"]


def test_an_edit_that_keeps_size_and_time_is_noticed(index, photos):
    before, content = (photos / "a.jpg").stat(), bytearray((photos / "a.jpg").read_bytes())
    content[-20] ^= 1
    (photos / "a.jpg").write_bytes(content)
    os.utime(photos / "a.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index.add(photos).updated == 1


def test_an_image_is_one_record_however_it_is_named(index, photos, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(photos)
    (photos / "loop").symlink_to(photos)
    (photos / "alias").symlink_to(photos / "trip")
    monkeypatch.chdir(photos)
    assert index.add([".", "trip", tmp_path / "link", "trip/../a.jpg", f"{photos}/"]) == Report(unchanged=3)
    assert index.add("trip") == index.add("trip/c.jpg") == Report(unchanged=1)


def test_originals_are_left_as_they_are(tmp_path, tiny, photos):
    before = {path: path.stat().st_mtime_ns for path in [photos, *photos.rglob("*")]}
    Index(tmp_path / "other", tiny).add(photos)
    assert {path: path.stat().st_mtime_ns for path in [photos, *photos.rglob("*")]} == before


def test_bad_files_are_listed_and_the_run_goes_on(index, photos):
    (photos / "empty.png").touch()
    (photos / "text.jpg").write_text("hello")
    (photos / "notes.txt").write_text("not an image")
    (photos / "dangling.jpg").symlink_to("nowhere")
    os.mkfifo(photos / "pipe.jpg")
    save(photos / os.fsdecode(b"caf\xe9.jpg"))
    for hidden in ("._a.jpg", ".thumbs/a.jpg", "@eaDir/a.jpg", "good.jpg"):
        save(photos / hidden, seed=7)
    report = index.add(photos)
    reasons = {os.path.basename(each.path): each.reason for each in report.skipped}
    assert (report.added, len(reasons)) == (2, 3)
    assert reasons["empty.png"] == "the file is empty"


def test_nothing_is_removed_from_a_folder_that_could_not_be_listed(index, photos, monkeypatch):
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: open(path) if path.endswith("trip") else scandir(path))  # noqa: SIM115
    (photos / "a.jpg").unlink()
    report = index.add(photos)
    assert (report.removed, [each.path for each in report.skipped]) == (1, [str(photos / "trip")])
    assert paths(index, photos) == ["B.JPEG", "trip/c.jpg"]


def test_an_empty_mount_point_removes_nothing_unless_asked(index, photos):
    shutil.rmtree(photos)
    photos.mkdir()
    assert "--prune" in index.add(photos).skipped[0].reason
    assert index.status()["images"] == 3
    assert index.add(photos, prune=True) == Report(removed=3)


def test_removal_keeps_to_the_listed_folder(index, photos, tmp_path):
    index.add([save(tmp_path / "photos 2/d.jpg"), save(photos / ".private/e.jpg"), Item("app", photos / "trip/c.jpg")])
    shutil.rmtree(tmp_path / "photos 2")
    shutil.rmtree(photos / "trip")
    assert index.add(photos) == Report(unchanged=2, removed=1)
    assert index.status()["images"] == 5


def test_an_interrupted_run_resumes(target, tiny, embedded):
    def uploads(fail):
        for number in range(150):
            if number == fail:
                raise KeyboardInterrupt
            yield Item(str(number), lambda number=number: jpeg(seed=number), version="1")

    with pytest.raises(KeyboardInterrupt):
        Index(target, tiny).add(uploads(fail=140))
    embedded.clear()
    report = Index(target).add(uploads(fail=None))
    assert report.unchanged >= 64
    assert report.unchanged + report.added == Index(target).status()["images"] == 150
    assert len(embedded) == report.added


def test_apps_add_replace_and_delete_by_their_own_ids(target, tiny, embedded):
    index = Index(target, tiny)
    assert index.add([Item("sku-1", jpeg(), {"price": 3, "old": 1}), Item("bad", b"?")]).added == 1
    assert index.add(Item("sku-1", jpeg(), {"price": 4}, version="v")) == Report(updated=1)
    assert index.add(Item("sku-1", lambda: 1 / 0, {"price": 5}, version="v")) == Report(updated=1)
    assert len(embedded) == 1
    assert index.add(Item("sku-1", jpeg("blue"))) == Report(updated=1)
    (hit,) = index.search(image=jpeg("blue"))
    assert (hit.id, hit.fields, hit.score) == ("sku-1", {"price": 5}, pytest.approx(1, abs=1e-3))
    assert (index.thumbnail("sku-1")[:2], index.thumbnail("none")) == (b"\xff\xd8", None)
    assert index.delete(["sku-1", "none"]) == 1
    assert index.search("anything") == []


@pytest.mark.parametrize(
    ("id", "fields"),
    [
        ("", None),
        (7, None),
        ("é" * 257, None),
        ("a", {"x": float("nan")}),
        ("a", {"x": b"?"}),
        ("a", {"x": "y" * 300_000}),
    ],
    ids=range(6),
)
def test_an_item_that_no_store_could_keep_is_refused(id, fields):
    with pytest.raises(CrosslensError):
        Item(id, b"", fields)


def test_fields_from_tables_merge_stay_and_follow_a_move(index, photos, tmp_path, embedded):
    def fields():
        return {os.path.basename(each.path): each.fields for each in index.store.scan((), ["path", "said"])}

    (table := tmp_path / "captions.csv").write_text(
        "image,caption\na.jpg,one\na.jpg,two\ntrip\\c.jpg,three\nx.jpg,four\n"
    )
    report = index.add(photos, metadata=table)
    assert (report.updated, report.unchanged, [each.path for each in report.skipped]) == (2, 1, ["x.jpg"])
    assert index.add(photos, metadata=table).unchanged == 3
    table.write_text("File Name;Price;Zip\nphotos/a.jpg;1.234,5;01234\nphotos/B.JPEG;7,0;\n")
    assert index.add(metadata=table).updated == 2
    assert not embedded
    (photos / "trip/c.jpg").rename(photos / "d.jpg")
    save(photos / "a.jpg", seed=5)
    index.add(photos)
    assert fields() == {
        "a.jpg": {"caption": ["one", "two"], "price": "1.234,5", "zip": "01234"},
        "B.JPEG": {"price": "7,0"},
        "d.jpg": {"caption": "three"},
    }


def test_a_copy_embeds_nothing_resumes_and_carries_on(target, index, photos, tmp_path, embedded):
    there = Index(target + "2")
    assert index.copy_to(there) == Report(added=3)
    assert index.copy_to(there) == there.add(photos) == Report(unchanged=3)
    there.copy_to(back := Index(tmp_path / "back"))
    assert back.search("a dog") == there.search("a dog") == index.search("a dog")
    assert back.status() | {"index": ""} == index.status() | {"index": ""}
    assert not embedded
