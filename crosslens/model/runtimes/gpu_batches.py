"""Gathers the inputs of many threads into batches for a GPU."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.model.runtimes.devices import CUDA, failures, runtime

BATCH = 32  # the most inputs in one


class BatchingRunner:
    """A function from one input to its unit vector, which runs the inputs of concurrent calls as one batch.

    A batch is whatever arrived while the one before it ran, so a lone input never waits for others. It is padded to a
    power of two, so that there are few sizes: each keeps its buffer on the device, and CUDA picks its kernels once.
    """

    def __init__(self, session: Any) -> None:
        self._session = session
        self._device = "cuda" if CUDA in session.get_providers() else "cpu"
        self._waiting: deque[tuple[Array, Future[Array]]] = deque()
        self._runner = ThreadPoolExecutor(1)
        self._buffers: dict[int, Any] = {}

    def __call__(self, tensor: Array) -> Array:
        vector: Future[Array] = Future()
        self._waiting.append((tensor, vector))
        self._runner.submit(self._run_next)
        return vector.result()

    def _run_next(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
        if not taken:  # an earlier batch took this call's input along
            return
        try:
            vectors = self._run([tensor for tensor, _ in taken])
            for (_, future), vector in zip(taken, vectors, strict=True):
                future.set_result(vector)
        except Exception as error:
            for _, future in taken:
                future.set_exception(error)

    def _run(self, tensors: list[Array]) -> Array:
        size = 1 << (len(tensors) - 1).bit_length()  # the next power of two
        batch = np.stack(tensors + tensors[:1] * (size - len(tensors)))
        with failures():
            if size not in self._buffers:
                self._buffers[size] = runtime().OrtValue.ortvalue_from_shape_and_type(
                    batch.shape, batch.dtype.type, self._device
                )
            self._buffers[size].update_inplace(batch)
            binding = self._session.io_binding()
            binding.bind_ortvalue_input("input", self._buffers[size])
            binding.bind_output("vector")
            self._session.run_with_iobinding(binding)
            vectors = binding.copy_outputs_to_cpu()[0][: len(tensors)]
        return unit(vectors)
