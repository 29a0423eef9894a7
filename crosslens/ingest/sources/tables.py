"""A table of captions and other fields, as what it says of each image."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crosslens.base.dates import day_comes_first
from crosslens.base.numbers import as_text, parse_number, readings_of
from crosslens.base.paths import is_url, real_path
from crosslens.base.phrases import first_few
from crosslens.errors import InputError
from crosslens.ingest.items import Skipped, checked_fields
from crosslens.ingest.sources.buckets import BucketPrefix
from crosslens.media.tables import Row, locate, read_table
from crosslens.store.record import DAY_FIRST, MONTH_FIRST, Said
from crosslens.store.searchable import POSITION, date_of


@dataclass(frozen=True)
class Table:
    """What a table says of each image, in which an empty cell is None, and the rows that name no file."""

    said: dict[str, Said] = field(default_factory=dict)  # by the image's real path, or its URL
    skipped: list[Skipped] = field(default_factory=list)
    named: list[str] = field(default_factory=list)  # the files as absolute paths, with their links unresolved


def read_fields(file: Path, folders: Sequence[str], buckets: Sequence[BucketPrefix]) -> Table:
    """Read a table whose images lie beside it, in one of the folders or buckets, or as seen from the working folder.

    Where several rows give an image different values, such as five captions, the field is the list of them.
    """
    rows = read_table(file)
    places = list(dict.fromkeys([str(file.parent), *folders, os.curdir, *map(os.path.dirname, folders)]))
    named = {image: _locate(image, places, buckets) for image in dict.fromkeys(row.image for row in rows)}
    paths = {image: real_path(path) if path and not is_url(path) else path for image, path in named.items()}
    missing = [image for image, path in paths.items() if path is None]
    if missing and len(missing) == len(paths):
        raise InputError(
            f"None of the {len(missing)} images in {file} exists ({first_few(missing)}). "
            "Give paths relative to the table or to the indexed folder."
        )
    rows_by_path = defaultdict(list)
    for row in rows:
        rows_by_path[paths[row.image]].append(row)
    conventions = _decimal_marks(rows) | _date_orders(rows)
    return Table(
        {path: _said(own, conventions, path) for path, own in rows_by_path.items() if path},
        [Skipped(image, f"named in {file.name}, but there is no such file") for image in missing]
        + list(_unread_cells(file, rows, conventions)),
        list(dict.fromkeys(map(_as_named, filter(None, named.values())))),
    )


def _locate(image: str, folders: Sequence[str], buckets: Sequence[BucketPrefix]) -> str | None:
    url = next(filter(None, (bucket.locate(image) for bucket in buckets)), None)
    path = None if url else locate(image, folders)
    return os.path.join(os.getcwd(), path) if path else url


def _as_named(path: str) -> str:
    """A path without `.` and `..`, which after a link can't simply be cut out."""
    return real_path(path) if os.pardir in path.split(os.sep) else os.path.normpath(path)


def _said(rows: Sequence[Row], of_columns: dict[str, str], path: str) -> Said:
    distinct: dict[str, dict[object, Any]] = {}  # each field's values, by something that can be hashed
    for row in rows:
        for name, value in row.cells.items():
            values = distinct.setdefault(name, {})
            if value is not None:
                values[value if isinstance(value, str) else (json.dumps(value),)] = value
    fields = {
        name: list(values.values()) if len(values) > 1 else next(iter(values.values()), None)
        for name, values in distinct.items()
    }
    checked_fields({name: value for name, value in fields.items() if value is not None}, path)
    conventions = {
        name: convention
        for name, convention in of_columns.items()
        if any(isinstance(cell, str) and _depends_on(cell, convention) for cell in distinct.get(name, ()))
    }
    return Said(fields, conventions)


def _depends_on(cell: str, convention: str) -> bool:
    if convention in (DAY_FIRST, MONTH_FIRST):
        return date_of(cell, convention) != date_of(cell, None)
    return parse_number(cell, convention) != parse_number(cell)


def _date_orders(rows: Sequence[Row]) -> dict[str, str]:
    """By column, whether its dates have the day or the month first, where some of them tell."""
    columns = defaultdict(set)
    for row in rows:
        for name, cell in row.cells.items():
            if isinstance(cell, str) and cell[:1].isdigit():
                columns[name].add(cell)
    orders = {name: day_comes_first(cells) for name, cells in columns.items()}
    return {name: DAY_FIRST if is_so else MONTH_FIRST for name, is_so in orders.items() if is_so is not None}


def _unread_cells(file: Path, rows: Sequence[Row], conventions: dict[str, str]) -> Iterator[Skipped]:
    """A message for each column that gives the date or the position, about its cells that can't be read as such."""
    for name in ("taken", *POSITION):
        cells = dict.fromkeys(as_text(row.cells[name]) for row in rows if row.cells.get(name) is not None)
        if name == "taken":
            unread = [cell for cell in cells if not date_of(cell, conventions.get(name))]
            why = "no date, or one that may have the day or the month first. Write 1961, 1961-06 or 1961-06-30"
        else:
            unread, why = [cell for cell in cells if parse_number(cell) is None], "no number. Write it as -33.92"
        if unread:
            yield Skipped(f"{first_few([f'{cell!r:.40}' for cell in unread])} under {name!r} in {file.name}", why)


def _decimal_marks(rows: Sequence[Row]) -> dict[str, str]:
    """By column, its decimal mark, where some of its numbers fit only one and none fits only the other."""
    evidence: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for name, cell in row.cells.items():
            if isinstance(cell, str) and ("." in cell or "," in cell):
                readings = readings_of(cell)
                if len(readings) == 1:
                    evidence[name].update(readings)
    return {name: min(marks) for name, marks in evidence.items() if len(marks) == 1}
