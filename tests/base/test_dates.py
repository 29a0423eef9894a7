from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslens.base.dates import day_comes_first, parse_date
from crosslens.errors import InputError


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("1961", "1961-01-01T00:00:00", "1961-12-31T23:59:59"),
        (" 1848 ", "1848-01-01T00:00:00", "1848-12-31T23:59:59"),
        ("2024-06", "2024-06-01T00:00:00", "2024-06-30T23:59:59"),
        ("02/2024", "2024-02-01T00:00:00", "2024-02-29T23:59:59"),
        ("February 1900", "1900-02-01T00:00:00", "1900-02-28T23:59:59"),
        ("2024-06-03 10:30", "2024-06-03T10:30:00", "2024-06-03T10:30:59"),
        ("6/30/2024 12:05 AM", "2024-06-30T00:05:00", "2024-06-30T00:05:59"),
    ],
)
def test_a_period_runs_from_its_first_second_to_its_last(text, first, last):
    assert parse_date(text) == (first, last)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-06-30", "2024/6/30", "2024:06:30", "2024.06.30", "20240630", "30.06.2024", "30. 6. 2024"),
        *("30/06/2024", "06/30/2024", "30-6-2024", "30 June 2024", "June 30, 2024", "30-JUN-2024", "Jun. 30th 2024"),
        "Sunday, 30th of June 2024",
    ],
)
def test_the_spellings_of_a_day(text):
    assert parse_date(text) == ("2024-06-30T00:00:00", "2024-06-30T23:59:59")


@pytest.mark.parametrize(
    "text",
    [
        *("2024:06:03 22:30:05", "2024-06-03T22:30:05", "2024-06-03T22:30:05.123456Z", "2024-06-03T22:30:05-07:00"),
        *("20240603T223005Z", "Mon, 03 Jun 2024 22:30:05 +0200", "June 3, 2024 at 10:30:05\u202fPM"),
    ],
)
def test_the_spellings_of_a_second(text):
    assert parse_date(text) == ("2024-06-03T22:30:05",) * 2


@pytest.mark.parametrize(
    "text",
    [
        *("", "red", "May", "12", "4518", "0000", "19610", "2024.06", "1999.5", "2019-2020", "AB-1234", "1.2.3"),
        *("2024-13", "2023-02-29", "31/31/2024", "2024-06-03 25:00", "0000:00:00 00:00:00", "30/06/24", "12340102"),
        *("2024 was a good year", "Marathon 2024", "２０２４", "2024-06-03" + " " * 100 + "x"),
    ],
)
def test_what_is_no_date(text):
    assert parse_date(text) is None


def test_an_ambiguous_date_is_refused_until_the_order_is_known():
    with pytest.raises(InputError, match="01/02/2024 may be 2024-02-01 or 2024-01-02"):
        parse_date("01/02/2024")
    assert parse_date("01/02/2024", day_first=True)[0] == "2024-02-01T00:00:00"
    assert parse_date("01/02/2024", day_first=False)[0] == "2024-01-02T00:00:00"
    assert parse_date("02/02/2024")[0] == "2024-02-02T00:00:00"
    assert parse_date("06/30/2024", day_first=True)[0] == "2024-06-30T00:00:00"


def test_with_dots_the_day_comes_first_unless_the_column_says_otherwise():
    assert parse_date("01.02.2024")[0] == "2024-02-01T00:00:00"
    assert parse_date("01.02.2024", day_first=False)[0] == "2024-01-02T00:00:00"


@pytest.mark.parametrize(
    ("column", "order"),
    [
        (["01/02/2024", "", "unknown", "30/06/2024 10:00"], True),
        (["01/02/2024", "6/30/2024", "31/31/2024"], False),
        (["01/02/2024", "2024-06-30"], None),
        (["30/06/2024", "06/30/2024"], None),
        ([], None),
    ],
)
def test_a_column_tells_its_order(column, order):
    assert day_comes_first(iter(column)) is order


@given(st.datetimes(datetime(1000, 1, 1), datetime(2199, 12, 31)))
def test_what_programs_write_is_read(moment):
    assert parse_date(moment.isoformat()) == (moment.isoformat(timespec="seconds"),) * 2


@given(st.text("0129-/:. TZ+ju٣n", max_size=20))
def test_no_text_raises_anything_else(text):
    with suppress(InputError):
        parse_date(text)
