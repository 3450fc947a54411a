"""Single-step decisions where each pair has its own standard error, and Welch's degrees of freedom.

The arrays are those of `decisions.py`, and `variances` is laid out like `means`. A `curve` gives the log of the critical
t as a Chebyshev series in x = curve[0] / df + curve[1]; the coefficients follow, from the highest.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats2, Floats3, Lanes, OutFloats3, OutWords1, OutWords2, Rows2
from ..simd.bits import WORD, to_bits
from ..simd.elementary import exp
from ..simd.lanes import full, sqrt, view, where
from .moments import ANCHOR, ROOT_SS, SHIFT

_HALF = WORD // 2  # enough lanes to hide the latency of the series, and few enough for the registers
_FEWEST_DIGITS = 1e-6  # an error, relative to the distance of its mean from the first


@inline
def _log_critical(curve: Array, inverse_df: Lanes) -> Lanes:
    """By Clenshaw's recurrence."""
    x = curve[0] * inverse_df + curve[1]
    twice, current, earlier = x + x, full(x, 0.0), full(x, 0.0)
    for at in range(2, len(curve) - 1):
        current, earlier = twice * current + (curve[at] - earlier), current
    return x * current + (curve[-1] - earlier)


@inline
def _squared_half_width(curve: Array, first: Lanes, second: Lanes, first_size: float, second_size: float) -> Lanes:
    """From two groups' variances. Two constant groups count as having equal ones."""
    own = first * (1 / first_size)
    joint = own + second * (1 / second_size)
    weight = where(joint > 0, own / joint, 0.5)
    inverse_df = weight * weight * (1 / (first_size - 1)) + (1 - weight) * (1 - weight) * (1 / (second_size - 1))
    return exp(2 * _log_critical(curve, inverse_df)) * joint


@kernel
def single_step(
    means: Floats3,
    variances: Floats3,
    sizes: Floats1,
    tested: Rows2,
    two_sided: bool,
    curve: Floats1,
    rejected: OutWords2,
) -> None:
    k, halves = len(sizes), rejected.view(np.uint32)
    by_halves, own_variances = (
        view(means.reshape(-1, k, 2, _HALF), _HALF),
        view(variances.reshape(-1, k, 2, _HALF), _HALF),
    )
    for word in range(len(means)):
        own, spreads = by_halves[word], own_variances[word]
        for h in range(len(tested)):
            i, j, pair = tested[h, 0], tested[h, 1], tested[h, 2]
            for half in range(2):
                lead = own[i, half] - own[j, half]
                least = _squared_half_width(curve, spreads[i, half], spreads[j, half], sizes[i], sizes[j])
                halves[word, 2 * pair + half] = to_bits(lead * (lead if two_sided else abs(lead)) > least)


@kernel
def half_widths(variances: Floats3, sizes: Floats1, tested: Rows2, curve: Floats1, out: OutFloats3) -> None:
    """Critical t times standard error: (words, hypotheses, WORD)."""
    spreads = view(variances.reshape(-1, len(sizes), 2, _HALF), _HALF)
    widths = view(out.reshape(-1, len(tested), 2, _HALF), _HALF)
    for word in range(len(out)):
        for h in range(len(tested)):
            i, j = tested[h, 0], tested[h, 1]
            for half in range(2):
                first, second = spreads[word, i, half], spreads[word, j, half]
                widths[word, h, half] = sqrt(_squared_half_width(curve, first, second, sizes[i], sizes[j]))


@inline
def _distance(moments: Array, group: int) -> float:
    return abs((moments[ANCHOR, group] - moments[ANCHOR, 0]) + (moments[SHIFT, group] - moments[SHIFT, 0]))


@inline
def _lost_in_centring(moments: Array, group: int) -> bool:
    """Whether measuring means from the first could blur this group's error, or its gap from another constant."""
    blur, anchor = _FEWEST_DIGITS * _distance(moments, group), moments[ANCHOR, group]
    if moments[ROOT_SS, group]:
        return moments[ROOT_SS, group] < blur
    lost = False
    for other in range(group):
        lost |= 0 < abs(moments[ANCHOR, other] - anchor) < blur
    return lost


@kernel
def relative_variances(moments: Floats3, sds: Floats2, sizes: Floats1, out: OutFloats3, unsure: OutWords1) -> None:
    """From the moments of `moments.py` and the pooled standard deviations."""
    inverse_df = 1 / (sizes - 1)
    for word in range(len(out)):
        lost = np.uint64(0)
        for table in range(WORD):
            row = min(word * WORD + table, len(moments) - 1)
            precision = 1 / max(sds[row, 0], 1e-308)
            for group in range(len(sizes)):
                out[word, group, table] = (moments[row, ROOT_SS, group] * precision) ** 2 * inverse_df[group]
                lost |= np.uint64(_lost_in_centring(moments[row], group)) << np.uint64(table)
        unsure[word] = lost
