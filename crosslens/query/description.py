"""Texts ranked for an image."""

from dataclasses import dataclass

from crosslens.store.conditions import Prefix
from crosslens.store.protocol import Store
from crosslens.store.record import field_values


@dataclass(frozen=True)
class Description:
    text: str
    score: float  # the cosine to the image


def captions(store: Store) -> list[str]:
    """The distinct values of the field `caption`."""
    records = store.scan([] if store.is_server else [Prefix("fields.caption", "")], ["fields"])
    return sorted({text for record in records for name, text in field_values(record) if name == "caption" and text})
