"""Assignments of rows to groups of given sizes. An assignment lists the rows, group by group."""

import numpy as np

from ..jit import helper
from ..random.streams import child, next_below, open_stream
from ..signatures import Array


@helper
def shuffled(rows: Array, sizes: Array, key: int, first: int, out: Array) -> None:
    """Random assignments from number `first` on, by Fisher and Yates' shuffle. The last group gets what is left."""
    for at in range(len(out)):
        stream = open_stream(child(key, np.uint64(first + at)))
        for i in range(len(rows)):
            out[at, i] = rows[i]
        for i in range(len(rows) - sizes[-1]):
            step, stream = next_below(stream, len(rows) - i)
            other = np.uint64(i) + step
            out[at, i], out[at, other] = out[at, other], out[at, i]


@helper
def enumerated(rows: Array, sizes: Array, total: int, first: int, out: Array) -> None:
    """Assignments from number `first` on, of the `total` that exist, in lexicographic order of the rows' groups."""
    places, left = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    for at in range(len(out)):
        start = 0
        for group, size in enumerate(sizes):
            places[group], left[group] = start, size
            start += size
        number = first + at
        ways = total
        for i, row in enumerate(rows):
            for group in range(len(sizes)):
                ways_in_group = ways * left[group] // (len(rows) - i)
                if number < ways_in_group:
                    out[at, places[group]] = row
                    places[group] += 1
                    left[group] -= 1
                    ways = ways_in_group
                    break
                number -= ways_in_group
