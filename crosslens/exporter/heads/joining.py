"""Joins a trained space to the encoder's own in one vector, so that the query decides how much the training counts.

    image = [a f, b s(f)]        text = [t, w γ(t) s(t)] at unit length

f and t are the features, and s is the trained space. The gate γ is 1 for a text like the training texts, and falls to
0 away from them, where a query ranks as it did before. A gate is any stage that gives each row one number from 0 to 1.
"""

from dataclasses import replace

import numpy as np

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.heads.stage import UNIT, Space, Stage, combined, operator, side_by_side

TRAINED_SHARE = 0.3  # b. It is small, so that other searches keep nearly their scores and their neighbours.
_LANDMARKS = 1000  # the most training rows that a gate keeps to compare with


def join(base: Space, trained: Space, weight: float) -> Space:
    """Both spaces side by side, by the equations above. `weight` is w."""
    image = side_by_side(
        base.image.then(operator("Mul", (1 - TRAINED_SHARE**2) ** 0.5)),
        trained.image.then(operator("Mul", TRAINED_SHARE)),
    )
    text = side_by_side(base.text, trained.text.then(operator("Mul", float(weight)))).then(UNIT)
    return Space(image, text, trained.concepts or base.concepts)


def padded_to_unit(slot: int) -> Stage:
    """A stage that brings a row up to length 1 without scaling it, by filling one of two further dimensions.

    If images fill slot 0 and texts slot 1, the cosine of the padded rows is the inner product of the original ones.
    """

    def build(g: Graph, x: str) -> str:
        x = g("Div", x, g("Max", g("ReduceL2", x, [1]), 1.0))
        rest = g("Sqrt", g("Relu", g("Sub", 1.0, g("ReduceSumSquare", x, [1]))))
        return g("Concat", x, g("Mul", rest, np.eye(2)[slot]), axis=1)

    return Stage(build)


def gated(stage: Stage, gate: Stage) -> Stage:
    """A stage's output, multiplied by a gate on the same input."""
    return combined("Mul", stage, gate)


def ramp(low: float, high: float) -> Stage:
    """A gate on the largest of a row's cosines, which rises from 0 at `low` to 1 at `high`."""
    rising = operator("Sub", low).then(operator("Div", high - low))
    return operator("ReduceMax", [1]).then(rising).then(operator("Clip", 0.0, 1.0))


def cosines_to(landmarks: Array, origin: Array | float) -> Stage:
    """A stage that gives a row's cosine to each landmark, after `origin` is subtracted from both."""
    directions = unit(landmarks - origin)
    return operator("Sub", origin).then(UNIT).then(Stage(lambda g, x: g("MatMul", x, g.fp16_constant(directions.T))))


def familiarity(rows: Array, groups: Array, origin: Array | float, always_familiar: float) -> Stage:
    """A gate that is 1 for a row that is about as near to these `rows` as they are to each other, and 0 well below.

    groups: a number for each row. Rows of one group aren't compared, since near-duplicates would set too high a level.
    always_familiar: the cosine that is enough in any case.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:_LANDMARKS]
    cosines = cosines_to(rows[sample], origin)
    nearest = np.where(groups[sample, None] == groups[sample], 0, cosines(rows[sample])).max(1)
    high = min(float(np.percentile(nearest, 5)) - 0.03, always_familiar)
    return cosines.then(ramp(high - 0.1, high))


def for_familiar_texts(space: Space, gate: Stage) -> Space:
    """The same space, in which a text counts only as far as the gate lets it."""
    concepts = space.concepts
    if concepts:
        concepts = replace(concepts, text=gated(concepts.text, gate))
    return Space(space.image, gated(space.text, gate), concepts)
