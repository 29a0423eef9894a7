"""The town at a position. The gazetteer has no boundaries, so a town's extent is estimated from its population."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crosslens.media.places.gazetteer import Gazetteer, gazetteer

FARTHEST_KM = 50
_KM_PER_DEGREE = 111.2
_PEOPLE_PER_KM2 = 6000  # of the disc that is taken for a city's extent
_LEAST_POPULATION = 500  # the gazetteer has 0 where it doesn't know
_PULL = 0.25  # a town with 16 times the people of another is as near at twice the distance
_CITY_TO_DISTRICT = 3  # a city has at least this many times the people of one of its districts


@dataclass(frozen=True)
class Place:
    """A town, its state or province if it has one, and its country."""

    city: str
    region: str | None
    country: str


def place_at(latitude: float, longitude: float) -> Place | None:
    """The town that a position is in or near, or None if there is none within `FARTHEST_KM`."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    towns = gazetteer()
    rows, distances = _around(towns, latitude, longitude)
    if not len(rows):
        return None
    people = np.maximum(towns.populations[rows], _LEAST_POPULATION)
    nearest = int(np.argmin(distances / people**_PULL))
    row = int(rows[nearest])

    # The gazetteer lists districts like towns. So a much larger city that covers the position takes the nearest
    # town's place, unless a regional or county border lies between the two.
    covers = people >= math.pi * _PEOPLE_PER_KM2 * distances**2
    cities = rows[covers & (people >= _CITY_TO_DISTRICT * people[nearest])]
    cities_around = [int(city) for city in cities if _may_hold(towns, city, row)]
    row = max(cities_around, key=lambda city: towns.populations[city], default=row)

    region = towns.region(row)
    return Place(towns.name(row), region.name or None, region.country)


def _around(towns: Gazetteer, latitude: float, longitude: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The rows of the towns within reach, and their distances in km. Over so short a way the Earth is flat enough."""
    reach = FARTHEST_KM / _KM_PER_DEGREE
    south, north = towns.latitudes.searchsorted([latitude - reach, latitude + reach])
    apart = np.abs(towns.longitudes[south:north] - longitude)
    across = np.minimum(apart, 360 - apart) * math.cos(math.radians(latitude))
    near = np.flatnonzero(across <= reach)
    distances = np.hypot(across[near], towns.latitudes[south + near] - latitude) * _KM_PER_DEGREE
    within = distances <= FARTHEST_KM
    return south + near[within], distances[within]


def _may_hold(towns: Gazetteer, city: int, district: int) -> bool:
    """Whether two towns share their region, and their county if both have one."""
    one, other = towns.county_numbers[city], towns.county_numbers[district]
    return bool(towns.region_numbers[city] == towns.region_numbers[district] and (one == other or not one or not other))
