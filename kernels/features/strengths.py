"""The statistics of max-T: each exactly for one feature, and as a quick upper bound for a tile of them.

A column is centred and of length 1. Its strength rises with the statistic, from 0 to 1: it is the correlation, or
the root of the proportion of variance between the groups. A statistic t that is unbounded becomes t / sqrt(t^2 + rows).

A bound is on the square of the correlation or of t. It takes the sums of all groups but the last, which may each be
wrong by `error` times the root of the group's size.
"""

import math

import numpy as np

from ..jit import helper, inline, reduction
from ..signatures import Array, Lanes
from ..simd.lanes import full, sqrt
from .welch import root_and_df

CORRELATION, POOLED, WELCH, SIGNAL_TO_NOISE = range(4)
# (x + e)^2 <= STRETCH x^2 + MARGIN e^2, which spares the bounds a root.
STRETCH, MARGIN = 1 + 1 / 256, 257.0
_NO_VARIANCE = 1e-25  # in its place, so that no weight is infinite
_SIZE, _PER_ROW, _PER_DF, _PER_ROW_AND_DF = range(4)


@reduction
def _dot(column: Array, rows: Array, target: Array) -> float:
    total = 0.0
    for place in range(len(rows)):
        total += column[rows[place]] * target[place]
    return total


@reduction
def _sums(column: Array, rows: Array, start: int, size: int, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for place in range(start, start + size):
        gap = column[rows[np.uint64(place)]] - centre
        total += gap
        squares += gap * gap
    return total, squares


@inline
def _between(column: Array, rows: Array, sizes: Array) -> float:
    """The root of the sum of squares between groups. The last group's sum is minus that of the others."""
    start, others, between = 0, 0.0, 0.0
    for size in sizes[:-1]:
        total, _ = _sums(column, rows, start, size, 0.0)
        between += total * total / size
        others += total
        start += size
    return math.sqrt(between + others * others / sizes[-1])


@inline
def strength(statistic: int, column: Array, rows: Array, sizes: Array, target: Array, room: Array) -> float:
    """A column's strength under the assignment `rows`. `target` goes with its places, and `room` is (2, groups)."""
    if statistic == CORRELATION:
        return abs(_dot(column, rows, target))
    if statistic == POOLED:
        return _between(column, rows, sizes)
    means, errors = room[0], room[1]
    start = 0
    for group, size in enumerate(sizes):
        anchor = column[rows[start]]  # so that a constant group has no variance at all
        total, squares = _sums(column, rows, start, size, anchor)
        means[group] = anchor + total / size
        errors[group] = math.sqrt(max(squares - total * total / size, 0.0) / (size * max(size - 1, 1)))
        start += size
    if statistic == WELCH:
        t, _ = root_and_df(means, errors, sizes, len(sizes))
    else:
        gap = abs(means[0] - means[1])
        noise = errors[0] * math.sqrt(sizes[0]) + errors[1] * math.sqrt(sizes[1])
        t = math.sqrt(len(rows)) * gap / noise if gap else 0.0
    return 1 / math.sqrt(1 + len(rows) / (t * t))


@inline
def on_scale_of_bounds(statistic: int, strength: float, rows: int) -> float:
    square = max(strength, 0.0) ** 2
    if statistic in (CORRELATION, POOLED):
        return square
    return rows * square / (1 - square) if square < 1 else math.inf


@helper
def factors_of(sizes: Array) -> Array:
    """What the bounds need of each group's size."""
    factors = np.empty((len(sizes), 4), np.float32)
    for group, size in enumerate(sizes):
        df = max(size - 1, 1)
        factors[group, _SIZE], factors[group, _PER_ROW] = size, 1 / size
        factors[group, _PER_DF], factors[group, _PER_ROW_AND_DF] = 1 / df, 1 / (size * df)
    return factors


@inline
def two_group_factor(factors: Array) -> float:
    """`pooled_square` of two groups, over the square of the first one's sum."""
    return factors[0, _PER_ROW] + factors[1, _PER_ROW]  # type: ignore[no-any-return]


@inline
def pooled_square(sums: Array, first: int, factors: Array) -> Lanes:
    """The proportion of variance between the groups, as yet without its error."""
    others = between = full(sums, 0.0)
    for group in range(len(factors) - 1):
        total = sums[np.uint64(first + group)]
        between += total * total * factors[group, _PER_ROW]
        others += total
    return between + others * others * factors[len(factors) - 1, _PER_ROW]


@inline
def _moments(total: Lanes, squares: Lanes, factors: Array, group: int, error: float) -> tuple[Lanes, Lanes]:
    """A group's mean, and the least that its sum of squares can be."""
    mean = total * factors[group, _PER_ROW]
    return mean, max(squares - total * mean - 3 * error, _NO_VARIANCE)


@inline
def two_group_bound(statistic: int, total: Lanes, squares: Lanes, factors: Array, error: float) -> Lanes:
    """The bound on the square of Welch's t or of the signal-to-noise ratio, from the first group's sums."""
    mean, spread = _moments(total, squares, factors, 0, error)
    other_mean, other_spread = _moments(-total, 1 - squares, factors, 1, error)
    gap = abs(mean - other_mean) + 2 * error
    if statistic == WELCH:
        noise = spread * factors[0, _PER_ROW_AND_DF] + other_spread * factors[1, _PER_ROW_AND_DF]
        return STRETCH * gap * gap / noise
    noise = sqrt(spread * factors[0, _PER_DF]) + sqrt(other_spread * factors[1, _PER_DF])
    return STRETCH * (factors[0, _SIZE] + factors[1, _SIZE]) * gap * gap / (noise * noise)


@inline
def welch_bound(sums: Array, squares: Array, first: int, factors: Array, rows: int, error: float) -> Lanes:
    """The bound on Welch's F, for three groups or more.

    Its numerator grows with each weight, and its denominator is at least its minimum over all weights.
    """
    k = len(factors)
    left, squares_left = full(sums, 0.0), full(sums, 1.0)
    weights = centre = between = doubt = full(sums, 0.0)
    for group in range(k):
        at = np.uint64(first + group)
        total, own_squares = (sums[at], squares[at]) if group < k - 1 else (left, squares_left)
        left -= total
        squares_left -= own_squares
        mean, spread = _moments(total, own_squares, factors, group, error)
        weight = 1 / (spread * factors[group, _PER_ROW_AND_DF])
        share = weight / (weights + weight)
        between += weights * share * (mean - centre) * (mean - centre)  # West's update, in which nothing cancels
        centre += share * (mean - centre)
        weights += weight
        doubt += weight * factors[group, _PER_ROW]
    least = (k - 1) * (1 + 2 * (k - 2) * (k - 1) / ((k + 1) * (rows - k)))
    return (STRETCH * between + MARGIN * error * error * doubt) * (STRETCH / least)
