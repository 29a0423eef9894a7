"""Captions as bags of lemmas: nouns, verbs and adjectives, less stop words (Smelik and Filchenkov 2016, §4.1, §6)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from crosslens.errors import needs_extra
from crosslens.exporter.taggers.stop_words import STOP_WORDS

with needs_extra("train"):
    import lemminflect

_KEPT = ("NOUN", "VERB", "ADJ")
_IRREGULAR = {"people": "person", "leaves": "leaf", "clothes": "clothes", "clothing": "clothing", "bathing": "bathe"}
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0963\u0966-\u0dff]){2,}")  # letters, with the Indic vowel signs


@cache
def candidates(word: str) -> tuple[str, ...]:
    """The lemmas that a word may be a form of. One that the English dictionary lacks is its own."""
    if word in _IRREGULAR:
        return (_IRREGULAR[word],)
    readings = lemminflect.getAllLemmas(word)
    if not readings:
        return (word,)
    if word in readings.get("NOUN", ()) and not word.endswith(("ing", "s")):  # "ground" is rarely from "grind"
        return (word,)
    return tuple(dict.fromkeys(lemma for part in _KEPT for lemma in readings.get(part, ())))


def spellings(lemma: str) -> set[str]:
    """A lemma and its inflections. In a phrase, the last word is inflected."""
    head, space, last = lemma.rpartition(" ")
    forms = {form for forms in lemminflect.getAllInflections(last).values() for form in forms}
    forms |= {form for form, base in _IRREGULAR.items() if base == last}
    return {lemma, *(head + space + form for form in forms)}


def lemmatize(documents: Sequence[Sequence[str]], stop_words: Iterable[str] = ()) -> list[Counter[str]]:
    """Each document's texts, merged into one count of lemmas."""
    tokens = [_WORD.findall(unicodedata.normalize("NFKC", " ".join(texts)).lower()) for texts in documents]
    seen = Counter(token for document in tokens for token in document)
    stopped = STOP_WORDS | set(stop_words)
    chosen = {word: _choose_lemma(word, seen) for word in seen.keys() - stopped}
    lemmas = {word: lemma for word, lemma in chosen.items() if lemma and lemma not in stopped}
    return [Counter(lemmas[token] for token in document if token in lemmas) for document in tokens]


def _choose_lemma(word: str, seen: Counter[str]) -> str | None:
    """The lemma of a word, or None if it is no noun, verb or adjective.

    A word such as "building" has several. It gets the one whose other forms the corpus uses most, by the counts `seen`.
    """
    lemmas = candidates(word)
    if len(lemmas) <= 1:
        return next(iter(lemmas), None)

    def support(lemma: str) -> float:
        forms = spellings(lemma) - {word}
        if lemma != word and word in lemmas:  # "buildings" speaks for "building", and not for "build"
            forms -= spellings(word)
        return sum(seen[form] for form in forms)

    # A word that is a lemma itself stays one unless another reading has real use.
    return max(lemmas, key=lambda lemma: support(lemma) + (0.1 * seen[word] if lemma == word else 0))
