"""The decisions of a run, with neither files nor a store."""

from crosslens import Item
from crosslens.ingest.plan import Entry, plan
from crosslens.ingest.sources.source import ListedFile, Listing
from crosslens.ingest.sync.comparison import compare
from crosslens.store.record import Record, Said

OLD = Record("a", "host", "/p/1.jpg", "v1", said=Said({"caption": "one", "sku": "A"}), sha256="first")


def planned(path="/p/1.jpg", sha256="first", old=OLD, fields=None, source="host", **amendments):
    entry = Entry(Item("a", b"", fields, version="v2", path=path), source, amendments=Said(amendments))
    ((record, effect),) = plan([(entry, Record("", sha256=sha256))], {"a": old} if old else {}).writes
    return record, effect


def test_what_was_said_outlasts_a_move_and_an_edit():
    assert [planned()[1], planned("/p/2.jpg")[1], planned(old=None)[1]] == ["unchanged", "moved", "added"]
    edited, effect = planned(sha256="second")
    assert (edited.said, edited.earlier, effect) == (OLD.said, {"first": OLD.said}, "updated")


def test_a_row_amends_and_an_items_fields_replace():
    assert planned(price="5", sku=None)[0].fields == {"caption": "one", "price": "5"}
    assert planned(fields={"price": None}, source=None)[0].fields == {"price": None}


def test_fields_that_would_pass_the_limit_together_are_refused_and_the_old_ones_stay():
    old = Record("a", said=Said({"first": "x" * 200_000}))
    result = plan([(Entry(Item("a", b""), amendments=Said({"second": "y" * 200_000})), Record(""))], {"a": old})
    assert (result.writes, "the limit is 256 KiB" in result.skipped[0].reason) == ([], True)


def test_a_listing_is_sorted_by_what_is_known_of_each_path():
    files = {path: ListedFile(path, "v1", 1) for path in ("same", "changed", "new", "theirs", "back")}
    records = [
        Record("same", "host", "same", "v1"),
        Record("displaced", "host", "same", "v0"),
        Record("changed", "host", "changed", "v0"),
        Record("theirs", "other", "theirs", "v0"),
        Record("back", "host", "back", gone_at=1.0),
        Record("gone", "host", "gone", "v1"),
        Record("not ours", "other", "gone", "v1"),
    ]
    found = compare(Listing("/p", files), records, {"host"})
    assert [record.id for _, record in found.unchanged] == ["same"]
    assert [file.path for file in found.new] == ["new", "theirs"]
    assert [file.path for file, _ in found.revisited] == ["changed", "back"]
    assert [record.id for record in found.unlisted] == ["gone"]
    assert [record.id for record in found.contested] == ["displaced", "changed", "back"]
