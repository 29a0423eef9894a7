"""A list of tags, built in or the user's own."""

import csv
import hashlib
import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from crosslens.errors import InputError
from crosslens.media.tables import read_text

MOST_WORDS = 50_000
_HEADINGS = {"tag", "tags", "word", "words", "label", "labels", "keyword", "keywords", "vocabulary"}


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    texts: list[str]  # what is embedded for each word
    priors: list[float] | None  # the share of images that each word describes
    synonyms: list[list[str]]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


def built_in() -> Vocabulary:
    groups = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
    synonyms = [group.split(", ") for group in groups.pop("synonyms")]
    entries = [
        (entry.strip().partition("="), 1 / int(one_in))
        for group in groups.values()
        for one_in, listed in group.items()
        for entry in listed.split(",")
    ]
    words, texts = [word for (word, _, _), _ in entries], [text or word for (word, _, text), _ in entries]
    return Vocabulary(words, texts, [prior for _, prior in entries], synonyms)


def read_vocabulary(file: Path) -> Vocabulary:
    """A tag on each line, or several with commas. A number after a tag, on every line, is its share of the images."""
    lines = [line.strip() for line in read_text(file).splitlines()]
    shares: dict[str, float | None] = {}
    for number, line in enumerate(lines, 1):
        if line.startswith(("#", "sep=")):
            continue
        numbered = re.fullmatch(r'(.*?\w.*?)\s*[,;\t|]\s*"?(\d*[.,]?\d+(?:e-?\d+)?)\s*(%?)"?[,;\t\s]*', line, re.I)
        cells = next(
            csv.reader([re.sub("[;\t|，、]", ",", numbered[1] if numbered else line)], skipinitialspace=True), []
        )
        words = [word for cell in cells if (word := " ".join(cell.lower().split()))]
        if not numbered and words[:1] and words[0] in _HEADINGS and not any(shares.values()) and len(shares) < 5:
            shares.clear()  # a header, and whatever title stood above it
            continue
        share = float(numbered[2].replace(",", ".")) / (100 if numbered[3] else 1) if numbered else None
        if share is not None and not 0 < share < 1:
            raise InputError(
                f"{file}, line {number}: a tag's share of the images lies between 0 and 1. Write it as 0.05."
            )
        shares |= dict.fromkeys(words, share)
    if not 0 < len(shares) <= MOST_WORDS:
        raise InputError(f"{file} has {len(shares)} tags. Give 1 to {MOST_WORDS}, one on each line.")
    priors = [share for share in shares.values() if share]
    if 0 < len(priors) < len(shares):
        bare = next(word for word, share in shares.items() if not share)
        raise InputError(f"{file} gives shares for some tags, but not for {bare!r}. Give them for all or for none.")
    return Vocabulary(list(shares), list(shares), priors or None, [])
