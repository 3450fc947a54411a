"""Moves numbers between arrays and lanes, where each lane has a problem of its own: a split or a data set."""

import numpy as np

from ..jit import inline
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, lane, lane_numbers, with_lane


@inline
def problems_from(first: int, count: int) -> Lanes:
    """The numbers of WIDTH of the `count` problems. The last fills any spare lanes."""
    return min(lane_numbers() + first, count - 1)


@inline
def sizes_of(sizes: Array, splits: Lanes, like: Lanes) -> Lanes:
    """The size of each lane's split, as a vector of floats `like` the given one."""
    for slot in range(WIDTH):
        like = with_lane(like, slot, float(sizes[lane(splits, slot)]))
    return like


@inline
def at_place(values: Array, rows: Array, splits: Lanes, place: int, like: Lanes) -> Lanes:
    """The value of the row at this place of each lane's split. `rows` is (splits, places)."""
    for slot in range(WIDTH):
        like = with_lane(like, slot, values[rows[lane(splits, slot), np.uint64(place)]])
    return like


@inline
def in_column(values: Array, rows: Lanes, column: int, like: Lanes) -> Lanes:
    """The entry in this column of each lane's row."""
    for slot in range(WIDTH):
        like = with_lane(like, slot, values[lane(rows, slot), np.uint64(column)])
    return like


@inline
def put(vector: Lanes, rows: Lanes, column: int, out: Array) -> None:
    """The inverse of `in_column`."""
    for slot in range(WIDTH):
        out[lane(rows, slot), column] = lane(vector, slot)
