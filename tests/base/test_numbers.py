import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslens.base.numbers import as_text, parse_number


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("49.90", None, 49.9),
        ("38,40", None, 38.4),
        ("1.234,5", None, 1234.5),
        ("1,234.5", None, 1234.5),
        ("1 234 567", None, 1234567),
        ("４９．９", None, 49.9),
        ("−33.92", None, -33.92),
        ("EUR 12", None, 12),
        ("12,50 €", None, 12.5),
        ("-$1,200.00", None, -1200),
        ("1.234", None, 1.234),
        ("1.234", ",", 1234),
        ("1,234", ".", 1234),
        ("1,234", None, None),
        ("12 kg", None, None),
        ("1.2.3", None, None),
        ("nan", None, None),
        ("1e999", None, None),
    ],
)
def test_the_number_that_a_cell_spells(text, mark, number):
    assert parse_number(text, mark) == number


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_of_an_app_is_itself(number):
    assert parse_number(as_text(number)) == number
