"""Group moments of every column of a matrix, in one pass over it as it lies in memory.

`out` is (columns, 3, groups), as in `moments.py`. `rows` lists the rows group by group, and `ends` where each
group ends. `cross` is each column's product with `weights`, which sum to 0 and follow the order of `rows`.
Where one pass would lose digits, or meets a value that is not finite, ROOT_SS is NaN.
"""

import math

import numpy as np

from .feature_signatures import Rows1
from .jit import helper, inline, kernel, reduction
from .moments import ANCHOR, ROOT_SS, SHIFT
from .signatures import Array, Floats1, Floats2, Ints1, OutFloats1, OutFloats3, Singles2


@inline
def _store(anchor: float, total: float, squares: float, size: int, out: Array, column: int, group: int) -> None:
    shift = total / size
    about_mean = squares - total * shift
    accurate = 1e-280 < squares < 1e280 and squares < 256 * about_mean
    out[column, ANCHOR, group], out[column, SHIFT, group] = anchor, shift
    out[column, ROOT_SS, group] = math.sqrt(about_mean) if accurate else math.nan


@helper
def _add_four_rows(values: Array, first: int, rows: Array, weights: Array, anchors: Array, sums: Array) -> None:
    """Four rows at a time keep memory busy and the sums in registers."""
    a, b, c, d = values[rows[0], first:], values[rows[1], first:], values[rows[2], first:], values[rows[3], first:]
    wa, wb, wc, wd = weights[0], weights[1], weights[2], weights[3]
    totals, squares, cross = sums[0], sums[1], sums[2]
    for j in range(len(anchors)):
        ga, gb, gc, gd = a[j] - anchors[j], b[j] - anchors[j], c[j] - anchors[j], d[j] - anchors[j]
        totals[j] += (ga + gb) + (gc + gd)
        squares[j] += (ga * ga + gb * gb) + (gc * gc + gd * gd)
        cross[j] += (ga * wa + gb * wb) + (gc * wc + gd * wd)


@helper
def _across_rows(values: Array, first: int, rows: Array, ends: Array, weights: Array, out: Array, cross: Array) -> None:
    anchors, sums = np.empty(len(out)), np.zeros((3, len(out)))
    four_rows, four_weights, start = np.empty(4, np.uint32), np.empty(4), 0
    for group, end in enumerate(ends):
        for j in range(len(out)):
            anchors[j], sums[0, j], sums[1, j] = values[rows[start], first + j], 0.0, 0.0
        for at in range(start, end, 4):
            for i in range(4):
                position = at + i if at + i < end else start  # the anchor's own row adds nothing
                four_rows[i], four_weights[i] = rows[position], weights[position]
            _add_four_rows(values, first, four_rows, four_weights, anchors, sums)
        for j in range(len(out)):
            _store(anchors[j], sums[0, j], sums[1, j], end - start, out, j, group)
            cross[j] = sums[2, j]
        start = end


@inline
def _gap(value: float, anchor: float) -> float:
    # A function of its own, so that the reordering of sums cannot split it.
    return value - anchor


@reduction
def _sums(values: Array, weights: Array, anchor: float) -> tuple[float, float, float]:
    total = squares = cross = 0.0
    for i in range(len(values)):
        gap = _gap(values[i], anchor)
        total += gap
        squares += gap * gap
        cross += gap * weights[i]
    return total, squares, cross


@helper
def _down_columns(columns: Array, rows: Array, ends: Array, weights: Array, out: Array, cross: Array) -> None:
    grouped = np.empty(len(rows))
    for j in range(len(out)):
        column, start = columns[j], 0
        for i in range(len(rows)):
            grouped[i] = column[rows[i]]
        for group, end in enumerate(ends):
            total, squares, cross[j] = _sums(grouped[start:end], weights[start:end], grouped[start])
            _store(grouped[start], total, squares, end - start, out, j, group)
            start = end


@kernel
def row_major_doubles(
    values: Floats2, first: int, rows: Rows1, ends: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _across_rows(values, first, rows, ends, weights, out, cross)


@kernel
def row_major_singles(
    values: Singles2, first: int, rows: Rows1, ends: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _across_rows(values, first, rows, ends, weights, out, cross)


@kernel
def column_major_doubles(
    columns: Floats2, rows: Rows1, ends: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _down_columns(columns, rows, ends, weights, out, cross)


@kernel
def column_major_singles(
    columns: Singles2, rows: Rows1, ends: Ints1, weights: Floats1, out: OutFloats3, cross: OutFloats1
) -> None:
    _down_columns(columns, rows, ends, weights, out, cross)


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
    """From the stored entries of a CSC matrix alone. Here `groups` and `weights` go by row number."""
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
