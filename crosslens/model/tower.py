"""One side of an encoder, image or text, in the fastest form that is right on this processor."""

import logging
import threading
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.arrays import Array
from crosslens.errors import ModelError, reason
from crosslens.model.devices import Device, open_session, run, uses_gpu
from crosslens.parallel import cores

Precision = Literal["int8", "fp32"]

# Tuned graphs score about 0.99 on their probes; saturated or badly scaled products fall far below.
AGREEMENT = 0.97
_MOST_THREADS = 8  # one input is too little work for more


def embed(session: Any, tensor: Array) -> Array:
    return run(session, ["vector"], tensor)[0][0]


def agrees(session: Any, probes: Iterable[Array], expected: Array, least: float = AGREEMENT) -> bool:
    """Whether a session gives the fp32 vectors for the probes."""
    return all(embed(session, probe) @ vector >= least for probe, vector in zip(probes, expected, strict=True))


class Tower:
    """Embeds one input per call, so that no vector depends on the others in a batch."""

    def __init__(
        self, folder: Path, side: Literal["image", "text"], precision: Precision, device: Device = "cpu"
    ) -> None:
        self._folder, self._side, self._device = folder, side, device
        self.precision: Precision = precision if self._graph(precision).exists() else "fp32"
        self._checked, self._running = False, 0
        self._sessions: dict[int, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, tensor: Array, alone: bool = False) -> Array:
        """The unit vector. A call that runs `alone` is spread over the cores, unless another is under way."""
        with self._lock:
            threads = min(cores(), _MOST_THREADS) if alone and not (self._running or uses_gpu(self._device)) else 1
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
            self._running += 1
        try:
            return embed(self._sessions[threads], tensor)
        finally:
            with self._lock:
                self._running -= 1

    def _graph(self, precision: Precision) -> Path:
        return self._folder / f"{self._side}.{precision}.onnx"

    def _open(self, threads: int) -> Any:
        if uses_gpu(self._device):  # the int8 operators are the CPU's alone
            return open_session(self._graph("fp32"), threads, on_gpu=True)
        session = open_session(self._graph(self.precision), threads)
        if self.precision == "fp32" or self._checked:
            return session
        # The folder may have been built on another processor, so every process checks for itself.
        try:
            with np.load(self._folder / f"{self._side}.probe.npz") as probe:
                self._checked = agrees(session, probe["inputs"], probe["vectors"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"{self._folder} is damaged ({reason(error)}). Delete it and build it again.") from error
        if self._checked:
            return session
        logging.getLogger("crosslens").warning("The int8 %s graph is wrong on this processor; using fp32.", self._side)
        self.precision = "fp32"
        return self._open(threads)
