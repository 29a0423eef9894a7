"""The camera that took a picture."""

import re
from typing import NamedTuple

from crosslens.media.metadata.texts import words_of

_LONGEST = 200  # characters of a make or a model that are looked at
_UNKNOWN = ("", "unknown", "none", "null")
_LEGAL_WORDS = re.compile(
    r"[ ,]+(corp(oration)?|co|company|ltd|inc|ab|ag|gmbh|optical|imaging|computer|electric|electronics|techwin)\b.*",
    re.I,
)
_BRANDS = ("kodak", "pentax", "nokia", "hp", "lg")  # with which a model's name starts, though its maker has another


class Equipment(NamedTuple):
    """What made a file, in the file's own words. Each is empty if it doesn't say."""

    make: str
    model: str
    software: str

    @classmethod
    def named(cls, *texts: str | None) -> "Equipment":
        """From a make, a model and a program, each of which may be missing, padded or a placeholder."""
        tidy = [" ".join((text or "")[:_LONGEST].split()).strip("<> ") for text in texts]
        return cls(*("" if words_of(text) in _UNKNOWN else text for text in tidy))

    def camera(self) -> str:
        """The make and the model as one name: `NIKON CORPORATION` and `NIKON D750` are `NIKON D750`."""
        make = _LEGAL_WORDS.sub("", self.make)
        make_words, model_words = words_of(make).split(), words_of(self.model).split()
        has_brand = bool(model_words) and model_words[0] in _BRANDS
        if has_brand or set(make_words[:2]) & set(model_words) or self.model.lower().startswith(make.lower()):
            return self.model
        return f"{make} {self.model}".strip()
