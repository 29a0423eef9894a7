"""Downloads a checkpoint from the Hugging Face hub."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url, snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from crosslens.errors import ModelError, reason
from crosslens.progress import on_terminal

_FILES = ["config.json", "preprocessor_config.json", "tokenizer_config.json", "*.model", "model*.safetensors"]


def download(name: str, revision: str | None) -> Path:
    """The snapshot's folder, which is named for its commit."""
    if not on_terminal():
        disable_progress_bars()
    try:
        with suppress(errors.LocalEntryNotFoundError):
            cached = Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
            if all(any(cached.glob(pattern)) for pattern in _FILES):
                return cached
        # One request without retries, so that a machine with no network hears so at once.
        get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision))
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
