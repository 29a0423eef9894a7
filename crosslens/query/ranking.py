"""From a vector and conditions to a page of hits."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crosslens.base.arrays import Array
from crosslens.base.identity import ModelId
from crosslens.base.words import words
from crosslens.errors import InputError
from crosslens.model.families import GoodMatchRule
from crosslens.store.conditions import Among, AnyOf, Condition, Phrase, Where
from crosslens.store.protocol import Query, Store
from crosslens.store.record import Record

WINDOW = 1000  # paging and counts cover this many results

SHOWN = ("path", "tags", "topics", "fields", "size", "width", "height", "taken")


@dataclass(frozen=True)
class Hit:
    id: str
    path: str | None
    score: float  # the cosine to the query
    tags: list[str]
    topics: list[str]
    exact: bool  # the query's words are in its file name, fields or tags
    fields: Mapping[str, Any] = field(default_factory=dict)
    size: int | None = None
    width: int | None = None
    height: int | None = None
    taken: str | None = None
    good: bool = True  # whether it is likely to be what the query means, and not merely the nearest there is

    @classmethod
    def of(cls, record: Record, score: float = 0.0, exact: bool = False) -> "Hit":
        shown: dict[str, Any] = {column: getattr(record, column) for column in SHOWN}
        shown |= {"tags": list(record.tags), "topics": list(record.topics)}
        return cls(record.id, score=score, exact=exact, **shown)


@dataclass(frozen=True)
class Page:
    k: int = 10
    offset: int = 0
    min_score: float | None = None
    collapse: str | None = None

    def __post_init__(self) -> None:
        if self.k < 1 or self.offset < 0 or self.offset + self.k > WINDOW:
            raise InputError(f"A search reaches results 1 to {WINDOW}. Choose -k and --offset within them.")
        if self.min_score is not None and not -1 <= self.min_score <= 1:
            raise InputError("A score is a cosine. Give --min-score between -1 and 1; good text matches exceed 0.1.")


def keyword_condition(text: str | None) -> Condition | None:
    """An exact match holds the whole query as a phrase or a tag, or one of the query's codes, such as `AB-1234`.

    Single plain words of a longer query don't count: they would lift whatever mentions "dog" above the dog in the snow.
    """
    if not text or not words(text):
        return None
    codes = [part for part in text.split() if re.search(r"[^\W\d_][\W_]*\d{3}|\d{5}", part)]
    phrases = dict.fromkeys(map(words, [text, *codes]))
    return AnyOf([*map(Phrase, phrases), Among("tags", [" ".join(text.lower().split())])])


def rank(
    store: Store,
    model: ModelId,
    vector: Array,
    where: Where,
    keywords: Condition | None,
    page: Page,
    rule: GoodMatchRule | None = None,
) -> list[Hit]:
    """Exact matches, then all others, each by cosine."""
    end = page.offset + page.k
    depth = min(4 * end, WINDOW) if page.collapse else end
    while True:
        hits = _top(store, Query(model.encoder, vector, depth, model.head), where, keywords, page.min_score)
        kept = _collapse(hits, page.collapse) if page.collapse else hits
        if len(kept) >= end or len(hits) < depth or depth == WINDOW:
            return (_marked(kept, rule) if rule else kept)[page.offset : end]
        depth = WINDOW


def _marked(hits: Sequence[Hit], rule: GoodMatchRule) -> list[Hit]:
    needed = rule.lowest_good_score(max((hit.score for hit in hits), default=0.0))
    return [hit if hit.exact or hit.score >= needed else replace(hit, good=False) for hit in hits]


def _top(store: Store, query: Query, where: Where, keywords: Condition | None, min_score: float | None) -> list[Hit]:
    wheres = {True: [*where, keywords], False: where} if keywords else {False: where}
    hits: dict[str, Hit] = {}
    for exact, ranking in zip(wheres, store.nearest(query, list(wheres.values()), SHOWN), strict=True):
        for record, score in ranking:
            if min_score is None or score >= min_score:
                hits.setdefault(record.id, Hit.of(record, score, exact))
    return list(hits.values())[: query.k]


def _collapse(hits: Sequence[Hit], name: str) -> list[Hit]:
    """The best hit for each value of a field. Hits without the field all stay."""
    best: dict[Any, Hit] = {}
    for hit in hits:
        value = next((value for key, value in hit.fields.items() if key.lower() == name.lower()), None)
        best.setdefault((hit.id,) if value is None else json.dumps(value), hit)
    return list(best.values())
