"""What XMP says, in a file or as a sidecar."""

import re

from crosslens.media.metadata.block import Reading
from crosslens.media.metadata.moments import period_in
from crosslens.media.metadata.rdf import Structure, parse_packet
from crosslens.media.metadata.record import Position, position_at

_DC = "{http://purl.org/dc/elements/1.1/}"
_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
_LIGHTROOM = "{http://ns.adobe.com/lightroom/1.0/}"
_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_REGIONS = "{http://www.metadataworkinggroup.com/schemas/regions/}"
_DIGIKAM = "{http://www.digikam.org/ns/1.0/}"
_MICROSOFT = "{http://ns.microsoft.com/photo/1.0/}"
_MICROSOFT_PEOPLE = (
    "{http://ns.microsoft.com/photo/1.2/}RegionInfo",
    "{http://ns.microsoft.com/photo/1.2/t/RegionInfo#}Regions",
)
_MICROSOFT_NAME = "{http://ns.microsoft.com/photo/1.2/t/Region#}PersonDisplayName"

# The properties that hold keywords as paths, each with the mark between its levels.
_HIERARCHIES = {f"{_LIGHTROOM}hierarchicalSubject": "|", f"{_DIGIKAM}TagsList": "/", f"{_MICROSOFT}LastKeywordXMP": "/"}
_MOST_PATHS = 1000
_PROGRAMS_OWN = ("darktable", "_digikam_internal_tags_")  # roots under which programs keep their notes
_PEOPLE = ("people", "persons", "personen", "personnes", "personas", "persone")  # roots under which names are kept
_UNNAMED = ("unknown", "unconfirmed", "ignored")  # digiKam's names for faces that have none
_COORDINATE = re.compile(r"([-+]?)([\d.]+)(?:[, ]+([\d.]+))?(?:[, ]+([\d.]+))?\s*([NSEW]?)", re.I | re.A)


def read_xmp(content: bytes) -> Reading:
    """What a packet says. Raises `ValueError` if it isn't XMP, or is damaged."""
    xmp = parse_packet(content)
    paths = [
        [level.strip() for level in path.split(mark)] for name, mark in _HIERARCHIES.items() for path in xmp.texts(name)
    ][:_MOST_PATHS]
    fields = {
        "title": xmp.text(f"{_DC}title"),
        "headline": xmp.text(f"{_PHOTOSHOP}Headline"),
        "caption": xmp.text(f"{_DC}description", f"{_TIFF}ImageDescription"),
        "comment": xmp.text(f"{_EXIF}UserComment"),
        "keywords": _keywords(xmp, paths),
        "people": _people(xmp, paths),
        "creator": "; ".join(xmp.texts(f"{_DC}creator")) or xmp.text(f"{_TIFF}Artist"),
        "rights": xmp.text(f"{_DC}rights", f"{_TIFF}Copyright"),
        "rating": xmp.text(f"{_XMP}Rating"),
        "make": xmp.text(f"{_TIFF}Make"),
        "model": xmp.text(f"{_TIFF}Model"),
        "city": _location(xmp, "City", "City"),
        "region": _location(xmp, "ProvinceState", "State"),
        "country": _location(xmp, "CountryName", "Country"),
    }
    taken = (f"{_EXIF}DateTimeOriginal", f"{_PHOTOSHOP}DateCreated")
    digitised = (f"{_EXIF}DateTimeDigitized", f"{_XMP}CreateDate")
    return Reading(
        fields,
        tuple(period_in(text) for text in map(xmp.text, taken) if text),
        tuple(period_in(text) for text in map(xmp.text, digitised) if text),
        _position(xmp),
    )


def _keywords(xmp: Structure, paths: list[list[str]]) -> list[str]:
    """The plain keywords, and then each level of the hierarchical ones."""
    all_paths = [keyword.split("|") for keyword in xmp.texts(f"{_DC}subject")] + paths
    notes = {level for path in all_paths if len(path) > 1 and path[0].lower() in _PROGRAMS_OWN for level in path}
    return [level for path in all_paths for level in path if level not in notes]


def _people(xmp: Structure, paths: list[list[str]]) -> list[str]:
    regions = xmp.structures(f"{_REGIONS}Regions", f"{_REGIONS}RegionList")
    names = [
        *(region.text(f"{_REGIONS}Name") for region in regions if region.text(f"{_REGIONS}Type") in ("Face", "")),
        *(region.text(_MICROSOFT_NAME) for region in xmp.structures(*_MICROSOFT_PEOPLE)),
        *xmp.texts(f"{_IPTC}PersonInImage"),
        *(person.text(f"{_IPTC}PersonName") for person in xmp.structures(f"{_IPTC}PersonInImageWDetails")),
        *(path[-1] for path in paths if path[0].lower() in _PEOPLE and not _is_branch(path, paths)),
    ]
    return [name for name in names if name.lower() not in _UNNAMED]


def _is_branch(path: list[str], paths: list[list[str]]) -> bool:
    """Whether a path is a root or leads on to others, as `People|Family` does to `People|Family|Ann`."""
    return len(path) == 1 or any(len(other) > len(path) and other[: len(path)] == path for other in paths)


def _location(xmp: Structure, name: str, older_name: str) -> str:
    """A part of the place that the picture shows, or else of the one where it was taken."""

    def within(kind: str) -> str:
        return next((place.text(_IPTC + name) for place in xmp.structures(_IPTC + kind)), "")

    return within("LocationShown") or xmp.text(_PHOTOSHOP + older_name) or within("LocationCreated")


def _position(xmp: Structure) -> Position | None:
    if xmp.text(f"{_EXIF}GPSStatus") == "V":  # void: the receiver had no fix
        return None
    try:
        return position_at(_degrees(xmp, f"{_EXIF}GPSLatitude"), _degrees(xmp, f"{_EXIF}GPSLongitude"))
    except ValueError:
        return None


def _degrees(xmp: Structure, name: str) -> float:
    """Signed degrees, from `57,43.26N`, `57,43,15N` or a plain number."""
    match = _COORDINATE.fullmatch(xmp.text(name))
    if not match:
        raise ValueError(f"{name} is no coordinate")
    sign, degrees, minutes, seconds, hemisphere = match.groups()
    size = float(degrees) + float(minutes or 0) / 60 + float(seconds or 0) / 3600
    return -size if sign == "-" or (hemisphere or xmp.text(f"{name}Ref")).upper() in ("S", "W") else size
