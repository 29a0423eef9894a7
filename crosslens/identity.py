"""What an index and a model folder record of their model."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class EncoderId:
    """Two encoders are the same if their checkpoints are: name, precision and device play no part."""

    name: str = field(compare=False)
    revision: str | None = field(compare=False)
    sha256: str
    dimensions: int

    def __str__(self) -> str:
        return f"{self.name} ({self.sha256[:8]})"


@dataclass(frozen=True)
class ModelId:
    encoder: EncoderId
    tagger: str | None = None

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "ModelId":
        return cls(EncoderId(**stored["encoder"]), stored.get("tagger"))
