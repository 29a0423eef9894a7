"""What people type after a filter, as conditions: values and ranges of fields, dates, places and distances."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from crosslens.base.dates import Period, parse_date, period_of
from crosslens.base.numbers import as_text, parse_number
from crosslens.base.sequences import as_list
from crosslens.errors import InputError
from crosslens.store.conditions import Among, AnyOf, Between, Condition, SameNumber

Moment = str | int | date
Place = str | Sequence[float]  # a town's name, or a latitude and a longitude

_CODE = re.compile(r"0\d.*|.*\d[eE]\d+|(\D*\d){16}.*", re.S)  # such as 007, 12E3, or more digits than a float has
_FAR_YEAR = re.compile(r"(0\d|2[2-9]|[3-9]\d)\d\d\b")  # an open end, such as 9999, which as a cell would be no date
_POSITION = re.compile(r"([-+−]?\d+(?:\.\d+)?)°?\s*([NS]?)[\s,;]+([-+−]?\d+(?:\.\d+)?)°?\s*([EW]?)", re.I)
_DISTANCE = re.compile(r"(.*?)\s*(km|m|mi|miles?|)", re.I | re.S)
_KM_IN = {"": 1.0, "km": 1.0, "m": 0.001, "mi": 1.609344, "mile": 1.609344, "miles": 1.609344}


def on_field(name: str, wanted: Any) -> Condition:
    """The condition of one entry of `where`. `taken` is the capture date, wherever that came from."""
    if isinstance(wanted, Mapping):
        return _in_range(name, wanted)
    periods = filter(None, map(_period, as_list(wanted))) if name == "taken" else ()
    dates = [Between("taken", *each) for each in periods]
    return AnyOf([_equal_to(f"fields.{name}", wanted), *dates]) if dates else _equal_to(f"fields.{name}", wanted)


def period(moment: Moment) -> Period:
    """The first and the last second of the year, month, day or minute that a moment names."""
    far_year = _FAR_YEAR.match(str(moment))
    found = period_of([int(far_year[0])]) if far_year else _period(moment)
    if not found:
        raise InputError(f"{str(moment)!r:.80} isn't a date. Write 2024, 2024-06 or 2024-06-30.")
    return found


def position(place: Place) -> tuple[float, float]:
    """The latitude and the longitude of a town, or of what spells them."""
    text = place.strip() if isinstance(place, str) else ",".join(f"{each:f}" for each in place)
    parts = _POSITION.fullmatch(text.replace("−", "-"))
    if not parts:
        from crosslens.media.places import find_place

        return find_place(text[:200])
    latitude, longitude = (float(parts[at]) * (-1 if parts[at + 1].upper() in ("S", "W") else 1) for at in (1, 3))
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise InputError(f"{text!r:.80} isn't on the map. Write the latitude first, as in 57.72,10.58.")
    return latitude, longitude


def kilometres(distance: str | float) -> float:
    """A distance such as `5`, `5km`, `500 m` or `3mi`."""
    parts = _DISTANCE.fullmatch(as_text(distance).strip())
    number = parse_number(parts[1]) if parts else None
    if not parts or not number or number < 0:
        raise InputError(f"{distance!r:.80} isn't a distance. Write 5km, 500m or 3mi.")
    return number * _KM_IN[parts[2].lower()]


def _equal_to(field: str, wanted: Any) -> Condition:
    """A value matches as it was typed, or as a number: `49.9` finds `49.90`."""
    texts = [as_text(value) for value in as_list(wanted)]
    numbers = [parse_number(text) for text in texts if not _CODE.fullmatch(text)]
    same_numbers = [SameNumber(field, number) for number in numbers if number is not None]
    return AnyOf([Among(field, texts), *same_numbers]) if same_numbers else Among(field, texts)


def _in_range(name: str, wanted: Mapping[str, Any]) -> Condition:
    """A range of numbers or of dates. A year is both, at an end of the range as well as in a field."""
    field = f"fields.{name}"
    numbers = {end: parse_number(as_text(value)) for end, value in wanted.items()}
    periods = {end: found for end, found in zip(wanted, map(_period, wanted.values()), strict=True) if found}
    is_of_numbers, is_of_dates = None not in numbers.values(), len(periods) == len(wanted)
    if not wanted or wanted.keys() - {"min", "max"} or not (is_of_numbers or is_of_dates):
        raise InputError(
            f"A range takes numbers or dates as min and max, and {name} has {dict(wanted)}. Write 12.5 or 2024-06-30."
        )
    if not is_of_dates:
        return Between(field, numbers.get("min"), numbers.get("max"))
    first, last = periods["min"][0] if "min" in periods else None, periods["max"][1] if "max" in periods else None
    if name == "taken":
        return Between("taken", first, last)
    if not is_of_numbers:  # so the numbers are the years whose first second lies in the range
        numbers = {"min": int(first[:4]) + (not first.endswith("01-01T00:00:00")) if first else 1000}
        numbers["max"] = int(last[:4]) if last else 2199
    return AnyOf([Between(field, first, last), Between(field, numbers.get("min"), numbers.get("max"))])


def _period(moment: Moment) -> Period | None:
    if isinstance(moment, datetime):
        return (moment.replace(microsecond=0, tzinfo=None).isoformat(),) * 2
    return parse_date(str(moment))
