"""Words and looks rank together, the same in every store, and "good" is true."""

from pathlib import Path

import pytest

from crosslens import CrosslensError, Index, Item
from tests.clients import client
from tests.pictures import KINDS, jpeg

SAID = {
    "press/2019/DSC04518.jpg": ("blue", "circle", {"people": ["Anna Kowalski"], "city": "Łódź"}),
    "press/2019/brno2.jpg": ("green", "square", {"people": ["Anna Kowalski"], "city": "Brno"}),
    "shop/1.jpg": ("red", "circle", {"brand": "Zorvex", "sku": "AB-12"}),
    "shop/2.jpg": ("yellow", "triangle", {"brand": "Zorvex", "sku": "AB-1234"}),
    "shop/3.jpg": ("red", "triangle", {"brand": "Quillon", "title": "夜の東京タワー"}),
}


@pytest.fixture(scope="module")
def original(model, tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("words"), model)
    index.add(Item(f"{colour} {shape}", jpeg(colour, shape)) for colour, shape in KINDS)
    index.add(
        Item(Path(path).stem, jpeg(colour, shape, 1, "2019:06:01 10:00:00"), fields, path=f"/archive/{path}")
        for path, (colour, shape, fields) in SAID.items()
    )
    return index


@pytest.fixture
def index(target, original, model):
    original.copy_to(copy := Index(target, model))
    return copy


def good(index, text=None, **options):
    return [hit.id for hit in index.search(text, 20, **options) if hit.good]


def test_names_codes_places_and_years_find_their_images_and_no_others_are_good(index):
    expected = {
        "4518": {"DSC04518"},
        "DSC04518.jpg": {"DSC04518"},
        "ab1234": {"2"},
        "kowalski": {"DSC04518", "brno2"},
        "Kowalsky": {"DSC04518", "brno2"},
        "2019 Lodz kowalski": {"DSC04518"},
        "DSC_0042": set(),
        "Angela Merkel": set(),
        "asdfghjkl": set(),
        "jpg": set(),
    }
    assert {text: set(good(index, text)) for text in expected} == expected
    assert good(index, "AB-12") == ["1", "2"]
    assert [index.search(text, 1)[0].id for text in ("brno", "東京", "press brno")] == ["brno2", "3", "brno2"]
    assert not any(hit.exact or hit.matched for hit in index.search("jpg"))


def test_words_and_looks_count_together_and_every_store_agrees(index, original):
    assert [index.search(text, 1)[0].id for text in ("zorvex red circle", "triangle zorvex")] == ["1", "2"]
    for text in ("zorvex red circle", "kowalski green square 2019", "a yellow square"):
        hits = index.search(text, 17)
        assert hits == original.search(text, 17)
        assert [hit for offset in (0, 6, 12) for hit in index.search(text, 6, offset=offset)] == hits
        by_looks = {hit.id: hit.score for hit in index.search(text, 17, keywords=False)}
        assert {hit.id: hit.score for hit in hits} == by_looks


def test_a_hit_says_which_words_matched_where(original, run):
    text = "kowalski lodz press 2019"
    matched = {"folder": ["press", "2019"], "taken": ["2019"], "people": ["kowalski"], "city": ["lodz"]}
    assert original.search(text)[0].matched == matched
    assert client(original).get("/api/search", params={"q": text}).json()["hits"][0]["matched"] == matched
    assert "people: kowalski; city: lodz" in run("search", text, "--table", "--index", original.name).stdout


def test_goodness_is_the_same_under_any_filter_or_exclusion(index):
    for text in ("a blue circle", "a yellow triangle"):
        everywhere = set(good(index, text))
        assert everywhere
        assert set(good(index, text, folder="/archive/shop")) == everywhere & {"1", "2", "3"}
    assert good(index, "sushi") == good(index, "sushi", exclude="circle") == []


def test_among_look_alikes_an_example_does_not_make_all_good(model, tmp_path):
    index = Index(tmp_path, model)
    index.add(Item(str(seed), jpeg(seed=seed)) for seed in range(20))
    hits = index.search(like="0", k=20)
    assert hits[-1].score > model.family.good_image_match.min_score
    assert (hits[0].good, hits[-1].good) == (True, False)


def test_a_long_text_is_searched_in_parts(original):
    text = " ".join(f"A yellow square {seen} on white paper." for seen in ("drawn", "painted", "printed", "lying") * 4)
    assert original.search(text, 1)[0].id == "yellow square"
    assert len(original.search("あ" * 300)) == 10
    with pytest.raises(CrosslensError, match="the limit is 10,000"):
        original.search("a " * 6000)
