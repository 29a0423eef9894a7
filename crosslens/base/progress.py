"""Progress bars, on a terminal only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def progress(steps: Iterable[T], doing: str, unit: str, total: int | None = None) -> Iterable[T]:
    """`steps`, with their rate and the time left on stderr once they have taken half a second."""
    if not on_terminal():
        return steps
    from tqdm import tqdm

    return tqdm(steps, doing, total=total, unit=f" {unit}", delay=0.5, leave=False, smoothing=0.02)
