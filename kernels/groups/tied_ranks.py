"""The exact distributions of Wilcoxon's two statistics, given the ties among a few ranked values.

The kernels of both tests describe a pair's ties by one number: UNTIED; TOO_MANY, where more than MOST_RANKED values
were ranked; or else GROUP_SIZES times a pattern, plus the size of the first group, which is 0 for signed ranks.
Bit i of the pattern says that the value at place i, from 0, is above the one before it. The highest bit marks the end.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Ints1, OutFloats1
from ..simd.lanes import keep_rolled
from ..simd.tiles import load, store

UNTIED, TOO_MANY = 0.0, -1.0
MOST_RANKED = 20  # a distribution then takes about a microsecond
GROUP_SIZES = 32

_AT_ONCE = 16
_ZERO = 64  # where a row of counts starts: after room to look back by a doubled rank and a vector
_ROW = 512  # past the largest doubled sum of ranks, and a vector


@inline
def _doubled_ranks(pattern: int, ranks: Array) -> int:
    """Fill `ranks` with twice the midranks of a pattern of ties, which are whole. Returns how many there are."""
    start = end = 0
    while pattern >> (end + 1):
        end += 1
        if pattern >> end & 1:
            ranks[start:end] = start + end + 1
            start = end
    return end


@inline
def _add_shifted(counts: Array, source: int, target: int, low: int, high: int, shift: int) -> None:
    """Add the row at `source`, moved up by `shift`, to the places `low` to `high` of the row at `target`.

    It goes from the top down, so that a row can be added to itself. Each store fills one line of the cache.
    """
    for line in range(high // _AT_ONCE, low // _AT_ONCE - 1, -1):
        keep_rolled()
        at = line * _AT_ONCE
        store(counts, target + at, load(counts, target + at, _AT_ONCE) + load(counts, source + at - shift, _AT_ONCE))


@inline
def _start(counts: Array) -> None:
    """Set the counts to those of the empty set alone."""
    for at in range(len(counts)):
        counts[at] = 0
    counts[_ZERO] = 1


@inline
def _count_subsets(ranks: Array, counts: Array) -> None:
    """Count the subsets of the ranks by their sum."""
    _start(counts[:_ROW])
    largest = 0
    for rank in ranks:
        largest += rank
        _add_shifted(counts, _ZERO, _ZERO, rank, largest, rank)


@inline
def _count_choices(ranks: Array, size: int, sums: Array, counts: Array) -> None:
    """Count the choices of `size` ranks by their sum. Row c counts the choices of c among the ranks so far."""
    _start(counts[: (size + 1) * _ROW])
    sums[0] = 0  # of the first i ranks
    for i in range(1, len(ranks) + 1):
        rank = ranks[i - 1]
        sums[i] = sums[i - 1] + rank
        for c in range(min(i, size), max(size - (len(ranks) - i), 1) - 1, -1):
            low, high = sums[c - 1] + rank, sums[i] - sums[i - c]
            _add_shifted(counts, _ZERO + (c - 1) * _ROW, _ZERO + c * _ROW, low, high, rank)


@kernel
def pvalues(ties: Floats1, excess: Floats1, order: Ints1, direction: int, out: OutFloats1) -> None:
    """Exact p-values. On two sides, where `direction` is 0, the smaller tail is doubled.

    `excess` is the statistic less its mean, and `order` brings equal `ties` together.
    """
    ranks, sums = np.empty(MOST_RANKED, np.int64), np.empty(MOST_RANKED + 1, np.int64)
    counts = np.empty(MOST_RANKED * _ROW, np.int32)
    below = np.zeros(_ROW, np.int64)
    known = UNTIED
    mean = 0
    total = 1
    for at in order:
        if ties[at] != known:
            known = ties[at]
            pattern, size = divmod(int(known), GROUP_SIZES)
            ranked = _doubled_ranks(pattern, ranks)
            if size:
                _count_choices(ranks[:ranked], size, sums, counts)
                mean, largest = size * (ranked + 1), size * (2 * ranked - size + 1)
            else:
                _count_subsets(ranks[:ranked], counts)
                mean, largest = ranked * (ranked + 1) // 2, ranked * (ranked + 1)
            total = 0
            for doubled, count in enumerate(counts[_ZERO + size * _ROW :][: largest + 1]):
                total += count
                below[doubled + 1] = total
        observed = mean + int(2 * excess[at])
        lower, upper = below[observed + 1], total - below[observed]
        if direction:
            out[at] = (upper if direction > 0 else lower) / total
        else:
            out[at] = min(2 * lower, 2 * upper, total) / total
