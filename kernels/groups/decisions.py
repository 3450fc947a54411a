"""The decisions of the pooled procedures, from critical values alone, for TABLES tables at a time.

Both `compare` on a batch and the power engine decide here. Pairs are numbered (0, 1), (0, 2), ..., (1, 2), ...
and a pair's t is that of its first mean less its second. Decisions are the flags of `flags.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats1, Floats2, Floats3, Ints1, Lanes, OutFlags1, OutFlags2, Rows1
from ..simd.flags import FLAGS, flag_lane, flags_below, to_flags
from ..simd.lanes import any_lane, convert, full, keep_rolled, lane, view, with_lane
from .moments import ANCHOR, SHIFT

TABLES = FLAGS
MOST_GROUPS = 256  # so that a rank fits a byte, and a count of pairs an int16

# How a procedure reads its (2, pairs) limits.
SYMMETRIC = 0  # |t| >= limits[0, 0], if F >= limits[1, 0]
BOUNDED = 1  # t <= limits[0, pair] or t >= limits[1, pair]
HOLM = 2  # the m-th largest |t| >= limits[0, m], and likewise all larger ones
RANGES = 3  # a range over m + 2 ordered means >= limits[0, m] pooled standard deviations, and all around it
KRAMER_RANGES = 4  # the same, with limits on the t of its two ends


class Block(NamedTuple):
    """Fill `means`, call `prepare`, then `decide` for each procedure.

    The last axis runs over the tables: in their order in the float arrays, and by `flag_lane` in the others.
    """

    means: Array  # (groups, TABLES), in pooled standard deviations
    sizes: Array  # (groups,)
    precisions: Array  # (pairs,): 1 / sqrt(1 / n_i + 1 / n_j)
    magnitudes: Array  # (pairs, TABLES): |t|
    rises: Array  # (pairs, TABLES): flags of t > 0
    ranks: Array  # (groups, TABLES)
    ordered: Array  # (2, groups, TABLES): the means in ascending order, and their 1 / n
    last_alike: Array  # (2, groups, TABLES): the last rank alike to each rank, and to each group


@helper
def new_block(sizes: Array) -> Block:
    k = len(sizes)
    pairs = k * (k - 1) // 2
    precisions, pair = np.empty(pairs), 0
    for i in range(k):
        for j in range(i + 1, k):
            precisions[pair] = 1 / math.sqrt(1 / sizes[i] + 1 / sizes[j])
            pair += 1
    means, ordered = np.empty((k, TABLES)), np.empty((2, k, TABLES))
    magnitudes, rises = np.empty((pairs, TABLES)), np.empty((pairs, TABLES), np.uint8)
    ranks, last_alike = np.empty((k, TABLES), np.uint8), np.empty((2, k, TABLES), np.uint8)
    return Block(means, sizes, precisions, magnitudes, rises, ranks, ordered, last_alike)


@inline
def f_statistic(block: Block) -> Lanes:
    means, total, total_size = view(block.means, TABLES), full(view(block.means, TABLES), 0.0), 0.0
    for i in range(len(means)):
        total, total_size = total + block.sizes[i] * means[i], total_size + block.sizes[i]
    between, grand_mean = full(means, 0.0), total * (1 / total_size)
    for i in range(len(means)):
        between += block.sizes[i] * (means[i] - grand_mean) * (means[i] - grand_mean)
    return between * (1 / (len(means) - 1))


@inline
def prepare(block: Block, kinds: Array) -> None:
    """Work out what procedures of these kinds share."""
    means, magnitudes = view(block.means, TABLES), view(block.magnitudes, TABLES)
    rises, ranks = view(block.rises, TABLES), view(block.ranks, TABLES)
    k, pair = len(means), np.uint64(0)
    for i in range(k):
        ranks[i] = full(ranks, i)
    for i in range(k):
        for j in range(np.uint64(i + 1), np.uint64(k)):
            keep_rolled()
            t = (means[i] - means[j]) * block.precisions[pair]
            rise = flags_below(0.0, t)
            magnitudes[pair] = abs(t)
            rises[pair] = rise
            ranks[i], ranks[j] = ranks[i] - rise, ranks[j] + rise
            pair += np.uint64(1)
    for kind in kinds:
        if kind >= RANGES:
            for i in range(k):
                for table in range(TABLES):
                    block.ordered[0, block.ranks[i, flag_lane(table)], table] = block.means[i, table]
            break


@inline
def _holm(magnitudes: Array, limits: Array, rejected: Array) -> None:
    """Lower each table's limit to the one that its rejections so far earn, until no more follow."""
    counts, limit = convert(full(rejected, 0), np.int16), full(magnitudes, limits[0])
    while True:
        earlier, counts = counts, full(counts, 0)
        for pair in range(len(rejected)):
            rejected[pair] = ~flags_below(magnitudes[pair], limit)
            counts += convert(rejected[pair] & 1, np.int16)
        if not any_lane(counts != earlier):
            return
        for table in range(TABLES):
            limit = with_lane(limit, table, limits[min(lane(counts, flag_lane(table)), len(limits) - 1)])


@inline
def _find_last_alike(block: Block, limits: Array, kramer: bool) -> None:
    """For each rank, the last one inside a range that is not significant."""
    ordered, inverse_sizes = view(block.ordered[0], TABLES), view(block.ordered[1], TABLES)
    k, last_alike = len(ordered), view(block.last_alike[0], TABLES)
    for i in range(k if kramer else 0):
        for table in range(TABLES):
            block.ordered[1, block.ranks[i, flag_lane(table)], table] = 1 / block.sizes[i]
    furthest = full(last_alike, 0)
    for low in range(k):
        furthest = max(furthest, low)
        for high in range(np.uint64(low + 1), np.uint64(k)):
            keep_rolled()
            width, limit = ordered[high] - ordered[low], limits[high - np.uint64(low + 1)]
            if kramer:
                alike = flags_below(width * width, limit * limit * (inverse_sizes[low] + inverse_sizes[high]))
            else:
                alike = flags_below(width, limit)
            furthest = max(furthest, alike & high)
        last_alike[low] = furthest


@inline
def _reject_outside_ranges(block: Block, rejected: Array) -> None:
    """A pair differs unless some range around it is not significant."""
    ranks = view(block.ranks, TABLES)
    last_of_rank, last_alike = view(block.last_alike[0], TABLES), view(block.last_alike[1], TABLES)
    k, pair = len(ranks), np.uint64(0)
    for i in range(k):
        to_go, own_last = ranks[i], full(ranks, 0)
        for rank in range(k):
            own_last |= to_flags(to_go == 0) & last_of_rank[rank]
            to_go -= 1
        last_alike[i] = own_last
    for i in range(k):
        own_rank, own_last = ranks[i], last_alike[i]
        for j in range(np.uint64(i + 1), np.uint64(k)):
            keep_rolled()
            rejected[pair] = to_flags(max(own_rank, ranks[j]) > min(own_last, last_alike[j]))
            pair += np.uint64(1)


@inline
def decide(block: Block, f: Lanes, kind: int, limits: Array, rejected: Array) -> None:
    """Fill the lanes of `rejected`, a pair at a time, for one procedure."""
    magnitudes, rises = view(block.magnitudes, TABLES), view(block.rises, TABLES)
    if kind == SYMMETRIC:
        limit, passed = limits[0, 0], ~flags_below(f, limits[1, 0])
        for pair in range(len(rejected)):
            rejected[pair] = ~flags_below(magnitudes[pair], limit) & passed
    elif kind == BOUNDED:
        for pair in range(len(rejected)):
            size, below, above = magnitudes[pair], limits[0, pair], limits[1, pair]
            if_rising = flags_below(below, size) & flags_below(size, above)
            if_falling = flags_below(below, -size) & flags_below(-size, above)
            rejected[pair] = ~((rises[pair] & if_rising) | (~rises[pair] & if_falling))
    elif kind == HOLM:
        _holm(magnitudes, limits[0], rejected)
    else:
        _find_last_alike(block, limits[0], kind == KRAMER_RANGES)
        _reject_outside_ranges(block, rejected)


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
    magnitudes, rejected = view(block.magnitudes, TABLES), view(np.empty_like(block.rises), TABLES)
    votes = np.zeros((len(rejected) + 1, TABLES), np.uint8)
    for first in range(0, len(sds), TABLES):
        for table in range(TABLES):
            row = min(first + table, len(sds) - 1)
            anchor, shift, factor = moments[row, ANCHOR, 0], moments[row, SHIFT, 0], 1 / sds[row, 0]
            for i in range(k):
                block.means[i, table] = ((moments[row, ANCHOR, i] - anchor) + (moments[row, SHIFT, i] - shift)) * factor
        prepare(block, kinds)
        f, doubt = f_statistic(block), full(rejected, 0)
        for i in range(k):
            doubt |= ~flags_below(abs(view(block.means, TABLES)[i]), furthest)
        for vote in range(len(kinds)):
            decide(block, f, kinds[vote], limits[vote], rejected)
            for pair in range(len(rejected)):
                if vote:
                    doubt |= view(votes, TABLES)[pair] ^ rejected[pair]
                elif kinds[0] >= RANGES:
                    doubt |= flags_below(magnitudes[pair], 1e-9)
                view(votes, TABLES)[pair] = rejected[pair]
        for table in range(min(TABLES, len(sds) - first)):
            close[first + table] = lane(doubt, flag_lane(table)) != 0
        _unpack(votes, pair_of_cell, reject[first : first + TABLES])
