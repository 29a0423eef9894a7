"""Which files of a folder are the sidecars of an image, by their names alone."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

_SUPPLEMENT = ".supplemental-metadata"
_LONGEST_STEM = 46  # characters, at which Takeout cuts a sidecar's name before it adds a number and `.json`
_NUMBER = re.compile(r"\(\d+\)$")  # Takeout tells files of one name apart by `(1)`, `(2)`, …
# What Google Photos adds to the name of an edited copy, in the account's language.
_EDITED = re.compile(
    r"-(edited|effects|bearbeitet|modifié|editado|editada|ha editado|modificato|bewerkt|edytowane|upraveno|redigeret"
    r"|redigert|redigerad|muokattu|editat|изменено|編集済み|수정됨|已修改)(?=(\(\d+\))?$)"
)


def is_sidecar(name: str) -> bool:
    """Whether a file of this name may be a sidecar."""
    return name[-5:].lower().endswith((".xmp", ".json"))


class Sidecars:
    """The sidecars in one folder. Letter case and the composition of accents don't count."""

    def __init__(self, names_in_folder: Iterable[str]) -> None:
        self._names: dict[str, list[str]] = {}
        for name in sorted(filter(is_sidecar, names_in_folder)):
            self._names.setdefault(_key(_without_supplement(name)), []).append(name)

    def of(self, image_name: str) -> list[str]:
        """The names of an image's sidecars. The first takes precedence, and XMP comes before JSON."""
        if not self._names:
            return []
        stem = _split(image_name)[0]
        image = _key(image_name)
        found = []
        for key in dict.fromkeys([f"{image}.xmp", f"{_key(stem)}.xmp", *_takeout_keys(image)]):
            names = self._names.get(key, [])
            # Where `a.jpg` and `A.jpg` each have a sidecar, neither gets the other's.
            found += [name for name in names if name.startswith(stem)] or names
        return found


def _takeout_keys(image: str) -> Iterator[str]:
    """The names that Takeout may have given an image's JSON, without the supplement."""
    stem, suffix = _split(image)
    for original in (stem, _EDITED.sub("", stem)):
        plain, number = _split_number(original)
        yield f"{original}{suffix}.json"
        yield f"{(plain + suffix)[:_LONGEST_STEM].rstrip('.')}{number}.json"
        yield f"{original}.json"  # of a picture that was uploaded without a suffix


def _without_supplement(name: str) -> str:
    """`a.jpg(1).json` for `a.jpg.supplemental-metadata(1).json`, however little is left of the supplement."""
    stem, suffix = _split(name)
    if suffix.lower() != ".json":
        return name
    plain, number = _split_number(stem)
    image, ending = _split(plain)
    return f"{image}{number}{suffix}" if ending and _SUPPLEMENT.startswith(ending.lower()) else name


def _split(name: str) -> tuple[str, str]:
    """A name's stem, and its suffix with the dot."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if dot else (name, "")


def _split_number(stem: str) -> tuple[str, str]:
    number = _NUMBER.search(stem)
    return (stem[: number.start()], number[0]) if number else (stem, "")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
