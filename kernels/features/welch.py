"""Welch's (1951) test of each column, from its groups' moments."""

import math

import numpy as np

from ..groups.moments import ROOT_SS, above_first
from ..jit import inline, kernel
from ..signatures import Array, Floats3, Ints2, OutFloats2


@inline
def root_and_df(means: Array, errors: Array, sizes: Array, k: int) -> tuple[float, float]:
    """The root of F, which for two groups is |t|, and the error df, from the first k means and standard errors.

    Groups without variance take all the weight, which is the formula's limit.
    """
    heaviest = 0
    for group in range(k):
        heaviest = group if errors[group] < errors[heaviest] else heaviest
    least = errors[heaviest]
    total = centre = 0.0
    for group in range(k):
        weight = 1.0 if errors[group] == least else (least / errors[group]) ** 2
        total += weight
        centre += weight * (means[group] - means[heaviest])
    between = imbalance = 0.0
    for group in range(k):
        weight = 1.0 if errors[group] == least else (least / errors[group]) ** 2
        gap = means[group] - means[heaviest] - centre / total
        between += (gap / errors[group]) ** 2 if gap else 0.0
        imbalance += (1 - weight / total) ** 2 / (sizes[group] - 1)
    imbalance /= k * k - 1
    return math.sqrt(between / ((k - 1) * (1 + 2 * (k - 2) * imbalance))), 1 / (3 * imbalance)


@kernel
def roots_and_df(moments: Floats3, sizes: Ints2, out: OutFloats2) -> None:
    """`root_and_df` of each column, as the two rows of `out`. `sizes` is (1 or columns, groups).

    Empty groups are left out. A group of a single value gives NaN.
    """
    groups = sizes.shape[1]
    means, errors, counts = np.empty(groups), np.empty(groups), np.empty(groups, np.int64)
    for j in range(len(moments)):
        k, testable = 0, True
        for group in range(groups):
            size = sizes[min(j, len(sizes) - 1), group]
            if size:
                means[k] = above_first(moments, j, group)
                errors[k] = moments[j, ROOT_SS, group] / math.sqrt(size * (size - 1))
                counts[k] = size
                testable &= size > 1
                k += 1
        out[0, j], out[1, j] = root_and_df(means, errors, counts, k) if testable and k > 1 else (math.nan, 1.0)
