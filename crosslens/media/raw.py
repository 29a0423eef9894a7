"""Camera RAW files, through LibRaw."""

import io
import re
from contextlib import suppress

from PIL import ExifTags, Image, TiffImagePlugin

from crosslens.errors import ImageError, install_command
from crosslens.media.files import can_read_raw

_MARKS = re.compile(rb"II\*\0....CR|....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0", re.S)  # CR2, CR3, RAF, ORF, RW2
_ORIENTATIONS = {3: 3, 5: 8, 6: 6}  # EXIF's, by LibRaw's flip
_Tag = ExifTags.Base


def is_raw(content: bytes) -> bool:
    """Most are TIFF files, of which Pillow would read only the tiny first image."""
    if content.startswith((b"II*\0", b"MM\0*")) and not _MARKS.match(content):
        tags, stream = TiffImagePlugin.ImageFileDirectory_v2(content[:8]), io.BytesIO(content)
        stream.seek(tags.next)
        tags.load(stream)
        from_sensor = tags.get(_Tag.PhotometricInterpretation) == 32803
        return from_sensor or _Tag.DNGVersion in tags or (_Tag.SubIFDs in tags and tags.get(_Tag.NewSubfileType) == 1)
    return bool(_MARKS.match(content))


def open_raw(content: bytes, size: int, most_pixels: int) -> tuple[Image.Image, tuple[int, int]]:
    """The camera's own preview if it has `size` pixels a side, or else the sensor's picture; and the sensor's size."""
    if not can_read_raw():
        raise ImageError(f"camera RAW needs an extra: {install_command('raw')}")
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(content))
        sizes = raw.sizes
        image: Image.Image | None = None
        if sizes.raw_width * sizes.raw_height > most_pixels:
            raise ImageError(f"its size is over the limit of {most_pixels // 10**6} megapixels")
        with suppress(rawpy.LibRawError, OSError):
            if (preview := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
                image = Image.open(io.BytesIO(preview.data), formats=["JPEG"])
        if not image or min(image.size) < size:
            image = Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
        exif = image.getexif()
        exif[_Tag.Orientation] = _ORIENTATIONS.get(sizes.flip, 1)
        if (taken := raw.other.timestamp).year > 1970:
            exif[_Tag.DateTimeOriginal] = taken.isoformat()
        return image, (sizes.width, sizes.height)
