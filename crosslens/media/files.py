"""Which files are images, and reading one."""

import os
import stat
from importlib.util import find_spec

from crosslens.errors import ImageError, reason

RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif"),
    *(".tif", ".tiff", ".bmp", ".avif", ".heic", ".heif", ".hif"),
    *RAW_SUFFIXES,
)
THUMBNAIL_SIZE = 160  # pixels a side, of the JPEG that an index keeps
MOST_BYTES = 512 * 2**20
# Previews and deleted files that NAS boxes, Windows and archivers keep beside the photos.
_HOUSEKEEPING = frozenset(
    {
        "@eaDir",
        "#recycle",
        "@Recycle",
        "$RECYCLE.BIN",
        "System Volume Information",
        "__MACOSX",
        "lost+found",
        "#snapshot",
        "@Recently-Snapshot",
    }
)


def is_hidden(name: str) -> bool:
    """Whether a listing passes over a file or folder of this name."""
    return name.startswith(".") or name in _HOUSEKEEPING


def is_image(name: str) -> bool:
    """Whether a listing takes a file of this name for an image."""
    return name.lower().endswith(SUFFIXES) and not is_hidden(name)


def can_read_raw() -> bool:
    """Whether the `raw` extra is installed."""
    return bool(find_spec("rawpy"))


def check_size(size: int) -> None:
    """Refuse a file of this many bytes if it is over the limit."""
    if size > MOST_BYTES:
        raise ImageError(f"the file is {-(-size // 2**20):,} MiB, which is over the limit of {MOST_BYTES // 2**20} MiB")


def read_file(path: str | os.PathLike[str]) -> bytes:
    """The bytes of an image file."""
    try:
        path = os.path.expanduser(path)
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file")
        check_size(status.st_size)
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise ImageError(reason(error)) from error
