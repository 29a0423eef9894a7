"""The inner loops of EM for a topic model, compiled.

Documents and words are each walked in a loop of their own, so no two threads write one row, and the result is the
same on any number of cores.
"""

import numpy as np

from crosslens.base.arrays import Array
from crosslens.errors import needs_extra

with needs_extra("train"):
    from numba import njit, prange

_compiled = njit(parallel=True, fastmath=True, cache=True, error_model="numpy")


@_compiled
def expect(starts: Array, others: Array, counts: Array, own: Array, other: Array, out: Array) -> None:
    """Expected counts for each row r of a sparse matrix: out_rt = own_rt Σ_c n_rc other_ct / Σ_s own_rs other_cs.

    With documents as rows, `own` is Θ and `other` Φ, and this is n_td. With words as rows it is n_wt.
    starts, others, counts: the matrix's `indptr`, `indices` and `data`.
    """
    topics = own.shape[1]
    for row in prange(len(starts) - 1):
        mine, total = own[row], out[row]
        total[:] = 0
        for entry in range(starts[row], starts[row + 1]):
            theirs = other[others[entry]]
            z = np.float32(1e-30)
            for t in range(topics):
                z += mine[t] * theirs[t]
            ratio = counts[entry] / z
            for t in range(topics):
                total[t] += ratio * theirs[t]
        for t in range(topics):
            total[t] *= mine[t]


@_compiled
def probabilities(starts: Array, words: Array, theta: Array, phi: Array, out: Array) -> None:
    """Write p(w|d) = Σ_t θ_td φ_wt into `out`, for each entry of a sparse matrix of (documents, words)."""
    for document in prange(len(starts) - 1):
        for entry in range(starts[document], starts[document + 1]):
            z = np.float32(0)
            for t in range(theta.shape[1]):
                z += theta[document, t] * phi[words[entry], t]
            out[entry] = z
