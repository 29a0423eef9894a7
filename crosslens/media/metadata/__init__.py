"""What a file, its sidecars and its name say of a picture. Pillow is imported only once there is EXIF to read."""

from crosslens.media.metadata.embedded import read_embedded
from crosslens.media.metadata.file_names import date_in_name
from crosslens.media.metadata.record import Metadata
from crosslens.media.metadata.sidecar_names import Sidecars, is_sidecar
from crosslens.media.metadata.sidecars import MOST_SIDECAR_BYTES, combined, read_sidecar

__all__ = [
    "MOST_SIDECAR_BYTES",
    "Metadata",
    "Sidecars",
    "combined",
    "date_in_name",
    "is_sidecar",
    "read_embedded",
    "read_sidecar",
]
