import errno
import os
import queue
import shutil
import threading
from pathlib import Path

import pytest

from crosslens import Index
from crosslens.ingest import watching
from crosslens.ingest.items import Report
from tests.pictures import draw, encoded, jpeg, save, unique, write


@pytest.fixture
def watch():
    """Starts watching, and returns a function that waits for the next report of a change."""
    stop, threads = threading.Event(), []

    def start(index, folder, **options):
        changes = queue.Queue()

        def run():
            for report in index.watch(folder, stop, **options):
                report.unchanged = 0
                if report != Report():
                    changes.put(report)

        threads.append(threading.Thread(target=run))
        threads[-1].start()
        return lambda timeout=60: changes.get(timeout=timeout)

    yield start
    stop.set()
    for thread in threads:
        thread.join()


def held(index):
    return sorted(Path(hit.path).name for hit in index.browse(100))


def test_it_catches_up_then_follows_arrivals_moves_and_deletions(target, tiny, watch, tmp_path, embedded):
    folder = save(tmp_path / "photos/old.jpg").parent
    (table := tmp_path / "captions.csv").write_text("image,caption\nphotos/old.jpg,Mine")
    (index := Index(target, tiny)).add(folder, metadata=table)
    save(folder / "missed.jpg", "blue")
    change = watch(index, folder, prune=True, exclude="private/")
    assert change() == Report(added=1)
    save(folder / "private/a.jpg", "green"), save(folder / ".hidden.jpg", "green")
    save(tmp_path / "batch/deep/new.jpg", "yellow").parents[1].rename(folder / "batch")
    assert change() == Report(added=1)
    embedded.clear()
    (folder / "old.jpg").rename(folder / "batch/renamed.jpg")
    assert (change(), embedded) == (Report(moved=1), [])
    assert index.search("Mine", 1)[0].fields == {"caption": "Mine"}
    shutil.rmtree(folder / "batch/deep")
    assert change() == Report(removed=1)
    assert held(index) == ["missed.jpg", "renamed.jpg"]


@pytest.mark.parametrize(("format", "set_aside"), [("JPEG", False), ("JPEG", True), ("PNG", False)])
def test_a_file_waits_until_it_is_whole(tiny, watch, tmp_path, format, set_aside, embedded):
    folder, content = save(tmp_path / "photos/first.jpg").parent, encoded(draw("blue", size=(1600, 1200)), format)
    (change := watch(index := Index(tmp_path / "index", tiny), folder))()
    with (folder / "slow.jpg").open("wb", buffering=0) as file:
        file.truncate(len(content) * set_aside)
        file.write(content[: len(content) // 2])
        with pytest.raises(queue.Empty):
            change(4 * watching.QUIET)
        file.write(content[len(content) // 2 :])
    assert (change(), len(embedded), held(index)) == (Report(added=1), 2, ["first.jpg", "slow.jpg"])


def test_a_damaged_file_is_reported_in_the_end_and_a_lost_folder_loses_nothing(tiny, watch, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "PATIENCE", 0.6)
    monkeypatch.setattr(watching, "_RETRY", 0.1)
    folder = save(tmp_path / "photos/first.jpg").parent
    (change := watch(index := Index(tmp_path / "index", tiny), folder))()
    (folder / "bad.jpg").write_text("no image")
    assert [os.path.basename(each.path) for each in change().skipped] == ["bad.jpg"]
    away = folder.rename(tmp_path / "away")
    (away / "bad.jpg").write_bytes(jpeg("blue"))
    with pytest.raises(queue.Empty):
        change(0.7)
    away.rename(folder)
    assert (change(), held(index)) == (Report(added=1), ["bad.jpg", "first.jpg"])


@pytest.mark.parametrize("prune", [None, True])
def test_an_editors_save_and_a_file_put_back_keep_their_fields(library, watch, prune):
    library.move("1.jpg", "first.jpg")
    change = watch(library.index, library.folder, prune=prune)
    assert change() == Report(moved=1)
    leaves = prune or not library.index.store.keeps_gone_files
    for content in (unique(9), unique(9)):
        library.move("2.jpg", "2.jpg~")
        write(library.folder / "sign.jpg", unique(os.urandom(8)))
        seen = change()
        while leaves and not seen.removed:
            seen = change()
        write(library.folder / "2.jpg", content)
        write(library.folder / "sign.jpg", unique(os.urandom(8)))
        change()
        while "2.jpg" not in library.shown():
            change()
        assert library.shown()["2.jpg"] == "two"


def test_it_goes_on_after_the_disk_was_full(plain, watch, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_RETRY", 0.1)
    folder, faults = save(tmp_path / "photos/first.jpg").parent, queue.Queue()
    change = watch(Index(tmp_path / "index", plain), folder, on_fault=faults.put)
    assert (change(), faults.get(timeout=60)) == (Report(added=1), None)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        save(folder / "second.jpg", "blue")
        assert "No space left" in next(filter(None, iter(lambda: faults.get(timeout=60), "never")))
    assert change() == Report(added=1)
    assert list(faults.queue)[-1] is None


def test_a_sidecar_that_comes_or_goes_is_heard(plain, watch, tmp_path):
    folder, index = write(tmp_path / "P/a.jpg", unique(1)).parent, Index(tmp_path / "index", plain)
    change = watch(index, folder)
    assert change() == Report(added=1)
    write(tmp_path / "new", b'{"description": "Hers", "photoTakenTime": {}}').rename(folder / "a.jpg.json")
    assert (change(), index.browse()[0].fields) == (Report(updated=1), {"caption": "Hers"})
    (folder / "a.jpg.json").unlink()
    assert (change(), index.browse()[0].fields) == (Report(updated=1), {})
