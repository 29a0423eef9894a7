import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crosslens.errors import InputError
from crosslens.media.places import Place, find_place, gazetteer, place_at

SKAGEN = Place("Skagen", "North Denmark", "Denmark")


@pytest.mark.parametrize(
    ("position", "place"),
    [
        ((57.744, 10.65), SKAGEN),
        ((48.8584, 2.2945), Place("Paris", "Île-de-France", "France")),
        ((40.758, -73.9855), Place("New York", "New York", "United States")),
        ((50.9413, 6.9583), Place("Cologne", "North Rhine-Westphalia", "Germany")),
        ((37.5796, 126.977), Place("Seoul", "Seoul", "South Korea")),
        ((-33.8568, 151.2153), Place("Sydney", "New South Wales", "Australia")),
        ((1.2834, 103.8607), Place("Singapore", None, "Singapore")),
    ],
)
def test_the_place_at_a_position(position, place):
    assert place_at(*position) == place


@pytest.mark.parametrize(
    ("position", "city"),
    [
        ((48.8738, 2.295), "Paris"),  # the Arc de Triomphe
        ((48.8867, 2.3431), "Paris"),  # Montmartre
        ((40.8116, -73.9465), "New York"),  # Harlem
        ((51.5136, -0.1365), "London"),  # Soho
        ((35.6595, 139.7005), "Tokyo"),  # Shibuya
        ((40.744, -74.03), "Hoboken"),  # in another state than New York
        ((48.835, 2.241), "Boulogne-Billancourt"),  # in another department than Paris
        ((48.8049, 2.1204), "Versailles"),
    ],
)
def test_a_city_takes_in_its_districts_but_not_its_neighbours(position, city):
    assert place_at(*position).city == city


@pytest.mark.parametrize("position", [(40, -40), (0, 0), (90, 0), (-90, 180), (91, 0), (48, 362), (math.nan, 2)])
def test_there_is_no_place_at_sea_or_off_the_map(position):
    assert place_at(*position) is None


def test_a_town_is_near_from_across_the_date_line():
    assert place_at(66.32, 179.99).city == "Egvekinot"  # which is at 179.12° west


@pytest.mark.parametrize(
    ("names", "position"),
    [
        (["Skagen", " skagen, denmark ", "Skagen, DK"], (57.72, 10.58)),
        (["Lodz", "Łódź", "ŁÓDŹ, Lodz, Poland"], (51.77, 19.47)),
        (["Paris"], (48.85, 2.35)),
        (["Paris, Texas", "Paris, TX, USA", "Paris, United States"], (33.66, -95.56)),
        (["Springfield, US"], (37.22, -93.3)),
        (["Cologne", "Köln", "Koln"], (50.93, 6.95)),
        (["New York", "New York City"], (40.71, -74.01)),
        (["St Louis", "Saint Louis, Missouri"], (38.63, -90.2)),
        (["Singapore"], (1.29, 103.85)),
    ],
)
def test_the_position_of_a_name(names, position):
    for name in names:
        assert find_place(name) == pytest.approx(position, abs=0.05), name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Skagne", "nearest names are: Skagen, North Denmark, Denmark"),
        ("Paris, Peru", "nearest names are: Paris, Île-de-France, France; Paris, Texas"),
        ("xqzzy", "No town called 'xqzzy' is known. Name a larger town"),
        (" , ", "No town called"),
        ("Denmark", "is a country or a region"),  # and a village in Wisconsin
    ],
)
def test_an_unknown_name_is_refused_with_advice(name, message):
    with pytest.raises(InputError, match=message):
        find_place(name)


@pytest.fixture
def derivations(monkeypatch, tmp_path):
    """Starts as a new process with an empty cache does, and lists each time that the gazetteer is derived."""
    whole, calls = gazetteer.gazetteer(), []
    monkeypatch.setattr(gazetteer, "_derive", lambda: calls.append(1) or gazetteer.Gazetteer(*_arrays(whole)))
    monkeypatch.setenv("CROSSLENS_CACHE", str(tmp_path / "cache"))
    gazetteer._load.cache_clear()
    return calls


def _arrays(towns):
    return [getattr(towns, name) for name in towns.__dataclass_fields__]


def test_threads_share_one_gazetteer_and_the_cache_keeps_it(derivations):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(place_at, [57.72] * 32, [10.58] * 32)) == {SKAGEN}
    gazetteer._load.cache_clear()
    assert place_at(57.72, 10.58) == SKAGEN
    assert len(derivations) == 1


def test_a_damaged_cache_is_made_again(derivations, tmp_path):
    place_at(57.72, 10.58)
    (kept,) = tmp_path.rglob("*.npz")
    content = kept.read_bytes()
    kept.write_bytes(content[:5000] + bytes(5000) + content[10000:])
    gazetteer._load.cache_clear()
    assert place_at(57.72, 10.58) == SKAGEN
    assert len(derivations) == 2


def test_places_work_without_a_cache(derivations, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert place_at(57.72, 10.58) == SKAGEN


def test_only_the_files_of_the_data_package_are_used():
    program = (
        "import sys; from crosslens.media.places import geonames;"
        "assert geonames.read_countries()['DK'] == 'Denmark';"
        "assert not {'scipy', 'reverse_geocode'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
