"""Numbers as people type them: `49.90`, `1.234,5`, `EUR 12`."""

import json
import math
import re

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([,'’ \u00a0\u202f]\d{3})+)(\.\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([.'’ \u00a0\u202f]\d{3})+)(,\d+)?", re.ASCII),
}
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₽₩₺]|zł|Kč|kr\.?|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|INR|JPY|MXN|NOK|NZD|PLN|SEK|USD"
_WITH_CURRENCY = re.compile(rf"([-+]?)(?:{_CURRENCY})\s?(.+)|(.+?)\s?(?:{_CURRENCY})", re.I)
_TO_PLAIN = str.maketrans("０１２３４５６７８９．，－−￥", "0123456789.,--¥")
_LONGEST = 400  # characters. No longer text is a number that a float can hold.


def parse_number(text: str, decimal_mark: str | None = None) -> float | None:
    """The number that a text spells. None if it spells none, or may be either of two as `1,234` may.

    decimal_mark: "." or ",", where that is known. Without it, `1.234` is read as programs write it.
    """
    digits = _without_currency(text)
    readings = _readings(digits)
    if decimal_mark in readings:
        number = readings[decimal_mark]
    elif _PLAIN.fullmatch(digits):
        number = float(digits)
    elif len(set(readings.values())) == 1:
        number = min(readings.values())
    else:
        return None
    return number if math.isfinite(number) else None


def readings_of(text: str) -> dict[str, float]:
    """The number that a text spells with each decimal mark that fits it."""
    return _readings(_without_currency(text))


def _readings(digits: str) -> dict[str, float]:
    return {
        mark: float(re.sub(rf"[^-\d{mark}]", "", digits).replace(",", "."))
        for mark, spelling in _BY_DECIMAL_MARK.items()
        if spelling.fullmatch(digits)
    }


def _without_currency(text: str) -> str:
    if len(text) > _LONGEST:
        return ""
    text = (text if text.isascii() else text.translate(_TO_PLAIN)).strip()
    match = _WITH_CURRENCY.fullmatch(text)
    return "".join(filter(None, match.groups())) if match else text


def as_text(value: object) -> str:
    """A JSON value as the text that filters compare. A whole number is the same with or without its `.0`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
