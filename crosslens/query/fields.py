"""Makes sure that a filter on dates or on the user's fields passes over nothing in silence."""

import difflib
import logging
import re
from collections.abc import Iterable
from itertools import islice

from crosslens.base.phrases import counted, first_few
from crosslens.errors import InputError
from crosslens.store.conditions import AnyOf, Between, Condition, Has, Not, NotADate, NotANumber, Where
from crosslens.store.protocol import Store
from crosslens.store.record import FIELDS
from crosslens.store.searchable import field_values

_MOST_INSPECTED = 1000  # images whose field isn't a number


def check_ranges(store: Store, where: Where) -> list[str]:
    """Refuse a range over a value with digits that isn't surely one number or date, such as `12 kg` or `01/02/2024`.

    Returns a note for each range that leaves out images with other values, such as `n/a`.
    """
    notes = []
    for ranges in filter(None, map(_ranges_in, where)):
        field, takes_dates = ranges[0].field, not ranges[0].is_of_numbers
        if not field.startswith("fields."):
            continue
        name, words = field.removeprefix("fields."), set[str]()
        kind, example = ("number or date", "1234.5 or 2024-06-30") if takes_dates else ("number", "1234.5")
        suspects = store.scan([NotANumber(field), *[NotADate(field)] * takes_dates], ("path", *FIELDS))
        for record in islice(suspects, _MOST_INSPECTED):
            for value in (each for each in field_values(record) if each.name == name and each.number is None):
                if takes_dates and value.date:
                    continue
                if re.search(r"\d", value.text):
                    raise InputError(
                        f"The {name} of {record.path or record.id} is {value.text!r:.40}, which isn't a plain {kind} "
                        f"such as {example}. Index it as one to filter by a range."
                    )
                words.add(f"{value.text!r:.40}")
        if words:
            notes.append(f"Images whose {name} isn't a {kind} are left out ({first_few(sorted(words))}).")
    return notes


def check_dates(store: Store, where: Where) -> list[str]:
    """A note on the images that pass the other filters, and that a filter on the capture date leaves out unseen."""
    others = [each for each in where if not any(span.field == "taken" for span in _ranges_in(each))]
    (undated,) = store.count_each([[*others, Not(Has("taken"))]]) if len(others) < len(where) else (0,)
    return [f"The date filter leaves out {counted(undated, 'image')} without a date."] if undated else []


def check_names(store: Store, asked: Iterable[str]) -> list[str]:
    """Refuse the misspelt name of a field. Returns a note for each other name that no image has."""
    wanted, notes = [name.lower() for name in asked], []
    known = store.field_names() if wanted else []
    for name in (each for each in wanted if each not in known):
        near = difflib.get_close_matches(name, known, cutoff=0.7)
        if near:
            raise InputError(f"No image has the field {name!r:.80}. Did you mean {' or '.join(map(repr, near))}?")
        listed = ", ".join(difflib.get_close_matches(name, known, n=10, cutoff=0)) + ", …" * (len(known) > 10)
        notes.append(f"No image has the field {name!r:.80}. " + (f"There are: {listed}." if known else "None has any."))
    return notes


def log(notes: Iterable[str]) -> None:
    """Log notes, which the command prints on stderr."""
    for note in notes:
        logging.getLogger("crosslens.notes").warning("%s", note)


def _ranges_in(condition: Condition) -> list[Between]:
    return [
        each
        for each in (condition.conditions if isinstance(condition, AnyOf) else [condition])
        if isinstance(each, Between)
    ]
