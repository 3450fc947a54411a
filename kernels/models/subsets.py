"""Least squares on many subsets of the columns of a table, one split in each lane. The table's last column is y.

Reflections reduce each side of a split to a triangle with the same inner products, so a subset's cost does not depend
on the rows. The subsets form a tree, in which a child has one more column than its parent. A step down the tree is
one step of modified Gram-Schmidt. The test side is passive: it undergoes each column operation, and enters no inner
product.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Flags1, Floats2, Ints1, Ints2, Lanes, OutFlags2, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, full, lane, sqrt, view, where, with_lane
from ..simd.tiles import new_lanes, new_table
from ..stopping import stopped
from .problems import in_column, problems_from, put, sizes_of

# A step adds a column to the latest subset of one depth less. It may reach a model (else -1), and may have children.
DEPTH, COLUMN, MODEL, BRANCHES = range(4)

DEPENDENT = 1e-22  # a column that keeps less of its squared length depends on the earlier ones, as in least_squares.py
_BLOCK = 24  # rows that are reflected at once; the short sums of successive columns then overlap in the processor


class _Room(NamedTuple):
    """Work space for reducing the sides of a split. Each array has an entry for each column."""

    origin: Array  # from which the rows are measured
    row: Array
    floors: Array  # those of `take_step`
    block: Array  # (columns, _BLOCK)


@helper
def _new_room(columns: int) -> _Room:
    return _Room(new_lanes(columns), new_lanes(columns), new_lanes(columns), new_table(columns, _BLOCK))


@inline
def dot(left: Array, right: Array, rows: int) -> Lanes:
    total = full(left, 0.0)
    for i in range(rows):
        total += left[i] * right[i]
    return total


@inline
def take_step(work: Array, step: Array, rows: int, floors: Array) -> Lanes:
    """Project a column out of y and of the later ones. Returns 1 over its squared length, or 0 if it adds nothing.

    `work` is (depths, columns, length), and the first `rows` along its last axis are the active ones.
    """
    parent, child, column = work[step[DEPTH] - 1], work[step[DEPTH]], step[COLUMN]
    direction = parent[column]
    square = dot(direction, direction, rows)
    inverse = where(square > floors[column], 1 / square, 0.0)
    for later in range(column + 1 if step[BRANCHES] else len(parent) - 1, len(parent)):
        before, after = parent[later], child[later]
        projection = dot(direction, before, rows) * inverse
        for i in range(len(direction)):
            after[i] = before[i] - projection * direction[i]
    return inverse


@inline
def _gather(table: Array, rows: Array, splits: Lanes, place: int, out: Array) -> None:
    """Each lane's row at this place of its split."""
    numbers = splits
    for slot in range(WIDTH):
        numbers = with_lane(numbers, slot, np.uint64(rows[lane(splits, slot), np.uint64(place)]))
    for column in range(table.shape[1]):
        out[column] = in_column(table, numbers, column, full(out, 0.0))


@inline
def _reflect(block: Array, rows: int, triangle: Array) -> None:
    """Absorb the block's first rows. Both are stored by columns, and the diagonal stays non-negative."""
    for k in range(len(block)):
        own = block[k]
        square = dot(own, own, rows)
        length = sqrt(triangle[k, k] * triangle[k, k] + square)
        head = triangle[k, k] + length
        adds = square > 1e-280  # so that padding changes no bit
        inverse = where(adds, 1 / (length * head), 0.0)
        triangle[k, k] = where(adds, length, triangle[k, k])
        for later in range(k + 1, len(block)):
            other = block[later]
            factor = (head * triangle[later, k] + dot(own, other, rows)) * inverse
            triangle[later, k] = where(adds, factor * head - triangle[later, k], triangle[later, k])
            for i in range(rows):
                other[i] -= factor * own[i]


@inline
def _reduce(table: Array, rows: Array, sizes: Array, splits: Lanes, room: _Room, triangle: Array, stop: Array) -> Lanes:
    """Reduce one side of the lanes' splits, less the origin, to a triangle. Returns that side's size."""
    origin, row, _, block = room
    zero = full(block, 0.0)
    size = sizes_of(sizes, splits, zero)
    for column in range(len(block)):
        for i in range(len(block)):
            triangle[column, i] = zero
    for start in range(0, rows.shape[1], _BLOCK):
        if stopped(stop):
            break
        count = min(_BLOCK, rows.shape[1] - start)
        for i in range(count):
            _gather(table, rows, splits, start + i, row)
            for column in range(len(block)):
                block[column, i] = where(size > start + i, row[column] - origin[column], 0.0)
        _reflect(block, count, triangle)
    return size


@inline
def _train(
    table: Array, train: Array, sizes: Array, splits: Lanes, constant: bool, room: _Room, root: Array, stop: Array
) -> None:
    """Fill the active rows of the tree's root, and the room's origin and floors.

    If the first column is a constant, the others are measured from the first training row, so that an offset costs no
    digits.
    """
    columns = table.shape[1]
    _gather(table, train, splits, 0, room.origin)
    for column in range(1 if constant else columns):
        room.origin[column] = full(room.origin, 0.0)
    _reduce(table, train, sizes, splits, room, root, stop)
    for column in range(columns):
        room.floors[column] = DEPENDENT * dot(root[column], root[column], columns)


@kernel
def cross_validate(
    table: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    test_sizes: Ints1,
    steps: Ints2,
    constant: bool,
    out: OutFloats2,
    deficient: OutFlags2,
    stop: Flags1,
) -> None:
    """Each model's mean squared test error, and whether a column added nothing to it: both (splits, models)."""
    columns = table.shape[1]
    depths = steps[:, DEPTH].max() + 1
    work = view(np.empty((depths, columns, 2 * columns, WIDTH)), WIDTH)
    room = _new_room(columns)
    tested = new_table(columns, columns)
    dropped = view(np.zeros((depths, WIDTH)), WIDTH)
    for first in range(0, len(out), WIDTH):
        splits = problems_from(first, len(out))
        _train(table, train, train_sizes, splits, constant, room, work[0], stop)
        size = _reduce(table, test, test_sizes, splits, room, tested, stop)
        for column in range(columns):
            for i in range(columns):
                work[0, column, columns + i] = tested[column, i]
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            inverse = take_step(work, steps[number], columns, room.floors)
            dropped[depth] = where(inverse > 0, dropped[depth - 1], 1.0)
            if model >= 0:
                errors = work[depth, columns - 1][columns:]
                put(dot(errors, errors, columns) / size, splits, model, out)
                put(dropped[depth] > 0, splits, model, deficient)


@kernel
def fit_splits(
    table: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    steps: Ints2,
    constant: bool,
    out: OutFloats3,
    deficient: OutFlags2,
    stop: Flags1,
) -> None:
    """The weights, (splits, models, columns but y), for the origin of `_train`. The passive rows are unit vectors."""
    columns = table.shape[1]
    depths = steps[:, DEPTH].max() + 1
    work = view(np.zeros((depths, columns, 2 * columns - 1, WIDTH)), WIDTH)
    room = _new_room(columns)
    dropped = view(np.zeros((depths, WIDTH)), WIDTH)
    for column in range(columns - 1):
        work[0, column, columns + column] = full(work, -1.0)
    for first in range(0, len(out), WIDTH):
        splits = problems_from(first, len(out))
        _train(table, train, train_sizes, splits, constant, room, work[0], stop)
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            inverse = take_step(work, steps[number], columns, room.floors)
            dropped[depth] = where(inverse > 0, dropped[depth - 1], 1.0)
            if model < 0:
                continue
            put(dropped[depth] > 0, splits, model, deficient)
            for slot in range(WIDTH):
                for column in range(columns - 1):
                    out[lane(splits, slot), model, column] = lane(work[depth, columns - 1, columns + column], slot)
