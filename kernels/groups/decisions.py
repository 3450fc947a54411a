"""The decisions of procedures from critical values alone, for a word of 64 tables at a time.

Both `compare` on a batch and a power study decide here. `means` is (words, groups, WORD), in units of the pooled sd.
Decisions are (words, pairs), with a bit for each table, and the pairs in the order (0, 1), (0, 2), ..., (1, 2), ...
`tested` has a row for each hypothesis: the group that is larger under the alternative, the other, and their pair.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats2, Floats3, Lanes, OutWords1, OutWords2, Rows2, Words2
from ..simd.bits import WORD, to_bits, to_mask
from ..simd.lanes import any_lane, full, keep_rolled, view, where
from ..simd.sorting import sorting_network

MOST_GROUPS = 256  # so that a rank fits a byte, and a count of pairs 16 bits

_ONE = np.uint64(1)
_NEARLY_TIED = 1e-9  # pooled standard deviations


@inline
def _lead(means: Array, hypothesis: Array, two_sided: bool) -> Lanes:
    """How far the group that is larger under the alternative lies above the other."""
    difference = means[hypothesis[0]] - means[hypothesis[1]]
    return abs(difference) if two_sided else difference


@kernel
def single_step(means: Floats3, tested: Rows2, two_sided: bool, least: Floats1, rejected: OutWords2) -> None:
    """Reject where a difference reaches its own entry in `least`."""
    for word in range(len(means)):
        own = view(means[word], WORD)
        out = rejected[word]
        if two_sided:  # LLVM leaves a test inside so wide a loop, where it costs a tenth
            for h in range(len(tested)):
                out[tested[h, 2]] = to_bits(_lead(own, tested[h], True) >= least[h])
        else:
            for h in range(len(tested)):
                out[tested[h, 2]] = to_bits(_lead(own, tested[h], False) >= least[h])


@kernel
def protect(means: Floats3, sizes: Floats1, least_f: float, rejected: OutWords2) -> None:
    """Withdraw the rejections of the tables whose F statistic falls short."""
    weights = np.empty(len(sizes))
    total = 0.0
    for i in range(len(sizes)):
        total += sizes[i]
    for i in range(len(sizes)):
        weights[i] = sizes[i] / total
    for word in range(len(means)):
        own = view(means[word], WORD)
        grand_mean = between = full(own, 0.0)
        for i in range(len(own)):
            grand_mean += weights[i] * own[i]
        for i in range(len(own)):
            between += sizes[i] * (own[i] - grand_mean) * (own[i] - grand_mean)
        passed = to_bits(between >= least_f * (len(own) - 1))
        for pair in range(rejected.shape[1]):
            rejected[word, pair] &= passed


@kernel
def stepwise(
    means: Floats3,
    tested: Rows2,
    two_sided: bool,
    precisions: Floats1,
    earned: Floats1,
    start: int,
    rejected: OutWords2,
) -> None:
    """A step-down or step-up test, where `earned[m]` is the critical t after m rejections.

    The rejections that it gives are counted again, until the count stays the same. From a `start` of none this
    steps down, and from all it steps up.
    """
    counts, limits = np.empty((1, WORD), np.uint16), np.empty((1, WORD))
    for word in range(len(means)):
        own = view(means[word], WORD)
        out = rejected[word]
        count = full(view(counts, WORD), start)
        while True:
            view(counts, WORD)[0] = count
            for table in range(WORD):
                limits[0, table] = earned[counts[0, table]]
            count = full(count, 0)
            limit = view(limits, WORD)[0]
            for h in range(len(tested)):
                reached = _lead(own, tested[h], two_sided) * precisions[h] >= limit
                out[tested[h, 2]] = to_bits(reached)
                count = where(reached, count + 1, count)
            if not any_lane(count != view(counts, WORD)[0]):
                break


@inline
def _rank(rises: Array, ranks: Array) -> None:
    """Each group's rank, from 0. Of tied means, the earlier group comes first."""
    k = len(ranks)
    pair = np.uint64(0)
    for i in range(k):
        ranks[i] = full(ranks, i)
    for i in range(k):
        own = ranks[i]
        for j in range(np.uint64(i + 1), np.uint64(k)):
            keep_rolled()
            rise = to_mask(rises[pair])
            own, ranks[j] = where(rise, own + 1, own), where(rise, ranks[j] - 1, ranks[j])
            pair += _ONE
        ranks[i] = own


@inline
def _sort(network: Array, ordered: Array, variances: Array, kramer: bool) -> None:
    """Put the means in order. For Kramer's form, their variances move with them."""
    for step in range(len(network)):
        low, high = network[step, 0], network[step, 1]
        a, b = ordered[low], ordered[high]
        ordered[low], ordered[high] = min(a, b), max(b, a)
        if kramer:
            of_a, of_b = variances[low], variances[high]
            variances[low], variances[high] = where(b < a, of_b, of_a), where(b < a, of_a, of_b)


@inline
def _find_last_alike(ordered: Array, variances: Array, least: Array, kramer: bool, last_alike: Array) -> None:
    """For each rank, the last one inside a range that is not significant."""
    furthest = full(last_alike, 0)
    for low in range(len(ordered)):
        furthest = max(furthest, low)
        lowest = ordered[low]
        for high in range(np.uint64(low + 1), np.uint64(len(ordered))):
            keep_rolled()
            width = ordered[high] - lowest
            limit = least[high - np.uint64(low + 1)]
            if kramer:
                alike = width * width < limit * limit * (variances[low] + variances[high])
                furthest = where(alike, max(furthest, high), furthest)
            else:
                furthest = where(width < limit, max(furthest, high), furthest)
        last_alike[low] = furthest


@inline
def _reject_outside_ranges(ranks: Array, last_of_rank: Array, last_of_group: Array, rejected: Array) -> None:
    """A pair differs unless some range around it is not significant."""
    k = len(ranks)
    pair = np.uint64(0)
    for i in range(k):
        own_rank = ranks[i]
        own_last = full(ranks, 0)
        for rank in range(k):
            keep_rolled()
            own_last = where(own_rank == rank, last_of_rank[rank], own_last)
        last_of_group[i] = own_last
    for i in range(k):
        own_rank, own_last = ranks[i], last_of_group[i]
        for j in range(np.uint64(i + 1), np.uint64(k)):
            keep_rolled()
            rejected[pair] = to_bits(max(own_rank, ranks[j]) > min(own_last, last_of_group[j]))
            pair += _ONE


@kernel
def ranges(means: Floats3, rises: Words2, sizes: Floats1, least: Floats1, rejected: OutWords2, tied: OutWords1) -> None:
    """A multiple range test, in which a range over m + 2 ordered means is significant from the width `least[m]`.

    If `sizes` are given, `least` bounds the t of its two ends, as Kramer proposed. Tables are marked as `tied`
    if the order of equal means could change a decision.
    """
    k = means.shape[1]
    kramer = len(sizes) > 0
    order_matters = kramer
    for span in range(1, k - 1):
        order_matters |= least[span] < least[span - 1]
    network = sorting_network(k)
    ordered, variances = view(np.empty((2, k, WORD)), WORD)
    ranks, last_of_rank, last_of_group = view(np.empty((3, k, WORD), np.uint8), WORD)
    for word in range(len(means)):
        for i in range(k):
            ordered[i] = view(means, WORD)[word, i]
        for i in range(len(sizes)):
            variances[i] = full(variances, 1 / sizes[i])
        _sort(network, ordered, variances, kramer)
        _rank(rises[word], ranks)
        _find_last_alike(ordered, variances, least, kramer, last_of_rank)
        _reject_outside_ranges(ranks, last_of_rank, last_of_group, rejected[word])
        if order_matters:
            gap = full(ordered, np.inf)
            for i in range(k - 1):
                gap = min(gap, ordered[i + 1] - ordered[i])
            tied[word] |= to_bits(gap < _NEARLY_TIED)


@kernel
def against_the_best(means: Floats3, sign: float, least: Floats2, tie: float, rejected: OutWords2) -> None:
    """Hsu's comparisons with the best. Group i is not the best if it trails any j by `least[i, j]`.

    That rejects its pair with the leader: the first group within `tie` of the best mean, which `sign` makes largest.
    """
    k = means.shape[1]
    leads, trails = np.empty(k, np.uint64), np.empty(k, np.uint64)
    one_size = True
    for i in range(k):
        for j in range(k):
            one_size &= least[i, j] == least[0, 0]
    for word in range(len(means)):
        own = view(means[word], WORD)
        out = rejected[word]
        best = sign * own[0]
        has_leader = np.uint64(0)
        pair = np.uint64(0)
        for i in range(1, k):
            best = max(best, sign * own[i])
        for i in range(k):
            deficit = best - sign * own[i]
            leads[i] = to_bits(deficit <= tie) & ~has_leader
            has_leader |= leads[i]
            if one_size:
                trails[i] = to_bits(deficit >= least[0, 0])
            else:
                bar = full(own, -np.inf)
                for j in range(k):
                    bar = max(bar, sign * own[j] - least[i, j])
                trails[i] = to_bits(sign * own[i] <= bar)
        for i in range(k):
            for j in range(np.uint64(i + 1), np.uint64(k)):
                out[pair] = (trails[i] & leads[j]) | (trails[j] & leads[i])
                pair += _ONE
