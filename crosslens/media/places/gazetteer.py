"""The gazetteer: GeoNames' towns as a few arrays, which are derived once and kept in the user's cache."""

import json
import threading
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crosslens.base.cache import cache_folder, digest, open_cached, state_of
from crosslens.errors import ModelError, reason
from crosslens.media.places.geonames import Town, read_countries, read_towns, towns_file
from crosslens.media.places.names import COUNTRIES, TOWNS, key_of

_LAYOUT = 1  # raise it with any change to the arrays, to how they are derived, or to `key_of`
_FILE = "gazetteer.npz"
_LOADING = threading.Lock()


class Region(NamedTuple):
    """A state or province, whose name is empty for the towns of a country that lie in none."""

    name: str
    country_code: str
    country: str


@dataclass(frozen=True)
class Gazetteer:
    """A row for each town, from south to north, and a key for each name that a town goes by."""

    latitudes: NDArray[np.float64]
    longitudes: NDArray[np.float64]
    populations: NDArray[np.int32]
    region_numbers: NDArray[np.int32]  # each an index into `regions`
    county_numbers: NDArray[np.int32]  # equal for the towns of one county, and 0 where that is unknown
    name_lines: NDArray[np.uint8]  # UTF-8, a line for each row
    name_starts: NDArray[np.int32]  # where each line starts, and where the last ends
    key_lines: NDArray[np.uint8]  # UTF-8, a line for each key
    key_starts: NDArray[np.int32]
    key_hashes: NDArray[np.uint32]
    key_rows: NDArray[np.int32]  # the row of each key's town
    regions_json: NDArray[np.uint8]

    @cached_property
    def regions(self) -> list[Region]:
        return [Region(*region) for region in json.loads(self.regions_json.tobytes())]

    def name(self, row: int) -> str:
        return _line(self.name_lines, self.name_starts, row)

    def region(self, row: int) -> Region:
        return self.regions[self.region_numbers[row]]

    def all_keys(self) -> list[str]:
        return self.key_lines.tobytes().decode().splitlines()

    def rows_named(self, key: str) -> list[int]:
        """The towns that go by a name, the most populous first."""
        alike = np.flatnonzero(self.key_hashes == zlib.crc32(key.encode())).tolist()
        rows = [int(self.key_rows[at]) for at in alike if _line(self.key_lines, self.key_starts, at) == key]
        return sorted(rows, key=lambda row: -self.populations[row])


def gazetteer() -> Gazetteer:
    """The process's one gazetteer. Threads that ask while it is loading wait for it."""
    with _LOADING:
        return _load()


@cache
def _load() -> Gazetteer:
    folder = cache_folder() / "places" / digest(repr([_LAYOUT, state_of(towns_file()), COUNTRIES, TOWNS]))
    try:
        return open_cached(folder, _write, _read)
    except (ModelError, OSError):  # the cache can't be written, so each process derives its own
        return _derive()


def _write(folder: Path) -> None:
    np.savez(folder / _FILE, **vars(_derive()))


def _read(folder: Path) -> Gazetteer:
    try:
        with (folder / _FILE).open("rb") as file, np.load(file) as arrays:  # a ZIP file, whose checksums show damage
            return Gazetteer(**arrays)
    except Exception as error:
        raise ModelError(f"The gazetteer in {folder} is damaged ({reason(error)}).") from error


def _derive() -> Gazetteer:
    towns = sorted(read_towns(), key=lambda town: town.latitude)
    names, keys, key_rows = _names_and_keys(towns)
    countries = read_countries() | {code: known_as[0] for code, known_as in COUNTRIES.items()}
    numbers: dict[tuple[str, str], int] = {}
    region_numbers = [numbers.setdefault((town.region, town.country_code), len(numbers)) for town in towns]
    regions = [Region(name, code, countries.get(code, code)) for name, code in numbers]
    return Gazetteer(
        np.array([town.latitude for town in towns]),
        np.array([town.longitude for town in towns]),
        np.array([town.population for town in towns], np.int32),
        np.array(region_numbers, np.int32),
        np.array(_county_numbers(towns), np.int32),
        *_lines(names),
        *_lines(keys),
        np.array([zlib.crc32(key.encode()) for key in keys], np.uint32),
        np.array(key_rows, np.int32),
        np.frombuffer(json.dumps(regions).encode(), np.uint8),
    )


def _names_and_keys(towns: list[Town]) -> tuple[list[str], list[str], list[int]]:
    """The name to show for each town, the keys of all names, and the row that each key leads to."""
    names = [town.name for town in towns]
    keys = [key_of(name) for name in names]
    key_rows = list(range(len(towns)))
    entries = {(code, key_of(name)): number for number, (code, known_as) in enumerate(TOWNS) for name in known_as}
    namesakes: dict[int, list[int]] = {}
    for row, town in enumerate(towns):
        if (town.country_code, keys[row]) in entries:
            namesakes.setdefault(entries[town.country_code, keys[row]], []).append(row)
    for number, rows in namesakes.items():
        row = max(rows, key=lambda each: towns[each].population)
        known_as = TOWNS[number][1]
        other_keys = sorted(set(map(key_of, known_as)) - {keys[row]})
        names[row] = known_as[0]
        keys += other_keys
        key_rows += [row] * len(other_keys)
    return names, keys, key_rows


def _county_numbers(towns: list[Town]) -> list[int]:
    """A number for each town's county. The source leaves a county out where it has the name of the town itself."""
    counties = dict.fromkeys((town.country_code, town.region, town.county) for town in towns if town.county)
    numbers = {county: number for number, county in enumerate(counties, 1)}
    return [numbers.get((town.country_code, town.region, town.county or town.name), 0) for town in towns]


def _lines(texts: Iterable[str]) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Texts as one array of bytes, and where each starts. As strings they would take five times the memory."""
    lines = np.frombuffer("\n".join([*texts, ""]).encode(), np.uint8)
    return lines, np.append(0, np.flatnonzero(lines == ord("\n")) + 1).astype(np.int32)


def _line(lines: NDArray[np.uint8], starts: NDArray[np.int32], number: int) -> str:
    return lines[starts[number] : starts[number + 1] - 1].tobytes().decode()
