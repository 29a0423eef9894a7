"""Filters as data. A `Where` holds conditions that must all be met, and each store translates them.

A `field` is `id`, a column of `Record`, or `fields.NAME` for one of the user's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Among:
    """The field has one of these values."""

    field: str
    values: Sequence[str]


@dataclass(frozen=True)
class Between:
    """The field lies in a range, both ends included. `taken` compares as ISO text, and a user's field as a number."""

    field: str
    low: str | float | None = None
    high: str | float | None = None


@dataclass(frozen=True)
class SameNumber:
    """A user's field spells this number. A value with leading zeros, such as `007`, is a code and doesn't."""

    field: str
    number: float


@dataclass(frozen=True)
class NotANumber:
    """A user's field has a value that spells no number."""

    field: str


@dataclass(frozen=True)
class Prefix:
    """The field starts with this text."""

    field: str
    text: str


@dataclass(frozen=True)
class Has:
    """The field has some value."""

    field: str


@dataclass(frozen=True)
class Phrase:
    """These `words` stand, in this order, in the file name or in one field."""

    words: str


@dataclass(frozen=True)
class AnyOf:
    """At least one of the conditions is met."""

    conditions: Sequence["Condition"]


@dataclass(frozen=True)
class Not:
    """The condition isn't met."""

    condition: "Condition"


@dataclass(frozen=True)
class QueryDsl:
    """A user's own query in Elasticsearch's language. Only a server can run it."""

    query: Mapping[str, Any]


FieldCondition = Among | Between | SameNumber | NotANumber | Prefix | Has
Condition = FieldCondition | Phrase | AnyOf | Not | QueryDsl
Where = Sequence[Condition]
