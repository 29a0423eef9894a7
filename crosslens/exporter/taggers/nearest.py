"""The paper's annotation (Smelik and Filchenkov 2016, §5.1), as the baseline: the nearest image's θ, then Φθ."""

import numpy as np
from scipy.sparse import csr_array

from crosslens.base.arrays import Array, unit
from crosslens.exporter.graph import Graph
from crosslens.exporter.taggers.artm import TopicModel

_VALIDATION_IMAGES = 500


def nearest_graph(features: Array, counts: csr_array, model: TopicModel, idf: Array) -> bytes:
    """The ONNX graph of this tagger, which gives "words" and "topics". It holds every training image's features.

    Φ was fitted to TF-IDF weights, which hold down the common words that make good tags. So the IDF is divided out
    again if that tags a sample of the training images better.
    """
    features = unit(features)
    sample = np.arange(0, len(features), max(1, len(features) // _VALIDATION_IMAGES))
    similarity = features[sample] @ features.T
    similarity[np.arange(len(sample)), sample] = -np.inf
    theta, truth = model.theta[similarity.argmax(1)], counts[sample].toarray() > 0

    def hits(phi: Array) -> int:
        return int(np.take_along_axis(truth, np.argsort(-theta @ phi.T, axis=1)[:, :10], 1).sum())

    phi = max((model.phi, model.phi / idf[:, None]), key=hits)
    g = Graph(["images", features.shape[1]], np.float32)
    topics = g(
        "Gather", model.theta, g("ArgMax", g("MatMul", "input", g.fp16_constant(features.T)), axis=1, keepdims=0)
    )
    p_word = g("LpNormalization", g("MatMul", topics, phi.T), p=1)
    # The chance that a document of the usual length holds the word at least once.
    g.output("words", g("Sub", 1.0, g("Exp", g("Mul", p_word, -float(counts.sum(1).mean())))))
    g.output("topics", topics)
    return g.serialize()
