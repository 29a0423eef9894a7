"""Where the trainers that use torch run."""

from crosslens.errors import ModelError, needs_extra
from crosslens.model.runtimes.devices import chosen

with needs_extra("deep"):
    import torch


def torch_device() -> str:
    """The device to train on, by `CROSSLENS_DEVICE` and by what torch can use."""
    device = chosen(None)
    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("torch can't use a GPU. Install its CUDA build from pytorch.org, or use --device auto.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
