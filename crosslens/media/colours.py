"""Any decoded image as the sRGB picture that a person sees."""

import io
import math
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_BAND = 4_000_000  # pixels that are converted at a time, so that a huge image is never copied whole


def srgb(image: Image.Image, factor: int) -> Image.Image:
    """Opaque RGB, `factor` times smaller."""
    levels = _levels(image) if image.mode.startswith(("I", "F")) else None
    rows = factor * max(1, _BAND // (image.width * factor))
    small = None
    for top in range(0, image.height, rows):
        band = image if rows >= image.height else image.crop((0, top, image.width, min(top + rows, image.height)))
        band = _eight_bit(band, levels)
        band = band.reduce(factor) if factor > 1 else band
        small = small or Image.new(band.mode, (band.width, -(-image.height // factor)))
        small.paste(band, (0, top // factor))
    assert small
    return _opaque(_by_profile(small, image.info.get("icc_profile")))


def _levels(image: Image.Image) -> tuple[float, float]:
    """Black and white of a deep grey image, which Pillow's own conversion would clip."""
    bands = (image.crop((0, top, image.width, min(top + 256, image.height))) for top in range(0, image.height, 256))
    ends = [(values.min(), values.max()) for values in map(_finite, bands)]
    low, high = min(float(np.min(ends)), 0), float(np.max(ends))
    if image.mode != "F":  # instruments put 10, 12 or 14 bits in a 16-bit file
        high = 4 ** max(4, math.ceil(math.log2(max(high, 0) + 1) / 2)) - 1
    return low, high


def _finite(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)


def _eight_bit(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """RGB, RGBA, or CMYK, whose profile needs the inks."""
    if levels:
        low, high = levels
        return Image.fromarray(((_finite(image) - low) * (255 / (high - low or 1))).round().astype(np.uint8)).convert(
            "RGB"
        )
    is_opaque = image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255  # as screenshots are
    mode = "RGBA" if image.has_transparency_data and not is_opaque else "CMYK" if image.mode == "CMYK" else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _by_profile(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image.convert("RGB") if image.mode == "CMYK" else image


@lru_cache(16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged, or for other channels than the image's: a viewer ignores those too."""
    with suppress(OSError, ImageCms.PyCMSError):
        source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        flags = (
            ImageCms.Flags.NOCACHE | ImageCms.Flags.BLACKPOINTCOMPENSATION
        )  # without its cache, threads can share it
        return ImageCms.buildTransform(source, target, mode, mode.replace("CMYK", "RGB"), flags=flags)
    return None


def _opaque(image: Image.Image) -> Image.Image:
    """Put a transparent image on white, or on dark grey where white would hide it."""
    if image.mode == "RGB":
        return image
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if np.asarray(flat.convert("L")).min() > 224 and np.asarray(image.getchannel("A")).min() < 128:
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "#404040"), image)
    return flat.convert("RGB")
