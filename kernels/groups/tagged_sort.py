"""Sorts a table's values together with their groups, with a table in each lane.

A key is a value whose lowest bits, the `tags`, have given way to the number of its group. One sort then carries both.
"""

import numpy as np

from ..jit import inline
from ..signatures import Array, Lanes
from ..simd.lanes import any_lane, full, reinterpret, where
from ..simd.sorting import sort

_FOR_ZERO = 2.0**-1000  # one key for 0 and -0, which a tag leaves a normal number


@inline
def untagged(key: Lanes, tags: np.uint64) -> Lanes:
    return reinterpret(reinterpret(key, np.uint64) & ~tags, np.float64)


@inline
def _tag(values: Array, ends: Array, tags: np.uint64, keys: Array) -> Lanes:
    """Fill `keys` from the values, whose groups stop at `ends`. Returns where that lost any bit of a value."""
    start = 0
    lost = full(values, 0.0) != 0
    for group, end in enumerate(ends):
        for i in range(np.uint64(start), np.uint64(end)):
            key = untagged(values[i] + _FOR_ZERO, tags)
            lost |= (key != values[i]) & (values[i] != 0)
            keys[i] = reinterpret(reinterpret(key, np.uint64) | group, np.float64)
        start = end
    return lost


@inline
def _count_ties(ordered: Array, tags: np.uint64) -> Lanes:
    ties = full(ordered, 0.0)
    for i in range(np.uint64(1), np.uint64(len(ordered))):
        ties = where(untagged(ordered[i], tags) == untagged(ordered[i - np.uint64(1)], tags), ties + 1, ties)
    return ties


@inline
def not_finite(values: Array) -> Lanes:
    bad = full(values, 0.0) != 0
    for i in range(len(values)):
        bad |= ~(abs(values[i]) < np.inf)
    return bad


@inline
def tags_for(groups: int) -> np.uint64:
    """The lowest bits, enough to number the groups."""
    tags = np.uint64(1)
    while tags < groups - 1:
        tags = tags << np.uint64(1) | np.uint64(1)
    return tags


@inline
def sort_tagged(table: Array, ends: Array, tags: np.uint64, network: Array, keys: Array) -> tuple[Lanes, Lanes]:
    """Order the values with their groups into `keys`. Both arrays hold whole runs, and `table` may be reordered.

    Returns the number of ties, and where a value is not finite or two differ only under the tags.
    """
    count = ends[-1]
    for i in range(count, len(keys)):
        keys[i] = table[i] = full(keys, np.inf)
    doubt = not_finite(table[:count])
    lost = _tag(table, ends, tags, keys)
    sort(keys, network)
    ties = _count_ties(keys[:count], tags)
    if any_lane(lost & (ties > 0)):
        sort(table, network)
        doubt |= ties != _count_ties(table[:count], np.uint64(0))
    return ties, doubt
