"""Mutual information, from tables of discretised features or from nearest neighbours. A feature is a row."""

import math

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats1, Floats2, Ints1, Ints2, OutFloats1, OutFloats2, Rows1
from ..stopping import stopped

_LEAST_POSITIVE = math.ulp(0.0)  # only equal points are nearer than this


@kernel
def discretise(values: Floats2, order: Ints2, most_levels: int, bins: int, out: OutFloats2) -> None:
    """Number each row's distinct values, given its argsort, or cut it into bins if there are over `most_levels`.

    The bins hold equal counts, except that equal values stay together, in the bin of their middle.
    """
    size = values.shape[1]
    ends = np.empty(size, np.int64)
    for feature in range(len(values)):
        row, ascending = values[feature], order[feature]
        levels = 0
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
def sum_n_log_n(codes: Floats2, levels: int, groups: Rows1, n_log_n: Floats1, out: OutFloats1) -> None:
    """The sum of n log n over the cells of each feature's table against `groups`."""
    counts = np.zeros((groups.max() + 1) * levels, np.uint32)
    cells = np.empty(len(groups), np.uint64)
    for feature in range(len(codes)):
        row = codes[feature]
        total = 0.0
        for i in range(len(cells)):
            cells[i] = groups[i] * levels + np.int32(row[i])
        for cell in cells:
            counts[cell] += 1
        for i in range(min(len(counts), len(cells))):  # visit the cells or the rows, whichever are fewer
            cell = np.uint64(i) if len(counts) <= len(cells) else cells[i]
            total += n_log_n[counts[cell]]
            counts[cell] = 0
        out[feature] = total


@inline
def _count_within(ascending: Array, centre: float, radius: float) -> int:
    """How many values are less than `radius` from `centre`. Distances are rounded as they were in the search."""
    count = 0
    for side in (1, -1):
        low, high = 0, len(ascending)
        while low < high:
            middle = (low + high) // 2
            gap = ascending[middle] - centre
            is_below = gap < radius if side > 0 else gap <= -radius
            if is_below:
                low = middle + 1
            else:
                high = middle
        count += side * low
    return count


@inline
def _search(x: Array, y: Array, point: int, nearest: Array) -> None:
    """The smallest distances from a point in the maximum norm, walking outwards along x, which ascends."""
    nearest[:] = math.inf
    left, right = point - 1, point + 1
    while True:
        to_left = x[point] - x[left] if left >= 0 else math.inf
        to_right = x[right] - x[point] if right < len(x) else math.inf
        if not min(to_left, to_right) < nearest[-1]:
            return
        if to_left < to_right:
            other = left
            left -= 1
        else:
            other = right
            right += 1
        distance = max(min(to_left, to_right), abs(y[other] - y[point]))
        place = len(nearest) - 1
        if distance < nearest[place]:
            while place and distance < nearest[place - 1]:
                nearest[place] = nearest[place - 1]
                place -= 1
            nearest[place] = distance


@kernel
def neighbour_information(
    values: Floats2, order: Ints2, target: Floats1, neighbours: Ints1, digammas: Floats1, out: OutFloats1, stop: Flags1
) -> None:
    """Kraskov, Stoegbauer and Grassberger's first estimate. `target` ascends, and `order` is a stable argsort.

    Each point has its number of `neighbours`. Only points inside the last one's distance count, or where that
    is 0 the equal points, so ties need no jitter.
    """
    size = len(target)
    x, y = np.empty(size), np.empty(size)
    nearest = np.empty(neighbours.max())
    for feature in range(len(out)):
        for i in range(size):
            x[i], y[i] = values[feature, order[feature, i]], target[order[feature, i]]
        total = 0.0
        start = 0
        while start < size:
            if stopped(stop):
                return
            end = start + 1
            while end < size and x[end] == x[start] and y[end] == y[start]:
                end += 1
            distances = nearest[: neighbours[order[feature, start]]]
            _search(x, y, start, distances)
            radius = max(distances[-1], _LEAST_POSITIVE)
            inside = 1
            for distance in distances:
                inside += distance < radius
            marginals = digammas[_count_within(x, x[start], radius)] + digammas[_count_within(target, y[start], radius)]
            total += (end - start) * (digammas[max(inside, end - start)] - marginals)
            start = end
        out[feature] = max(digammas[size] + total / size, 0.0) if x[0] < x[-1] else 0.0
