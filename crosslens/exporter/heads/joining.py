"""One vector for the encoder's space and a trained one, weighted on the query's side.

    image = [a f, b s(f)]        text = [t, w γ(t) s(t)] at unit length

γ is 1 for a text like the training texts and falls to 0 away from them, where a query ranks as it did before.
"""

from dataclasses import replace

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.heads.stage import UNIT, Space, Stage, combined, operator, side_by_side

SHARE = 0.3  # b: small, so that other searches keep nearly their scores and a server's graph its shape
_LANDMARKS = 1000


def join(base: Space, trained: Space, weight: float) -> Space:
    image = side_by_side(
        base.image.then(operator("Mul", (1 - SHARE**2) ** 0.5)), trained.image.then(operator("Mul", SHARE))
    )
    text = side_by_side(base.text, trained.text.then(operator("Mul", float(weight)))).then(UNIT)
    return Space(image, text, trained.concepts or base.concepts)


def padded(slot: int) -> Stage:
    """Up to unit length, in one of two further dimensions. With a slot for each side, a cosine is an inner product."""

    def build(g: Graph, x: str) -> str:
        x = g("Div", x, g("Max", g("ReduceL2", x, [1]), 1.0))
        rest = g("Sqrt", g("Relu", g("Sub", 1.0, g("ReduceSumSquare", x, [1]))))
        return g("Concat", x, g("Mul", rest, np.eye(2)[slot]), axis=1)

    return Stage(build)


def gated(stage: Stage, gate: Stage) -> Stage:
    return combined("Mul", stage, gate)


def ramp(low: float, high: float) -> Stage:
    """The largest of a row's cosines, from 0 at `low` to 1 at `high`."""
    rising = operator("Sub", low).then(operator("Div", high - low))
    return operator("ReduceMax", [1]).then(rising).then(operator("Clip", 0.0, 1.0))


def cosines_to(landmarks: Array, origin: Array | float) -> Stage:
    directions = unit(landmarks - origin)
    return operator("Sub", origin).then(UNIT).then(Stage(lambda g, x: g("MatMul", x, g.fp16_constant(directions.T))))


def familiarity(rows: Array, kinds: Array, origin: Array | float, most: float) -> Stage:
    """1 for a row that is about as near to these as they are to rows of other `kinds`, and 0 well below that.

    Rows of the same kind don't set the bar, since near-duplicates among them would raise it out of reach.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:_LANDMARKS]
    cosines = cosines_to(rows[sample], origin)
    nearest = np.where(kinds[sample, None] == kinds[sample], 0, cosines(rows[sample])).max(1)
    high = min(float(np.percentile(nearest, 5)) - 0.03, most)
    return cosines.then(ramp(high - 0.1, high))


def for_familiar_texts(space: Space, gate: Stage) -> Space:
    shown = space.concepts and replace(space.concepts, text=gated(space.concepts.text, gate))
    return Space(space.image, gated(space.text, gate), shown)
