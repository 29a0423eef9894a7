"""What a user asks a search to keep to, as a store's conditions."""

import calendar
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, TypedDict

from crosslens.base.sequences import as_list
from crosslens.errors import InputError
from crosslens.store.conditions import Among, AnyOf, Between, Condition, Not, Prefix, QueryDsl, Where
from crosslens.store.protocol import Store
from crosslens.store.record import as_number, as_text, field_values

Folder = str | os.PathLike[str]

_DATE = re.compile(r"(\d{4})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?)?)?)?")


class Filters(TypedDict, total=False):
    folder: Folder | Sequence[Folder] | None  # in any of them, at any depth
    since: str | int | date | None  # taken in or after this year, month, day or moment
    until: str | int | date | None  # ... in or before it
    tag: str | Sequence[str] | None  # has all of them
    topic: str | Sequence[str] | None
    where: Mapping[str, Any] | None  # by field: a value, a list of values, or {"min": …, "max": …}
    filter: Mapping[str, Any] | None  # Query DSL


def conditions(filters: Filters) -> list[Condition]:
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return list(_conditions(filters))


def check_ranges(store: Store, where: Where) -> None:
    """A range would silently pass over `12 €`, or a `1,234` that may be either of two numbers."""
    for condition in where:
        if isinstance(condition, Between) and (field := condition.field).startswith("fields."):
            spelled = AnyOf([Prefix(field, start) for start in "0123456789$€£"])
            for record in store.scan([spelled, Not(Between(field))], ["fields"]):
                value = next(text for name, text in field_values(record) if f"fields.{name}" == field)
                raise InputError(
                    f"The {field} of {record.id} is {value!r:.40}, which isn't a plain number such as 1234.5. "
                    "Index it as one to filter by a range."
                )


def parse_where(tests: Sequence[str]) -> dict[str, Any]:
    """From `sku=A1` and `price>=10`. Values for one field are alternatives."""
    where: dict[str, Any] = {}
    for test in tests:
        if not (parts := re.fullmatch(r"\s*([^<>=!]+?)\s*([<>]?)=\s*(.*?)\s*", test, re.S)):
            raise InputError(f"Can't read --where {test!r}. Write sku=A1, 'price>=10' or 'price<=20'.")
        name, sign, value = parts.groups()
        wanted = where.setdefault(name.lower(), {} if sign else [])
        if isinstance(wanted, dict) != bool(sign):
            raise InputError(f"--where gives {name} both a value and a range. Choose one.")
        if sign:
            wanted["min" if sign == ">" else "max"] = value
        else:
            wanted.append(value)
    return where


def _conditions(filters: Filters) -> Iterator[Condition]:
    if folders := as_list(filters.get("folder")):
        yield AnyOf([Prefix("path", prefix) for folder in folders for prefix in _prefixes(os.fspath(folder))])
    since, until = _moment(filters.get("since"), last=False), _moment(filters.get("until"), last=True)
    if since and until and since > until:
        raise InputError(f"No date is both since {filters['since']} and until {filters['until']}. Swap the two.")
    if since or until:
        yield Between("taken", since, until)
    yield from (Among("tags", [tag.strip().lower()]) for tag in as_list(filters.get("tag")))
    yield from (Among("topics", [topic.strip().lower()]) for topic in as_list(filters.get("topic")))
    for name, wanted in (filters.get("where") or {}).items():
        yield _field_condition(f"fields.{name.lower()}", wanted)
    if dsl := filters.get("filter"):
        yield QueryDsl(dsl)


def _prefixes(folder: str) -> set[str]:
    """Both spellings of a path through a link: an app's items keep theirs, and a listed folder is resolved."""
    if "://" in folder:
        return {folder.rstrip("/") + "/"}
    full = os.path.expanduser(folder)
    return {os.path.join(path, "") for path in (os.path.abspath(full), os.path.realpath(full))}


def _field_condition(field: str, wanted: Any) -> Condition:
    if not isinstance(wanted, Mapping):
        return Among(field, [as_text(value) for value in as_list(wanted)])
    ends = {end: as_number(as_text(value)) for end, value in wanted.items()}
    if not ends or ends.keys() - {"min", "max"} or None in ends.values():
        raise InputError(f"A range takes numbers as min and max, and {field} has {dict(wanted)}. Write them as 12.5.")
    return Between(field, ends.get("min"), ends.get("max"))


def _moment(value: str | int | date | None, last: bool) -> str | None:
    """The first or last second of the period that `value` names."""
    if value is None:
        return None
    text = value.strftime("%Y-%m-%d %H:%M:%S") if isinstance(value, datetime) else str(value).strip()
    try:
        if not (match := _DATE.fullmatch(text)):
            raise ValueError(text)
        parts = [int(part) for part in match.groups() if part]
        year, month = [*parts, 12 if last else 1][:2]
        rest = [calendar.monthrange(year, month)[1], 23, 59, 59] if last else [1, 0, 0, 0]
        day, hour, minute, second = parts[2:] + rest[len(parts[2:]) :]
        return datetime(year, month, day, hour, minute, second).isoformat()
    except ValueError:
        raise InputError(f"{text!r} isn't a date with the year first. Write 2024, 2024-06 or 2024-06-30.") from None
