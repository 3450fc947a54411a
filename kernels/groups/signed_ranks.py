"""Wilcoxon's signed ranks of pairs of groups in blocks, with a table in each lane.

Subtraction leaves rounding errors, so that 0.3 - 0.1 is not 0.4 - 0.2 in floating point. Differences that agree
but for those count as tied, and the result does not depend on the units.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats2, Ints1, Lanes, OutFloats2
from ..simd.lanes import WIDTH, full, reinterpret, sqrt, where
from ..simd.sorting import RUN, sort, sorting_network
from ..simd.tiles import new_lanes, read_rows, write_rows
from .tied_ranks import GROUP_SIZES, MOST_RANKED, TOO_MANY, UNTIED

ZERO = 2.0**-52  # of the sum of two values' sizes: a smaller difference is 0
TIED = 4 * ZERO  # of the largest such sum of a pair: two differences that are closer are tied...
LEAST_AGREEMENT = 1e-7  # ...if they also agree this well, since blocks may differ in scale
_NEGATIVE = np.uint64(1)


@inline
def _keys(first: Array, second: Array, keys: Array) -> tuple[Lanes, Lanes]:
    """Half the size of each difference, with its sign in the lowest bit, and 0 for one that is omitted.

    Returns the gap within which they tie, and where any is 0.
    """
    largest = full(keys, 0.0)
    has_zeros = full(keys, 0.0) != 0
    for i in range(len(first)):
        a, b = first[i] * 0.5, second[i] * 0.5  # so that nothing overflows
        gap = abs(a - b)
        scale = abs(a) + abs(b)
        key = reinterpret(gap, np.uint64) & ~_NEGATIVE
        keys[i] = where(gap > ZERO * scale, reinterpret(where(a < b, key | _NEGATIVE, key), np.float64), 0.0)
        largest = max(largest, scale)
        has_zeros |= gap <= ZERO * scale
    for i in range(len(first), len(keys)):
        keys[i] = full(keys, np.inf)
    return TIED * largest, has_zeros


@inline
def _rank(keys: Array, tolerance: Lanes, has_zeros: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The results of `of_pairs` for one pair, from its ordered keys.

    A key that ties with p earlier ones lowers its own rank by p / 2, and raises theirs by 1 / 2.
    """
    ranked = earlier = their_signs = total = cubes = pattern = previous = full(keys, 0.0)
    bit = full(keys, 1.0)
    for i in range(len(keys)):
        key = keys[i]
        counts = key > 0
        is_tied = counts & (key - previous <= min(tolerance, LEAST_AGREEMENT * key))
        sign = where(counts, where((reinterpret(key, np.uint64) & _NEGATIVE) != 0, -1.0, 1.0), 0.0)
        earlier, their_signs = where(is_tied, earlier + 1, 0.0), where(is_tied, their_signs, 0.0)
        pattern, bit = where(counts & ~is_tied, pattern + bit, pattern), where(counts, bit + bit, bit)
        ranked += abs(sign)
        previous = key
        total += sign * (ranked - 0.5 * earlier) + 0.5 * their_signs
        cubes += earlier * earlier + earlier
        their_signs += sign
    sd = sqrt(ranked * (ranked + 1) * (2 * ranked + 1) * (1 / 24) - cubes * (3 / 48))
    ties = where(ranked <= MOST_RANKED, GROUP_SIZES * (pattern + bit), TOO_MANY)
    return total * 0.5, sd, where(has_zeros | (cubes > 0), ties, UNTIED)


@kernel
def of_pairs(
    values: Floats2,
    blocks: int,
    in_order: bool,
    first: Ints1,
    second: Ints1,
    excess: OutFloats2,
    sd: OutFloats2,
    ties: OutFloats2,
) -> None:
    """The sum of the positive ranks less its mean, its standard deviation, and its ties as in `tied_ranks.py`.

    Zeros are left out. The blocks may come `in_order` of the sizes of their differences, zeros and NaN first.
    """
    runs = -(-blocks // RUN)
    pairs = len(first)
    table = new_lanes(values.shape[1])
    keys = new_lanes(runs * RUN)
    network = sorting_network(1 if in_order else runs)
    excesses, sds, patterns = new_lanes(pairs), new_lanes(pairs), new_lanes(pairs)
    for start in range(0, len(values), WIDTH):
        rows = slice(start, start + WIDTH)
        read_rows(values[rows], table)
        for h in range(pairs):
            tolerance, has_zeros = _keys(table[first[h] * blocks :][:blocks], table[second[h] * blocks :], keys)
            sort(keys, network)
            excesses[h], sds[h], patterns[h] = _rank(keys[:blocks], tolerance, has_zeros)
        write_rows(excesses, excess[rows])
        write_rows(sds, sd[rows])
        write_rows(patterns, ties[rows])
