"""Single-step decisions where each pair has its own standard error, and Welch's degrees of freedom.

The arrays are those of `decisions.py`, and `variances` is laid out like `means`. A `curve` gives the log of the
critical t as a Chebyshev series in x = curve[0] / df + curve[1]; the coefficients follow, from the highest.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats3, Lanes, OutFloats3, OutWords2, Rows2
from ..simd.bits import HALF_WORD, WORD, to_bits
from ..simd.elementary import exp
from ..simd.lanes import full, split, sqrt, view, where


@inline
def chebyshev(curve: Array, argument: Lanes) -> Lanes:
    """The value of a `curve`, by Clenshaw's recurrence."""
    x = curve[0] * argument + curve[1]
    twice = x + x
    current = earlier = full(x, 0.0)
    for at in range(2, len(curve) - 1):
        current, earlier = twice * current + (curve[at] - earlier), current
    return x * current + (curve[-1] - earlier)


@inline
def _squared_half_width(curve: Array, first: Lanes, second: Lanes, first_size: float, second_size: float) -> Lanes:
    """The square of a pair's critical difference. Two constant groups count as having equal variances."""
    own = first * (1 / first_size)
    joint = own + second * (1 / second_size)
    weight = where(joint > 0, own / joint, 0.5)
    inverse_df = weight * weight * (1 / (first_size - 1)) + (1 - weight) * (1 - weight) * (1 / (second_size - 1))
    return exp(2 * chebyshev(curve, inverse_df)) * joint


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
    """Reject where a difference passes its own critical difference."""
    halves = rejected.view(np.uint32)
    by_halves, own_variances = split(means, HALF_WORD), split(variances, HALF_WORD)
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
    spreads = split(variances, HALF_WORD)
    widths = split(out, HALF_WORD)
    for word in range(len(out)):
        for h in range(len(tested)):
            i, j = tested[h, 0], tested[h, 1]
            for half in range(2):
                first, second = spreads[word, i, half], spreads[word, j, half]
                widths[word, h, half] = sqrt(_squared_half_width(curve, first, second, sizes[i], sizes[j]))


@kernel
def weighted(
    means: Floats3, variances: Floats3, sizes: Floats1, tested: Rows2, critical: Floats1, rejected: OutWords2
) -> None:
    """Dunnett's C, on two sides. A pair's critical t is the mean of its groups', weighted by their squared errors."""
    for word in range(len(means)):
        own, spreads = view(means[word], WORD), view(variances[word], WORD)
        for h in range(len(tested)):
            i, j = tested[h, 0], tested[h, 1]
            first = spreads[i] * (1 / sizes[i])
            second = spreads[j] * (1 / sizes[j])
            lead = own[i] - own[j]
            joint = first + second
            least = where(joint > 0, (critical[i] * first + critical[j] * second) / joint, 0.0)
            rejected[word, tested[h, 2]] = to_bits(lead * lead > least * least * joint)
