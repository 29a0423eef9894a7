"""The concepts that a query and a hit share (Wang and Shi 2018, figure 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosslens.base.arrays import Array
from crosslens.model.head import Side
from crosslens.model.model import Model
from crosslens.model.tagger import Tagger

_MOST = 5
_LEAST = 0.3  # on either side


@dataclass(frozen=True)
class Concept:
    name: str
    query: float  # how strongly the query holds it, from 0 to 1
    image: float


def explain(model: Model, tagger: Tagger | None, side: Side, query: Array, images: Array) -> list[list[Concept]]:
    """By the head's concepts where the query has any, or else by the tagger's words.

    query: (1, features) of that `side`. images: (hits, features).
    """
    if (head := model.head) and head.concepts and (asked := head.weights(side, query)[0]).max() >= _LEAST:
        return [_shared(head.concepts, asked, shown, None) for shown in head.weights("image", images)]
    if not tagger or (side == "text" and model.text_encoder.id != model.encoder_id):
        return [[] for _ in images]
    asked = tagger.scores(query)[0][0]
    return [_shared(tagger.words, asked, shown, tagger) for shown in tagger.scores(images)[0]]


def _shared(names: Sequence[str], asked: Array, shown: Array, tagger: Tagger | None) -> list[Concept]:
    both = np.where(np.minimum(asked, shown) >= _LEAST, asked * shown, 0)
    best = [int(each) for each in np.argsort(-both, kind="stable")[: 3 * _MOST] if both[each]]
    kept = list(tagger.distinct(best)) if tagger else best
    return [Concept(names[each], float(asked[each]), float(shown[each])) for each in kept[:_MOST]]
