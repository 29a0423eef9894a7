"""Tables that name images, as people save them: CSV with any usual separator, TSV, or JSON Lines."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from crosslens.errors import InputError, reason

_IMAGE_COLUMNS = ("image", "imagepath", "imagefile", "imagename", "filepath", "filename", "file", "path", "photo")
_NEXT_ROW = re.compile(r"\n\S+\.(jpe?g|png|webp|gif|tiff?|bmp|avif|heic)[,;\t|]", re.I)
_MOST_TITLE_ROWS = 50


@dataclass(frozen=True)
class Row:
    image: str  # as written
    cells: dict[str, Any]  # by lower-case name; None where empty


def read_text(file: str | Path) -> str:
    try:
        text = Path(file).expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Can't read {file} ({reason(error)}). Check the path.") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{file} isn't UTF-8 text. Save it again as 'CSV UTF-8' or plain UTF-8.")
    return text


def read_table(file: Path) -> list[Row]:
    text = read_text(file)
    rows = []
    is_json = file.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*\{)", text)
    for line, cells in _json_rows(file, text) if is_json else _csv_rows(file, text):
        cells = {" ".join(name.lower().split()): _clean(value) for name, value in cells.items()}
        if any(value is not None for value in cells.values()):
            if not isinstance(image := cells.pop(_image_column(list(cells)) or "", None), str):
                raise InputError(f"{file}, line {line}: the row names no image. Fill in its 'image', or delete it.")
            rows.append(Row(image, {n: v.replace("\xa0", " ") if isinstance(v, str) else v for n, v in cells.items()}))
    return rows


def locate(image: str, folders: Sequence[str | os.PathLike[str]]) -> str | None:
    """The file that a row names, in the first of the folders to have it."""
    spellings = (image, os.path.expanduser(image.replace("\\", "/")))
    return next(filter(os.path.isfile, (os.path.join(folder, each) for folder in folders for each in spellings)), None)


def _clean(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


def _image_column(names: Sequence[str]) -> str | None:
    plain = {re.sub(r"[\W_]", "", name.lower()): name for name in names}
    return next((plain[name] for name in _IMAGE_COLUMNS if name in plain), None)


def _json_rows(file: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Objects one after another, or in a list."""
    decoder, space, place, line = json.JSONDecoder(), re.compile(r"\s*"), 0, 1
    while (start := space.match(text, place).end()) < len(text):  # type: ignore[union-attr]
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


def _csv_rows(file: Path, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    separator, above, header = _find_header(file, text)
    named = [name.lower() for name in header if name]
    if len(set(named)) < len(named):
        raise InputError(f"{file} has two columns named {max(named, key=named.count)!r}. Rename one.")
    reader = _reader(text, separator)
    line = above + 2
    try:
        for cells in islice(reader, above + 1, None):
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise InputError(
                    f"{file}, line {line}: {len(cells)} cells under {len(header)} headings. "
                    f"Put quotes around text that contains {separator!r}."
                )
            if any(_NEXT_ROW.search(cell) for cell in cells):
                raise InputError(f"{file}, line {line}: a quote isn't closed, and swallows the rows below. Close it.")
            if cells[: len(header)] != header:  # joined files repeat it
                yield line, {name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name}
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {line}: {reason(error)}. Look for a quote that isn't closed.") from error


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _find_header(file: Path, text: str) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header: the widest row that has an image column."""
    found = []
    for separator in ",\t;|":
        for above, cells in enumerate(islice(_reader(text[:100_000], separator), _MOST_TITLE_ROWS)):
            names = [cell.strip() for cell in cells]
            while names and not names[-1]:
                names.pop()
            if _image_column(names):
                found.append((separator, above, names))
    if not found:
        raise InputError(f"{file} has no column named 'image'. Add a header row, such as: image,caption")
    return max(found, key=lambda each: len(each[2]))
