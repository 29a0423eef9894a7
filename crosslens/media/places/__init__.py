"""Positions to towns and towns to positions, offline."""

from crosslens.media.places.by_name import find_place
from crosslens.media.places.by_position import Place, place_at

__all__ = ["Place", "find_place", "place_at"]
