"""One side of an encoder, image or text, in the fastest form that is right on this machine."""

import logging
import threading
import zipfile
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.parallel import cores
from crosslens.errors import ModelError, reason
from crosslens.model.runtimes import devices, openvino_runner
from crosslens.model.runtimes.devices import Device, open_session, run
from crosslens.model.runtimes.fp16_graph import halved
from crosslens.model.runtimes.gpu_batches import BATCH, Batches

Precision = Literal["int8", "fp32"]
Embed = Callable[[Array], Array]  # from one input to its unit vector

# Tuned graphs score about 0.99 on their probes; saturated or badly scaled products fall far below.
AGREEMENT = 0.97
_MOST_THREADS = 8  # one input is too little work for more


def takes_batches(session: Any) -> bool:
    """The fp32 graphs of model format 3 do, except BERT's."""
    return session.get_inputs()[0].shape[0] == "batch"


def embed(session: Any, tensor: Array) -> Array:
    return run(session, ["vector"], tensor[None] if takes_batches(session) else tensor)[0][0]


def agrees(embed: Embed, probes: Iterable[Array], expected: Array, least: float = AGREEMENT) -> bool:
    """Whether it gives the fp32 vectors for the probes."""
    return all(embed(probe) @ vector >= least for probe, vector in zip(probes, expected, strict=True))


class Tower:
    """Takes one input per call, from any number of threads. No vector depends on the others in a batch."""

    def __init__(self, folder: Path, side: Literal["image", "text"], precision: Precision, device: Device) -> None:
        self._folder, self._side, self._device = folder, side, device
        self._is_tuned = precision != "fp32"
        self.precision: Precision = precision if self._graph(precision).exists() else "fp32"
        self._may_compile = side == "image" and self.precision == "int8"  # a query is answered before OpenVINO starts
        self._checked, self._running = False, 0
        self._opened: dict[tuple[int, bool], Embed] = {}  # by the arguments of `_on_cpu`
        self._lock = threading.Lock()

    @property
    def streams(self) -> int:
        """The threads that keep it busy. With a GPU, one batch of them waits while the next is prepared."""
        return cores() + 2 * BATCH * devices.uses_gpu(self._device)

    def __call__(self, tensor: Array, alone: bool = False) -> Array:
        """The unit vector. A call that runs `alone` is spread over the cores, unless another is under way."""
        is_query = alone and self._side == "text" and self._device == "auto"  # answered before CUDA would have started
        with self._lock:
            if not is_query and devices.uses_gpu(self._device):
                opened = self._gpu
            else:
                threads = min(cores(), _MOST_THREADS) if alone and not self._running else 1
                way = threads, self._may_compile and openvino_runner.is_suited()
                opened = self._opened[way] = self._opened.get(way) or self._on_cpu(*way)
            self._running += 1
        try:
            vector = opened(tensor)
        finally:
            with self._lock:
                self._running -= 1
        if not np.isfinite(vector).all():
            raise ModelError(f"The {self._side} graph overflowed on an input. Use --precision fp32.")
        return vector

    def _graph(self, precision: Precision) -> Path:
        return self._folder / f"{self._side}.{precision}.onnx"

    def _on_cpu(self, threads: int, in_openvino: bool = False) -> Embed:
        try:
            if in_openvino and self._agrees(faster := openvino_runner.Compiled(self._graph("int8"), threads)):
                return faster
        except ModelError as error:  # a fault of the folder itself comes up again below
            logging.getLogger("crosslens").info("%s Using ONNX Runtime.", error)
        opened = partial(embed, open_session(self._graph(self.precision), threads))
        if self.precision == "fp32" or self._checked or self._is_right(opened, "int8"):
            self._checked = True
            return opened
        self.precision = "fp32"
        return self._on_cpu(threads)

    @cached_property
    def _gpu(self) -> Embed:
        """In fp16, since the int8 operators are the CPU's alone."""

        def opened(graph: Path) -> Embed:
            session = open_session(graph, on_gpu=True)
            return Batches(session) if takes_batches(session) else partial(embed, session)

        exact = self._graph("fp32")
        if self._is_tuned and self._probe.exists() and self._is_right(half := opened(halved(exact)), "fp16"):
            return half
        return opened(exact)

    @property
    def _probe(self) -> Path:
        return self._folder / f"{self._side}.probe.npz"

    def _agrees(self, embed: Embed, least: float = AGREEMENT) -> bool:
        """The folder may have been built on another machine, so every process checks for itself."""
        try:
            with np.load(self._probe) as probe:
                return agrees(embed, probe["inputs"], probe["vectors"], least)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"{self._folder} is damaged ({reason(error)}). Delete it and build it again.") from error

    def _is_right(self, embed: Embed, precision: str) -> bool:
        if not (is_right := self._agrees(embed, 0.995 if precision == "fp16" else AGREEMENT)):
            logging.getLogger("crosslens").warning(
                "The %s %s graph is wrong on this machine; using fp32.", precision, self._side
            )
        return is_right
