"""Conditions in SQL."""

import json
from typing import Any

from crosslens.errors import InputError
from crosslens.store import paths
from crosslens.store.conditions import (
    Among,
    AnyOf,
    Between,
    Condition,
    FieldCondition,
    Has,
    Not,
    NotANumber,
    Phrase,
    Prefix,
    QueryDsl,
    SameNumber,
    Where,
)

IN_LIST = "IN (SELECT value FROM json_each(?))"
LIST_COLUMNS = ("tags", "topics", "earlier_hashes")  # each of their values has a row in `terms`, as a field's has


def where(conditions: Where) -> tuple[str, list[Any]]:
    """A WHERE clause and its parameters."""
    parameters: list[Any] = []
    return " WHERE " + (" AND ".join(_expression(each, parameters) for each in conditions) or "1"), parameters


def slots(condition: Condition, parameters: list[Any]) -> str:
    """A query for the slots that meet a condition, from the narrowest table that can tell. A slot may repeat."""
    if isinstance(condition, AnyOf) and condition.conditions:
        return " UNION ALL ".join(slots(each, parameters) for each in condition.conditions)
    if isinstance(condition, Phrase):
        parameters.append(f'"{condition.words}"')
        return "SELECT rowid AS slot FROM keywords WHERE keywords MATCH ?"
    if isinstance(condition, FieldCondition) and _is_in_terms(condition):
        parameters.append(condition.field)
        column = "number" if isinstance(condition, Between | SameNumber | NotANumber) else "value"
        return f"SELECT slot FROM terms WHERE field = ? AND {_test(column, condition, parameters)}"
    return f"SELECT slot FROM images WHERE {_expression(condition, parameters)}"


def _expression(condition: Condition, parameters: list[Any]) -> str:
    match condition:
        case AnyOf(conditions):
            return f"({' OR '.join(_expression(each, parameters) for each in conditions) or '0'})"
        case Not(Among("tagger", [value])):  # in this form, through the column's index
            parameters += [value, value]
            return "(tagger IS NULL OR tagger < ? OR tagger > ?)"
        case Not(inner):
            return f"NOT ifnull({_expression(inner, parameters)}, 0)"
        case QueryDsl():
            raise InputError("A Query DSL filter needs a search server. In an embedded index, filter with --where.")
    if isinstance(condition, Phrase) or _is_in_terms(condition):
        return f"slot IN ({slots(condition, parameters)})"
    return _test(condition.field, condition, parameters)


def _is_in_terms(condition: FieldCondition) -> bool:
    return condition.field in LIST_COLUMNS or condition.field.startswith("fields.")


def _test(column: str, condition: FieldCondition, parameters: list[Any]) -> str:
    match condition:
        case Among(_, values):
            parameters.append(json.dumps(list(map(paths.stored, values))))
            return f"{column} {IN_LIST}"
        case Prefix(_, text):
            parameters += [paths.stored(text), paths.stored(text) + "\U0010ffff"]
            return f"{column} BETWEEN ? AND ?"
        case Between(_, low, high):
            ends = {sign: end for sign, end in ((">=", low), ("<=", high)) if end is not None}
            parameters += ends.values()
            return f"({' AND '.join([f'{column} NOT NULL', *(f'{column} {sign} ?' for sign in ends)])})"
        case SameNumber(_, number):
            parameters.append(number)
            return f"{column} = ? AND value NOT GLOB '0[0-9]*'"
        case NotANumber():
            return f"{column} IS NULL"
        case Has():
            return f"{column} NOT NULL"
