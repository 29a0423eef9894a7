"""Which levels an encoder gets."""

from dataclasses import replace

from crosslens.base.identity import EncoderId
from crosslens.model.families import DEFAULT_CHECKPOINT, FAMILIES, SIGLIP_2, UNKNOWN_FAMILY, family_of, pinned_revision

DEFAULT = EncoderId(DEFAULT_CHECKPOINT.name, DEFAULT_CHECKPOINT.revision, DEFAULT_CHECKPOINT.sha256, 768)
OTHER = EncoderId("timm/resnet50.a1_in1k", None, "ab" * 32, 2048)


def test_a_family_goes_by_the_weights_and_not_by_the_name():
    assert family_of(replace(DEFAULT, name="/media/stick/copy", revision=None)) is SIGLIP_2
    assert family_of(replace(DEFAULT, sha256="cd" * 32)) is UNKNOWN_FAMILY


def test_every_listed_checkpoint_is_pinned_and_has_one_family():
    for family in FAMILIES:
        for checkpoint in family.checkpoints:
            assert pinned_revision(checkpoint.name) == checkpoint.revision
            assert family_of(replace(OTHER, sha256=checkpoint.sha256)) is family
    assert pinned_revision(OTHER.name) is None
