"""Group moments of every column of a matrix, in one pass over it as it lies in memory.

`out` is (columns, 3, groups), as in `moments.py`. `rows` lists the rows that count, `groups` and `weights` go with
them, and `sizes` counts the groups. `cross` is each column's product with `weights`, which sum to 0.
Where one pass would lose digits, or meets a value that is not finite, ROOT_SS is NaN.
"""

import math

import numpy as np

from ..groups.moments import ANCHOR, LEAST_SQUARES, MOST_SQUARES, ROOT_SS, SHIFT, above_first
from ..jit import helper, inline, kernel
from ..signatures import (
    Array,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Lanes,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    Rows1,
    Singles2,
)
from ..simd.lanes import WIDTH, full, lane, lane_numbers, view, where

_MOST_CANCELLED = 256  # of a sum of squares, which then loses 8 bits


@inline
def _store(anchor: float, total: float, squares: float, size: int, out: Array, column: int, group: int) -> None:
    """Write a group's moments, from the sum and the sum of squares of its values about the anchor."""
    shift = total / size
    about_mean = squares - total * shift
    accurate = LEAST_SQUARES < squares < MOST_SQUARES and squares < _MOST_CANCELLED * about_mean
    out[column, ANCHOR, group], out[column, SHIFT, group] = anchor, shift
    out[column, ROOT_SS, group] = math.sqrt(about_mean) if accurate else math.nan


@helper
def _add_four_rows(values: Array, first: int, rows: Array, weights: Array, anchors: Array, sums: Array) -> None:
    """Add to the `sums` of the columns from `first`. Four rows at a time keep memory busy and sums in registers."""
    a, b, c, d = values[rows[0], first:], values[rows[1], first:], values[rows[2], first:], values[rows[3], first:]
    wa, wb, wc, wd = weights[0], weights[1], weights[2], weights[3]
    totals, squares, cross = sums[0], sums[1], sums[2]
    for j in range(len(anchors)):
        ga, gb, gc, gd = a[j] - anchors[j], b[j] - anchors[j], c[j] - anchors[j], d[j] - anchors[j]
        totals[j] += (ga + gb) + (gc + gd)
        squares[j] += (ga * ga + gb * gb) + (gc * gc + gd * gd)
        cross[j] += (ga * wa + gb * wb) + (gc * wc + gd * wd)


@helper
def _across_rows(
    values: Array, first: int, rows: Array, sizes: Array, weights: Array, out: Array, cross: Array
) -> None:
    """The moments of the columns from `first` of a row-major matrix. Here the `rows` come group by group."""
    anchors = np.empty(len(out))
    sums = np.zeros((3, len(out)))
    four_rows, four_weights = np.empty(4, np.uint32), np.empty(4)
    start = 0
    for group, size in enumerate(sizes):
        for j in range(len(out)):
            anchors[j] = values[rows[start], first + j]
            sums[0, j], sums[1, j] = 0.0, 0.0
        for at in range(0, size, 4):
            for i in range(4):
                position = start + at + i if at + i < size else start  # the anchor's own row adds nothing
                four_rows[i], four_weights[i] = rows[position], weights[position]
            _add_four_rows(values, first, four_rows, four_weights, anchors, sums)
        for j in range(len(out)):
            _store(anchors[j], sums[0, j], sums[1, j], size, out, j, group)
            cross[j] = sums[2, j]
        start += size


@inline
def _side_by_side(columns: Array, first: int, row: int | np.uint32, like: Array) -> Lanes:
    """One row of the columns from `first`, a column in each lane. The last column fills any spare lanes."""
    values = full(like, 0.0)
    for i in range(WIDTH):
        values = where(lane_numbers() == i, columns[np.uint64(min(first + i, len(columns) - 1)), row], values)
    return values


@helper
def down_columns(
    columns: Array, rows: Array, groups: Array, sizes: Array, weights: Array, out: Array, cross: Array
) -> None:
    """The moments of a column-major matrix, given as (columns, rows), with a column in each lane."""
    sums = view(np.empty((len(sizes), 3, WIDTH)), WIDTH)
    anchor_rows = np.empty(len(sizes), np.uint32)
    for i in range(len(rows) - 1, -1, -1):
        anchor_rows[groups[i]] = rows[i]
    for first in range(0, len(out), WIDTH):
        products = full(sums, 0.0)
        for group, row in enumerate(anchor_rows):
            sums[group, 0] = _side_by_side(columns, first, row, sums)
            sums[group, 1] = sums[group, 2] = full(sums, 0.0)
        for i in range(len(rows)):
            own = np.uint64(groups[i])
            deviations = _side_by_side(columns, first, rows[i], sums) - sums[own, 0]
            sums[own, 1] += deviations
            sums[own, 2] += deviations * deviations
            products += deviations * weights[i]
        for i in range(min(WIDTH, len(out) - first)):
            cross[first + i] = lane(products, i)
            for group, size in enumerate(sizes):
                anchor, total, squares = lane(sums[group, 0], i), lane(sums[group, 1], i), lane(sums[group, 2], i)
                _store(anchor, total, squares, size, out, first + i, group)


@kernel
def row_major_doubles(
    values: Floats2, first: int, rows: Rows1, sizes: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _across_rows(values, first, rows, sizes, weights, out, cross)


@kernel
def row_major_singles(
    values: Singles2, first: int, rows: Rows1, sizes: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _across_rows(values, first, rows, sizes, weights, out, cross)


@kernel
def column_major_doubles(
    columns: Floats2, rows: Rows1, groups: Ints1, sizes: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    down_columns(columns, rows, groups, sizes, weights, out, cross)


@kernel
def column_major_singles(
    columns: Singles2, rows: Rows1, groups: Ints1, sizes: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    down_columns(columns, rows, groups, sizes, weights, out, cross)


@kernel
def compressed_columns(
    values: Floats1,
    rows: Ints1,
    starts: Ints1,
    groups: Ints1,
    sizes: Ints1,
    weights: Floats1,
    out: OutFloats3,
    cross: OutFloats1,
) -> None:
    """The moments of a CSC matrix, from its stored entries alone. Here `groups` and `weights` go by row number."""
    for j in range(len(out)):
        out[j], cross[j] = 0.0, 0.0
        for entry in range(starts[j], starts[j + 1]):
            value, row = values[entry], rows[entry]
            out[j, ANCHOR, groups[row]] += value != 0  # for now: a count, a sum and a sum of squares
            out[j, SHIFT, groups[row]] += value
            out[j, ROOT_SS, groups[row]] += value * value
            cross[j] += value * weights[row]
        for group, size in enumerate(sizes):
            if out[j, ANCHOR, group]:
                _store(0.0, out[j, SHIFT, group], out[j, ROOT_SS, group], size, out, j, group)


@kernel
def root_between(moments: Floats3, sizes: Ints1, out: OutFloats2) -> None:
    """The root of each column's sum of squares between groups, (columns, 1): the counterpart of `moments.pool`."""
    means = np.empty(len(sizes))
    rows = sizes.sum()
    for j in range(len(out)):
        scale = 1e-300
        grand_mean, total = 0.0, 0.0
        for group, size in enumerate(sizes):
            means[group] = above_first(moments, j, group)
            scale = max(scale, abs(means[group]))
            grand_mean += means[group] * (size / rows)
        for group, size in enumerate(sizes):
            total += size * ((means[group] - grand_mean) / scale) ** 2
        out[j, 0] = scale * math.sqrt(total)
