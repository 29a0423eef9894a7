"""A fitted step as a piece of an ONNX graph. Later steps train on what ONNX Runtime makes of the earlier ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crosslens.base.arrays import Array
from crosslens.base.parallel import cores
from crosslens.errors import ModelError
from crosslens.exporter.graph import Graph
from crosslens.model.runtimes.devices import open_session

CHECKED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Stage:
    """From (rows, inputs) to (rows, outputs)."""

    build: Callable[[Graph, str], str]

    def on(self, g: Graph, x: str) -> str:
        if (self, x) not in g.added:
            g.added[self, x] = self.build(g, x)
        return g.added[self, x]

    def __call__(self, rows: Array) -> Array:
        blocks = np.array_split(np.asarray(rows, np.float32), len(rows) // 1024 + 1)
        return np.concatenate([self._session.run(None, {"input": block})[0] for block in blocks])

    def then(self, following: Stage) -> Stage:
        return Stage(lambda g, x: following.on(g, self.on(g, x)))

    def checked(self, name: str, trained: Callable[[Array], Array], rows: Array) -> Stage:
        """Itself, if its graph gives what its trainer gives. A row at a tree's very threshold may differ."""
        sample = np.asarray(rows[:CHECKED_ROWS], np.float32)
        expected = np.asarray(trained(sample))
        close = np.abs(self(sample) - expected) <= 0.01 * np.abs(expected).max() + 1e-4
        if close.all(1).mean() < 0.97:
            raise ModelError(f"The ONNX graph of the {name} differs from the trained one. Choose another --recipe.")
        return self

    @cached_property
    def _session(self) -> Any:
        return open_session(serialize({"output": self}), cores())


def serialize(outputs: Mapping[str, Stage], dimensions: int | str = "features") -> bytes:
    g = Graph(["rows", dimensions], np.float32)
    for name, stage in outputs.items():
        g.output(name, stage.on(g, "input"))
    return g.serialize()


def operator(name: str, *constants: Any, **attributes: Any) -> Stage:
    return Stage(lambda g, x: g(name, x, *constants, **attributes))


def linear(weight: Array, bias: Array | float = 0.0) -> Stage:
    return operator("MatMul", weight).then(operator("Add", bias))


def standardised(rows: Array, length: float | None = None) -> Stage:
    """Each column at mean 0 and the same spread: 1, or so that rows are about `length` long."""
    spread = rows.std(0) + 0.05 * rows.std(0).mean() + 1e-12  # a column that hardly varied here may vary later
    scale = 1 / spread if length is None else length / spread / np.sqrt(rows.shape[1])
    return operator("Sub", rows.mean(0)).then(operator("Mul", scale))


def combined(name: str, *stages: Stage, **attributes: Any) -> Stage:
    """An operator over the outputs of several stages for one input."""
    return Stage(lambda g, x: g(name, *(stage.on(g, x) for stage in stages), **attributes))


def side_by_side(*stages: Stage) -> Stage:
    return combined("Concat", *stages, axis=1)


SAME, UNIT = Stage(lambda g, x: x), operator("LpNormalization")


@dataclass(frozen=True)
class Concepts:
    """What `--explain` shows: a weight from 0 to 1 for each name."""

    names: list[str]
    image: Stage
    text: Stage


@dataclass(frozen=True)
class Space:
    """A stage for each side, whose outputs can be compared."""

    image: Stage
    text: Stage
    concepts: Concepts | None = None

    def then(self, following: Space) -> Space:
        shown = following.concepts
        concepts = shown and Concepts(shown.names, self.image.then(shown.image), self.text.then(shown.text))
        return Space(self.image.then(following.image), self.text.then(following.text), concepts)


NORMALISED = Space(UNIT, UNIT)
