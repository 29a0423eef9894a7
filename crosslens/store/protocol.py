"""What every store does. `tests/store/test_contract.py` holds each to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from crosslens.base.arrays import Array
from crosslens.base.identity import EncoderId, HeadId, ModelId
from crosslens.errors import ModelChangedError, StoreError, reason
from crosslens.store.conditions import Where
from crosslens.store.record import Record

T = TypeVar("T")

FORMAT = 2

Parts = Mapping[str, bytes]  # a packed tagger and head, by id
Convert = Callable[[Sequence[Record]], list[Record]]  # gives records, read with `CONVERTED`, a new model's values
MOST_COUNTED = 5000  # values of each kind
CONVERTED = ("path", "sha256", "features")
Ranking = list[tuple[Record, float]]  # with cosines, best first


@dataclass(frozen=True)
class Query:
    encoder: EncoderId
    vector: Array  # of length 1
    k: int
    head: HeadId | None = None

    def check(self, model: ModelId, name: str) -> None:
        check_model((model.encoder, model.head), (self.encoder, self.head), name)


@dataclass(frozen=True)
class Counts:
    """How many images have each value, the commonest first. `folders` are those that hold images directly."""

    images: int
    tags: dict[str, int]
    topics: dict[str, int]
    folders: dict[str, int]
    years: dict[str, int]


class Store(Protocol):
    name: str  # for messages, without secrets
    is_server: bool

    @property
    def source(self) -> str:
        """The source that this machine's files are recorded under."""

    def model(self) -> ModelId | None:
        """None where there is no index yet; until then every read finds nothing."""

    def create(self, model: ModelId, parts: Parts | None = None) -> None:
        """Make the index ready for writes. One that exists keeps its model."""

    def part(self, id: str) -> bytes:
        """A tagger or head that the index carries."""

    def lookup(self, ids: Sequence[str], columns: Sequence[str]) -> dict[str, Record]:
        """The records that exist, including those written a moment ago."""

    def scan(self, where: Where, columns: Sequence[str]) -> Iterator[Record]:
        """Every match, in bounded memory and in no order."""

    def count(self, where: Where = ()) -> int: ...

    def tally(self, where: Where) -> Counts: ...

    def newest(self, where: Where, k: int, columns: Sequence[str]) -> list[Record]:
        """By capture date, then those without one."""

    def nearest(self, query: Query, wheres: Sequence[Where], columns: Sequence[str]) -> list[Ranking]:
        """For each filter, its k matches nearest to the query. A filter applies before k does."""

    def upsert(self, records: Sequence[Record], model: ModelId) -> dict[str, str]:
        """Store whole records that were made by `model`. Returns the reason for each id that was refused."""

    def update_tags(self, records: Sequence[Record], model: ModelId) -> None:
        """Write the `TAGS` of records that were read with `sha256`, except those replaced or deleted since."""

    def delete(self, ids: Sequence[str]) -> int:
        """Returns how many existed."""

    def refresh(self) -> None:
        """Make all writes so far visible to `scan`, `count` and `nearest`."""

    def switch(self, old: ModelId, new: ModelId, parts: Parts, convert: Convert) -> None:
        """Move to a generation with another model: wholly or not at all, and keeping concurrent writes."""

    def close(self) -> None: ...


def read_model(read: Callable[[], dict[str, Any]], name: str) -> ModelId:
    """From what an index records of its format and model."""
    try:
        if (stored := read())["format"] > FORMAT:
            raise StoreError(f"The index {name} has format {stored['format']}. Upgrade crosslens to use it.")
        return ModelId.parse(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"The index {name} is damaged ({reason(error)}). Restore it, or make a new one.") from error


def check_model(current: T, expected: T, name: str) -> None:
    """Compare two models, or one part of them."""
    if current != expected:
        raise ModelChangedError(f"The index {name} was deleted or given another model meanwhile. Run this again.")
