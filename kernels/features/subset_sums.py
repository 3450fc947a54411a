"""Sums over many subsets of the rows of a tile: a row of 16 features in single precision, a feature in each lane.

A table holds the sums of all 32 subsets of five rows, so one load and one addition do the work of five
multiplications. The rows are taken a band at a time, whose tables stay in the first cache.
"""

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.lanes import full, keep_rolled, view
from ..simd.tiles import load

TILE = 16
_BITS = 5
_ENTRIES = 2**_BITS
_TABLES = 16  # 32 kB
BAND = _BITS * _TABLES


@helper
def singles(rows: int) -> Array:
    """Zeros in single precision, shaped (rows, TILE). Each row is a line of the cache."""
    return np.zeros((rows, TILE), np.float32)


@helper
def new_tables() -> Array:
    return singles(_TABLES * _ENTRIES)


@helper
def encode(assignments: Array, sizes: Array) -> Array:
    """Where the tables hold each part of each group but the last: (bands, subsets / 4, tables), 16 bits for each."""
    rows = assignments.shape[1]
    groups = len(sizes) - 1
    codes = np.empty((-(-rows // BAND), -(-len(assignments) * groups // 4), _TABLES), np.uint64)
    for band in range(len(codes)):
        for four in range(codes.shape[1]):
            for table in range(_TABLES):
                codes[band, four, table] = table * _ENTRIES * TILE * 0x0001_0001_0001_0001
    for at in range(len(assignments)):
        start = 0
        for group in range(groups):
            four, slot = divmod(at * groups + group, 4)
            for row in assignments[at, start : start + sizes[group]]:
                codes[row // BAND, four, row % BAND // _BITS] += np.uint64(TILE << (row % _BITS + 16 * slot))
            start += sizes[group]
    return codes


@inline
def _entry(entries: Array, code: np.uint64, slot: int) -> Lanes:
    return load(entries, (code >> np.uint64(16 * slot)) & np.uint64(0xFFFF), TILE)


@inline
def _tabulate(band: Array, tables: Array) -> None:
    """Fill the tables of one band. Each row doubles the subsets that its table knows."""
    for row in range(len(band)):
        first, known = row // _BITS * _ENTRIES, 1 << row % _BITS
        for subset in range(first, first + known):
            tables[np.uint64(subset + known)] = tables[np.uint64(subset)] + band[row]


@helper
def subset_sums(tile: Array, codes: Array, room: Array, sums: Array) -> None:
    """Fill `sums` with the tile's sum over each subset that `encode` gave. `room` is from `new_tables`."""
    entries = room.reshape(-1)
    zero = full(tile, 0.0)
    for band in range(len(codes)):
        rows = tile[band * BAND : (band + 1) * BAND]
        _tabulate(rows, view(room, TILE))
        tables = -(-len(rows) // _BITS)
        for four in range(codes.shape[1]):
            a = b = c = d = zero
            for table in range(tables):
                keep_rolled()
                code = codes[band, four, table]  # one load for four sums, since loads set the pace
                a += _entry(entries, code, 0)
                b += _entry(entries, code, 1)
                c += _entry(entries, code, 2)
                d += _entry(entries, code, 3)
            for slot, total in enumerate((a, b, c, d)):
                at = np.uint64(4 * four + slot)
                sums[at] = sums[at] + total if band else total


@helper
def weighted_sums(tile: Array, weights: Array, sums: Array) -> None:
    """The product of `weights` (sums / 8, rows, 8) and the tile, for a target that has no classes."""
    for start in range(0, len(tile), BAND):
        for eight in range(len(weights)):
            a = b = c = d = e = f = g = h = full(tile, 0.0)
            for position in range(start, min(start + BAND, len(tile))):
                row = np.uint64(position)
                x = tile[row]
                a += x * weights[eight, row, 0]
                b += x * weights[eight, row, 1]
                c += x * weights[eight, row, 2]
                d += x * weights[eight, row, 3]
                e += x * weights[eight, row, 4]
                f += x * weights[eight, row, 5]
                g += x * weights[eight, row, 6]
                h += x * weights[eight, row, 7]
            for slot, total in enumerate((a, b, c, d, e, f, g, h)):
                at = np.uint64(8 * eight + slot)
                sums[at] = sums[at] + total if start else total


@helper
def spread_out(assignments: Array, target: Array) -> Array:
    """The weights of `weighted_sums`: each row gets the target of its place in an assignment."""
    weights = np.zeros((-(-len(assignments) // 8), len(target), 8), np.float32)
    for at in range(len(assignments)):
        for place in range(len(target)):
            weights[at // 8, assignments[at, place], at % 8] = target[place]
    return weights
