"""The results of a search."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from crosslens.store.record import Record

SHOWN = ("path", "tags", "topics", "said", "size", "width", "height", "taken")  # the columns that a hit is made of


@dataclass(frozen=True)
class Hit:
    """An image that a search found."""

    id: str  # stays the same when its file is moved or edited
    path: str | None
    score: float  # the cosine to the query
    tags: list[str]
    topics: list[str]
    exact: bool  # the query's words are in its file name, fields or tags
    fields: Mapping[str, Any] = field(default_factory=dict)
    size: int | None = None
    width: int | None = None
    height: int | None = None
    taken: str | None = None
    good: bool = True  # whether it is likely to be what the query means, and not merely the nearest there is

    @classmethod
    def of(cls, record: Record, score: float = 0.0, exact: bool = False) -> "Hit":
        """The hit for a record that was read with the `SHOWN` columns."""
        described = (record.fields, record.size, record.width, record.height, record.taken)
        return cls(record.id, record.path, score, list(record.tags), list(record.topics), exact, *described)


class Hits(list[Hit]):
    """A list of hits, with `notes` on what a filter couldn't match or had to leave out. Those are logged as well."""

    def __init__(self, hits: Iterable[Hit] = (), notes: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.notes = list(notes)
