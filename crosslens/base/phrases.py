"""Pieces of messages."""

from collections.abc import Sequence


def first_few(things: Sequence[object]) -> str:
    """Up to three of the things, as examples: `a, b, c, …`."""
    return ", ".join(map(str, things[:3])) + (", …" if len(things) > 3 else "")


def counted(count: int, noun: str) -> str:
    """`1 image`, or `1,200 images`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
