"""Sums of squares between the means of subsets of the groups, for tests that must reject every subset around a pair."""

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats1, Floats2, Floats3, OutFloats3, OutWords2
from ..simd.bits import WORD, bit_count, to_bits
from ..simd.lanes import full, view

MOST_ENUMERATED = 18  # groups, up to which `decide` is quicker than `least_squares`


@inline
def _joined(weight: float, mean: float, squares: float, size: float, value: float) -> tuple[float, float, float]:
    """The weight, mean and sum of squares of a subset, with one more group."""
    share, gap = size / (weight + size), value - mean
    return weight + size, mean + share * gap, squares + weight * share * gap * gap


@helper
def _crossings(means: Array, roots: Array, out: Array) -> Array:
    """The ends of the range of the means, and the centres inside it from which two groups are equally far, in order."""
    low = means.min()
    high = means.max()
    count = 2
    out[0], out[1] = low, high
    for i in range(len(means)):
        for j in range(i):
            for other in roots[j], -roots[j]:
                centre = means[i] + (means[j] - means[i]) * (other / (roots[i] + other))
                if low < centre < high:
                    out[count] = centre
                    count += 1
    return np.sort(out[:count])


@inline
def _reorder(order: Array, means: Array, roots: Array, centre: float, changed: Array) -> None:
    """Sort by distance from the centre, and mark each count of nearest groups that now stands for another set."""
    for place in range(1, len(order)):
        group = order[place]
        at = place
        distance = roots[group] * abs(means[group] - centre)
        while at and roots[order[at - 1]] * abs(means[order[at - 1]] - centre) > distance:
            order[at] = order[at - 1]
            changed[at] = True
            at -= 1
        order[at] = group


@inline
def _try_with_each_pair(order: Array, count: int, means: Array, sizes: Array, outside: Array, least: Array) -> None:
    """The first `count` groups of `order`, with each pair added. `outside` gets the sizes of the others, and 0."""
    base = (0.0, 0.0, 0.0)
    start = 0
    for group in range(len(order)):
        outside[group] = sizes[group]
    for group in order[:count]:
        base = _joined(*base, sizes[group], means[group])
        outside[group] = 0.0
    for i in range(len(order) - 1):
        weight, mean, squares = _joined(*base, outside[i], means[i])
        row = count if outside[i] else count - 1  # the size of the subset with group i, less 1
        pairs = slice(start, start + len(order) - i - 1)
        if row < len(least):
            _lower(least[row, pairs], weight, mean, squares, outside[i + 1 :], means[i + 1 :], True)
        if row:
            _lower(least[row - 1, pairs], weight, mean, squares, outside[i + 1 :], means[i + 1 :], False)
        start = pairs.stop


@inline
def _lower(least: Array, weight: float, mean: float, squares: float, sizes: Array, means: Array, joins: bool) -> None:
    """Lower each pair's `least` to the sum of squares of a subset with the pair's second group.

    It serves the groups that must join the subset, or else those that are in it. It has no branch, so it is vectorised.
    """
    for j in range(len(least)):
        total = _joined(weight, mean, squares, sizes[j], means[j])[2] if joins else squares
        least[j] = min(least[j], total if (sizes[j] > 0) == joins else np.inf)


@kernel
def least_squares(means: Floats2, sizes: Floats2, least: OutFloats3) -> None:
    """least[table, s - 2, pair] is the least sum of squares of any s groups that include the pair.

    The best subset adds to the pair the groups that are nearest to its own mean, in their standard errors. As a centre
    moves, the nearest groups change only where two are equally far, so k^2 sets stand for all 2^k.
    """
    k = means.shape[1]
    room, changed, outside = np.empty(k * k + 2), np.empty(k + 1, np.bool_), np.empty(k)
    least[:] = np.inf
    for table in range(len(means)):
        own = means[table]
        roots = np.sqrt(sizes[table])
        order = np.arange(k)
        centres = _crossings(own, roots, room)
        changed[:] = True
        for at in range(len(centres) - 1):
            _reorder(order, own, roots, (centres[at] + centres[at + 1]) / 2, changed)
            for count in range(k + 1):
                if changed[count]:
                    _try_with_each_pair(order, count, own, sizes[table], outside, least[table])
                    changed[count] = False


@inline
def _every_subset(means: Array, sizes: Array, weights: Array, centres: Array, squares: Array) -> None:
    """The weight, mean and sum of squares of every subset. Bit g of its number says whether it holds group g."""
    weights[0] = 0.0
    centres[0] = squares[0] = full(means, 0.0)
    for group in range(len(sizes)):
        for rest in range(1 << group):
            both = rest + (1 << group)
            weights[both], centres[both], squares[both] = _joined(
                weights[rest], centres[rest], squares[rest], sizes[group], means[group]
            )


@kernel
def decide(means: Floats3, sizes: Floats1, critical: Floats1, rejected: OutWords2) -> None:
    """Reject a pair if every subset of s groups around it has a sum of squares of `critical[s - 2]` or more.

    The arrays are those of `decisions.py`. Each subset is a union of one from each half of the groups.
    """
    k = len(sizes)
    half = k // 2
    weights, significant = np.empty((2, 1 << (k - half))), np.empty(1 << k, np.uint64)
    centres, squares = view(np.empty((2, 2, weights.shape[1], WORD)), WORD)
    for word in range(len(means)):
        own = view(means[word], WORD)
        _every_subset(own[:half], sizes[:half], weights[0], centres[0], squares[0])
        _every_subset(own[half:], sizes[half:], weights[1], centres[1], squares[1])
        for high in range(1 << (k - half)):
            weight, centre, within = weights[1, high], centres[1, high], squares[1, high]
            for low in range(1 << half):
                subset, gap = high << half | low, centres[0, low] - centre
                total = squares[0, low] + within + weight * weights[0, low] / (weight + weights[0, low]) * gap * gap
                significant[subset] = to_bits(total >= critical[max(bit_count(np.uint64(subset)) - 2, 0)])
        _with_all_around(significant, k, rejected[word])


@inline
def _with_all_around(significant: Array, k: int, rejected: Array) -> None:
    """Give each subset the conjunction over those that hold it, one group at a time, and read off the pairs."""
    for group in range(k):
        step = 1 << group
        for start in range(0, len(significant), 2 * step):
            for subset in range(np.uint64(start), np.uint64(start + step)):
                significant[subset] &= significant[subset + np.uint64(step)]
    pair = 0
    for i in range(k):
        for j in range(i + 1, k):
            rejected[pair] = significant[1 << i | 1 << j]
            pair += 1
