"""Bytes to an upright RGB picture, decoded no larger than the encoder needs."""

import io
import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from crosslens.errors import ImageError, reason
from crosslens.model.files import read_file

pillow_heif.register_heif_opener()

ImageLike = str | os.PathLike[str] | bytes | Image.Image

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF")
MOST_PIXELS = 128_000_000
MOST_JPEG_PIXELS = 300_000_000  # decoded at an eighth of their width
THUMBNAIL_SIZE = 160


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    width: int  # of the upright original
    height: int
    taken: str | None

    def thumbnail(self, size: int = THUMBNAIL_SIZE, quality: int = 70) -> bytes:
        """A JPEG without the original's metadata."""
        small = self.image.copy()
        small.thumbnail((size, size), Image.Resampling.BILINEAR)
        small.info = {}
        small.save(jpeg := io.BytesIO(), "JPEG", quality=quality)
        return jpeg.getvalue()


class _PixelBudget:
    """Holds threads back while others decode large images, so that memory doesn't grow with the cores."""

    def __init__(self, pixels: int) -> None:
        self._most, self._used = pixels, 0
        self._changed = threading.Condition()

    @contextmanager
    def spend(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + pixels <= self._most)
            self._used += pixels
        try:
            yield
        finally:
            with self._changed:
                self._used -= pixels
                self._changed.notify_all()


_BUDGET = _PixelBudget(64_000_000)


def load(source: ImageLike, size: int) -> Picture:
    """Decode a path, bytes or Pillow image, keeping at least `size` pixels a side where it has them."""
    if isinstance(source, Image.Image):
        return _picture(source.copy(), source.size, size)
    if isinstance(source, bytes):
        return decode(source, size)
    try:
        return decode(read_file(source), size)
    except ImageError as error:
        raise ImageError(f"Can't read the image {source}: {error}.") from error


def decode(content: bytes, size: int, lenient: bool = True) -> Picture:
    if not content:
        raise ImageError("the file is empty")
    try:
        if content.startswith(b"\xff\xd8"):  # Image.open would refuse a phone's 200 MP JPEG
            image: Image.Image = JpegImagePlugin.JpegImageFile(io.BytesIO(content + b"\xff\xd9" * lenient))
        else:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
        width, height = image.size
        most = MOST_JPEG_PIXELS if image.format == "JPEG" else MOST_PIXELS
        if width * height > most:
            raise ImageError(f"{width}×{height} pixels is over the limit of {most // 10**6} megapixels")
        # HEIC has only a phone's small preview to offer, but that is a hundred times quicker to decode.
        image.draft(None, (size * 2 // 3 if image.format == "HEIF" else size,) * 2)
        # A progressive JPEG holds all its coefficients in memory, whatever size it is decoded to.
        with _BUDGET.spend(width * height if image.info.get("progressive") else image.width * image.height):
            return _picture(image, (width, height), size)
    except UnidentifiedImageError as error:
        raise ImageError("not a JPEG, PNG, WebP, GIF, TIFF, BMP, AVIF or HEIC image") from error
    except Exception as error:  # decoders raise nearly every built-in exception on damaged files
        raise ImageError(reason(error)) from error


def is_whole(content: bytes) -> bool:
    """False for a file that is still being written: it ends early, or in space that was only set aside for it."""
    is_jpeg = content.startswith(b"\xff\xd8")
    if is_jpeg and content.endswith(bytes(4096)):
        return False
    try:
        return bool(decode(content, 32, lenient=False))
    except ImageError:
        return False


def _picture(image: Image.Image, original: tuple[int, int], size: int) -> Picture:
    image.load()
    taken = _capture_date(image)
    image = _eight_bit(image)
    # Twice that size leaves the final resampling as good as from the original.
    if (factor := min(image.size) // (2 * size)) > 1:
        image = image.reduce(factor)
    stored = image.size
    with suppress(Exception):  # damaged EXIF is no reason to lose the photo
        ImageOps.exif_transpose(image, in_place=True)
    width, height = original if image.size == stored else original[::-1]
    return Picture(_opaque(image), width, height, taken)


def _eight_bit(image: Image.Image) -> Image.Image:
    """RGB or RGBA. Pillow's own conversion would clip deep greys to white."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
        low, high = min(float(values.min()), 0), float(values.max())
        if image.mode != "F":  # instruments put 10 or 12 bits in a 16-bit file
            high = 2 ** max(8, math.ceil(math.log2(max(high, 0) + 1))) - 1
        values -= low
        values *= 255 / (high - low or 1)
        info, image = image.info, Image.fromarray(values.round(out=values).astype(np.uint8))
        image.info = {key: value for key, value in info.items() if key != "transparency"}
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _opaque(image: Image.Image) -> Image.Image:
    """Put a transparent image on white, or on dark grey where white would hide it."""
    if image.mode == "RGB":
        return image
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if np.asarray(flat.convert("L")).min() > 224:
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "#404040"), image)
    return flat.convert("RGB")


def _capture_date(image: Image.Image) -> str | None:
    """The time on the camera's clock. EXIF's plain DateTime is that of the last edit, so it isn't used."""
    with suppress(Exception):
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
            numbers = re.findall(r"\d+", str(tags.get(tag)))[:6]
            with suppress(TypeError, ValueError):  # blank, or 0000:00:00
                if (taken := datetime(*map(int, numbers))).year > 1800:  # type: ignore[arg-type]
                    return taken.isoformat()
    return None
