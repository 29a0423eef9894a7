"""An indexed image as a JPEG, at the size that a page wants."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from crosslens.errors import ImageError
from crosslens.media.files import THUMBNAIL_SIZE
from crosslens.store.protocol import Store
from crosslens.store.record import Record


@dataclass(frozen=True)
class Preview:
    """An upright JPEG of an image."""

    jpeg: bytes | None  # None if the caller has this version, or if there is neither a file nor a thumbnail
    version: str | None  # changes with the picture. None for a thumbnail that stands in for a file that isn't here.


def preview(
    store: Store, id: str, size: int, known_version: str | None, read: Callable[[Record], bytes | None]
) -> Preview | None:
    """The preview of an image, or None if there is no such image. `read` gives a record's original bytes."""
    record = store.lookup([id], ("source", "path", "sha256", "thumbnail")).get(id)
    if not record:
        return None
    version = f"{record.sha256}-{size}"
    if version == known_version:
        return Preview(None, version)
    if size == THUMBNAIL_SIZE and record.thumbnail:
        return Preview(record.thumbnail, version)
    from crosslens.media.images import decode

    with suppress(ImageError):
        return Preview(decode(read(record) or b"", size * 3 // 4).thumbnail(size, 85), version)
    return Preview(record.thumbnail, None)
