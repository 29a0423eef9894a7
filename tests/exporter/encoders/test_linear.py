"""Rounding a layer's weights to int8."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crosslens.exporter.encoders import linear


@given(st.integers(0, 2**32), st.integers(1, 33), st.floats(-3, 3))
def test_no_pair_of_weights_can_saturate_16_bits(seed, inputs, shift):
    weight = np.random.default_rng(seed).normal(shift, 1, (inputs, 7))
    codes, scale = linear.quantize(weight)
    pairs = np.pad(codes.astype(int), [(0, inputs % 2), (0, 0)]).reshape(-1, 2, 7)
    assert 255 * np.maximum(pairs, 0).sum(1).max() <= 32767
    assert 255 * np.minimum(pairs, 0).sum(1).min() >= -32768
    assert (np.abs(codes * scale - weight) <= scale * 0.5001).all()
