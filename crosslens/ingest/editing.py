"""A person's corrections to fields and dates."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from crosslens.base.dates import parse_date
from crosslens.base.numbers import as_text, parse_number
from crosslens.base.paths import PathLike
from crosslens.base.phrases import first_few
from crosslens.base.sequences import batches
from crosslens.errors import InputError
from crosslens.ingest.deleting import find_ids
from crosslens.ingest.destination import Destination
from crosslens.ingest.items import Report, checked_fields
from crosslens.ingest.pipeline import Pipeline
from crosslens.ingest.plan import with_said
from crosslens.store.protocol import Store
from crosslens.store.record import Record

_MOST_DEGREES = {"latitude": 90, "longitude": 180}


def edit(
    destination: Destination, names: Sequence[PathLike], fields: Mapping[str, Any], reset: Collection[str]
) -> Report:
    """Correct the fields of these images, and take back the corrections of those that are named in `reset`."""
    corrections, taken_back = _checked(fields), list(map(_name, reset))
    if not corrections and not taken_back:
        raise InputError("There is nothing to change. Give a field to set, a date, or a field to reset.")

    def corrected(record: Record) -> Record:
        return with_said(record, record.said.corrected(corrections, taken_back))

    pipeline = Pipeline(destination.store, destination.open_writer)
    pipeline.revise((id, corrected) for id in _ids(destination.store, names))
    pipeline.refresh()
    return pipeline.report


def _ids(store: Store, names: Sequence[PathLike]) -> list[str]:
    """The ids that the names stand for. A text that is no id is a path. Nothing is edited if one stands for none."""
    by_id = find_ids(store, names)
    by_path = find_ids(store, [Path(name) for name in names if name and not by_id[name]])
    found = {name: by_id[name] or by_path.get(Path(name), set()) for name in names}
    present = {id for ids in batches(set().union(*found.values()), 1024) for id in store.lookup(ids, ())}
    unknown = [repr(os.fspath(name)) for name in names if not name or found[name].isdisjoint(present)]
    if unknown:
        raise InputError(f"The index has no image with the id or path {first_few(unknown)}. Index it first.")
    return sorted(present)


def _name(typed: str) -> str:
    return " ".join(typed.lower().split())


def _checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as they are kept. An empty one is None."""
    said: dict[str, Any] = {_name(name): None if value in ("", []) else value for name, value in fields.items()}
    if "" in said:
        raise InputError("A field needs a name. Write it as caption=TEXT.")
    if said.get("taken") is not None:
        said["taken"] = str(said["taken"])
        if not parse_date(said["taken"]):
            raise InputError(f"{said['taken']!r:.80} isn't a date. Write 1961, 1961-06 or 1961-06-30 18:00.")
    for name in (name for name in _MOST_DEGREES if said.get(name) is not None):
        degrees = parse_number(as_text(said[name]))
        if degrees is None or abs(degrees) > _MOST_DEGREES[name]:
            raise InputError(
                f"A {name} is a number from −{_MOST_DEGREES[name]} to {_MOST_DEGREES[name]}, such as 57.72."
            )
    return checked_fields(said, "the edit")
