"""Φ and Θ as CSV."""

import csv
from collections.abc import Sequence
from typing import IO

from crosslens.base.arrays import Array
from crosslens.base.spreadsheets import as_inert_text


def write_table(file: IO[str], heading: str, rows: Sequence[str], topics: Sequence[str], table: Array) -> None:
    """Write Φ or Θ as CSV: a row for each word or image, under `heading`, and a column for each topic."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([heading, *map(as_inert_text, topics)])
    writer.writerows(
        [as_inert_text(name), *(f"{value:.6g}" for value in row)] for name, row in zip(rows, table, strict=True)
    )
