"""Makes sure that a filter on the user's fields passes over nothing in silence."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice

from crosslens.base.phrases import first_few
from crosslens.errors import InputError
from crosslens.store.conditions import Between, NotANumber, Where
from crosslens.store.protocol import Store
from crosslens.store.record import field_values

_MOST_INSPECTED = 1000  # images whose field isn't a number


def check_ranges(store: Store, where: Where) -> list[str]:
    """Refuse a range over a value with digits that isn't surely one number, such as `12 kg` or `1,234`.

    Returns a note for each range that leaves out images with other values, such as `n/a`.
    """
    notes = []
    for field in (each.field for each in where if isinstance(each, Between) and each.field.startswith("fields.")):
        name, words = field.removeprefix("fields."), set[str]()
        for record in islice(store.scan([NotANumber(field)], ["path", "said"]), _MOST_INSPECTED):
            for text in (each.text for each in field_values(record) if each.name == name and each.number is None):
                if re.search(r"\d", text):
                    raise InputError(
                        f"The {name} of {record.path or record.id} is {text!r:.40}, which isn't a plain number such as "
                        "1234.5. Index it as one to filter by a range."
                    )
                words.add(f"{text!r:.40}")
        if words:
            notes.append(f"Images whose {name} isn't a number are left out ({first_few(sorted(words))}).")
    return notes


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
