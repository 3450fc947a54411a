"""The decisions of the pooled procedures, from critical values alone, for TABLES tables at a time.

Both `compare` on a batch and the power engine decide here. Pairs are numbered (0, 1), (0, 2), ..., (1, 2), ...
and a pair's t is that of its first mean less its second. Decisions are int16, 1 for a rejection.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import helper, inline, kernel
from .lanes import any_lane, full, lane, view, where
from .moments import ANCHOR, SHIFT
from .signatures import Array, Floats1, Floats2, Floats3, Ints1, Lanes, OutFlags1, OutFlags3

TABLES = 32
MOST_GROUPS = 256  # so that a count of pairs fits an int16

# How a procedure reads its (2, pairs) limits.
SYMMETRIC = 0  # |t| >= limits[0, 0], if F >= limits[1, 0]
BOUNDED = 1  # t <= limits[0, pair] or t >= limits[1, pair]
HOLM = 2  # the m-th largest |t| >= limits[0, m], and likewise all larger ones
RANGES = 3  # a range over m + 2 ordered means >= limits[0, m] pooled standard deviations, and all around it
KRAMER_RANGES = 4  # the same, with limits on the t of its two ends


class Block(NamedTuple):
    """Fill `means`, call `prepare`, then `decide` for each procedure. The last axis runs over the tables."""

    means: Array  # (groups, TABLES), in pooled standard deviations
    sizes: Array  # (groups,)
    precisions: Array  # (pairs,): 1 / sqrt(1 / n_i + 1 / n_j)
    t: Array  # (pairs, TABLES)
    rises: Array  # (pairs, TABLES): 1 where the pair's first mean is the larger
    ranks: Array  # (groups, TABLES)
    ordered: Array  # (2, groups, TABLES): the means in ascending order, and their 1 / n
    reach: Array  # (2, groups, TABLES): the last rank alike to each rank, and to each group
    rejected: Array  # (pairs, TABLES)


@helper
def new_block(sizes: Array) -> Block:
    k = len(sizes)
    pairs = k * (k - 1) // 2
    precisions, pair = np.empty(pairs), 0
    for i in range(k):
        for j in range(i + 1, k):
            precisions[pair], pair = 1 / math.sqrt(1 / sizes[i] + 1 / sizes[j]), pair + 1
    by_group, by_pair = np.empty((3, k, TABLES), np.int16), np.empty((2, pairs, TABLES), np.int16)
    floats, t = np.empty((3, k, TABLES)), np.empty((pairs, TABLES))
    return Block(floats[0], sizes, precisions, t, by_pair[0], by_group[0], floats[1:], by_group[1:], by_pair[1])


@inline
def flag(mask: Lanes, flags: Array) -> Lanes:
    return where(mask, full(flags, 1), 0)


@helper
def prepare(block: Block) -> Lanes:
    """Work out what the procedures share. Returns the F statistic."""
    means, t = view(block.means, TABLES), view(block.t, TABLES)
    rises, ranks = view(block.rises, TABLES), view(block.ranks, TABLES)
    k, pair, grand_mean, total_size = len(means), 0, full(means, 0.0), 0.0
    for i in range(k):
        ranks[i] = full(ranks, i)
        grand_mean, total_size = grand_mean + block.sizes[i] * means[i], total_size + block.sizes[i]
    for i in range(k):
        for j in range(i + 1, k):
            t[pair] = statistic = (means[i] - means[j]) * block.precisions[pair]
            rises[pair] = rise = flag(statistic > 0, rises)
            ranks[i] += rise
            ranks[j] -= rise
            pair += 1
    between, grand_mean = full(means, 0.0), grand_mean / total_size
    for i in range(k):
        between += block.sizes[i] * (means[i] - grand_mean) * (means[i] - grand_mean)
        for table in range(TABLES):
            block.ordered[0, np.uint64(block.ranks[i, table]), table] = block.means[i, table]
    return between / (k - 1)


@helper
def _holm(t: Array, limits: Array, rejected: Array) -> None:
    """Lower each table's limit to the one that its rejections so far earn, until no more follow."""
    counts, limit = full(rejected, 0), full(t, limits[0])
    while True:
        earlier, counts = counts, full(rejected, 0)
        for pair in range(len(t)):
            rejected[pair] = flag(abs(t[pair]) >= limit, rejected)
            counts += rejected[pair]
        if not any_lane(counts != earlier):
            return
        for count in range(1, len(t)):
            limit = where(counts == count, limits[count], limit)


@helper
def _step_down(block: Block, limits: Array, kramer: bool) -> None:
    """A pair differs unless some range around it is not significant."""
    ordered, inverse_sizes = view(block.ordered[0], TABLES), view(block.ordered[1], TABLES)
    ranks, rejected = view(block.ranks, TABLES), view(block.rejected, TABLES)
    reach_of_rank, reach = view(block.reach[0], TABLES), view(block.reach[1], TABLES)
    k, furthest = len(ordered), full(ranks, 0)
    if kramer:
        for i in range(k):
            for table in range(TABLES):
                block.ordered[1, np.uint64(block.ranks[i, table]), table] = 1 / block.sizes[i]
    for low in range(k):
        for high in range(low + 1, k):
            width, limit = ordered[high] - ordered[low], limits[high - low - 1]
            if kramer:
                alike = flag(width * width < limit * limit * (inverse_sizes[low] + inverse_sizes[high]), ranks)
            else:
                alike = flag(width < limit, ranks)
            furthest = max(furthest, alike * high)
        reach_of_rank[low] = max(furthest, full(ranks, low))
    for i in range(k):
        for table in range(TABLES):
            block.reach[1, i, table] = block.reach[0, np.uint64(block.ranks[i, table]), table]
    pair = 0
    for i in range(k):
        for j in range(i + 1, k):
            rejected[pair] = flag((ranks[j] > reach[i]) | (ranks[i] > reach[j]), rejected)
            pair += 1


@helper
def decide(block: Block, f: Lanes, kind: int, limits: Array) -> None:
    """Fill `block.rejected` for one procedure."""
    t, rejected = view(block.t, TABLES), view(block.rejected, TABLES)
    if kind == SYMMETRIC:
        limit, passed = limits[0, 0], flag(f >= limits[1, 0], rejected)
        for pair in range(len(t)):
            rejected[pair] = where(abs(t[pair]) >= limit, passed, 0)
    elif kind == BOUNDED:
        for pair in range(len(t)):
            rejected[pair] = flag((t[pair] <= limits[0, pair]) | (t[pair] >= limits[1, pair]), rejected)
    elif kind == HOLM:
        _holm(t, limits[0], rejected)
    else:
        _step_down(block, limits[0], kind == KRAMER_RANGES)


@kernel
def decide_tables(
    moments: Floats3,
    sds: Floats2,
    sizes: Floats1,
    furthest: float,
    kinds: Ints1,
    limits: Floats3,
    reject: OutFlags3,
    close: OutFlags1,
) -> None:
    """Decide under two sets of limits, a shade strict and a shade lax.

    A table is `close`, and is left to the p-values, if they disagree, if its means are over `furthest` standard
    deviations apart, or if a step-down test meets tied means.
    """
    block, k = new_block(sizes), len(sizes)
    t, rejected, strict = view(block.t, TABLES), view(block.rejected, TABLES), np.empty_like(block.rejected)
    for first in range(0, len(sds), TABLES):
        for table in range(TABLES):
            row = min(first + table, len(sds) - 1)
            anchors, shifts, factor = moments[row, ANCHOR], moments[row, SHIFT], 1 / sds[row, 0]
            for i in range(k):
                block.means[i, table] = ((anchors[i] - anchors[0]) + (shifts[i] - shifts[0])) * factor
        f, doubt = prepare(block), full(rejected, 0)
        for i in range(k):
            doubt |= flag(~(abs(view(block.means, TABLES)[i]) < furthest), rejected)
        decide(block, f, kinds[0], limits[0])
        for pair in range(len(t)):
            view(strict, TABLES)[pair] = rejected[pair]
        decide(block, f, kinds[1], limits[1])
        for pair in range(len(t)):
            doubt |= view(strict, TABLES)[pair] ^ rejected[pair]
            if kinds[0] >= RANGES:
                doubt |= flag(abs(t[pair]) < 1e-9, rejected)
        for table in range(min(TABLES, len(sds) - first)):
            close[first + table], matrix, pair = lane(doubt, table) != 0, reject[first + table], 0
            for i in range(k):
                matrix[i, i] = False
                for j in range(i + 1, k):
                    matrix[i, j] = matrix[j, i] = strict[pair, table] != 0
                    pair += 1
