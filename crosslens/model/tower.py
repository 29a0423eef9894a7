"""One side of an encoder, image or text, in the fastest form that is right on this processor."""

import logging
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crosslens.arrays import Array
from crosslens.errors import ModelError, reason
from crosslens.parallel import cores

Precision = Literal["int8", "fp32"]

# Tuned graphs score about 0.99 on their probes; saturated or badly scaled products fall far below.
AGREEMENT = 0.97
_MOST_THREADS = 8  # one input is too little work for more


def open_session(graph: Path | bytes, threads: int = 1) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no base class
        name = graph if isinstance(graph, Path) else "a graph"
        raise ModelError(f"Can't load {name} ({reason(error)}). Delete its folder and build it again.") from error


def run(session: Any, tensor: Array) -> Array:
    vector: Array = session.run(["vector"], {"input": tensor})[0][0]
    return vector


def agrees(session: Any, probes: Iterable[Array], expected: Array, least: float = AGREEMENT) -> bool:
    """Whether a session gives the fp32 vectors for the probes."""
    return all(run(session, probe) @ vector >= least for probe, vector in zip(probes, expected, strict=True))


class Tower:
    """Embeds one input per call, so that no vector depends on the others in a batch."""

    def __init__(self, folder: Path, side: Literal["image", "text"], precision: Precision) -> None:
        self._folder, self._side = folder, side
        self.precision: Precision = precision if self._graph(precision).exists() else "fp32"
        self._checked = False
        self._sessions: dict[int, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, tensor: Array, alone: bool = False) -> Array:
        """The unit vector. A call that runs `alone` is spread over the cores; any other keeps to its thread."""
        threads = min(cores(), _MOST_THREADS) if alone else 1
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
        return run(self._sessions[threads], tensor)

    def _graph(self, precision: Precision) -> Path:
        return self._folder / f"{self._side}.{precision}.onnx"

    def _open(self, threads: int) -> Any:
        session = open_session(self._graph(self.precision), threads)
        if self.precision == "fp32" or self._checked:
            return session
        # The folder may have been built on another processor, so every process checks for itself.
        with np.load(self._folder / f"{self._side}.probe.npz") as probe:
            self._checked = agrees(session, probe["inputs"], probe["vectors"])
        if self._checked:
            return session
        logging.getLogger("crosslens").warning("The int8 %s graph is wrong on this processor; using fp32.", self._side)
        self.precision = "fp32"
        return self._open(threads)
