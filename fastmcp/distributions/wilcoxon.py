"""The exact distributions of the rank sum and of the signed-rank sum, without ties."""

import functools

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.results import frozen

MOST_EXACT = 49  # values in each group, or blocks


@functools.cache
def _counts(m: int, n: int) -> Floats:
    """How many orders of m and n values give each Mann-Whitney U. The largest value adds n if it is one of the m."""
    if m > n:
        return _counts(n, m)
    if not m:
        return np.ones(1)
    counts = np.zeros(m * n + 1)
    counts[n:] = _counts(m - 1, n)
    counts[: m * (n - 1) + 1] += _counts(m, n - 1)
    return counts


def _signed_counts(n: int) -> Floats:
    """How many subsets of the ranks 1 to n have each sum."""
    counts = np.ones(1)
    for rank in range(1, n + 1):
        counts = np.r_[counts, np.zeros(rank)] + np.r_[np.zeros(rank), counts]
    return counts


@functools.cache
def cdf(m: int, n: int) -> Floats:
    """The cdf at 0, 1, 2, ... of U for groups of m and n or, if m is 0, of the sum of the positive ranks of n."""
    below = (_counts(m, n) if m else _signed_counts(n)).cumsum()
    chances: Floats = below / below[-1]
    return frozen(chances)
