"""Westfall and Young's max-T: for each feature, the permutations of y in which some feature is as strong.

Features are visited from the weakest up. A permutation has by then matched the observed strengths of the first few,
and only a strength that reaches the next one changes any count. That is rare, so single precision bounds every
strength, and double precision works out the few that may matter. The counts owe nothing to the former's rounding.

`features` has a column for each feature, in that order, and the rows LIMIT, WEIGHT and TOLERANCE. A feature's strength
is multiplied by its weight, after its tolerance for ties is added. Its limit is its observed strength, likewise but
with the tolerance taken off.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Flags1, Floats1, Floats2, Ints1, Key, Lanes, OutFloats1, OutInts1, Rows1
from ..simd.lanes import any_lane, full, lane_max, prefetch, view, where
from ..stopping import stopped
from . import permutations
from .strengths import (
    CORRELATION,
    MARGIN,
    POOLED,
    STRETCH,
    factors_of,
    on_scale_of_bounds,
    pooled_square,
    strength,
    two_group_bound,
    two_group_factor,
    welch_bound,
)
from .subset_sums import BAND, TILE, encode, new_tables, singles, spread_out, subset_sums, weighted_sums

LIMIT, WEIGHT, TOLERANCE = range(3)
_UNDERFLOW = 1e-30  # more than a square can lose to underflow in single precision
_FETCHED = 128  # values at the start of a column. The processor foresees the rest.
_SPARE = 8  # sums, since they are written in whole fours or eights


class _Data(NamedTuple):
    """What an exact strength is worked out from."""

    columns: Array
    order: Array  # of the columns, from the weakest
    features: Array
    assignments: Array  # (permutations, rows)
    sizes: Array
    target: Array


class _Progress(NamedTuple):
    """How far each permutation has come."""

    bars: Array  # for each number of features matched, what a bound must reach to match another
    matched: Array  # (permutations,)
    bar: Array  # (permutations,): bars[matched]
    changes: Array


@kernel
def observed(statistic: int, columns: Floats2, rows: Rows1, sizes: Ints1, target: Floats1, out: OutFloats1) -> None:
    """Each column's strength under the assignment `rows`."""
    room = np.empty((2, len(sizes)))
    for feature in range(len(columns)):
        out[feature] = strength(statistic, columns[feature], rows, sizes, target, room)


@inline
def _read_tile(columns: Array, order: Array, features: Array, start: int, tile: Array, weights: Array) -> None:
    """Copy TILE features from `start`, and their squared weights, into lanes. The last fills any spare ones."""
    for slot in range(TILE):
        feature = min(start + slot, len(order) - 1)
        weights[0, slot] = features[WEIGHT, feature] ** 2
        column = columns[order[feature]]
        following = columns[order[min(feature + TILE, len(order) - 1)]]
        for row in range(0, min(len(column), _FETCHED), 8):
            prefetch(following, row)
        for row in range(len(column)):
            tile[row, slot] = column[row]


@inline
def _matched(features: Array, low: int, value: float) -> int:
    """How many limits are at most `value`, given that the first `low` are."""
    length = features.shape[1] - low
    while length > 1:  # without a branch on the data, which would go wrong every other time
        half = length // 2
        low += half * (features[LIMIT, np.uint64(low + half - 1)] <= value)
        length -= half
    return low + int(length > 0 and features[LIMIT, low] <= value)


@inline
def _note(bound: Lanes, at: int, bar: Array, bounds: Array, doubtful: Array, found: int) -> int:
    """List permutation `at` as doubtful if the bound reaches its bar in any lane. Returns the list's length."""
    if not any_lane(~(bound < bar[at])):
        return found
    bounds[found], doubtful[found] = bound, at
    return found + 1


@helper
def _sift(
    statistic: int,
    sums: Array,
    squares: Array,
    weights: Array,
    factors: Array,
    rows: int,
    error: float,
    bar: Array,
    bounds: Array,
    doubtful: Array,
) -> int:
    """List the permutations in which a bound reaches the bar, with their bounds. Returns how many there are."""
    groups = len(factors) - 1
    found = 0
    gain, margin = weights[0] * STRETCH, weights[0] * (MARGIN * error * error) + _UNDERFLOW
    if statistic == CORRELATION or (statistic == POOLED and groups == 1):
        gain *= 1.0 if statistic == CORRELATION else two_group_factor(factors)
        for at in range(len(bar)):
            found = _note(sums[at] * sums[at] * gain + margin, at, bar, bounds, doubtful, found)
    elif statistic == POOLED:
        for at in range(len(bar)):
            found = _note(pooled_square(sums, at * groups, factors) * gain + margin, at, bar, bounds, doubtful, found)
    elif groups == 1:
        for at in range(len(bar)):
            bound = two_group_bound(statistic, sums[at], squares[at], factors, error)
            found = _note(bound, at, bar, bounds, doubtful, found)
    else:
        for at in range(len(bar)):
            bound = welch_bound(sums, squares, at * groups, factors, rows, error)
            found = _note(bound, at, bar, bounds, doubtful, found)
    return found


@helper
def _countdown() -> Array:
    """Numbers for the lanes, from TILE down to 1, so that the largest of some is that of the first."""
    numbers = singles(1)
    for slot in range(TILE):
        numbers[0, slot] = TILE - slot
    return numbers


@inline
def _recheck(
    statistic: int,
    data: _Data,
    step_down: bool,
    start: int,
    doubtful: Array,
    bounds: Array,
    countdown: Array,
    room: Array,
    progress: _Progress,
) -> None:
    """Work out the strengths whose bounds reach the bar, and count them.

    A step-down test takes them in order. A single step takes the highest bound first, which spares most of the others.
    """
    columns, order, features, assignments, sizes, target = data
    bars, matched, bar, changes = progress
    zero = full(bounds, 0.0)
    for entry in range(len(doubtful)):
        at, bound = doubtful[entry], bounds[entry]
        waiting = where(bound < bar[at], zero, countdown[0])
        while any_lane(waiting > 0):
            highest = 0.0 if step_down else lane_max(where(waiting > 0, bound, zero))
            number = lane_max(where(bound < highest, zero, waiting))
            feature = min(start + TILE - int(number), len(order) - 1)
            value = strength(statistic, columns[order[feature]], assignments[at], sizes, target, room)
            value = (value + features[TOLERANCE, feature]) * features[WEIGHT, feature]
            now = _matched(features, matched[at], value)
            # In a step-down test a feature meets only those that are no stronger than itself.
            weakest = max(matched[at], feature) if step_down else matched[at]
            changes[min(weakest, now)] += 1
            changes[now] -= 1
            matched[at] = now
            bar[at] = bars[now]
            waiting = where((bound < bar[at]) | (waiting == number), zero, waiting)


@helper
def _bars(statistic: int, limits: Array, allowance: float, rows: int) -> Array:
    """The limits less the allowance, on the scale of the bounds, and then infinity."""
    bars = np.empty(len(limits) + 1, np.float32)
    for feature in range(len(limits)):
        bars[feature] = on_scale_of_bounds(statistic, limits[feature] - allowance, rows)
    bars[-1] = np.inf
    return bars


@kernel
def exceedances(
    statistic: int,
    columns: Floats2,
    order: Ints1,
    features: Floats2,
    rows: Rows1,
    sizes: Ints1,
    target: Floats1,
    key: Key,
    total: int,
    first: int,
    count: int,
    step_down: bool,
    settled: int,
    changes: OutInts1,
    stop: Flags1,
) -> None:
    """Add `count` permutations from number `first` on to `changes`, whose running sums are the features' counts.

    They are drawn from `key`, unless `total` says how many there are to enumerate. The counts of the first
    `settled` features are not wanted.
    """
    n = len(rows)
    assignments = np.empty((count, n), np.uint32)
    if total:
        permutations.enumerated(rows, sizes, total, first, assignments)
    else:
        permutations.shuffled(rows, sizes, key, first, assignments)
    has_classes = statistic != CORRELATION
    has_squares = statistic not in (CORRELATION, POOLED)
    groups = len(sizes) - 1 if has_classes else 1  # that are summed
    codes = encode(assignments if has_classes else assignments[:0], sizes)
    targets = spread_out(assignments[:0] if has_classes else assignments, target)

    tolerance = 0.0
    for feature in range(len(order)):
        tolerance = max(tolerance, features[TOLERANCE, feature])
    # A sum has gone through a band's additions and one for each band, and the last group's through all the others'.
    error = 2.0**-23 * (BAND + 16 + n / BAND) * math.sqrt(groups + 1) + tolerance
    bars = _bars(statistic, features[LIMIT], tolerance if has_squares else 0.0, n)
    bar = np.full(count, bars[settled])
    progress = _Progress(bars, np.full(count, settled), bar, changes)
    data = _Data(columns, order, features, assignments, sizes, target)

    values, weights = singles(n), singles(1)
    tile = view(values, TILE)
    tables = new_tables()
    sums = view(singles(count * groups + _SPARE), TILE)
    squares = view(singles(len(sums) if has_squares else 0), TILE)
    bounds = view(singles(count), TILE)
    doubtful = np.empty(count, np.int64)
    factors = factors_of(sizes)
    countdown = view(_countdown(), TILE)
    room = np.empty((2, len(sizes)))
    for start in range(0, len(order), TILE):
        if stopped(stop):
            return
        _read_tile(columns, order, features, start, values, weights)
        if has_classes:
            subset_sums(tile, codes, tables, sums)
        else:
            weighted_sums(tile, targets, sums)
        if has_squares:
            for row in range(n):
                tile[row] *= tile[row]
            subset_sums(tile, codes, tables, squares)
        found = _sift(statistic, sums, squares, view(weights, TILE), factors, n, error, bar, bounds, doubtful)
        _recheck(statistic, data, step_down, start, doubtful[:found], bounds, countdown, room, progress)
