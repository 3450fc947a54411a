"""The coverage and the width of each replicate's intervals."""

import math

from ..jit import kernel
from ..signatures import Floats1, Floats2, OutFloats2


@kernel
def measure(low: Floats2, high: Floats2, least: Floats1, most: Floats1, out: OutFloats2) -> None:
    """Fill the two rows of `out`: whether all of a replicate's intervals hold their true values, and their mean width.

    A `low` of NaN marks no interval. A true value lies from `least` to `most`, since discrete data give intervals of
    no width that only rounding moves.
    """
    for replicate in range(len(low)):
        count = missed = 0
        width = 0.0
        for at in range(len(least)):
            if not math.isnan(low[replicate, at]):
                count += 1
                missed += (most[at] < low[replicate, at]) | (least[at] > high[replicate, at])
                width += high[replicate, at] - low[replicate, at]
        covered = 0.0 if missed else 1.0
        out[0, replicate] = covered if count else math.nan
        out[1, replicate] = width / count
