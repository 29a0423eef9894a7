"""A table of captions and other fields, by image."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crosslens.base.phrases import first_few
from crosslens.errors import InputError
from crosslens.ingest.buckets import Listing
from crosslens.ingest.folders import real_path
from crosslens.ingest.items import Skipped
from crosslens.ingest.syncing import Metadata
from crosslens.media.tables import Row, locate, read_table

# A decimal mark, and numbers as they are spelled with it.
_SPELLINGS = {
    ".": re.compile(r"-?(\d+|[1-9]\d{0,2}([,' \u00a0\u202f]\d{3})+)(\.\d+)?", re.ASCII),
    ",": re.compile(r"-?(\d+|[1-9]\d{0,2}([.' \u00a0\u202f]\d{3})+)(,\d+)?", re.ASCII),
}


def read_metadata(file: Path, roots: Sequence[str], listings: Sequence[Listing]) -> tuple[Metadata, list[Skipped]]:
    """Fields by path, and the rows whose image is neither beside the table nor in one of the folders or buckets.

    Where several rows give an image different values, such as five captions, the field is the list of them.
    """
    rows, folders = read_table(file), [str(file.parent), *filter(os.path.isdir, roots)]
    _respell_numbers(rows)
    found: dict[str, dict[str, list[Any]]] = {}
    missing: dict[str, None] = {}
    for row in rows:
        if (path := _locate(row.image, folders, listings)) is None:
            missing[row.image] = None
            continue
        fields = found.setdefault(path, {})
        for name, value in row.cells.items():
            if value not in (values := fields.setdefault(name, [])) and value is not None:
                values.append(value)
    if missing and not found:
        raise InputError(
            f"None of the {len(missing)} images in {file} exists ({first_few(list(missing))}). "
            "Give paths relative to the table or to the indexed folder."
        )
    metadata = {
        path: {name: values if len(values) > 1 else next(iter(values), None) for name, values in fields.items()}
        for path, fields in found.items()
    }
    return metadata, [Skipped(image, f"named in {file.name}, but there is no such file") for image in missing]


def _locate(image: str, folders: Sequence[str], listings: Sequence[Listing]) -> str | None:
    url = next(filter(None, (listing.locate(image) for listing in listings)), None)
    return url or ((path := locate(image, folders)) and real_path(path))


def _respell_numbers(rows: list[Row]) -> None:
    """Write `1.234,5` as `1234.5` in columns that hold only numbers and can be read in only one way."""
    for name in {name for row in rows for name in row.cells}:
        filled = [row.cells for row in rows if isinstance(row.cells.get(name), str)]
        marks = [mark for mark, number in _SPELLINGS.items() if all(number.fullmatch(cells[name]) for cells in filled)]
        if len(marks) == 1:
            for cells in filled:
                cells[name] = re.sub(rf"[^-\d{marks[0]}]", "", cells[name]).replace(",", ".").removesuffix(".0")
