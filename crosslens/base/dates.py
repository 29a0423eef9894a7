"""Dates as people type them: `1961`, `2024-06`, `3 June 2024`, `30/06/2024 10:30`."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
from datetime import datetime

from crosslens.errors import InputError

Period = tuple[str, str]  # its first and its last second, in ISO 8601 without a zone

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 9)} | {"sept": 9}
_LONGEST = 64  # characters

_YEAR = r"(?P<year>1\d{3}|2[01]\d\d)"  # other numbers of four digits are far likelier to be prices or codes
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?[-+]\d\d(?::?\d\d)?)?"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?: ?(?P<half>[ap])\.?m\.?)?"
_TIME = rf"(?:(?:t|,? | at ){_CLOCK}{_ZONE})?"
_COMPACT_TIME = rf"(?:t(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?:[.,]\d+)?{_ZONE})?"

_HOLDS_YEAR = re.compile(r"[12][0-9]{3}").search
_STARTS_LIKE_DATE = re.compile(
    r"\s*(?:\d{4}(?:\d{4})?(?:[-/:.t]|\s*$)|\d\d?(?:[-/.\s]|st|nd|rd|th)"
    rf"|{'|'.join(name[:3] for name in _MONTH_NAMES)}|mon|tue|wed|thu|fri|sat|sun)",
    re.I,
).match
_YEAR_LAST = re.compile(rf"(?P<one>\d\d?)(?P<mark>[-/.]) ?(?P<two>\d\d?)(?P=mark) ?{_YEAR}{_TIME}", re.A)
_UNAMBIGUOUS = [
    re.compile(spelling, re.A)
    for spelling in (
        rf"{_YEAR}(?:[-/:](?P<month>\d\d?))?",
        rf"{_YEAR}(?P<mark>[-/:.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_TIME}",
        rf"(?=1[89]|20){_YEAR}(?P<month>\d\d)(?P<day>\d\d){_COMPACT_TIME}",
        rf"(?P<month>\d\d)/{_YEAR}",
        rf"{_WEEKDAY}(?:{_DAY}(?: of |[- ]))?{_MONTH}(?:,? |-){_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}{_TIME}",
    )
]


def parse_date(text: str, *, day_first: bool | None = None) -> Period | None:
    """The first and the last second of the period that a text names, or None if it is no date. A zone is dropped.

    day_first: how to read `01/02/2024`, which without it raises `InputError`. `01.02.2024` has its day first unless
        this is False, as it has wherever dates are written with dots.
    """
    if len(text) > _LONGEST or not _HOLDS_YEAR(text) or not _STARTS_LIKE_DATE(text):
        return None
    plain = _plain(text)
    for spelling in _UNAMBIGUOUS:
        match = spelling.fullmatch(plain)
        if match:
            return _period_in(match.groupdict())
    match = _YEAR_LAST.fullmatch(plain)
    if not match:
        return None
    by_day, by_month = _both_readings(match)
    if not by_day or not by_month or by_day == by_month:
        return by_day or by_month
    if day_first is None and match["mark"] != ".":
        raise InputError(
            f"{text.strip()} may be {by_day[0][:10]} or {by_month[0][:10]}, as its day or its month comes first. "
            "Write the year first."
        )
    return by_month if day_first is False else by_day


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether a column's dates put the day before the month. None if none of them tells, or if they disagree."""
    orders = set()
    for text in texts:
        match = _YEAR_LAST.fullmatch(_plain(text)) if len(text) <= _LONGEST and _HOLDS_YEAR(text) else None
        if match:
            by_day, by_month = _both_readings(match)
            if bool(by_day) != bool(by_month):
                orders.add(bool(by_day))
    return orders.pop() if len(orders) == 1 else None


def period_of(numbers: Sequence[int]) -> Period | None:
    """The period named by a year and as many of month, day, hour, minute and second as are known. None if invalid."""
    known = len(numbers)
    try:
        first = datetime(*numbers, *(1, 1, 1)[known:])  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return None
    month = first.month if known > 1 else 12
    last = (first.year, month, monthrange(first.year, month)[1], 23, 59, 59)
    return first.isoformat(), datetime(*numbers, *last[known:]).isoformat()  # type: ignore[arg-type]


def hour_of_day(hour: int, half: str | None) -> int:
    """An hour from 0 to 23. `half` is the first letter of AM or PM, if the clock has those."""
    if not half or hour > 12:
        return hour
    return hour % 12 + (12 if half in "pP" else 0)


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _both_readings(match: re.Match[str]) -> tuple[Period | None, Period | None]:
    """A date that ends in its year, read with the day first and with the month first."""
    parts, one, two = match.groupdict(), match["one"], match["two"]
    return _period_in(parts | {"day": one, "month": two}), _period_in(parts | {"day": two, "month": one})


def _period_in(parts: dict[str, str]) -> Period | None:
    known = [parts[unit] for unit in ("year", "month", "day", "hour", "minute", "second") if parts.get(unit)]
    numbers = [_MONTHS.get(part) or int(part) for part in known]
    if parts.get("half"):
        numbers[3] = hour_of_day(numbers[3], parts["half"])
    return period_of(numbers)
