"""The position of a town that a person names."""

from difflib import get_close_matches
from functools import cache

from crosslens.errors import InputError
from crosslens.media.places.gazetteer import Gazetteer, Region, gazetteer
from crosslens.media.places.names import COUNTRIES, US_STATE_CODES, key_of

_WELL_KNOWN = 100_000  # people. A smaller town isn't taken for what a country's or a region's name means.
_INSTEAD = "give a position as LAT,LON"


def find_place(name: str) -> tuple[float, float]:
    """The latitude and longitude of the most populous town of a name. A region or a country may follow, after commas.

    Raises `InputError`, with the nearest names, if there is no such town.
    """
    towns = gazetteer()
    town, *areas = [key for key in map(key_of, name.split(",")) if key] or [""]
    namesakes = towns.rows_named(town)
    rows = [row for row in namesakes if all(_lies_in(towns.region(row), area) for area in areas)]
    if not areas and _means_an_area(towns, town, rows):
        raise InputError(
            f"'{name}' is a country or a region. Name a town, with its country after a comma, or {_INSTEAD}."
        )
    if not rows:
        similar = "; ".join(dict.fromkeys(_in_full(towns, row) for row in namesakes[:3] or _spelt_alike(towns, town)))
        advice = f"The nearest names are: {similar}. Use one, or" if similar else "Name a larger town nearby, or"
        raise InputError(f"No town called '{name}' is known. {advice} {_INSTEAD}.")
    return float(towns.latitudes[rows[0]]), float(towns.longitudes[rows[0]])


@cache
def _names_of(region: Region) -> tuple[str, ...]:
    """The keys of a region's name and of its country's names."""
    return tuple(key_of(name) for name in (region.name, region.country, *COUNTRIES.get(region.country_code, ())))


def _lies_in(region: Region, area: str) -> bool:
    """Whether `area` is the code or name of a region or its country. `lodz` will do for `Łódź Voivodeship`."""
    state_code = US_STATE_CODES.get(region.name) if region.country_code == "US" else None
    if area.upper() in (region.country_code, state_code) or area in _names_of(region):
        return True
    return region.country_code != "US" and f" {area} " in f" {_names_of(region)[0]} "  # Virginia isn't West Virginia


def _means_an_area(towns: Gazetteer, key: str, rows: list[int]) -> bool:
    """Whether a name is that of a country or a region, and of no town but a small one elsewhere, as `Denmark` is."""
    if not key or (rows and (towns.populations[rows[0]] >= _WELL_KNOWN or _lies_in(towns.region(rows[0]), key))):
        return False
    return key in _area_keys()


@cache
def _area_keys() -> frozenset[str]:
    return frozenset(key for region in gazetteer().regions for key in _names_of(region))


def _spelt_alike(towns: Gazetteer, key: str) -> list[int]:
    """Up to three towns whose names are close to this one, and the largest whose name has more or fewer words."""
    keys = set(towns.all_keys())
    close = get_close_matches(key, [each for each in keys if abs(len(each) - len(key)) <= 2], n=20, cutoff=0.75)
    close.sort(key=lambda each: sorted(each) != sorted(key))  # two swapped letters are the likeliest slip
    related = [each for each in keys if each.startswith(f"{key} ") or key.startswith(f"{each} ")]
    largest = sorted((towns.rows_named(each)[0] for each in related), key=lambda row: -towns.populations[row])
    return largest[:1] + [towns.rows_named(each)[0] for each in close[:3]]


def _in_full(towns: Gazetteer, row: int) -> str:
    region = towns.region(row)
    return ", ".join(filter(None, (towns.name(row), region.name, region.country)))
