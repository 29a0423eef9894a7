"""Which words of a query find which texts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslens.base.terms import terms_of, with_typos, words_of


def finds(query, text):
    return all(word.is_among(terms_of(text)) for word in words_of(query))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("4518", "DSC04518"),
        ("dsc_04518", "DSC04518"),
        ("brno", "brno2"),
        ("ab1234", "AB-1234"),
        ("AB-12", "AB-1234"),
        ("ab 1234", "SKU AB1234"),
        ("Lodz", "Łódź"),
        ("ŁÓDŹ", "lodz"),
        ("strasse", "Straße"),
        ("shoes red", "Red shoe"),
        ("puppy knives child", "puppies, a knife and children"),
        ("tshirts", "T-shirt"),
        ("harbour", "SkagenHarbour"),
        ("grandma", "Grandma's mug"),
        ("東京", "夜の東京タワー"),
        ("猫", "黑猫"),
    ],
)
def test_a_word_finds_its_other_spellings(query, text):
    assert words_of(query)
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [("451", "DSC04518"), ("AB-13", "AB-1234"), ("car", "carpet"), ("京都", "東京タワー"), ("12", "ab12cd34ef56ab78")],
)
def test_a_word_does_not_find_what_merely_holds_it(query, text):
    assert not finds(query, text)


@pytest.mark.parametrize("typed", ["kowalsky", "kowlaski", "kowaski", "kowallski"])
def test_one_typo_is_bridged_and_two_are_not(typed):
    (word,) = words_of(typed)
    assert with_typos(word).is_among(terms_of("Anna Kowalski"))
    assert not with_typos(word).is_among(terms_of("Anna Kovalzki"))


@given(st.text(max_size=40))
def test_a_text_finds_itself_and_a_term_is_one_token(text):
    assert finds(text.lower(), text.lower())
    assert all(term and '"' not in term and " " not in term for term in terms_of(text))
