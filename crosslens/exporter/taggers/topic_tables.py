"""Φ and Θ as CSV."""

import csv
from collections.abc import Sequence
from typing import IO

from crosslens.base.arrays import Array


def write_table(file: IO[str], heading: str, rows: Sequence[str], topics: Sequence[str], table: Array) -> None:
    """Write Φ or Θ as CSV: a row for each word or image, under `heading`, and a column for each topic."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([heading, *map(_as_text, topics)])
    writer.writerows(
        [_as_text(name), *(f"{value:.6g}" for value in row)] for name, row in zip(rows, table, strict=True)
    )


def _as_text(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
