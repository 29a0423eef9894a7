"""A tower in fp16 for a GPU, derived from its fp32 graph so that a machine without one stores nothing for it."""

from pathlib import Path

from crosslens.base.cache import build_once, cache_folder, digest, state_of
from crosslens.errors import ModelError, reason


def fp16_copy(graph: Path) -> Path:
    """The file of a graph's fp16 copy, built into the cache once. Its input and output keep their types."""

    def build(folder: Path) -> None:
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16

        try:
            model = onnx.load(graph)
        except Exception as error:  # of protobuf or of onnx's own checks
            raise ModelError(f"Can't load {graph} ({reason(error)}). Copy or build its model again.") from error
        (vector,) = (each for each in model.graph.output if each.name == "vector")  # the others are for calibration
        del model.graph.output[:]
        model.graph.output.append(vector)
        model = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
        onnx.save(model, folder / "graph.onnx", save_as_external_data=True, location="graph.data")

    return build_once(cache_folder() / "fp16" / digest(state_of(graph)), build) / "graph.onnx"
