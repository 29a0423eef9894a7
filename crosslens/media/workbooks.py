"""The cells of an Excel workbook, as the text that they show."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

import openpyxl

from crosslens.errors import InputError, reason

MOST_UNPACKED_BYTES = 2**30
_UNSAVED_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")  # a number format such as 00000 or 0.00


def read_sheets(file: Path, content: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    """By the name of each visible sheet, its rows with their numbers. A formula gives its last saved value."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(each.file_size for each in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MOST_UNPACKED_BYTES // 2**30} GiB")
        sheets = [archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if any(map(_UNSAVED_FORMULA.search, sheets)):
            raise ValueError("a formula in it has never been calculated; open it in a spreadsheet")
        is_streamed = not any(b"mergeCell " in sheet for sheet in sheets)  # a stream knows nothing of merged cells
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles and charts
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=is_streamed, data_only=True)
            with closing(workbook):
                visible = (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible")
                return {sheet.title: _rows(sheet, is_streamed) for sheet in visible}
    except Exception as error:  # of zipfile, the XML parser or openpyxl
        raise InputError(
            f"Can't read {file} as an .xlsx workbook ({reason(error)}). Save it as 'CSV UTF-8'."
        ) from error


def _rows(sheet: Any, is_streamed: bool) -> list[tuple[int, list[str]]]:
    """A cell that is merged with those below it speaks for each of their rows."""
    if is_streamed:
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    rows = {number: [_text(cell) for cell in row] for number, row in enumerate(sheet.iter_rows(), 1) if row}
    for merged in () if is_streamed else sheet.merged_cells.ranges:
        for number in range(merged.min_row + 1, merged.max_row + 1):
            rows[number][merged.min_col - 1] = rows[merged.min_row][merged.min_col - 1]
    return list(rows.items())


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    return "" if value is None else str(value).strip()


def _number(value: float, number_format: str | None) -> str:
    """A number with the zeros that its format adds, as in `01234` and `49.90`, but never rounded."""
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    fixed = _FIXED_DIGITS.fullmatch(number_format or "")
    if not fixed:
        return plain
    decimals = len(fixed[2] or "")
    shown = f"{value:0{len(fixed[0])}.{decimals}f}"
    return shown if float(shown) == float(plain) else plain
