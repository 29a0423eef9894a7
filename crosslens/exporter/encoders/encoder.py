"""Builds an encoder's model folder from a checkpoint."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.identity import EncoderId
from crosslens.base.parallel import cores
from crosslens.base.progress import progress
from crosslens.exporter.encoders import probes
from crosslens.exporter.encoders.checkpoint import Checkpoint
from crosslens.exporter.encoders.hub import architecture_of
from crosslens.exporter.encoders.linear import ChannelRanges
from crosslens.exporter.encoders.siglip import Calibration, write_image_tower, write_text_tower
from crosslens.model.manifest import Manifest
from crosslens.model.runtimes.devices import open_session
from crosslens.model.tokenizer import Tokenizer
from crosslens.model.tower import agrees, embed

WriteTower = Callable[[Path, Checkpoint, Calibration | None, bool], None]  # `write_image_tower` or `write_text_tower`

_HELD_OUT = 4  # the last probes check a graph and don't calibrate it
_TOKENS = "text_model.embeddings.token_embedding.weight"


def export_encoder(source: Path, name: str, revision: str | None, folder: Path) -> None:
    """Write SigLIP's two towers in both precisions, or a timm network, into the empty `folder`."""
    if architecture_of(source) == "timm":
        from crosslens.exporter.encoders.cnn import Cnn

        Cnn(source).export(name, revision, folder)
        return
    checkpoint = Checkpoint(source)
    inputs = checkpoint.inputs
    shutil.copyfile(checkpoint.tokenizer_file, folder / "tokenizer.model")
    _write_tokens(checkpoint, folder / "tokens.npy")
    tokenize = Tokenizer(checkpoint.tokenizer_file, inputs)
    texts = np.load(folder / "tokens.npy", "r")[[tokenize(text, truncate=True) for text in probes.TEXTS]]
    _export_tower(checkpoint, folder, "image", write_image_tower, probes.images(16, inputs.image_size))
    dimensions = _export_tower(checkpoint, folder, "text", write_text_tower, texts.astype(np.float32))
    Manifest(EncoderId(name, revision, checkpoint.sha256(), dimensions), inputs).write(folder)


def _write_tokens(checkpoint: Checkpoint, file: Path) -> None:
    """Write the table of token vectors in fp16, a block at a time, since it is most of the checkpoint."""
    shape = checkpoint.shape(_TOKENS)
    with file.open("wb") as table:
        np.lib.format.write_array_header_1_0(table, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for start in range(0, shape[0], 8192):
            table.write(checkpoint.rows(_TOKENS, slice(start, min(start + 8192, shape[0]))).astype("<f2").tobytes())


def _export_tower(checkpoint: Checkpoint, folder: Path, side: str, write: WriteTower, inputs: Array) -> int:
    """Write one side's fp32 graph, its probe and its int8 graph. Returns the length of its vectors.

    The int8 graph has to agree with the fp32 one on the probe `inputs`. It is tried with token merging, then without,
    and left out if neither agrees.
    """
    exact, tuned = folder / f"{side}.fp32.onnx", folder / f"{side}.int8.onnx"
    write(exact, checkpoint, None, False)
    calibration, vectors = _calibrate(exact, inputs, side)
    np.savez(folder / f"{side}.probe.npz", inputs=inputs[-1:], vectors=vectors[-1:])
    for merge_tokens in (True, False):
        write(tuned, checkpoint, calibration, merge_tokens)
        if agrees(partial(embed, open_session(tuned, cores())), inputs[-_HELD_OUT:], vectors[-_HELD_OUT:]):
            break
        for file in folder.glob(f"{tuned.name}*"):
            file.unlink()
    return int(vectors.shape[1])


def _calibrate(graph: Path, inputs: Array, side: str) -> tuple[Calibration, Array]:
    """Run the fp32 graph on the probes. Returns the range of each layer's input channels, and the probes' vectors."""
    session = open_session(graph, cores())
    names = [output.name for output in session.get_outputs()]
    seen: dict[str, list[Array]] = {name: [] for name in names}
    for tensor in progress(inputs, f"Building the {side} encoder, once", "probes"):
        for name, output in zip(names, session.run(names, {"input": tensor[None]}), strict=True):
            tokens = output.reshape(-1, output.shape[-1])
            seen[name].append(np.stack([tokens.mean(0), tokens.min(0), tokens.max(0)]))
    vectors = np.stack(seen.pop("vector"))[:, 0]
    return {name: ChannelRanges.of(*np.stack(rows[:-_HELD_OUT], 1)) for name, rows in seen.items()}, vectors
