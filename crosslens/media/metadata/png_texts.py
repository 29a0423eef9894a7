"""What a PNG's own text chunks say."""

from crosslens.media.metadata.block import Reading
from crosslens.media.metadata.moments import period_in
from crosslens.media.metadata.texts import decoded

_FIELDS = {b"title": "title", b"description": "caption", b"author": "creator", b"copyright": "rights"}
_CREATED = (b"creation time", b"creationtime")  # ImageMagick's `date:create` is only the time of the file that it read
KEYWORDS = (*_FIELDS, *_CREATED)


def read_png_text(content: bytes) -> Reading:
    """What one chunk says. `content` is one of `KEYWORDS`, a NUL and the text."""
    keyword, _, text = content.partition(b"\0")
    if keyword in _CREATED:
        return Reading(digitised=(period_in(decoded(text)),))
    return Reading({_FIELDS[keyword]: decoded(text)})
