"""Adjusted p-values of procedures that first bound or estimate the number of true hypotheses.

Each row of `p` ascends, and its first `tests[row]` entries count. Both kernels take a time linear in their number.
"""

import numpy as np

from ..jit import helper, kernel
from ..signatures import Array, Floats2, Ints1, OutFloats2

STOREY_LAMBDA = 0.5  # the p-values from here on are taken for those of true hypotheses


@helper
def _least_levels(x: Array, bounded: Array, out: Array) -> None:
    """The least level at which each hypothesis is rejected.

    From the level `bounded[j]` on, at most j hypotheses are taken as true, and one is rejected if j x is within it.
    That first happens at the least, over j, of max(bounded[j], j x). `bounded` falls to 0, and `x` ascends.
    """
    true = len(x)
    for at in range(len(x)):
        while true and (true - 1) * x[at] >= bounded[true - 1]:
            true -= 1
        out[at] = min(true * x[at], bounded[true - 1]) if true else 0.0


@helper
def _lower_hull(p: Array, corners: Array) -> int:
    """The lower convex hull of the points (rank, p). Writes the ranks of its corners, and returns their number."""
    count = 0
    for rank in range(len(p)):
        while count > 1:
            before, last = corners[count - 2], corners[count - 1]
            if (p[last] - p[before]) * (rank - before) < (p[rank] - p[before]) * (last - before):
                break
            count -= 1
        corners[count] = rank
        count += 1
    return count


@kernel
def hommel(p: Floats2, tests: Ints1, out: OutFloats2) -> None:
    """Hommel's adjustment, after Meijer et al. (2019).

    Simes' test of the p-values from some rank on is a tangent to their convex hull.
    """
    corners, bounded = np.empty(p.shape[1], np.int64), np.empty(p.shape[1] + 1)
    for row in range(len(p)):
        m = tests[row]
        own = p[row, :m]
        last = _lower_hull(own, corners) - 1
        touched = 0
        for first in range(m):
            while touched < last:
                rank, following = corners[touched], corners[touched + 1]
                if rank >= first and own[rank] * (following - first + 1) < own[following] * (rank - first + 1):
                    break
                touched += 1
            rank = corners[touched]
            bounded[m - first - 1] = own[rank] * ((m - first) / (rank - first + 1))
        _least_levels(own, bounded, out[row])


@kernel
def two_stage(p: Floats2, tests: Ints1, out: OutFloats2) -> None:
    """Benjamini, Krieger and Yekutieli's adjustment.

    The first stage runs at the level q / (1 + q), and takes as true the hypotheses that it does not reject.
    """
    slopes, bounded = np.empty(p.shape[1]), np.empty(p.shape[1] + 1)
    for row in range(len(p)):
        m = tests[row]
        least = np.inf
        for rank in range(m, 0, -1):
            least = min(least, p[row, rank - 1] / rank)
            slopes[rank - 1] = least
            bounded[m - rank] = least * m
        _least_levels(slopes[:m], bounded, out[row])
        for at in range(m):
            out[row, at] = out[row, at] / (1 - out[row, at]) if out[row, at] < 0.5 else 1.0
