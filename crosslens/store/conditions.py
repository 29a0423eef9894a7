"""Filters as data. A `Where` holds conditions that must all be met, and each store translates them.

A `field` is `id`, a column of `Record`, or `fields.NAME` for one of the user's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Among:
    field: str
    values: Sequence[str]


@dataclass(frozen=True)
class Between:
    """Both ends are included. `taken` compares as ISO text, a user's field as a number."""

    field: str
    low: str | float | None = None
    high: str | float | None = None


@dataclass(frozen=True)
class Prefix:
    field: str
    text: str


@dataclass(frozen=True)
class Phrase:
    """These `words`, in this order, in the file name or in one field."""

    words: str


@dataclass(frozen=True)
class AnyOf:
    conditions: Sequence["Condition"]


@dataclass(frozen=True)
class Not:
    condition: "Condition"


@dataclass(frozen=True)
class QueryDsl:
    """For a search server only."""

    query: Mapping[str, Any]


Condition = Among | Between | Prefix | Phrase | AnyOf | Not | QueryDsl
Where = Sequence[Condition]
