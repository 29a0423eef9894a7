"""A BERT-like checkpoint as a text encoder."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from crosslens.base.identity import EncoderId
from crosslens.errors import ModelError, needs_extra, reason
from crosslens.exporter.encoders import probes
from crosslens.exporter.encoders.torch_graphs import write_graph
from crosslens.model.text_encoders import write_description

with needs_extra("deep"):
    import torch
    import transformers

MOST_TOKENS = 256


class _Pooled(torch.nn.Module):
    """From the token ids of one text to the unit mean of its tokens in the last layer."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.network(ids[None]).last_hidden_state.mean(1))


def export_bert(checkpoint: Path, name: str, folder: Path) -> None:
    """Write the checkpoint's tokenizer and graph into the empty `folder`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint).backend_tokenizer
        network = transformers.AutoModel.from_pretrained(checkpoint, attn_implementation="eager", use_safetensors=True)
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(f"Can't open {name} as BERT ({reason(error)}). Give a whole checkpoint.") from error
    tokenizer.no_padding()
    longest = min(MOST_TOKENS, network.config.max_position_embeddings - 2)
    tokenizer.enable_truncation(longest)
    tokenizer.save(str(folder / "tokenizer.json"))
    texts = [np.array(tokenizer.encode(text).ids) for text in probes.TEXTS[1:6]]
    axis = torch.export.Dim("tokens", min=2, max=longest)
    graph = folder / "text.fp32.onnx"
    vectors = write_graph(_Pooled(network.float()), texts, graph, texts[0], axis)
    sha256 = _store_matrices_in_fp16(graph)
    write_description(folder, "bert", EncoderId(name, None, sha256, vectors.shape[1]))


def _store_matrices_in_fp16(file: Path) -> str:
    """Rewrite a graph at half its size, since an index has to carry it. Returns the hash of its fp32 weights."""
    model, digest = onnx.load(file), hashlib.sha256()
    for tensor in model.graph.initializer:
        digest.update(tensor.raw_data)
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 2:
            cast = onnx.helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=tensor.data_type)
            half = onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(half, cast.input[0]))
            model.graph.node.insert(0, cast)
    Path(f"{file}.data").unlink(missing_ok=True)
    onnx.save(model, file)
    return digest.hexdigest()
