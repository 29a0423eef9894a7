"""From a vector, the tiers of its words and some conditions to a page of hits."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crosslens.query.hits import SHOWN, Hit, field_of
from crosslens.query.matching import Tier, WordMatching
from crosslens.query.request import WINDOW, Request
from crosslens.store.conditions import Where
from crosslens.store.protocol import Query, Store
from crosslens.store.record import Record

_REORDERED = 10  # the first results, which the exact bonus of their words puts in order


@dataclass(frozen=True)
class Candidate:
    """An image that a tier's search found."""

    record: Record
    score: float
    tier: Tier
    is_good: bool = True

    @property
    def standing(self) -> tuple[int, float]:
        return self.tier.rank, self.score + self.tier.bonus


@dataclass(frozen=True)
class Ranker:
    """Finds and orders the hits of one query.

    The best k of all are among the best k of some tier, so the order is exact, and the same on every page.

    lowest_good: the score from which a hit is good by its looks, given the best cosine of any image if that is known.
    """

    store: Store
    query: Query
    tiers: Sequence[Tier]
    matching: WordMatching | None
    lowest_good: Callable[[float | None], float]

    def page(self, where: Where, request: Request) -> list[Hit]:
        """The hits that the request asks for."""
        end, collapse = request["offset"] + request.k, request["collapse"]
        depth = max(min(4 * end, WINDOW) if collapse else end, _REORDERED)
        while True:
            found = self._best(where, depth, request["min_score"])
            kept = _collapse(found, collapse) if collapse else found
            if len(kept) >= end or len(found) < depth or depth == WINDOW:
                return [self._hit(each) for each in kept[request["offset"] : end]]
            depth = WINDOW

    def _best(self, where: Where, depth: int, min_score: float | None) -> list[Candidate]:
        wheres = [[*where, tier.condition] if tier.condition else where for tier in self.tiers]
        rankings = self.store.nearest(replace(self.query, k=depth), wheres, SHOWN)
        found: dict[str, Candidate] = {}
        for tier, ranking in zip(self.tiers, rankings, strict=True):
            for record, score in ranking:
                if min_score is None or score >= min_score:
                    found.setdefault(record.id, Candidate(record, score, tier))
        if not found:
            return []
        lowest = self.lowest_good(None if where else rankings[-1][0][1])
        best = sorted(found.values(), key=lambda each: each.standing, reverse=True)[:depth]
        best = [replace(each, is_good=each.tier.rank > 0 or each.standing[1] >= lowest) for each in best]
        return [*self._reordered(best[:_REORDERED]), *best[_REORDERED:]]

    def _reordered(self, best: list[Candidate]) -> list[Candidate]:
        if not self.matching or not self.matching.has_matches:
            return best
        bonuses = self.matching.bonuses([each.record for each in best])
        keys = [(each.tier.rank, each.is_good, each.score + bonus) for each, bonus in zip(best, bonuses, strict=True)]
        return [best[place] for place in sorted(range(len(best)), key=keys.__getitem__, reverse=True)]

    def _hit(self, found: Candidate) -> Hit:
        matched = self.matching.matched(found.record) if self.matching else {}
        return replace(Hit.of(found.record, found.score, found.tier.is_exact), good=found.is_good, matched=matched)


def _collapse(found: Sequence[Candidate], name: str) -> list[Candidate]:
    """The best for each value of a field, in any letter case. Those without the field all stay."""
    best: dict[Any, Candidate] = {}
    for each in found:
        value = field_of(each.record.fields, name)
        best.setdefault((each.record.id,) if value is None else json.dumps(value, ensure_ascii=False).casefold(), each)
    return list(best.values())
