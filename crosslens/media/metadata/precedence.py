"""One `Metadata` from what several blocks say."""

from collections.abc import Iterator, Sequence
from typing import Any

from crosslens.media.metadata.block import Reading
from crosslens.media.metadata.boilerplate import is_boilerplate
from crosslens.media.metadata.cameras import Equipment
from crosslens.media.metadata.iptc import uncut
from crosslens.media.metadata.moments import capture_time
from crosslens.media.metadata.record import LISTS, MOST_ITEMS, Metadata

_MAY_BE_BOILERPLATE = ("title", "headline", "caption", "comment", "creator", "rights")


def reconciled(readings: Sequence[Reading]) -> Metadata:
    """Each value from the first reading that has one, passing over boilerplate.

    A headline stands in for a missing title, and a comment or a second headline for a missing caption.
    """
    equipment = Equipment.named(*(next(_values(readings, name), None) for name in Equipment._fields))
    names = dict.fromkeys(name for reading in readings for name, value in reading.fields.items() if value)
    said = {name: _first(readings, name, equipment) for name in names if name not in Equipment._fields}
    headline, comment = said.pop("headline", None), said.pop("comment", None)
    title = said.get("title") or headline
    caption = said.get("caption") or (headline if headline != title else None) or comment
    fields = said | {"title": title, "caption": caption, "camera": equipment.camera()}

    taken = capture_time(period for reading in readings for period in reading.taken)
    digitised = capture_time(period for reading in readings for period in reading.digitised)
    position = next((reading.position for reading in readings if reading.position), None)
    return Metadata(fields, taken or digitised, position)


def with_whole_texts(iptc: Reading, xmp: Reading) -> Reading:
    """An IPTC reading in which each text that IPTC's limits have cut is whole again, where XMP has it."""
    fields = dict(iptc.fields)
    for name, value in iptc.fields.items():
        whole = xmp.fields.get(name)
        if whole and name in LISTS:
            fields[name] = [uncut(name, text, whole) for text in value[:MOST_ITEMS]]
        elif whole:
            fields[name] = uncut(name, value, [whole])
    return Reading(fields, iptc.taken, iptc.digitised)


def _first(readings: Sequence[Reading], name: str, equipment: Equipment) -> Any:
    for value in _values(readings, name):
        if name not in _MAY_BE_BOILERPLATE or not is_boilerplate(name, value.strip(), equipment):
            return value
    return None


def _values(readings: Sequence[Reading], name: str) -> Iterator[Any]:
    """The values of a field that aren't blank, in the readings' order."""
    for reading in readings:
        value = reading.fields.get(name)
        if value and (name not in LISTS or any(map(str.strip, value))):
            yield value
