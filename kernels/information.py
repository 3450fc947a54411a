"""Discretising features, and the counts behind their mutual information. A feature is a row."""

import numpy as np

from .feature_signatures import Rows1
from .jit import kernel
from .signatures import Floats1, Floats2, Ints2, OutFloats1, OutFloats2


@kernel
def discretise(values: Floats2, order: Ints2, most_levels: int, bins: int, out: OutFloats2) -> None:
    """Number each row's distinct values, given its argsort, or cut it into bins if there are over `most_levels`.

    The bins hold equal counts, except that equal values stay together, in the bin of their middle.
    """
    size = values.shape[1]
    ends = np.empty(size, np.int64)
    for feature in range(len(values)):
        row, ascending, levels = values[feature], order[feature], 0
        for i in range(1, size + 1):
            ends[levels] = i
            levels += i == size or row[ascending[i]] != row[ascending[i - 1]]
        start = current_bin = 0
        for level in range(levels):
            while (start + ends[level]) * bins >= 2 * size * (current_bin + 1):
                current_bin += 1
            for i in range(start, ends[level]):
                out[feature, ascending[i]] = level if levels <= most_levels else current_bin
            start = ends[level]


@kernel
def concentration(codes: Floats2, levels: int, groups: Rows1, n_log_n: Floats1, out: OutFloats1) -> None:
    """The sum of n log n over the cells of each feature's table against `groups`."""
    counts, cells = np.zeros((groups.max() + 1) * levels, np.uint32), np.empty(len(groups), np.uint64)
    for feature in range(len(codes)):
        row, total = codes[feature], 0.0
        for i in range(len(cells)):
            cells[i] = groups[i] * levels + np.int32(row[i])
        for cell in cells:
            counts[cell] += 1
        for i in range(min(len(counts), len(cells))):  # visit the cells or the rows, whichever are fewer
            cell = np.uint64(i) if len(counts) <= len(cells) else cells[i]
            total += n_log_n[counts[cell]]
            counts[cell] = 0
        out[feature] = total
