"""Downloads a checkpoint from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import constants, errors, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from crosslens.errors import ModelError, reason
from crosslens.progress import on_terminal

_FILES = ["config.json", "preprocessor_config.json", "tokenizer_config.json", "*.model", "model*.safetensors"]


def download(name: str, revision: str | None) -> Path:
    """The snapshot's folder, which is named for its commit."""
    if not on_terminal():
        disable_progress_bars()
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(
            f"{name} is neither a folder nor a model that the hub serves you. Check the name, or set HF_TOKEN."
        ) from error
    except Exception as error:  # each HTTP and transfer library of the hub client has exceptions of its own
        raise ModelError(
            f"Can't download {name} from {constants.ENDPOINT} ({reason(error.__cause__ or error)}). The first use "
            "needs the network: connect and run this again, or give a copy of the model with --model FOLDER."
        ) from error
