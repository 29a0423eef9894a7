"""What a sidecar says, and how that joins what its image says."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from crosslens.errors import ImageError
from crosslens.media.metadata.block import Reading
from crosslens.media.metadata.moments import seconds_between
from crosslens.media.metadata.precedence import reconciled
from crosslens.media.metadata.record import Metadata, Position, position_at
from crosslens.media.metadata.xmp import read_xmp

MOST_SIDECAR_BYTES = 16 * 2**20
_WIDEST_ZONE = 14 * 3600 + 60  # seconds from UTC, and a little for rounding


def read_sidecar(name: str, content: bytes) -> Metadata:
    """What an XMP file or Google Takeout's JSON says. Other JSON says nothing.

    Raises `ImageError`, with a reason that doesn't repeat the name, if the file is damaged or too large.
    """
    if len(content) > MOST_SIDECAR_BYTES:
        raise ImageError(f"the sidecar is over the limit of {MOST_SIDECAR_BYTES // 2**20} MiB")
    if not content.strip():
        raise ImageError("the sidecar is empty")
    if name.lower().endswith(".json"):
        return _read_takeout(content)
    try:
        return reconciled([read_xmp(content)])
    except ValueError as error:
        raise ImageError(f"the sidecar can't be read, as {error}") from error


def combined(embedded: Metadata, sidecar: Metadata) -> Metadata:
    """A sidecar's values, and the file's where it has none.

    Takeout's time is in UTC. Within a time zone's width of the file's own it is the same moment, and the camera's
    clock is kept. Further off, it is a correction that was made in Google Photos.
    """
    utc, own = sidecar.taken if sidecar.taken_is_utc else None, embedded.taken
    if utc and own and abs(seconds_between(utc, own)) <= _WIDEST_ZONE:
        sidecar = replace(sidecar, taken=None)
    return sidecar.over(embedded)


def _read_takeout(content: bytes) -> Metadata:
    try:
        said = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ImageError("the sidecar can't be read, as its JSON is damaged") from error
    if not isinstance(said, dict) or not {"photoTakenTime", "googlePhotosOrigin", "geoDataExif"} & said.keys():
        return Metadata()
    people = [_part(person, "name", str) for person in _part(said, "people", list)]
    fields = {"caption": _part(said, "description", str), "people": people}  # its `title` is the file's name
    position = _position(said.get("geoData")) or _position(said.get("geoDataExif"))
    taken = _time(said.get("photoTakenTime"))
    if taken == _time(said.get("creationTime")):  # Google knew no date, and put down that of the upload
        taken = None
    return replace(reconciled([Reading(fields, position=position)]), taken=taken, taken_is_utc=bool(taken))


def _part(holder: object, key: str, kind: type) -> Any:
    """A member of a JSON object, or an empty value of the kind if it is missing or of another."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, kind) else kind()


def _position(place: Any) -> Position | None:
    try:
        return position_at(float(place["latitude"]), float(place["longitude"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _time(moment: Any) -> str | None:
    try:
        seconds = int(moment["timestamp"])
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat() if seconds not in (0, -1) else None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
