"""The rank sum of each pair of independent groups, from one ordering of the whole table.

A table's `labels` follow its values in ascending order. Each is twice the value's group, plus 1 if it ties with the one
before. Omitted values come last, in a group of their own. One walk along them counts, for all pairs at once, how often
one group's values lie above another's; the lanes hold the other groups.
"""

import math

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats2, Ints1, Ints2, Lanes, OutFlags1, OutFloats2, OutInts2
from ..simd.elementary import ROUNDER
from ..simd.lanes import WIDTH, full, lane, lane_numbers, reinterpret, view, where
from ..simd.sorting import RUN, sorting_network
from ..simd.tiles import new_lanes, read_rows, write_rows
from ..stopping import stopped
from .tagged_sort import sort_tagged, tags_for, untagged
from .tied_ranks import GROUP_SIZES, MOST_RANKED, TOO_MANY, UNTIED

_ONE = np.uint64(1)


@kernel
def label_in_lanes(values: Floats2, ends: Ints1, labels: OutInts2, unsure: OutFlags1) -> None:
    """Each table's labels, found with a table in each lane. Those of a table that is `unsure` mean nothing."""
    count = values.shape[1]
    tags = tags_for(len(ends))
    runs = -(-values.shape[1] // RUN)
    table = new_lanes(runs * RUN)
    keys = new_lanes(runs * RUN)
    network = sorting_network(runs)
    rows = labels.view(np.float64)
    for start in range(0, len(values), WIDTH):
        read_rows(values[start : start + WIDTH], table)
        _, doubt = sort_tagged(table, ends, tags, network, keys)
        earlier = full(keys, np.nan)
        for i in range(count):
            key = untagged(keys[i], tags)
            label = (reinterpret(keys[i], np.uint64) & tags) << 1
            keys[i] = reinterpret(where(key == earlier, label | 1, label), np.float64)
            earlier = key
        write_rows(keys, rows[start : start + WIDTH])
        for slot in range(min(WIDTH, len(values) - start)):
            unsure[start + slot] = lane(doubt, slot)


@inline
def _count(seen: Lanes, groups: Lanes, group: np.uint64) -> Lanes:
    return where(groups == group, seen + 1, seen)


@inline
def _walk(labels: Array, groups: Lanes, above: Array) -> None:
    """For a table without ties: add to `above[g]` how often a value of group g lies above one of each lane's group."""
    seen = full(above, 0.0)
    for label in labels:
        group = np.uint64(label >> 1)
        above[group] += seen
        seen = _count(seen, groups, group)


@inline
def _count_own(labels: Array, state: Array, own: Array) -> None:
    """For each value, count those of its own group that lie below it, and those that tie with it and come before."""
    seen, below, last_run = state[0], state[1], state[2]
    seen[:] = 0
    last_run[:] = 0
    run = 0
    for i, label in enumerate(labels):
        group = np.uint64(label >> 1)
        run += 1 - (label & 1)
        lower = below[group] if last_run[group] == run else seen[group]
        own[i, 0], own[i, 1] = lower, seen[group] - lower
        seen[group] += 1
        below[group] = lower
        last_run[group] = run


@inline
def _walk_with_ties(labels: Array, own: Array, groups: Lanes, above: Array, tied: Array, starts: Array) -> None:
    """As `_walk`. It also adds each pair's ties to `tied`, and marks in `starts` where its runs of ties begin.

    A value that ties with p earlier ones of its pair adds 3 p (p + 1) to the sum of t^3 - t.
    """
    seen = below = full(above, 0.0)
    for i, label in enumerate(labels):
        group = np.uint64(label >> 1)
        below = max(below, seen * float(1 - (label & 1)))
        earlier = (seen - below) + own[i, 1]
        place = min(below + own[i, 0], float(MOST_RANKED))
        above[group] += below
        tied[group] += earlier * earlier + earlier
        starts[group] |= _ONE << (reinterpret(place + ROUNDER, np.uint64) & 63)
        seen = _count(seen, groups, group)


@inline
def walk_table(labels: Array, has_ties: int, sums: tuple[Array, ...], state: Array, own: Array, stop: Array) -> None:
    """Adds to the `sums` of every pair: the arguments `above`, `tied` and `starts` of the walks."""
    above, tied, starts = sums
    if has_ties:
        _count_own(labels, state, own)
    for part in range(len(above)):
        if stopped(stop):
            return
        groups = lane_numbers() + np.uint64(part * WIDTH)
        wins = view(above, WIDTH)[part]
        if has_ties:
            _walk_with_ties(labels, own, groups, wins, view(tied, WIDTH)[part], view(starts, WIDTH)[part])
        else:
            _walk(labels, groups, wins)


@inline
def of_pair(sums: Array, own: np.uint64, other: np.uint64) -> Lanes:
    """The entry of one of the walks' sums for the group `own` against the group `other`."""
    return sums[other // np.uint64(WIDTH), own, other % np.uint64(WIDTH)]


@kernel
def of_pairs(
    labels: Ints2,
    sizes: Floats2,
    first: Ints1,
    second: Ints1,
    excess: OutFloats2,
    sd: OutFloats2,
    ties: OutFloats2,
    stop: Flags1,
) -> None:
    """The first group's rank sum less its mean, its standard deviation, and its ties as in `tied_ranks.py`."""
    k = sizes.shape[1]
    parts = -(-k // WIDTH)
    sums = np.empty((3, parts, k + 1, WIDTH))
    above, tied, starts = sums[0], sums[1], sums[2].view(np.uint64)
    state = np.zeros((3, k + 1), np.int64)
    own = np.empty((labels.shape[1], 2))
    for table in range(len(labels)):
        has_ties = 0
        for label in labels[table]:
            has_ties |= label & 1
        sums.reshape(-1)[: sums.size if has_ties else above.size] = 0.0
        walk_table(labels[table], has_ties, (above, tied, starts), state, own, stop)
        counts = sizes[min(table, len(sizes) - 1)]
        for h in range(len(first)):
            i, j = np.uint64(first[h]), np.uint64(second[h])
            ranked = counts[i] + counts[j]
            cubes = 3 * (of_pair(tied, i, j) + of_pair(tied, j, i)) if has_ties else 0.0
            spread = ranked + 1
            ties[table, h] = UNTIED
            if cubes:
                spread = max(spread - cubes / (ranked * (ranked - 1)), 0.0)
                ties[table, h] = TOO_MANY
                if ranked <= MOST_RANKED:
                    pattern = of_pair(starts, i, j) | of_pair(starts, j, i) | _ONE << np.uint64(ranked)
                    ties[table, h] = GROUP_SIZES * float(pattern) + counts[i]
            excess[table, h] = (of_pair(above, i, j) - of_pair(above, j, i)) / 2
            sd[table, h] = math.sqrt(counts[i] * counts[j] * spread * (1 / 12))
