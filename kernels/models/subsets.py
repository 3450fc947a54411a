"""Least squares on many subsets of the columns of a table, one split in each lane. The table's last column is y.

Reflections reduce each side of a split to a triangle with the same inner products, so a subset's cost does not depend
on the rows. The subsets form a tree, in which a child has one more column than its parent. A step down the tree is
one step of modified Gram-Schmidt. The test side is passive: it undergoes each column operation, and enters no inner
product.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats2, Ints1, Ints2, Lanes, OutFlags2, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, full, lane, lane_numbers, sqrt, view, where, with_lane
from ..stopping import stopped

# A step adds a column to the latest subset of one depth less. It may reach a model (else -1), and may have children.
DEPTH, COLUMN, MODEL, BRANCHES = range(4)

DEPENDENT = 1e-22  # a column that keeps less of its squared length depends on the earlier ones, as in least_squares.py
_BLOCK = 24  # rows that are reflected at once; the short sums of successive columns then overlap in the processor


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
        vector = full(out, 0.0)
        for slot in range(WIDTH):
            vector = with_lane(vector, slot, table[lane(numbers, slot), column])
        out[column] = vector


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
def _reduce(
    table: Array, rows: Array, sizes: Array, splits: Lanes, lines: Array, block: Array, triangle: Array, stop: Array
) -> Lanes:
    """One side of the lanes' splits as a triangle, less the origin in `lines[0]`. Returns that side's size."""
    size = zero = full(block, 0.0)
    origin, row = lines[0], lines[1]
    for slot in range(WIDTH):
        size = with_lane(size, slot, float(sizes[lane(splits, slot)]))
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
    table: Array, train: Array, sizes: Array, splits: Lanes, constant: bool, lines: Array, block: Array, root: Array,
    stop: Array,
) -> None:  # fmt: skip
    """Fill the active rows of the tree's root, the origin in `lines[0]`, and the floors of `take_step` in `lines[2]`.

    If the first column is a constant, the others are measured from the first training row, so that an offset costs no
    digits.
    """
    _gather(table, train, splits, 0, lines[0])
    for column in range(1 if constant else len(block)):
        lines[0, column] = full(lines, 0.0)
    _reduce(table, train, sizes, splits, lines, block, root, stop)
    for column in range(len(block)):
        lines[2, column] = DEPENDENT * dot(root[column], root[column], len(block))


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
    columns, depths = table.shape[1], steps[:, DEPTH].max() + 1
    work = view(np.empty((depths, columns, 2 * columns, WIDTH)), WIDTH)
    block = view(np.empty((columns, _BLOCK, WIDTH)), WIDTH)
    tested = view(np.empty((columns, columns, WIDTH)), WIDTH)
    lines = view(np.empty((3, columns, WIDTH)), WIDTH)
    dropped = view(np.zeros((depths, WIDTH)), WIDTH)
    for first in range(0, len(out), WIDTH):
        splits = min(lane_numbers() + first, len(out) - 1)
        _train(table, train, train_sizes, splits, constant, lines, block, work[0], stop)
        size = _reduce(table, test, test_sizes, splits, lines, block, tested, stop)
        for column in range(columns):
            for i in range(columns):
                work[0, column, columns + i] = tested[column, i]
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            inverse = take_step(work, steps[number], columns, lines[2])
            dropped[depth] = where(inverse > 0, dropped[depth - 1], 1.0)
            if model >= 0:
                errors = work[depth, columns - 1][columns:]
                mean, lacking = dot(errors, errors, columns) / size, dropped[depth]
                for slot in range(WIDTH):
                    out[lane(splits, slot), model] = lane(mean, slot)
                    deficient[lane(splits, slot), model] = lane(lacking, slot) > 0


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
    columns, depths = table.shape[1], steps[:, DEPTH].max() + 1
    work = view(np.zeros((depths, columns, 2 * columns - 1, WIDTH)), WIDTH)
    block = view(np.empty((columns, _BLOCK, WIDTH)), WIDTH)
    lines = view(np.empty((3, columns, WIDTH)), WIDTH)
    dropped = view(np.zeros((depths, WIDTH)), WIDTH)
    for column in range(columns - 1):
        work[0, column, columns + column] = full(work, -1.0)
    for first in range(0, len(out), WIDTH):
        splits = min(lane_numbers() + first, len(out) - 1)
        _train(table, train, train_sizes, splits, constant, lines, block, work[0], stop)
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            inverse = take_step(work, steps[number], columns, lines[2])
            dropped[depth] = where(inverse > 0, dropped[depth - 1], 1.0)
            for slot in range(WIDTH if model >= 0 else 0):
                deficient[lane(splits, slot), model] = lane(dropped[depth], slot) > 0
                for column in range(columns - 1):
                    out[lane(splits, slot), model, column] = lane(work[depth, columns - 1, columns + column], slot)
