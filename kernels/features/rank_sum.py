"""Exact two-sided tails of Wilcoxon's rank sum, conditional on the ties."""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Flags1, Floats1, Floats2, OutFloats1
from ..stopping import stopped


@helper
def _count_subsets(ranks: Array, ways: Array) -> None:
    """ways[size, total]: the subsets of that size whose doubled ranks, which ascend, have that total."""
    ways[:] = 0.0
    ways[0, 0] = 1.0
    for seen in range(len(ranks)):
        step = int(2 * ranks[seen])
        for size in range(min(seen + 1, len(ways) - 1), 0, -1):
            without, within = ways[size - 1], ways[size, step:]
            for total in range((size - 1) * step + 1):
                within[total] += without[total]


@kernel
def enumerated_tails(sorted_ranks: Floats2, size: int, distances: Floats1, out: OutFloats1, stop: Flags1) -> None:
    """The probability that `size` of a row's ranks sum to at least `distances` from their mean sum.

    Neighbouring rows with the same ties share the count.
    """
    rows = sorted_ranks.shape[1]
    ways = np.empty((size + 1, 2 * size * rows + 1))
    centre = size * (rows + 1)
    tails = np.zeros(centre + 2)
    for feature in range(len(out)):
        if stopped(stop):
            return
        differs = feature == 0
        for i in range(rows):
            differs = differs or sorted_ranks[feature, i] != sorted_ranks[feature - 1, i]
        if differs:
            _count_subsets(sorted_ranks[feature], ways)
            for gap in range(centre, -1, -1):
                above = ways[size, centre + gap] if 0 < gap < ways.shape[1] - centre else 0.0
                tails[gap] = tails[gap + 1] + ways[size, centre - gap] + above
        out[feature] = tails[int(2 * distances[feature])] / tails[0]


@inline
def _log_choose(n: int, k: int, log_factorials: Array) -> float:
    return log_factorials[n] - log_factorials[k] - log_factorials[n - k]  # type: ignore[no-any-return]


@kernel
def two_valued_tails(lows: Floats1, size: int, log_factorials: Floats1, distances: Floats1, out: OutFloats1) -> None:
    """The same probability for features with two values, of which `lows` are the lower: a hypergeometric sum."""
    rows = len(log_factorials) - 1
    log_all_ways = _log_choose(rows, size, log_factorials)
    for feature in range(len(out)):
        low = int(lows[feature])
        tail, whole = 0.0, 0.0
        for drawn in range(max(0, size + low - rows), min(size, low) + 1):
            log_ways = _log_choose(low, drawn, log_factorials) + _log_choose(rows - low, size - drawn, log_factorials)
            probability = math.exp(log_ways - log_all_ways)
            whole += probability
            tail += probability if abs(drawn * rows - size * low) >= 2 * distances[feature] else 0.0
        out[feature] = tail / whole
