"""The decisions of the pooled procedures, from critical values alone, for TABLES tables at a time.

Both `compare` on a batch and the power engine decide here. Pairs are numbered (0, 1), (0, 2), ..., (1, 2), ...
and a pair's t is that of its first mean less its second. Decisions are int16, 1 for a rejection.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import helper, inline, kernel
from .lanes import any_lane, flags_below, full, lane, lane_max, view, where, with_lane
from .moments import ANCHOR, SHIFT
from .signatures import Array, Floats1, Floats2, Floats3, Ints1, Lanes, OutFlags1, OutFlags2, Rows1

TABLES = 32
MOST_GROUPS = 256  # so that a count of pairs fits an int16

# How a procedure reads its (2, pairs) limits.
SYMMETRIC = 0  # |t| >= limits[0, 0], if F >= limits[1, 0]
BOUNDED = 1  # t <= limits[0, pair] or t >= limits[1, pair]
HOLM = 2  # the m-th largest |t| >= limits[0, m], and likewise all larger ones
RANGES = 3  # a range over m + 2 ordered means >= limits[0, m] pooled standard deviations, and all around it
KRAMER_RANGES = 4  # the same, with limits on the t of its two ends


class Block(NamedTuple):
    """Fill `means`, call `prepare`, then `decide` for each procedure.

    The last axis runs over the tables: in their order in the float arrays, and by `flag_lane` in the int16 ones.
    """

    means: Array  # (groups, TABLES), in pooled standard deviations
    sizes: Array  # (groups,)
    precisions: Array  # (pairs,): 1 / sqrt(1 / n_i + 1 / n_j)
    magnitudes: Array  # (pairs, TABLES): |t|
    rises: Array  # (pairs, TABLES): 1 where t > 0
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
def flag_lane(table: int) -> int:
    """Where `flags_below` puts a table."""
    return table % (TABLES // 4) * 4 + table // (TABLES // 4)


@inline
def prepare(block: Block, kinds: Array) -> Lanes:
    """Work out what procedures of these kinds share. Returns the F statistic."""
    means, magnitudes = view(block.means, TABLES), view(block.magnitudes, TABLES)
    rises, ranks = view(block.rises, TABLES), view(block.ranks, TABLES)
    k, pair, total, total_size = len(means), 0, full(means, 0.0), 0.0
    for i in range(k):
        ranks[i] = full(ranks, i)
        total, total_size = total + block.sizes[i] * means[i], total_size + block.sizes[i]
    for i in range(k):
        for j in range(i + 1, k):
            t = (means[i] - means[j]) * block.precisions[pair]
            magnitudes[np.uint64(pair)], rise = abs(t), flags_below(0.0, t)
            rises[np.uint64(pair)], ranks[i], ranks[j], pair = rise, ranks[i] + rise, ranks[j] - rise, pair + 1
    between, grand_mean = full(means, 0.0), total * (1 / total_size)
    for i in range(k):
        between += block.sizes[i] * (means[i] - grand_mean) * (means[i] - grand_mean)
    for kind in kinds:
        if kind >= RANGES:
            for i in range(k):
                for table in range(TABLES):
                    block.ordered[0, np.uint16(block.ranks[i, flag_lane(table)]), table] = block.means[i, table]
            break
    return between * (1 / (k - 1))


@inline
def _holm(magnitudes: Array, limits: Array, rejected: Array) -> None:
    """Lower each table's limit to the one that its rejections so far earn, until no more follow."""
    counts, limit = full(rejected, 0), full(magnitudes, limits[0])
    while True:
        earlier, counts = counts, full(rejected, 0)
        for pair in range(len(rejected)):
            rejected[pair] = 1 - flags_below(magnitudes[pair], limit)
            counts += rejected[pair]
        if not any_lane(counts != earlier):
            return
        for table in range(TABLES):
            limit = with_lane(limit, table, limits[min(lane(counts, flag_lane(table)), len(limits) - 1)])


@inline
def _step_down(block: Block, limits: Array, kramer: bool) -> None:
    """A pair differs unless some range around it is not significant."""
    ordered, inverse_sizes = view(block.ordered[0], TABLES), view(block.ordered[1], TABLES)
    ranks, rejected = view(block.ranks, TABLES), view(block.rejected, TABLES)
    reach_of_rank, reach = view(block.reach[0], TABLES), view(block.reach[1], TABLES)
    k, furthest = len(ordered), full(ranks, 0)
    for i in range(k if kramer else 0):
        for table in range(TABLES):
            block.ordered[1, np.uint16(block.ranks[i, flag_lane(table)]), table] = 1 / block.sizes[i]
    for low in range(k):
        furthest = max(furthest, full(ranks, low))
        # Ranges that every table already reaches past need no test.
        for high in range(-lane_max(-furthest) + 1, k):
            width, limit = ordered[np.uint64(high)] - ordered[low], limits[np.uint64(high - low - 1)]
            if kramer:
                alike = flags_below(width * width, limit * limit * (inverse_sizes[low] + inverse_sizes[high]))
            else:
                alike = flags_below(width, limit)
            furthest = max(furthest, alike * high)
        reach_of_rank[low] = furthest
    for i in range(k):
        own_rank, own_reach = ranks[i], full(ranks, 0)
        for rank in range(k):
            own_reach |= where(own_rank == rank, reach_of_rank[rank], 0)
        reach[i] = own_reach
    pair = 0
    for i in range(k):
        for j in range(i + 1, k):
            rejected[np.uint64(pair)], pair = min(max(max(ranks[j] - reach[i], ranks[i] - reach[j]), 0), 1), pair + 1


@inline
def decide(block: Block, f: Lanes, kind: int, limits: Array) -> None:
    """Fill `block.rejected` for one procedure."""
    magnitudes, rejected = view(block.magnitudes, TABLES), view(block.rejected, TABLES)
    if kind == SYMMETRIC:
        limit, passed = limits[0, 0], 1 - flags_below(f, limits[1, 0])
        for pair in range(len(rejected)):
            rejected[pair] = ~flags_below(magnitudes[pair], limit) & passed
    elif kind == BOUNDED:
        for pair in range(len(rejected)):
            size, below, above = magnitudes[pair], limits[0, pair], limits[1, pair]
            if_rising = flags_below(below, size) & flags_below(size, above)
            if_falling = flags_below(below, -size) & flags_below(-size, above)
            rejected[pair] = 1 - where(view(block.rises, TABLES)[pair] > 0, if_rising, if_falling)
    elif kind == HOLM:
        _holm(magnitudes, limits[0], rejected)
    else:
        _step_down(block, limits[0], kind == KRAMER_RANGES)


@inline
def _unpack(votes: Array, pair_of_cell: Array, out: Array) -> None:
    """Spread the votes over the cells of up to TABLES flat matrices."""
    for cell in range(len(pair_of_cell)):
        flags = votes[pair_of_cell[cell]]
        if len(out) == TABLES:  # a constant count lets LLVM unroll the loop
            for table in range(TABLES):
                out[table, cell] = flags[flag_lane(table)] & 1
        else:
            for table in range(len(out)):
                out[table, cell] = flags[flag_lane(table)] & 1


@kernel
def decide_tables(
    moments: Floats3,
    sds: Floats2,
    sizes: Floats1,
    furthest: float,
    kinds: Ints1,
    limits: Floats3,
    pair_of_cell: Rows1,
    reject: OutFlags2,
    close: OutFlags1,
) -> None:
    """Decide under two sets of limits, a shade strict and a shade lax.

    A table is `close`, and is left to the p-values, if they disagree, if its means are over `furthest` standard
    deviations apart, or if a step-down test meets tied means. `reject` holds flat matrices, and `pair_of_cell` the
    pair in each of their cells: on the diagonal, one past the last.
    """
    block, k = new_block(sizes), len(sizes)
    magnitudes, rejected = view(block.magnitudes, TABLES), view(block.rejected, TABLES)
    votes = np.zeros((len(rejected) + 1, TABLES), np.int16)
    for first in range(0, len(sds), TABLES):
        for table in range(TABLES):
            row = min(first + table, len(sds) - 1)
            anchor, shift, factor = moments[row, ANCHOR, 0], moments[row, SHIFT, 0], 1 / sds[row, 0]
            for i in range(k):
                block.means[i, table] = ((moments[row, ANCHOR, i] - anchor) + (moments[row, SHIFT, i] - shift)) * factor
        f, doubt = prepare(block, kinds), full(rejected, 0)
        for i in range(k):
            doubt |= 1 - flags_below(abs(view(block.means, TABLES)[i]), furthest)
        for vote in range(len(kinds)):
            decide(block, f, kinds[vote], limits[vote])
            for pair in range(len(rejected)):
                if vote:
                    doubt |= view(votes, TABLES)[pair] ^ rejected[pair]
                elif kinds[0] >= RANGES:
                    doubt |= flags_below(magnitudes[pair], 1e-9)
                view(votes, TABLES)[pair] = rejected[pair]
        for table in range(min(TABLES, len(sds) - first)):
            close[first + table] = lane(doubt, flag_lane(table)) != 0
        _unpack(votes, pair_of_cell, reject[first : first + TABLES])
