"""The groups' mean ranks for a batch of tables, with a table in each lane.

`values` has a row for each table. The outputs are in words, as in `decisions.py`: the mean ranks less their grand
mean, the standard deviation of the ranks, which carries the correction for ties, and the tables that are `unsure`.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats2, Ints1, Lanes, OutFloats3, OutWords1
from ..simd.bits import PARTS, to_bits
from ..simd.lanes import WIDTH, any_lane, full, keep_rolled, reinterpret, split, sqrt, where
from ..simd.sorting import RUN, sorting_network
from ..simd.tiles import new_lanes, read_rows
from .tagged_sort import not_finite, sort_tagged, tags_for, untagged

MOST_VALUES = 2**16  # in a table. With more, the lanes outgrow the cache.

_STRETCH = 128  # ranks that are summed for all groups before the next are read


@inline
def _midranks(keys: Array, tags: np.uint64, ranks: Array) -> Lanes:
    """Fill `ranks` with the midranks of ordered keys, less their mean. Returns their sum of squares."""
    count = len(keys)
    first = last = squares = full(keys, 0.0)
    earlier = later = full(keys, np.nan)
    for i in range(count):
        key = untagged(keys[i], tags)
        first = where(key == earlier, first, float(i))
        earlier = key
        ranks[i] = first
    for i in range(count - 1, -1, -1):
        key = untagged(keys[i], tags)
        last = where(key == later, last, float(i))
        later = key
        ranks[i] = (ranks[i] + last - (count - 1)) * 0.5
        squares += ranks[i] * ranks[i]
    return squares


@inline
def _sum_by_group(keys: Array, tags: np.uint64, ranks: Array, sums: Array) -> None:
    """Each group's sum of ranks, four groups at a time, on stretches that stay in the nearest cache."""
    for group in range(len(sums)):
        sums[group] = full(sums, 0.0)
    for start in range(0, len(ranks), _STRETCH):
        for first in range(0, len(sums), 4):
            a, b, c, d = sums[first], sums[first + 1], sums[first + 2], sums[first + 3]
            for i in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(ranks)))):
                group = reinterpret(keys[i], np.uint64) & tags
                rank = ranks[i]
                a, b = where(group == first, a + rank, a), where(group == first + 1, b + rank, b)
                c, d = where(group == first + 2, c + rank, c), where(group == first + 3, d + rank, d)
            sums[first], sums[first + 1], sums[first + 2], sums[first + 3] = a, b, c, d


@kernel
def over_tables(values: Floats2, ends: Ints1, means: OutFloats3, sd: OutFloats3, unsure: OutWords1) -> None:
    """Ranks over the whole table. One is `unsure` if it is not finite, or if two values differ only under the tags."""
    k, count = len(ends), values.shape[1]
    runs = -(-count // RUN)
    network = sorting_network(runs)
    tags = tags_for(k)
    table, keys = new_lanes(runs * RUN), new_lanes(runs * RUN)
    ranks = new_lanes(count)
    sums = new_lanes(-(-k // 4) * 4)
    out_means, out_sd = split(means, WIDTH), split(sd, WIDTH)
    squares = full(keys, 0.0)
    had_ties = True
    unsure[:] = 0
    for step in range(PARTS * len(sd)):
        word, part = step // PARTS, step % PARTS
        if step * WIDTH < len(values):  # spare lanes repeat the last that were ranked
            read_rows(values[step * WIDTH : (step + 1) * WIDTH], table)
            ties, doubt = sort_tagged(table, ends, tags, network, keys)
            if had_ties or any_lane(ties > 0):  # otherwise the ranks stay as they are
                squares = _midranks(keys[:count], tags, ranks)
                had_ties = any_lane(ties > 0)
            _sum_by_group(keys, tags, ranks, sums)
            unsure[word] |= to_bits(doubt) << np.uint64(part * WIDTH)
        out_sd[word, 0, part] = sqrt(squares * (1 / (count - 1)))
        for group in range(k):
            size = ends[group] - (ends[group - 1] if group else 0)
            out_means[word, group, part] = sums[group] / size


@inline
def _add_block(table: Array, block: int, leads: Array, sums: Array) -> Lanes:
    """Add one block's ranks, less their mean, to the groups' `sums`. Returns the sum of their squares.

    A rank less the mean rank is half of the number of values below it less the number above.
    """
    k, n = np.uint64(len(sums)), np.uint64(len(table) // len(sums))
    squares = full(table, 0.0)
    for i in range(k):
        leads[i] = full(table, 0.0)
    for i in range(k):
        value, lead = table[i * n + np.uint64(block)], leads[i]
        for j in range(i + np.uint64(1), k):
            keep_rolled()
            other = table[j * n + np.uint64(block)]
            step = where(value > other, 0.5, where(value < other, -0.5, 0.0))
            lead, leads[j] = lead + step, leads[j] - step
        sums[i] += lead
        squares += lead * lead
    return squares


@kernel
def within_blocks(values: Floats2, means: OutFloats3, sd: OutFloats3, unsure: OutWords1) -> None:
    """Ranks within each block. A table is `unsure` if it is not finite."""
    k, count = means.shape[1], values.shape[1]
    table, leads, sums = new_lanes(count), new_lanes(k), new_lanes(k)
    out_means, out_sd = split(means, WIDTH), split(sd, WIDTH)
    blocks = count // k
    squares = full(table, 0.0)
    unsure[:] = 0
    for step in range(PARTS * len(sd)):
        word, part = step // PARTS, step % PARTS
        if step * WIDTH < len(values):
            read_rows(values[step * WIDTH : (step + 1) * WIDTH], table)
            unsure[word] |= to_bits(not_finite(table)) << np.uint64(part * WIDTH)
            squares = full(table, 0.0)
            for group in range(k):
                sums[group] = squares
            for block in range(blocks):
                squares += _add_block(table, block, leads, sums)
        out_sd[word, 0, part] = sqrt(squares * (1 / (count - blocks)))
        for group in range(k):
            out_means[word, group, part] = sums[group] / blocks
