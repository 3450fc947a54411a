"""The steps from errors to responses. A row is a replicate, with its groups end to end, and depends on no other."""

import numpy as np

from ..jit import kernel
from ..signatures import Floats1, Floats2, Ints1, Key, OutFloats1, OutFloats2, OutFloats3
from .streams import child, next_below, open_stream


@kernel
def resample(pilot: Floats1, key: Key, first: int, purpose: int, out: OutFloats2) -> None:
    """Draw from the pilot data with replacement, a row for each replicate from `first` on."""
    for row in range(len(out)):
        stream = open_stream(child(child(key, np.uint64(first + row)), np.uint64(purpose)))
        for i in range(out.shape[1]):
            index, stream = next_below(stream, len(pilot))
            out[row, i] = pilot[index]


@kernel
def scale_and_shift(errors: Floats2, sds: Floats1, means: Floats1, out: OutFloats2) -> None:
    """Give each column of the errors its own sd and mean."""
    for row in range(len(out)):
        for i in range(out.shape[1]):
            out[row, i] = means[i] + sds[i] * errors[row, i]


@kernel
def scale_and_shift_in_place(sds: Floats1, means: Floats1, errors: OutFloats2) -> None:
    for row in range(len(errors)):
        for i in range(errors.shape[1]):
            errors[row, i] = means[i] + sds[i] * errors[row, i]


@kernel
def restore_decimals(power_of_ten: float, tolerance: float, values: OutFloats1) -> None:
    """Move each value onto a multiple of 1 / power_of_ten, if that is within the tolerance."""
    for i in range(len(values)):
        rounded = np.rint(values[i] * power_of_ten) / power_of_ten + 0.0  # the sum turns -0 into 0
        values[i] = rounded if abs(rounded - values[i]) <= tolerance else values[i]


@kernel
def correlate(cholesky: Floats2, tables: OutFloats3) -> None:
    """Multiply each (groups, n) table by a lower triangle, in place. BLAS would give bits that depend on the batch."""
    k, n = tables.shape[1:]
    mixed = np.empty(n)
    for table in range(len(tables)):
        for group in range(k - 1, -1, -1):
            mixed[:] = 0.0
            for other in range(group + 1):
                weight = cholesky[group, other]
                for i in range(n):
                    mixed[i] += weight * tables[table, other, i]
            for i in range(n):
                tables[table, group, i] = mixed[i]


@kernel
def interpolate(table: Floats1, start: float, step: float, points: OutFloats1) -> None:
    """Replace each point by the cubic through the four nearest entries, which stand at start, start + step, ..."""
    last = len(table) - 1
    for i in range(len(points)):
        place = min(max((points[i] - start) * (1 / step), 0.0), last)
        first = min(max(int(place) - 1, 0), last - 3)
        t = place - first
        a, b, c, d = table[first], table[first + 1], table[first + 2], table[first + 3]
        points[i] = a + t * (b - a + (t - 1) * 0.5 * (c - 2 * b + a + (t - 2) * (1 / 3) * (d - a + 3 * (b - c))))


@kernel
def categorise(cuts: Floats2, ends: Ints1, values: OutFloats2) -> None:
    """Replace each value by 1 plus the number of its group's cuts that it exceeds."""
    scores = np.empty(values.shape[1])
    for row in range(len(values)):
        scores[:] = 1.0
        start = 0
        for group, end in enumerate(ends):
            for cut in cuts[group]:
                for i in range(np.uint64(start), np.uint64(end)):  # unsigned, or the loop is not vectorised
                    scores[i] += values[row, i] > cut
            start = end
        for i in range(len(scores)):
            values[row, i] = scores[i]
