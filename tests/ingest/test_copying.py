"""A backup is whole."""

import base64
import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from crosslens import CrosslensError, Index, Item, Report
from tests.clients import client
from tests.pictures import draw, encoded, unique, write

LARGE = encoded(draw(size=(800, 600)), "PNG")


def opens_whole_and_can_be_deleted(index):
    api, file = client(index), Path(index.get("up").path)
    assert file.read_bytes() == LARGE
    assert Image.open(io.BytesIO(api.get("/api/thumbnails/up?size=4096").content)).size == (800, 600)
    assert (api.delete("/api/uploads/up").status_code, file.exists()) == (204, False)


def test_a_copy_has_the_uploads_the_exclusions_and_what_waits(library, tmp_path):
    original = Path(library.index.upload(LARGE, "a.png", id="up").path)
    library.index.add(library.folder, exclude="private/")
    library.index.copy_to(Index(tmp_path / "backup"))
    original.unlink()
    restored = Index(f"{library.index.name}-restored")
    assert Index(tmp_path / "backup").copy_to(restored) == Report(added=4)
    opens_whole_and_can_be_deleted(restored)
    assert restored.add(library.folder) == Report(unchanged=3)
    restored.include("private/")
    restored.add(library.folder)
    assert library.shown(restored) == library.captions
    assert Path(Index(tmp_path / "backup").get("up").path).read_bytes() == LARGE


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_uploads_go_with_their_folder(plain, tmp_path, carry):
    with Index(tmp_path / "old", plain) as index:
        original = Path(index.upload(LARGE, "a.png", id="up").path)
    carry(tmp_path / "old", tmp_path / "new")
    index = Index(tmp_path / "new")
    assert len(index.browse(folder=tmp_path / "new/uploads")) == 1
    opens_whole_and_can_be_deleted(index)
    assert original.exists() == (carry is shutil.copytree)


def test_an_upload_whose_file_is_elsewhere_is_not_half_deleted(either, plain, tmp_path):
    file = Path(Index(either, plain, uploads=tmp_path / "kept").upload(LARGE, id="up").path)
    reply = client(Index(either)).delete("/api/uploads/up")
    assert (reply.status_code, f"--uploads {tmp_path / 'kept'}" in reply.text) == (409, True)
    (tmp_path / "kept").rename(tmp_path / "moved")
    assert Index(either, uploads=tmp_path / "moved").delete_upload("up")
    assert not (tmp_path / "moved" / file.relative_to(tmp_path / "kept")).exists()


def test_a_second_copy_follows_deletions_and_spares_the_targets_own(library):
    library.index.upload(LARGE, id="up")
    library.index.upload(unique(8), id="replaced")
    copy = Index(f"{library.index.name}-copy")
    library.index.copy_to(copy)
    files = [Path(copy.get(id).path) for id in ("up", "replaced")]
    copy.add(Item("own", unique(7)))
    library.index.delete_upload("up")
    library.index.upload(unique(9), id="replaced")
    library.index.delete(library.id_of("1.jpg"))
    report = library.index.copy_to(copy)
    assert (report.removed, report.updated, report.unchanged) == (2, 1, 3)
    assert "it keeps 1 image that the source doesn't have" in report.skipped[0].reason
    assert not any(file.exists() for file in files)
    assert library.index.copy_to(copy, prune=True) == Report(unchanged=4, removed=1)


def test_a_new_index_in_the_sources_place_takes_nothing_from_the_backup(plain, tmp_path):
    backup = Index(tmp_path / "backup")
    for id in ("first", "second"):
        shutil.rmtree(tmp_path / "index", ignore_errors=True)
        with Index(tmp_path / "index", plain) as index:
            index.upload(LARGE, id=id)
            assert index.copy_to(backup).removed == 0


def test_a_second_copy_carries_the_new_tagger(either, tiny, tmp_path):
    index, copy = Index(tmp_path / "source", tiny), Index(either)
    index.add(Item("a", unique(1)))
    index.copy_to(copy)
    (tmp_path / "words.txt").write_text("kite\n")
    index.apply(vocabulary=tmp_path / "words.txt")
    assert index.copy_to(copy) == Report(updated=1)
    assert copy.status().items() >= {"tagger": "own vocabulary", "untagged": 0}.items()
    assert index.copy_to(copy) == Report(unchanged=1)


def test_an_index_is_not_copied_onto_itself(library):
    with pytest.raises(CrosslensError, match="both the source and the target"):
        library.index.copy_to(Index(library.index.name), prune=True)


@pytest.mark.parametrize("name", ["./photos.index", "photos.index"])
def test_a_cloud_id_leaves_a_local_index_local(plain, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Index("photos.index", plain).add(Item("a", unique(1)))
    cloud_id = "name:" + base64.b64encode(b"cloud.example$cluster$kibana").decode()
    assert Index(name, cloud_id=cloud_id).name == str(tmp_path / "photos.index")
    assert Index("photos", cloud_id=cloud_id).name == "photos"


def test_a_remade_index_takes_no_field_from_the_backup(library, plain, tmp_path):
    library.index.copy_to(backup := Index(f"{library.index.name}-backup"))
    remade = Index(tmp_path / "remade", plain)
    remade.add(library.folder)
    remade.edit(library.folder / "1.jpg", {"sku": "A1"})
    (library.folder / "2.jpg").unlink()
    remade.add(library.folder)
    for _ in range(2):
        remade.copy_to(backup)
    write(library.folder / "2.jpg", unique(2))
    backup.add(library.folder)
    assert library.shown(backup) == library.captions
    assert backup.get(library.id_of("1.jpg")).fields == {"caption": "one", "sku": "A1"}


def test_a_restore_into_a_rebuilt_index_doubles_nothing(library, plain):
    library.move("1.jpg", "x.jpg")
    library.index.add(library.folder)
    rebuilt = Index(f"{library.index.name}-rebuilt", plain)
    rebuilt.add(library.folder)
    library.index.copy_to(rebuilt)
    assert library.shown(rebuilt) == library.shown()


def test_a_restore_repairs_an_uploads_file_and_the_tagger(tiny, tmp_path):
    index = Index(tmp_path / "index", tiny)
    file = Path(index.upload(LARGE, id="up").path)
    index.copy_to(backup := Index(tmp_path / "backup"))
    file.write_bytes(bytes(len(LARGE)))
    index.store.replace_parts({index.store.model().tagger: b"damaged"})
    backup.copy_to(Index(tmp_path / "index"))
    assert (file.read_bytes(), Index(tmp_path / "index").status()["tagger"]) == (LARGE, backup.status()["tagger"])
