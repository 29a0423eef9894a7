"""What an index and a model folder record of their model."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class EncoderId:
    """Two encoders are the same if their checkpoints are: name, precision and device play no part."""

    name: str = field(compare=False)
    revision: str | None = field(compare=False)
    sha256: str
    dimensions: int

    def __post_init__(self) -> None:
        _check(self.sha256, self.dimensions)

    def __str__(self) -> str:
        return f"{self.name} ({self.sha256[:8]})"


@dataclass(frozen=True)
class HeadId:
    id: str  # the start of its files' hash
    dimensions: int

    def __post_init__(self) -> None:
        _check(self.id, self.dimensions)

    @classmethod
    def parse(cls, stored: dict[str, Any] | None) -> "HeadId | None":
        return cls(**stored) if stored else None


@dataclass(frozen=True)
class ModelId:
    """A head always arrives with a tagger of its own, so a record that has the model's tagger has its vector too."""

    encoder: EncoderId
    tagger: str | None = None
    head: HeadId | None = None

    @property
    def dimensions(self) -> int:
        """Of the vectors that are searched."""
        return (self.head or self.encoder).dimensions

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "ModelId":
        return cls(EncoderId(**stored["encoder"]), stored.get("tagger"), HeadId.parse(stored.get("head")))


def _check(digest: str, dimensions: int) -> None:
    """A hash names folders and fields, and may come from a stranger's file."""
    if not re.fullmatch("[0-9a-f]+", digest) or not isinstance(dimensions, int) or dimensions < 1:
        raise ValueError("a hash or a number of dimensions is malformed")
