"""`manifest.json`, the versioned description of a model folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from crosslens.base.identity import EncoderId, HeadId
from crosslens.errors import ModelError, reason

FORMAT = 3
FILE = "manifest.json"
HEAD, ENCODER = "head", "encoder"  # folders within a trained model
FINE_TUNED = ", fine-tuned"  # ends the name of an encoder that no hub has


@dataclass(frozen=True)
class Inputs:
    """How images and texts are prepared for an encoder's graphs."""

    image_size: int
    resample: int
    text_length: int = 0  # 0 for a CNN, which has no text side
    pad_token: str = ""
    strip_punctuation: bool = False
    crop: float | None = None  # the share of the shorter side that a CNN looks at. None squashes the whole image.


@dataclass(frozen=True)
class Manifest:
    encoder: EncoderId
    inputs: Inputs | None = None  # present where the folder holds the encoder's graphs, and doesn't only name it
    head: HeadId | None = None

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            stored = json.loads((folder / FILE).read_bytes())
            if stored["format"] > FORMAT:
                raise ModelError(f"The model in {folder} has format {stored['format']}. Upgrade crosslens to use it.")
            inputs = Inputs(**stored["inputs"]) if stored["inputs"] else None
            return cls(EncoderId(**stored["encoder"]), inputs, HeadId.parse(stored.get("head")))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{folder / FILE} is not a crosslens manifest ({reason(error)}). Copy or build the model again."
            ) from error
