"""Which levels an encoder gets, and which rule for a good match a query gets."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from crosslens.base.identity import EncoderId
from crosslens.model.families import DEFAULT_CHECKPOINT, FAMILIES, SIGLIP_2, UNKNOWN_FAMILY, family_of, pinned_revision
from crosslens.model.model import Model
from crosslens.query.vector import good_match_rule

DEFAULT = EncoderId(DEFAULT_CHECKPOINT.name, DEFAULT_CHECKPOINT.revision, DEFAULT_CHECKPOINT.sha256, 768)
OTHER = EncoderId("timm/resnet50.a1_in1k", None, "ab" * 32, 2048)
IMAGE = np.ones((1, 768))


def test_a_family_goes_by_the_weights_and_not_by_the_name():
    assert family_of(replace(DEFAULT, name="/media/stick/copy", revision=None)) is SIGLIP_2
    assert family_of(replace(DEFAULT, sha256="cd" * 32)) is UNKNOWN_FAMILY


def test_every_listed_checkpoint_is_pinned_and_has_one_family():
    for family in FAMILIES:
        for checkpoint in family.checkpoints:
            assert pinned_revision(checkpoint.name) == checkpoint.revision
            assert family_of(replace(OTHER, sha256=checkpoint.sha256)) is family
    assert pinned_revision(OTHER.name) is None


@pytest.mark.parametrize(
    ("encoder", "text_encoder", "query", "top_score", "lowest_good"),
    [
        (DEFAULT, None, ("a dog", None, []), 0.08, math.inf),
        (DEFAULT, None, ("a dog", None, []), 0.1, 0.07),
        (DEFAULT, DEFAULT, ("a dog", None, []), 0.08, math.inf),
        (DEFAULT, None, (None, IMAGE, []), 0.6, 0.72),
        (DEFAULT, None, ("a dog", None, ["snow"]), 0.08, 0.65 * 0.08),
        (DEFAULT, None, ("a dog", IMAGE, []), 0.6, 0.85 * 0.6),
        (DEFAULT, OTHER, ("a dog", None, []), 0.08, 0.65 * 0.08),
        (OTHER, None, ("a dog", None, []), 0.08, 0.65 * 0.08),
        (OTHER, None, (None, IMAGE, []), 0.6, 0.85 * 0.6),
    ],
)
def test_only_a_plain_query_of_a_known_family_has_absolute_levels(encoder, text_encoder, query, top_score, lowest_good):
    head = SimpleNamespace(text_encoder=text_encoder) if text_encoder else None
    rule = good_match_rule(Model(encoder, None, None, head), *query)
    assert rule.lowest_good_score(top_score) == pytest.approx(lowest_good)
