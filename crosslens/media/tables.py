"""Tables that name images, as people save them: CSV with any usual separator, an Excel workbook, or JSON."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from crosslens.base.paths import PathLike
from crosslens.base.phrases import first_few
from crosslens.base.text_files import decode_text, read_bytes
from crosslens.errors import InputError, reason

# The first of these that a table has names its images. exiftool writes a `SourceFile` and a `FileName`.
_IMAGE_COLUMNS = (
    *("sourcefile", "image", "imagepath", "imagefile", "imagename"),
    *("filepath", "filename", "file", "path", "photo"),
)
_SEPARATORS = ",\t;|"
_FILE_NAME = re.compile(r"\.\w{2,5}\Z")
# A line within a cell that starts like a row. A name with spaces counts unless it ends a clause of a sentence.
_NEXT_ROW = re.compile(r"\n(\S+|[^\n,;\t|]+(?!\.\w+, ))\.(jpe?g|png|webp|gif|tiff?|bmp|avif|heic)[,;\t|]", re.I)
MOST_TITLE_ROWS = 50

Line = tuple[int, list[str]]  # the number of a row's first line, and its cells
NamedCells = tuple[int, dict[str, Any]]  # the same, with the cells by their headings

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # the limit that counts is that of an image's fields


@dataclass(frozen=True)
class Row:
    """One row of a table."""

    image: str  # as written
    cells: dict[str, Any]  # by lower-case name; None where empty


@dataclass(frozen=True)
class _Header:
    """A row that may be a table's header, since one of its cells is the name of an image column."""

    line: int
    names: list[str]
    heads_files: bool  # whether the cell under that name looks like a file's name


def read_table(file: Path) -> list[Row]:
    """The rows of a table. Cells stay as they were typed."""
    rows = []
    for line, named in _named_cells(file):
        cells = {" ".join(name.lower().split()): _stripped(value) for name, value in named.items()}
        if all(value is None for value in cells.values()):
            continue
        image = cells.pop(_image_column(cells) or "", None)
        if not isinstance(image, str):
            raise InputError(f"{file}, line {line}: the row names no image. Fill in its 'image', or delete it.")
        rows.append(Row(image, {name: _plain_text(value) for name, value in cells.items()}))
    return rows


def locate(image: str, folders: Sequence[PathLike]) -> str | None:
    """The file that a row names, in the first of the folders to have it."""
    spellings = (image, os.path.expanduser(image.replace("\\", "/"))) if "\0" not in image else ()
    return next(filter(os.path.isfile, (os.path.join(folder, each) for folder in folders for each in spellings)), None)


def _named_cells(file: Path) -> Iterator[NamedCells]:
    content = read_bytes(file)
    if content.startswith(b"PK\x03\x04"):
        return _workbook_cells(file, content)
    # exiftool passes on the bytes of old tags and of file names as it finds them.
    text = decode_text(content, file, "surrogateescape" if content.startswith(b"SourceFile,") else "strict")
    is_json = file.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*\{)", text)
    return _json_cells(file, text) if is_json else _csv_cells(file, text)


def _json_cells(file: Path, text: str) -> Iterator[NamedCells]:
    """The objects of JSON Lines, or of a list."""
    decoder, not_space, place, line = json.JSONDecoder(), re.compile(r"\S|\Z"), 0, 1
    while True:
        start = next(not_space.finditer(text, place)).start()
        if start == len(text):
            return
        line += text.count("\n", place, start)
        try:
            value, place = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{file}, line {line}: not JSON ({reason(error)}). Correct it, or remove what isn't."
            ) from error
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise InputError(f"{file}, line {line}: not a JSON object. Put one object on each line.")
            yield line, row
        line += text.count("\n", start, place)


def _csv_cells(file: Path, text: str) -> Iterator[NamedCells]:
    found = [(header, mark) for mark in _SEPARATORS for header in _possible_headers(_csv_lines(text, mark))]
    if not found:
        raise _no_header(file)
    header, separator = min(found, key=lambda each: _precedence(each[0]))
    return _under_header(
        file, header, _csv_lines(text, separator), f"Put quotes around text that contains {separator!r}."
    )


def _csv_lines(text: str, separator: str) -> Iterator[Line]:
    text = _with_inner_quotes_kept(text, separator) if '"' in text else text
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _with_inner_quotes_kept(text: str, separator: str) -> str:
    """The text with a cell such as `"Sunset" by Ann` quoted as a whole, since the csv module would drop its quotes."""
    end = f"{re.escape(separator)}\\r\\n"
    cell = re.compile(rf'(?<![^{end}]) *+(?:"(?:[^"]++|"")*+" *+(?![^{end}])|("[^"{end}]*+"[^{end}]++))')
    return cell.sub(lambda found: '"{}"'.format(found[1].replace('"', '""')) if found[1] else found[0], text)


def _workbook_cells(file: Path, content: bytes) -> Iterator[NamedCells]:
    from crosslens.media.workbooks import read_sheets

    sheets = read_sheets(file, content)
    headers = {
        name: min(_possible_headers(iter(lines)), key=_precedence, default=None) for name, lines in sheets.items()
    }
    tables = {name: header for name, header in headers.items() if header}
    if not tables:
        raise _no_header(file)
    if len(tables) > 1:
        raise InputError(
            f"{file} names images on several sheets ({first_few(list(tables))}). Save one of them by itself."
        )
    ((name, header),) = tables.items()
    return _under_header(file, header, sheets[name], "Give that column a heading.")


def _possible_headers(lines: Iterator[Line]) -> Iterator[_Header]:
    filled = list(islice((line for line in lines if any(line[1])), MOST_TITLE_ROWS + 2))
    for (number, names), (_, below) in zip(filled[: MOST_TITLE_ROWS + 1], [*filled[1:], (0, [])], strict=False):
        column = _image_column(names)
        if column:
            cell_below = next(islice(below, names.index(column), None), "")
            width = max(place for place, name in enumerate(names, 1) if name)
            yield _Header(number, names[:width], bool(_FILE_NAME.search(cell_below)))


def _precedence(header: _Header) -> tuple[bool, int, int]:
    """The first row that heads files is the header, read with the separator that gives it the most columns."""
    return not header.heads_files, header.line, -len(header.names)


def _no_header(file: Path) -> InputError:
    return InputError(
        f"{file} has no column named 'image' in its first {MOST_TITLE_ROWS + 1} rows. "
        "Add a header row, such as: image,caption"
    )


def _under_header(file: Path, header: _Header, lines: Iterable[Line], advice: str) -> Iterator[NamedCells]:
    """The rows below the header. advice: what to do about a cell that has no heading."""
    names = header.names
    lower = [name.lower() for name in names if name]
    if len(set(lower)) < len(lower):
        raise InputError(f"{file} has two columns named {max(lower, key=lower.count)!r}. Rename one.")
    for line, cells in lines:
        if line <= header.line or cells[: len(names)] == names:  # joined files repeat the header
            continue
        if any(cells[len(names) :]):
            raise InputError(f"{file}, line {line}: {len(cells)} cells under {len(names)} headings. {advice}")
        if any(_NEXT_ROW.search(cell) for cell in cells):
            raise InputError(f"{file}, line {line}: a quote isn't closed, and swallows the rows below. Close it.")
        padded = chain(cells, [""] * len(names))
        columns = enumerate(zip(names, padded, strict=False), 1)  # a first one without a heading numbers the rows
        yield line, {name or f"column {place}": cell for place, (name, cell) in columns if name or (cell and place > 1)}


def _image_column(names: Iterable[str]) -> str | None:
    plain = {re.sub(r"[\W_]", "", name.lower()): name for name in names if len(name) < 40}
    return next((plain[name] for name in _IMAGE_COLUMNS if name in plain), None)


def _stripped(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


def _plain_text(value: Any) -> Any:
    """A text with ordinary spaces, and a mark in place of each byte that isn't UTF-8."""
    if not isinstance(value, str) or value.isascii():
        return value
    return re.sub("[\ud800-\udfff]", "\ufffd", value.replace("\xa0", " "))
