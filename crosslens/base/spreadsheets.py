"""Text on its way into a spreadsheet."""

import re

_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")


def as_inert_text(cell: str) -> str:
    """A cell that a spreadsheet won't run as a formula."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
