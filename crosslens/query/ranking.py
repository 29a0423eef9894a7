"""From a vector and conditions to a page of hits."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crosslens.base.arrays import Array
from crosslens.base.identity import ModelId
from crosslens.base.words import words
from crosslens.model.families import GoodMatchRule
from crosslens.query.hits import SHOWN, Hit
from crosslens.query.request import WINDOW, Request
from crosslens.store.conditions import Among, AnyOf, Condition, Phrase, Where
from crosslens.store.protocol import Query, Store


def rank(
    store: Store, model: ModelId, vector: Array, where: Where, request: Request, rule: GoodMatchRule | None = None
) -> list[Hit]:
    """The page that the request asks for: exact matches, then all others, each by cosine."""
    end, collapse = request["offset"] + request.k, request["collapse"]
    keywords = keyword_condition(request.text) if request["keywords"] else None
    depth = min(4 * end, WINDOW) if collapse else end
    while True:
        hits = _top(store, Query(model.encoder, vector, depth, model.head), where, keywords, request["min_score"])
        kept = _collapse(hits, collapse) if collapse else hits
        if len(kept) >= end or len(hits) < depth or depth == WINDOW:
            return (_marked(kept, rule) if rule else kept)[request["offset"] : end]
        depth = WINDOW


def keyword_condition(text: str | None) -> Condition | None:
    """The condition for an exact match: the whole query as a phrase or a tag, or one of its codes, such as `AB-1234`.

    Single plain words of a longer query don't count: they would lift whatever mentions "dog" above the dog in the snow.
    """
    if not text or not words(text):
        return None
    codes = [part for part in text.split() if re.search(r"[^\W\d_][\W_]*\d{3}|\d{5}", part)]
    phrases = dict.fromkeys(map(words, [text, *codes]))
    return AnyOf([*map(Phrase, phrases), Among("tags", [" ".join(text.lower().split())])])


def field_of(hit: Hit, name: str) -> Any:
    """The value of a hit's field, by its name in any letter case. A dotted name reaches into an object."""
    value: Any = hit.fields
    for part in [name] if name.lower() in map(str.lower, value) else name.split("."):
        members = value.items() if isinstance(value, dict) else ()
        value = next((member for key, member in members if key.lower() == part.lower()), None)
    return value


def _top(store: Store, query: Query, where: Where, keywords: Condition | None, min_score: float | None) -> list[Hit]:
    wheres = {True: [*where, keywords], False: where} if keywords else {False: where}
    hits: dict[str, Hit] = {}
    for exact, ranking in zip(wheres, store.nearest(query, list(wheres.values()), SHOWN), strict=True):
        for record, score in ranking:
            if min_score is None or score >= min_score:
                hits.setdefault(record.id, Hit.of(record, score, exact))
    return list(hits.values())[: query.k]


def _marked(hits: Sequence[Hit], rule: GoodMatchRule) -> list[Hit]:
    needed = rule.lowest_good_score(max((hit.score for hit in hits), default=0.0))
    return [hit if hit.exact or hit.score >= needed else replace(hit, good=False) for hit in hits]


def _collapse(hits: Sequence[Hit], name: str) -> list[Hit]:
    """The best hit for each value of a field. Hits without the field all stay."""
    best: dict[Any, Hit] = {}
    for hit in hits:
        value = field_of(hit, name)
        best.setdefault((hit.id,) if value is None else json.dumps(value), hit)
    return list(best.values())
