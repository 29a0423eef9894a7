"""A timm network as an image encoder: what it feeds its classifier, such as VGG-16's 4,096 features."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crosslens.base.identity import EncoderId
from crosslens.errors import ModelError, needs_extra, reason
from crosslens.exporter.encoders import probes
from crosslens.exporter.encoders.torch_graphs import write_graph
from crosslens.model.manifest import Inputs, Manifest

with needs_extra("deep"):
    import timm
    import torch
    from torch import Tensor, nn


class Cnn(nn.Module):
    """A timm network without its classifier, from uint8 pixels as (..., size, size, 3) to unit features.

    It normalises the pixels itself, as the checkpoint's own training did.
    """

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        try:
            self.network: Any = timm.create_model(f"local-dir:{checkpoint}", pretrained=True, num_classes=0).eval()
        except (OSError, RuntimeError, ValueError, KeyError, AssertionError) as error:
            raise ModelError(f"timm can't open {checkpoint} ({reason(error)}). Give a whole checkpoint.") from error
        config = timm.data.resolve_model_data_config(self.network)
        resample = Image.Resampling[config["interpolation"].upper()]
        self.inputs = Inputs(config["input_size"][-1], int(resample), crop=min(config["crop_pct"], 1.0))
        self.mean, self.std = (nn.Buffer(255 * torch.tensor(config[name])) for name in ("mean", "std"))

    def forward(self, pixels: Tensor) -> Tensor:
        scaled = (pixels.float().reshape(-1, *pixels.shape[-3:]) - self.mean) / self.std
        return nn.functional.normalize(self.network(scaled.permute(0, 3, 1, 2)))

    def export(self, name: str, revision: str | None, folder: Path) -> None:
        """Write the network as an encoder's folder: its graph, a probe and the manifest."""
        images = probes.images(3, self.inputs.image_size)
        vectors = write_graph(self, list(images), folder / "image.fp32.onnx", images, "batch")
        np.savez(folder / "image.probe.npz", inputs=images[-1:], vectors=vectors[-1:])
        digest = hashlib.sha256()
        for tensor in self.network.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        Manifest(EncoderId(name, revision, digest.hexdigest(), vectors.shape[1]), self.inputs).write(folder)


def hub_name(architecture: str) -> str:
    """The hub name of a timm architecture's default weights: `resnet50` gives timm/resnet50.a1_in1k."""
    name = timm.get_pretrained_cfg(architecture).hf_hub_id if timm.is_model(architecture) else None
    if not name:
        raise ModelError(f"{architecture} is neither a folder nor a timm model. Give one such as resnet50.")
    return str(name)
