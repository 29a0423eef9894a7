"""The date in a file's name. A number that merely could be a date, such as an id or a part of a hash, is none."""

import re
from contextlib import suppress

from crosslens.base.dates import hour_of_day, parse_date, period_of
from crosslens.errors import InputError

_YEAR = r"(?:18[3-9]\d|19\d\d|20[0-6]\d)"
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_HOLDS_YEAR = re.compile(_YEAR, re.A).search
# The words with which cameras, phones and apps start a name that goes on with the date.
_PREFIX = (
    r"(?<![a-z])(?:img|mvimg|image|vid|pxl|pano|burst|wp|win|dji|photo|foto|picture|pic|scan|screenshot|screen|capture"
    r"|snapshot|signal)[-_ ]?"
)
_CODE_PREFIX = re.compile(r"(?<![a-z])(?:sku|id|item|art|ref|sn|serial|no|nr|part|model|order|product)[-_ #.]*$")
_COMPACT_DATE = rf"(?P<year>{_YEAR})(?P<month>{_MONTH})(?P<day>{_DAY})"
_COMPACT_TIME = r"(?P<hour>[01]\d|2[0-3])(?P<minute>[0-5]\d)(?P<second>[0-5]\d)(?:\d{3})?(?![\da-f]|[a-z]\d)"
_TIME = (
    r"(?:[-_ t,]{1,3}(?:[^\W\d_]{1,3} (?:las? )?)?"  # "at", in the user's language
    r"(?P<hour>[01]\d|2[0-3]|\d(?=[-_.:h]))(?P<tick>[-_.:h ]?)(?P<minute>[0-5]\d)(?:(?P=tick)|m)(?P<second>[0-5]\d)"
    r"(?:\d{3})?(?!\d)(?:\s?(?P<half>[ap])\.?m\b)?)?"
)
_VIEWS = r"(?:front|back|side|top|left|right|main|detail|thumb|small|medium|large|zoom|alt|[a-f]+)(?![a-z])"
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        # 2021-03-14 party; Screenshot 2021-03-14 at 10.15.00
        rf"(?<!\d)(?P<year>{_YEAR})(?P<mark>[-_. ])(?P<month>{_MONTH})(?P=mark)(?P<day>{_DAY})(?!\d){_TIME}",
        # 20210314_101500; PXL_20210314_101500123
        rf"(?<!\d){_COMPACT_DATE}[-_ t]{_COMPACT_TIME}",
        # IMG20210314101500; 20210314101500
        rf"(?:^|{_PREFIX}){_COMPACT_DATE}{_COMPACT_TIME}",
        # IMG-20210314-WA0007
        rf"{_PREFIX}{_COMPACT_DATE}(?![a-z\d])",
        # 20210314 party; but not a product's 20210314_front, nor Flickr's 20210314_0a1b2c3d4e
        rf"^{_COMPACT_DATE}[-_ ]+(?!{_VIEWS})[^\W\d_]{{3,}}(?![^\W_])",
    )
]
# 14.03.2021; 14 March 2021; March 14, 2021
_YEAR_LAST = re.compile(
    rf"(?<![a-z\d])(?:\d\d[-.]\d\d[-.]|\d\d?[- ][a-z]{{3,9}}[- ]|[a-z]{{3,9}} \d\d?,? ){_YEAR}(?![a-z\d])"
)


def date_in_name(file_name: str) -> str | None:
    """The date, and the time if there is one, that a file's name gives, in ISO 8601 to the second."""
    if not _HOLDS_YEAR(file_name):
        return None
    name = file_name.lower()
    for spelling in _SPELLINGS:
        match = spelling.search(name)
        if match and not _CODE_PREFIX.search(name, 0, match.start()):
            parts = match.groupdict()
            numbers = [int(parts.get(unit) or 0) for unit in ("year", "month", "day", "hour", "minute", "second")]
            numbers[3] = hour_of_day(numbers[3], parts.get("half"))
            period = period_of(numbers)
            return period[0] if period else None
    match = _YEAR_LAST.search(name)
    if match and not _CODE_PREFIX.search(name, 0, match.start()):
        with suppress(InputError):  # either its day or its month may come first
            period = parse_date(match[0])
            return period[0] if period else None
    return None
