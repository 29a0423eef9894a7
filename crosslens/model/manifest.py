"""`manifest.json`, the versioned description of a model folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from crosslens.base.identity import EncoderId, HeadId
from crosslens.errors import ModelError, reason

FORMAT = 3
_FIRST_RELEASED_FORMAT = 3
FILE = "manifest.json"
HEAD, ENCODER = "head", "encoder"  # folders within a trained model
FINE_TUNED = ", fine-tuned"  # ends the name of an encoder that no hub has
READY_FEATURES = "ready features"  # the encoder's name in a model that was trained on an .npz, and so has none


@dataclass(frozen=True)
class Inputs:
    """How images and texts are prepared for an encoder's graphs."""

    image_size: int  # pixels a side
    resample: int  # one of Pillow's `Image.Resampling`
    text_length: int = 0  # in tokens; 0 for a CNN, which has no text side
    pad_token: str = ""
    strip_punctuation: bool = False
    crop: float | None = None  # the share of the shorter side that a CNN looks at. None squashes the whole image.


@dataclass(frozen=True)
class Manifest:
    """What a model folder holds: either an encoder's graphs, or a trained model that names the encoder it needs."""

    encoder: EncoderId
    inputs: Inputs | None = None  # only in the folder of an encoder
    head: HeadId | None = None  # only in a trained model, and not in every one

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """The manifest of a folder. One that is damaged, or of a format that can't be read, is a `ModelError`."""
        try:
            stored = json.loads((folder / FILE).read_bytes())
            check_format(stored["format"], folder)
            inputs = Inputs(**stored["inputs"]) if stored["inputs"] else None
            return cls(EncoderId(**stored["encoder"]), inputs, HeadId.parse(stored["head"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{folder / FILE} is not a crosslens manifest ({reason(error)}). Copy or build the model again."
            ) from error


def check_format(format: int, folder: Path) -> None:
    """Refuse a folder whose format is later than this version's, or earlier than the first release's."""
    if format > FORMAT:
        raise ModelError(
            f"The model in {folder} has format {format}, and this version reads format {FORMAT}. "
            "Upgrade crosslens to use it."
        )
    if format < _FIRST_RELEASED_FORMAT:
        raise ModelError(
            f"The model in {folder} has format {format}, from before the first release of crosslens, and can't be "
            "read. Train or export it again."
        )
