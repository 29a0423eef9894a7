"""A space made of topics, √θ on both sides. It serves encoders that share no space, where no other head is fitted."""

import numpy as np
import onnx

from crosslens.base.arrays import Array
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import UNIT, Concepts, Space, Stage, linear, operator, standardised
from crosslens.model.tagger import Tagger


def theta_space(tagger: Tagger, theta: Array, examples: Examples) -> Space:
    """The space for a tagger with topics. theta: the topics of the training images, as (images, topics).

    An image's θ is the tagger's. A text's comes by ridge regression from its features to its image's θ.
    """
    assert tagger.topics
    graph, targets = onnx.load_from_string(tagger.graph), theta[examples.image_of_text]
    scaling = standardised(examples.texts)
    z = scaling(examples.texts).astype(np.float64)
    weights = np.linalg.solve(z.T @ z + 0.01 * len(z) * np.eye(z.shape[1]), z.T @ targets)
    image = Stage(lambda g, x: g.include(graph, x, 1))  # the tagger's second output is θ
    text = scaling.then(linear(weights, targets.mean(0))).then(operator("Clip", 0.0, 1.0))
    root = operator("Add", 1e-6).then(operator("Sqrt")).then(UNIT)
    return Space(image.then(root), text.then(root), Concepts(tagger.topics.names, image, text))
