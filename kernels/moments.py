"""Group means and spreads, and the t matrix built on them, for a batch of tables.

A mean is kept in two parts, an anchor (one of the group's values) and the mean's shift from it, so that
differences of means keep their digits at any offset. Spreads are standard deviations, never variances, so
that any units will do.
"""

import math

import numpy as np

from .jit import helper, inline, kernel, reduction
from .signatures import Array, Floats2, Floats3, Ints1, OutFloats2, OutFloats3

ANCHOR, SHIFT, ROOT_SS = range(3)  # ROOT_SS: the root of the sum of squares about the mean


@reduction
def _sums(values: Array, anchor: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(values)):
        gap = _gap(values[i], anchor)
        total += gap
        squares += gap * gap
    return total, squares


@inline
def _gap(value: float, anchor: float) -> float:
    # A function of its own, so that the reordering of sums cannot split it.
    return value - anchor


@helper
def _careful_moments(values: Array) -> tuple[float, float, float]:
    """Two passes that skip NaN, and scale so that no square overflows."""
    anchor, count, reach = math.nan, 0, 0.0
    for value in values:
        if not math.isnan(value):
            anchor, count = anchor if count else value, count + 1
            reach = max(reach, abs(value - anchor))
    if reach == 0:
        return anchor, 0.0, 0.0
    total = squares = 0.0
    for value in values:
        total += 0.0 if math.isnan(value) else (value - anchor) / reach
    for value in values:
        squares += 0.0 if math.isnan(value) else ((value - anchor) / reach - total / count) ** 2
    return anchor, total / count * reach, math.sqrt(squares) * reach


@kernel
def group_moments(values: Floats2, ends: Ints1, out: OutFloats3) -> None:
    """Each row of `values` holds a table's groups end to end. `out` is (tables, 3, groups)."""
    for table in range(len(values)):
        start = 0
        for group, end in enumerate(ends):
            sample = values[table][start:end]
            anchor = sample[0]
            total, squares = _sums(sample, anchor)
            shift = total / len(sample)
            about_mean = squares - total * shift
            # One pass is enough if the anchor is near the mean and nothing left the range of a float.
            if 1e-280 < squares < 1e280 and squares < 32 * about_mean:
                root_ss = math.sqrt(about_mean)
            else:
                anchor, shift, root_ss = _careful_moments(sample)
            out[table, ANCHOR, group], out[table, SHIFT, group], out[table, ROOT_SS, group] = (anchor, shift, root_ss)
            start = end


@kernel
def t_matrix(moments: Floats3, errors: Floats2, out: OutFloats3) -> None:
    """(mean_i - mean_j) / hypot(error_i, error_j). Equal means give 0, even with no error."""
    scaled = np.empty(errors.shape[1])
    for table in range(len(out)):
        anchors, shifts, unit = moments[table, ANCHOR], moments[table, SHIFT], 1e-300
        for error in errors[table]:
            unit = max(unit, error)
        for i in range(len(scaled)):
            scaled[i] = (errors[table, i] / unit) ** 2
        for i in range(len(scaled)):
            for j in range(len(scaled)):
                difference = (anchors[i] - anchors[j]) + (shifts[i] - shifts[j])
                out[table, i, j] = difference / (unit * math.sqrt(scaled[i] + scaled[j])) if difference else 0.0


@kernel
def pool(moments: Floats3, out: OutFloats2) -> None:
    """The root of each table's sum of squares within groups: (tables, 1)."""
    for table in range(len(out)):
        unit, total = 1e-300, 0.0
        for root_ss in moments[table, ROOT_SS]:
            unit = max(unit, root_ss)
        for root_ss in moments[table, ROOT_SS]:
            total += (root_ss / unit) ** 2
        out[table, 0] = unit * math.sqrt(total)
