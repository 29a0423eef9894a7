"""A torch module as an ONNX graph from one "input" to one unit "vector"."""

import logging
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from crosslens.base.arrays import Array
from crosslens.errors import ModelError, needs_extra, reason
from crosslens.model.runtimes.devices import open_session
from crosslens.model.tower import agrees, embed

with needs_extra("deep"):
    import onnxscript  # noqa: F401  (torch's exporter asks for it only late)
    import torch


def write_graph(module: torch.nn.Module, probes: Sequence[Array], file: Path, example: Array, axis: Any) -> Array:
    """Export a module to `file`. Returns its vectors for the probes, having checked that the graph gives them too.

    example: an input to trace, whose first `axis` may have any length.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    module = module.cpu().eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        vectors = torch.cat([module(torch.tensor(probe)) for probe in probes]).numpy()
        names: dict[str, Any] = {"input_names": ["input"], "output_names": ["vector"]}
        try:
            torch.onnx.export(
                module, (torch.tensor(example),), file, **names, dynamic_shapes=({0: axis},), verbose=False
            )
        except torch.onnx.OnnxExporterError as error:
            raise ModelError(f"torch can't export this model to ONNX ({reason(error)}). Choose another.") from error
    if not agrees(partial(embed, open_session(file)), probes, vectors, 0.999):
        raise ModelError("The ONNX graph of this model differs from it. Choose another model.")
    return vectors
