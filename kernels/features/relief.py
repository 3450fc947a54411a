"""Nearest neighbours under the Manhattan distance, and Relief's sums over them.

Features are put on a grid of whole numbers, so distances are exact: they do not depend on the order of the
features, and equal distances are equal. `levels` is (tiles, features, TILE), with TILE rows in each tile.
"""

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats2, Ints1, Levels3, OutFloats1, OutRows2, Rows2
from ..simd.lanes import WIDTH, full, lane, view

GRID = 720720 * 23  # under 2^24, and divisible by 1 to 16, so that evenly spaced values stay evenly spaced
TILE = 16
_RUN = 256  # this many levels sum without overflow in 32 bits
_NOWHERE = -(2**62)  # less close than any row


@helper
def _add_overlaps(levels: Array, row: int, first: int, stop: int, out: Array) -> None:
    """For four rows from `row`, and all others, the sum of min(a, b) over some features: (4, tiles, TILE)."""
    vectors, sums = view(levels, TILE), view(out, TILE)
    own = levels[row // TILE, first:stop]
    at = np.uint64(row % TILE)
    for tile in range(len(levels)):
        others = vectors[tile, first:stop]
        a = b = c = d = full(vectors, 0)
        for feature in range(len(others)):
            other = others[feature]
            a += min(other, own[feature, at])
            b += min(other, own[feature, at + np.uint64(1)])
            c += min(other, own[feature, at + np.uint64(2)])
            d += min(other, own[feature, at + np.uint64(3)])
        sums[0, tile], sums[1, tile], sums[2, tile], sums[3, tile] = a, b, c, d


@inline
def _keep_closest(closeness: Array, start: int, end: int, best: Array, out: Array) -> None:
    """The len(out) closest of the rows from `start` to `end`. Of equally close rows, the first wins."""
    last = len(out) - 1
    best[:] = _NOWHERE
    threshold = _NOWHERE
    for other in range(start, end):
        value = closeness[np.uint64(other)]
        if value > threshold:
            place = last
            while place and value > best[place - 1]:
                best[place], out[place] = best[place - 1], out[place - 1]
                place -= 1
            best[place], out[place] = value, other
            threshold = best[last]


@kernel
def nearest(levels: Levels3, totals: Ints1, ends: Ints1, first: int, out: OutRows2) -> None:
    """For the rows from `first`, a multiple of 4, their nearest rows in each group: (rows, groups * neighbours).

    Groups lie end to end. Places that a small group cannot fill hold the row itself. With each row's total,
    the sum of |a - b| is that of a + b - 2 min(a, b), which takes one instruction less.
    """
    neighbours = out.shape[1] // len(ends)
    features = levels.shape[1]
    overlaps = np.empty((4, len(levels), TILE), np.uint32)
    closeness = np.empty((4, len(totals)), np.int64)
    flat = overlaps.reshape(4, -1)
    best = np.empty(neighbours, np.int64)
    for row in range(first, first + len(out), 4):
        for start in range(0, features, _RUN):
            _add_overlaps(levels, row, start, min(start + _RUN, features), overlaps)
            for i in range(4):
                for other in range(len(totals)):
                    before = closeness[i, other] if start else -totals[other]
                    closeness[i, other] = before + 2 * np.int64(flat[i, other])
        for i in range(min(4, first + len(out) - row)):
            found = out[row - first + i]
            start = 0
            found[:] = row + i
            closeness[i, row + i] = _NOWHERE
            for group, end in enumerate(ends):
                _keep_closest(closeness[i], start, end, best, found[group * neighbours : (group + 1) * neighbours])
                start = end


@kernel
def weighted_differences(features: Floats2, neighbours: Rows2, weights: Floats2, out: OutFloats1) -> None:
    """For each feature (a row of `features`), the sum of weight * |difference| over all pairs of neighbours."""
    buffer = np.empty((features.shape[1], WIDTH))
    values = view(buffer, WIDTH)
    for first in range(0, len(out), WIDTH):
        for i in range(WIDTH):
            feature = features[min(first + i, len(out) - 1)]
            for row in range(len(buffer)):
                buffer[row, i] = feature[row]
        total = full(values, 0.0)
        for row in range(len(values)):
            own = values[row]
            of_row = full(values, 0.0)
            for place in range(neighbours.shape[1]):
                of_row += abs(own - values[neighbours[row, place]]) * weights[row, place]
            total += of_row
        for i in range(min(WIDTH, len(out) - first)):
            out[first + i] = lane(total, i)
