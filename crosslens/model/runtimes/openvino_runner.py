"""The int8 image tower in OpenVINO, on the processors where that beats ONNX Runtime."""

import ctypes
import os
import shutil
import sys
from collections import deque
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.base.cache import build_once, cache_folder, digest, state_of
from crosslens.base.parallel import cores
from crosslens.errors import ModelError, reason
from crosslens.model.runtimes.devices import failures

_BUILD = 1  # raise it when `openvino_graph` writes another graph
_CONVERTER = "openvino.tools.ovc"
_live_runners: WeakSet["OpenVinoRunner"] = WeakSet()
_is_forked = False


def is_suited() -> bool:
    """Whether OpenVINO is installed, can run in this process, and is faster than ONNX Runtime on this processor.

    Its gain comes from AVX-512's VNNI and bf16. NumKong calls that pair "genoa", after the first EPYC with both.
    """
    import numkong

    return not _is_forked and bool(numkong.get_capabilities()["genoa"] and find_spec("openvino"))


class OpenVinoRunner:
    """A function from one input to its unit vector, by an int8 graph that OpenVINO has compiled.

    threads: how many work on one input. With 1, every core can run an input of its own.
    """

    def __init__(self, graph: Path, threads: int) -> None:
        streams = cores() if threads == 1 else 1
        # With pinning, two processes would choose the same cores.
        settings = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": streams * threads, "ENABLE_CPU_PINNING": False}
        try:
            self._blob, self._model = _load(graph, settings)  # the blob has to outlive the model
        except Exception as error:  # of OpenVINO, onnx or protobuf
            raise ModelError(f"OpenVINO can't load {graph} ({reason(error)}).") from error
        self._idle: deque[Any] = deque()  # inference requests that no thread is using
        _live_runners.add(self)

    def __call__(self, tensor: Array) -> Array:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._model.create_infer_request()
        with failures():
            # A synchronous call would tie this thread to one stream, even while another thread has that.
            request.start_async([tensor])
            request.wait()
        vector = unit(request.get_output_tensor().data)[0]  # bf16 leaves its length a little off
        self._idle.append(request)
        return vector


def _load(graph: Path, settings: dict[str, int]) -> tuple[Array, Any]:
    """The compiled model, and the mapped file that backs it. Compiling takes seconds, so the cache keeps it."""
    import numkong

    openvino, core = _openvino_and_core()

    def build(folder: Path) -> None:
        from crosslens.model.runtimes.openvino_graph import openvino_graph

        model = core.compile_model(core.read_model(openvino_graph(graph)), "CPU", settings)
        (folder / "blob").write_bytes(model.export_model().getbuffer())

    made_for = f"{_BUILD} {openvino.__version__} {numkong.get_capabilities()} {state_of(graph)}"
    folder = build_once(cache_folder() / "openvino" / digest(made_for), build)
    try:
        blob = np.memmap(folder / "blob", np.uint8, "c")
        return blob, core.import_model(openvino.Tensor(blob, shared_memory=True), "CPU", settings)
    except (OSError, ValueError, RuntimeError):
        shutil.rmtree(folder, ignore_errors=True)  # so that the next run makes another
        raise


@cache
def _openvino_and_core() -> tuple[Any, Any]:
    """The `openvino` module and its `Core`. Its converter is kept from loading, since that sends telemetry."""
    is_first = "openvino" not in sys.modules
    if is_first:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if is_first:
            sys.modules.pop(_CONVERTER, None)
    return openvino, openvino.Core()


def _abandon_after_fork() -> None:
    """In a forked child, stop using OpenVINO, and keep its objects from ever being freed.

    Its threads don't survive a fork, so freeing a model or the core would hang or abort.
    """
    global _is_forked
    _is_forked = "openvino" in sys.modules
    if _openvino_and_core.cache_info().currsize:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([_openvino_and_core(), *_live_runners]))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_after_fork)
