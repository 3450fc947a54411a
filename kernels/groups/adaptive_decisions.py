"""The decisions of the procedures of `adaptive.py`, and of Storey's, for a word of 64 tables at a time.

Their levels depend on the data, so no list of critical values serves. Each p-value comes from a `curve` as in
`welch.py`, which gives the log of a tail in 1 / (|t| + OFFSET). The other arrays are those of `decisions.py`.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats3, Lanes, OutWords1, OutWords2, Rows2
from ..simd.bits import HALF_WORD, to_bits
from ..simd.elementary import ROUNDER, exp
from ..simd.lanes import any_lane, full, split, view, where
from ..simd.sorting import sorting_network
from .adaptive import STOREY_LAMBDA
from .welch import chebyshev

HOMMEL, TWO_STAGE, STOREY = range(3)
OFFSET = 16.0  # it gave the shortest series
_NEARLY_TIED = 1e-8  # a p-value this near a level could fall on either side of it


@inline
def _pvalue(curve: Array, largest: float, two_sided: bool, t: Lanes) -> Lanes:
    tail = exp(chebyshev(curve, 1 / (min(abs(t), largest) + OFFSET)))
    return tail if two_sided else where(t > 0, tail, 1 - tail)


@inline
def _stepped_up(p: Array, step: Lanes) -> Lanes:
    """How many a linear step-up test rejects: the largest count of p-values that are all within that many steps."""
    count = full(p, len(p))
    while True:
        level = count * step
        within = full(p, 0.0)
        for h in range(len(p)):
            within = where(p[h] <= level, within + 1, within)
        if not any_lane(within != count):
            return count
        count = within


@inline
def _hommel_level(p: Array, alpha: float, network: Array, ordered: Array) -> Lanes:
    """Alpha over the most p-values that Simes' test does not reject.

    One with `above` larger ones makes it reject the largest j from j = above / (1 - p / alpha) on, once j includes it.
    """
    for h in range(len(p)):
        ordered[h] = p[h]
    for step in range(len(network)):
        low, high = network[step, 0], network[step, 1]
        a, b = ordered[low], ordered[high]
        ordered[low], ordered[high] = min(a, b), max(b, a)
    fewest = full(p, len(p) + 1)
    for rank in range(len(p)):
        above, room = len(p) - 1 - rank, alpha - ordered[rank]
        if not any_lane(room > 0):
            break
        fewest = where(room > 0, min(fewest, max(above * alpha / room, above + 1)), fewest)
    nearest = (fewest + ROUNDER) - ROUNDER
    return alpha / max(where(nearest < fewest, nearest, nearest - 1), 1.0)


@inline
def _storey_true(p: Array) -> Lanes:
    """Storey's estimate of the number of true hypotheses."""
    large = full(p, 1.0)
    for h in range(len(p)):
        large = where(p[h] >= STOREY_LAMBDA, large + 1, large)
    return min(large / (1 - STOREY_LAMBDA), len(p))


@kernel
def decide(
    means: Floats3,
    tested: Rows2,
    two_sided: bool,
    precisions: Floats1,
    curve: Floats1,
    largest: float,
    kind: int,
    alpha: float,
    rejected: OutWords2,
    unsure: OutWords1,
) -> None:
    """Decide by the procedure `kind`. A |t| past `largest` counts as that.

    Tables are marked `unsure` where a tie could fall on a level: a p-value of 1/2 or 1.
    """
    m = len(tested)
    first_level = alpha / (1 + alpha)
    p, ordered = view(np.empty((2, m, HALF_WORD)), HALF_WORD)
    network = sorting_network(m if kind == HOMMEL else 0)
    by_halves = split(means, HALF_WORD)
    halves, doubts = rejected.view(np.uint32), unsure.view(np.uint32)
    for step in range(2 * len(means)):
        word, half = step // 2, step % 2
        from_half = full(p, 1.0)
        for h in range(m):
            lead = by_halves[word, tested[h, 0], half] - by_halves[word, tested[h, 1], half]
            p[h] = _pvalue(curve, largest, two_sided, lead * precisions[h])
            from_half = min(from_half, abs(p[h] - 0.5))
        if kind == HOMMEL:
            level = _hommel_level(p, alpha, network, ordered)
        else:
            if kind == STOREY:
                rise = alpha / _storey_true(p)
            else:
                true = m - _stepped_up(p, full(p, first_level / m))
                rise = first_level / max(true, 1e-9)  # if none is taken as true, all are rejected
            level = rise * _stepped_up(p, rise)
            last_level_near_one = abs(rise * m - 1) < max(alpha / m, _NEARLY_TIED)
            doubts[step] |= to_bits(from_half < _NEARLY_TIED) | to_bits(last_level_near_one)
        for h in range(m):
            halves[word, 2 * tested[h, 2] + half] = to_bits(p[h] <= level)
