"""Which hits are good matches: what the query means, and not merely the nearest there is.

That depends on the query, the image and the index as a whole, and never on a filter or on the page.
"""

import math
from itertools import islice

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.model.families import UNKNOWN_FAMILY, Family
from crosslens.model.model import Model
from crosslens.query.vector import QueryVector
from crosslens.store.conditions import Between
from crosslens.store.protocol import Query, Store

_SAMPLE = 128  # images, that show how alike the whole collection is
_FEWEST_SAMPLED = 10


def lowest_good_score(
    store: Store, model: Model, parts: QueryVector, index_size: int, top_score: float | None
) -> float:
    """The score from which a hit is good by its looks. It is infinite if the index shows no such thing.

    top_score: the best cosine of any image to the query's vector, if a search has found it already.
    """

    def best_for(vector: Array) -> float:
        (ranking,) = store.nearest(Query(model.encoder_id, vector, 1, model.id.head), [()], ())
        return ranking[0][1] if ranking else 0.0

    family = _family(model)
    if parts.text is None and parts.example is not None and not parts.is_steered:
        return _lowest_for_an_example(store, model, parts.example, index_size)
    top_score = best_for(parts.whole) if top_score is None else top_score
    if parts.text is None or parts.example is not None:
        return family.good_image_match.min_share_of_top * top_score
    rule = family.good_text_match
    # What is steered away from lowers every score, so whether the thing is there at all is asked of the text alone.
    if (best_for(parts.text) if parts.is_steered else top_score) < rule.score_that_shows_it(index_size):
        return math.inf
    return max(rule.min_share_of_top * top_score, -1.0 if parts.is_steered else rule.min_score)


def _lowest_for_an_example(store: Store, model: Model, example: Array, index_size: int) -> float:
    """A good match is much more like the example than the collection is as a rule, so steel plates aren't all alike."""
    rule = _family(model).good_image_match
    # Hashes are spread evenly, so the lowest are a sample, and the same one in every store.
    highest = f"{min(2**32 * _SAMPLE // max(index_size, 1), 2**32 - 1):08x}g"
    records = islice(store.scan([Between("sha256", high=highest)], ["sha256", "features"]), 4 * _SAMPLE)
    sample = {record.sha256: record.features for record in records}
    if len(sample) < _FEWEST_SAMPLED:
        return rule.min_score if rule.min_score > -1 else rule.min_share_of_top
    usual = float(np.median(unit(model.vectors("image", unit(np.array(list(sample.values()))))) @ example))
    return min(max(rule.min_score, usual + rule.min_share_of_the_rest * (1 - usual)), 0.99)


def _family(model: Model) -> Family:
    """A family's levels hold only in its own space, and not under a head that joins it to another text encoder."""
    return model.family if model.head is None or model.head.text_encoder == model.encoder_id else UNKNOWN_FAMILY
