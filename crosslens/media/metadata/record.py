"""`Metadata`, and the limits of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crosslens.media.metadata.texts import cleaned

Position = tuple[float, float]  # latitude and longitude, in degrees

# In bytes of UTF-8, so that all the fields together stay under 32 KiB in any script.
MOST_CAPTION_BYTES = 8000
MOST_TEXT_BYTES = 1000
MOST_LIST_BYTES = 6000
MOST_ITEM_BYTES = 200
MOST_ITEMS = 250

LISTS = ("keywords", "people")


@dataclass(frozen=True)
class Metadata:
    """What a file or a sidecar says of a picture. It is false if that is nothing.

    fields: those present of title, caption, keywords, people, creator, rights, rating, camera, city, region and
        country. They are cleaned and cut to the limits here, whoever makes the record.
    taken: ISO 8601 to the second, on the camera's clock. A year or a day alone is its first second.
    taken_is_utc: whether `taken` is in UTC instead, as Google Takeout's is.
    """

    fields: Mapping[str, Any] = field(default_factory=dict)
    taken: str | None = None
    position: Position | None = None
    taken_is_utc: bool = False

    def __post_init__(self) -> None:
        bounded = {name: _bounded(name, value) for name, value in self.fields.items()}
        object.__setattr__(self, "fields", {name: value for name, value in bounded.items() if value})

    def __bool__(self) -> bool:
        return bool(self.fields or self.taken or self.position)

    def over(self, other: "Metadata") -> "Metadata":
        """Its own values, and the other's where it has none."""
        dated = self if self.taken else other
        fields = {**other.fields, **self.fields}
        return Metadata(fields, dated.taken, self.position or other.position, dated.taken_is_utc)


def position_at(latitude: float, longitude: float) -> Position | None:
    """A position to about a centimetre. None if it is off the map, or is the 0, 0 of a receiver without a fix."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):  # which NaN fails too
        return None
    position = round(latitude, 7), round(longitude, 7)
    return position if any(position) else None


def rating_of(value: object) -> float | None:
    """A rating of up to five stars, or -1 for a rejected picture. None for 0, which means that it has no rating."""
    try:
        stars = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    if not (0 < stars <= 5 or stars == -1):
        return None
    return int(stars) if stars.is_integer() else stars


def _bounded(name: str, value: Any) -> Any:
    if not value:
        return None
    if name == "rating":
        return rating_of(value)
    if name in LISTS:
        return _bounded_list(value)
    if name == "caption":
        return cleaned(value, MOST_CAPTION_BYTES, keep_lines=True)
    return cleaned(value, MOST_TEXT_BYTES)


def _bounded_list(texts: list[str]) -> list[str]:
    """The first of the texts, each once whatever its letter case."""
    kept: dict[str, str] = {}
    room = MOST_LIST_BYTES
    for text in texts:
        item = cleaned(text, MOST_ITEM_BYTES)
        if item and item.casefold() not in kept:
            room -= len(item.encode())
            if room < 0 or len(kept) == MOST_ITEMS:
                break
            kept[item.casefold()] = item
    return list(kept.values())
