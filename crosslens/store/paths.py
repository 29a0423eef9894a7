"""Paths as a store keeps them.

A file's name may hold bytes that aren't UTF-8. Python spells them as lone surrogates, which no store can keep.
"""

import re
from pathlib import Path

_PRIVATE = 0x10FE00  # in Unicode's last plane for private use
_TO_STORE = {0xDC00 + byte: _PRIVATE + byte for byte in range(0x80, 0x100)}
_FROM_STORE = {stored: spelled for spelled, stored in _TO_STORE.items()}


def stored(path: str) -> str:
    """The path as valid Unicode."""
    return path if path.isascii() else path.translate(_TO_STORE)


def restored(path: str) -> str:
    """The inverse of `stored`."""
    return path if path.isascii() else path.translate(_FROM_STORE)


def upload_within(uploads: Path, recorded: str) -> Path:
    """Where an upload's file belongs in a folder of uploads, wherever it was recorded: under its month and its name."""
    parts = [part for part in re.split(r"[/\\:\0]", recorded) if part.strip(".")]
    return uploads.joinpath(*parts[-2:])
