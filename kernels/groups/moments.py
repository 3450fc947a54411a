"""Group means and spreads, and the t statistics built on them, for a batch of tables.

A mean is kept in two parts, an anchor (one of the group's values) and the mean's shift from it, so that
differences of means keep their digits at any offset. Spreads are standard deviations, never variances, so
that any units will do.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats2, Floats3, Ints1, Lanes, OutFloats2, OutFloats3
from ..simd.lanes import convert, halves, lane_numbers, lane_sum, prefetch, where, with_lane

ANCHOR, SHIFT, ROOT_SS = range(3)  # ROOT_SS: the root of the sum of squares about the mean
# Values under LARGEST with spreads over SMALLEST are safe in every formula, for any number of them.
SMALLEST, LARGEST = 1e-310, 1e290
# A sum of squares between these has lost nothing to underflow or overflow.
LEAST_SQUARES, MOST_SQUARES = 1e-280, 1e280
_MOST_CANCELLED = 32  # of a sum of squares, which then loses 5 bits
_AT_ONCE = 4
_AHEAD = 512  # values; the work between groups would otherwise leave the memory idle


@inline
def above_first(moments: Array, table: int, group: int) -> float:
    """A group's mean less that of the table's first group."""
    anchors = moments[table, ANCHOR, group] - moments[table, ANCHOR, 0]
    return anchors + (moments[table, SHIFT, group] - moments[table, SHIFT, 0])  # type: ignore[no-any-return]


@inline
def _load(values: Array, start: int, vector: Lanes) -> Lanes:
    for slot in range(_AT_ONCE):  # LLVM makes one load of these
        vector = with_lane(vector, slot, values[np.uint64(start + slot)])
    return vector


@inline
def _sums(values: Array, start: int, end: int, numbers: Lanes) -> tuple[float, float]:
    """The sum and the sum of squares about the first value. `numbers` is 0, 1, 2, 3."""
    anchor = values[np.uint64(start)]
    spare = (end - start) % _AT_ONCE
    if end - start < _AT_ONCE:
        second = values[min(start + 1, end - 1)] - anchor
        third = values[end - 1] - anchor if spare == 3 else 0.0
        return second + third, second * second + third * third
    total = where(numbers < spare, _load(values, start, numbers) - anchor, 0.0)
    squares = total * total
    for step in range((end - start) // _AT_ONCE):
        prefetch(values, start + step * _AT_ONCE + _AHEAD)
        gap = _load(values, start + spare + step * _AT_ONCE, numbers) - anchor
        total += gap
        squares += gap * gap
    return lane_sum(total), lane_sum(squares)


@helper
def _careful_moments(values: Array) -> tuple[float, float, float]:
    """The anchor, the shift and ROOT_SS, by two passes that skip NaN and scale so that no square overflows."""
    anchor = math.nan
    count = 0
    largest_gap = 0.0
    for value in values:
        if not math.isnan(value):
            if not count:
                anchor = value
            count += 1
            largest_gap = max(largest_gap, abs(value - anchor))
    if largest_gap == 0:
        return anchor, 0.0, 0.0
    total = squares = 0.0
    for value in values:
        total += 0.0 if math.isnan(value) else (value - anchor) / largest_gap
    for value in values:
        squares += 0.0 if math.isnan(value) else ((value - anchor) / largest_gap - total / count) ** 2
    return anchor, total / count * largest_gap, math.sqrt(squares) * largest_gap


@kernel
def _in_one_pass(values: Floats2, ends: Ints1, out: OutFloats3) -> bool:
    """The moments of the groups for which one pass is accurate. Returns whether that is all of them.

    The others are left with a ROOT_SS of NaN.
    """
    numbers = convert(halves(lane_numbers())[0], np.float64)
    enough = True
    for table in range(len(values)):
        row = values[table]
        for group in range(len(ends)):
            start = ends[group - 1] if group else 0
            end = ends[group]
            total, squares = _sums(row, start, end, numbers)
            shift = total / (end - start)
            about_mean = squares - total * shift
            # One pass is enough if the anchor is near the mean and nothing left the range of a float.
            accurate = (squares > LEAST_SQUARES) & (squares < MOST_SQUARES) & (squares < _MOST_CANCELLED * about_mean)
            out[table, ANCHOR, group], out[table, SHIFT, group] = row[np.uint64(start)], shift
            out[table, ROOT_SS, group] = math.sqrt(about_mean) if accurate else math.nan
            enough &= accurate
    return enough


@kernel
def _mend(values: Floats2, ends: Ints1, out: OutFloats3) -> bool:
    """The moments of the groups that `_in_one_pass` left. Returns whether their values are finite and safe in size."""
    ordinary = True
    for table in range(len(values)):
        for group in range(len(ends)):
            if math.isnan(out[table, ROOT_SS, group]):
                sample = values[table, ends[group - 1] if group else 0 : ends[group]]
                anchor, shift, root_ss = _careful_moments(sample)
                out[table, ANCHOR, group] = anchor
                out[table, SHIFT, group] = shift
                out[table, ROOT_SS, group] = root_ss
                ordinary &= not 0 < root_ss < SMALLEST
                for value in sample:
                    ordinary &= abs(value) < LARGEST
    return ordinary


def group_moments(values: Floats2, ends: Ints1, out: OutFloats3) -> bool:
    """Fill `out`, (tables, 3, groups), with the moments of each row of `values`, whose groups lie end to end.

    Returns whether all values were finite and of a safe size, which spares a large batch a second trip through memory.
    """
    return _in_one_pass(values, ends, out) or _mend(values, ends, out)


@kernel
def pair_t(moments: Floats3, errors: Floats2, first: Ints1, second: Ints1, out: OutFloats2) -> None:
    """(mean_i - mean_j) / hypot(error_i, error_j) for each pair. Equal means give 0, even with no error."""
    variances = np.empty(errors.shape[1])
    for table in range(len(out)):
        anchors, shifts = moments[table, ANCHOR], moments[table, SHIFT]
        unit = 1e-300
        for group in range(len(variances)):
            unit = max(unit, errors[table, group])
        for group in range(len(variances)):
            error = errors[table, group] / unit
            variances[group] = error * error
        for pair in range(len(first)):
            i, j = np.uint64(first[pair]), np.uint64(second[pair])
            difference = (anchors[i] - anchors[j]) + (shifts[i] - shifts[j])
            variance = variances[i] + variances[j]
            # Beside a far larger error, the squares underflow.
            error = unit * math.sqrt(variance) if variance > 1e-290 else math.hypot(errors[table, i], errors[table, j])
            out[table, pair] = difference / error if difference else 0.0


@kernel
def pool(moments: Floats3, out: OutFloats2) -> None:
    """The root of each table's sum of squares within groups: (tables, 1)."""
    for table in range(len(out)):
        unit, total = 1e-300, 0.0
        for group in range(moments.shape[2]):
            unit = max(unit, moments[table, ROOT_SS, group])
        for group in range(moments.shape[2]):
            root_ss = moments[table, ROOT_SS, group] * (1 / unit)
            total += root_ss * root_ss
        out[table, 0] = unit * math.sqrt(total)
