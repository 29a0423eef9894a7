"""Progress bars, on a terminal only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def on_terminal() -> bool:
    """Whether stderr is a terminal, where a person would see a progress bar."""
    return sys.stderr is not None and sys.stderr.isatty()


def progress(steps: Iterable[T], doing: str, unit: str, total: int | None = None) -> Iterable[T]:
    """The same steps, with a bar on stderr that shows their rate and the time left. It appears after half a second."""
    if not on_terminal():
        return steps
    from tqdm import tqdm

    return tqdm(steps, doing, total=total, unit=f" {unit}", delay=0.5, leave=False, smoothing=0.02)
