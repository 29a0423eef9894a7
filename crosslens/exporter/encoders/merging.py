"""Token merging: patches that look alike and draw little attention go on as one.

After Bolya et al. 2023, "Token Merging: Your ViT But Faster", with another choice of pairs: any token may join any
more important one, at the cost (1 − cos)² · ab / (a + b), where a and b are the attention that the two receive.
"""

import numpy as np
import onnx

from crosslens.base.arrays import Array
from crosslens.exporter.graph import Graph

# The share of the patches that is merged away at each depth. Early layers are too sensitive, late ones save little.
# Merging 108 patches from the fifth layer on is a quarter faster again, and costs about a point of recall@1.
_SCHEDULE = {6 / 12: 24 / 196, 8 / 12: 16 / 196}
_FEWEST_PATCHES = 196  # coarser grids have too little redundancy
# The text tower's first block turns a dozen or more positions into near-identical sinks for attention.
TEXT_LAYER, TEXT_SHARE = 1, 12 / 64


def schedule(layers: int, patches: int) -> dict[int, int]:
    """How many tokens to merge away, by layer."""
    if patches < _FEWEST_PATCHES:
        return {}
    return {round(depth * layers): round(share * patches) for depth, share in _SCHEDULE.items()}


def merge(
    g: Graph, x: str, normed: str, attention: str, sizes: str, keep: int, apart: Array | None = None
) -> tuple[str, str]:
    """Reduce n tokens to `keep`, and return them with their sizes.

    x, normed: (n, width), before and after layer normalisation. attention: (heads, n, n).
    sizes: (1, n), the patches that each token stands for. apart: (n,), 1 for a token that stays itself and goes first.
    """
    weight = g("Add", g("MatMul", sizes, g("ReduceMean", attention, [0], keepdims=0)), 1e-9)
    own = g("Transpose", weight)
    direction = g("LpNormalization", normed)
    similarity = g("FusedMatMul", direction, direction, transB=1)
    if apart is not None:
        similarity = g("Sub", similarity, 9 * apart)
    distance = g("Sub", 1.0, similarity)
    ward = g("Mul", g("Mul", distance, distance), g("Div", g("Mul", own, weight), g("Add", own, weight)))
    cost = g("ReduceMin", g("Where", g("Less", own, weight), ward, 1e9), [1], keepdims=0)
    _, kept = g.node("TopK", (cost if apart is None else g("Add", cost, 1e10 * apart), [keep]), 2)
    nearest = g("ArgMax", g("Gather", similarity, kept, axis=1), axis=1, keepdims=0)
    group = g("ScatterElements", nearest, kept, np.arange(keep))  # identical tokens must not leave a group empty
    members = g("Cast", g("Equal", np.arange(keep)[:, None], group), to=onnx.TensorProto.FLOAT)
    shares = g("LpNormalization", g("Mul", members, sizes), p=1)
    return g("MatMul", shares, x), g("FusedMatMul", sizes, members, transB=1)
