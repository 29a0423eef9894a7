"""Dates as metadata spells them, and the choice among several."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from crosslens.base.dates import Period, parse_date, period_of
from crosslens.errors import InputError

_ZONE = re.compile(r"(\+\d\d:?\d\d|-\d\d:\d\d|(?<=:\d\d)-\d{4})$")
_YEAR_FIRST = re.compile(r"[12]\d{3}(?!\d)(?!.*\d\s?[AP]M)", re.I)
_NUMBER = re.compile(r"\d+")
_C_TIME = re.compile(r"(\w{3} \w{3} +\d\d?) (\d\d:\d\d:\d\d) (\d{4})")  # Sun Mar 14 10:15:00 2021
_LONGEST = 64  # characters
_YEAR = 365 * 24 * 3600  # seconds
# What programs write for a time of zero: Windows, Delphi and Excel, old Macs, Unix, and DOS.
_EPOCHS = tuple(f"{day}T00:00:00" for day in ("1601-01-01", "1899-12-30", "1904-01-01", "1970-01-01", "1980-01-01"))


def period_in(text: str) -> Period | None:
    """The period that a date in metadata names. Unknown parts may be left out, blank or zero. A zone is dropped."""
    text = text.strip()[:_LONGEST]
    if not _YEAR_FIRST.match(text):
        with suppress(InputError):
            return parse_date(_C_TIME.sub(r"\1 \3 \2", text))
        return None
    numbers = [int(number) for number in _NUMBER.findall(_ZONE.sub("", text))[:6]]
    if 0 in numbers[:3]:
        numbers = numbers[: numbers.index(0)]
    period = period_of(numbers) or period_of(numbers[:3])  # a time such as 24:00:00 needn't lose the day
    return None if period and period[0] == _EPOCHS[0] else period


def capture_time(periods: Iterable[Period | None]) -> str | None:
    """The start of the first of some periods, or of another that ended over a year before it.

    A scanner, or a camera that copies a print, writes its own time where the time of capture belongs. A much earlier
    date elsewhere in the file is then what a person has said of the original. One that is only weeks earlier is more
    often left over from a template.
    """
    chosen = None
    for first, last in filter(None, periods):
        if not chosen or (first not in _EPOCHS and seconds_between(last, chosen) > _YEAR):
            chosen = first
    return chosen


def seconds_between(earlier: str, later: str) -> float:
    """The seconds from one ISO time to another."""
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
