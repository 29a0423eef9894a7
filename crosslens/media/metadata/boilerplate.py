"""Texts that a camera or a program writes into every file."""

import re

from crosslens.media.metadata.cameras import Equipment
from crosslens.media.metadata.texts import words_of

_LONGEST = 200  # characters. No longer text is a placeholder.

# These three are matched against a text's words, in lower case with a space between them.
_PLACEHOLDER = re.compile(
    r"default|null|none|unknown|undefined|untitled( \d+)?|n a|my beautiful picture"
    r"|(user|binary) comments?|ascii|unicode|gcm tag|exif jpeg\w*( \w+)?|dcf \d \d|jpeg encoder.*"
    r"|(created|processed) with (the )?(gimp|vsco|snapseed).*|(file written by )?adobe photoshop[\d ]*"
    r"|lead technologies inc.*|creator gd jpeg.*"
)
_KIND_OF_CAMERA = re.compile(r"(?P<brand>(\w+ ){0,3}?)(digital (still )?camera|dsc( picture)?|action cam|camera phone)")
_NOBODY = re.compile(r"((copyright|c|\d{4})( |$))*(by .* user|all rights reserved)?|picasa")

# What stands for a picture's own name: its path on the card, or its name or number there.
_FILE_NAME = re.compile(
    r"dcim[\\/].*|(_?dsc[a-z_]?|_?img_?|_mg_|pict|imag|gopr|dji_)\d{4,5}(\.\w{3,4})?|000\d{2,}", re.I
)
# One word with three digits or more, in which capitals come both before and after a digit, as in ICM107B.
_FIRMWARE_CODE = re.compile(r"(?=.*[A-Z]\d+[A-Z])(?=(\D*\d){3})[A-Z\d._-]{6,40}")
# A program's notes to itself: XML, JSON, a hash or other encoded bytes, a run of settings, or a lone letter.
_NOTES = re.compile(
    r"<\?xml|&lt;|[{\[]\s*[\"{\[]|[\w+/=]{32}|.*[\x01-\x08]|[ -~]$"
    r"|([^:=;\n]{1,40}[:=][^:=;\n]{0,80}[;\n]){3}|(\w{1,20}[:=] ?-?[\d.]+[ ,]+){3}",
    re.A,
)


def is_boilerplate(name: str, text: str, equipment: Equipment) -> bool:
    """Whether the text of a field says nothing of this picture in particular."""
    if name == "comment" and _NOTES.match(text[:1000]):
        return True
    if len(text) > _LONGEST:
        return False
    words = words_of(text)
    if not words:
        return text.isascii() or text == "©"  # whereas an emoji says something
    if _PLACEHOLDER.fullmatch(words) or _names_the_equipment(text, words, equipment):
        return True
    if name in ("creator", "rights"):
        return bool(_NOBODY.fullmatch(words))
    may_be_firmware = name in ("caption", "comment") and bool(equipment.make or equipment.model)
    return bool(_FILE_NAME.fullmatch(text) or (may_be_firmware and _FIRMWARE_CODE.fullmatch(text)))


def _names_the_equipment(text: str, words: str, equipment: Equipment) -> bool:
    """Whether a text is `SONY DSC` or the like. A shop's `Sony black digital camera` isn't."""
    own_words = set(words_of(f"{equipment.make} {equipment.model}").split())
    kind = _KIND_OF_CAMERA.fullmatch(words)
    if kind and (text.isupper() or (own_words and own_words.issuperset(kind["brand"].split()))):
        return True
    return own_words.issuperset(words.split()) or words == words_of(equipment.software)
