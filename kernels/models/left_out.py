"""Leave-one-out errors of least squares, e / (1 - h) for residuals e and leverages h, one data set in each lane.

Each kernel gives the errors' squares or magnitudes: (data sets, models, rows), or their means where the last axis has
length 1. Rows on which the formula would lose its digits are reported as doubtful, for the caller to refit.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats1, Floats2, Floats3, Ints1, Ints2, Lanes, OutFlags2, OutFloats3
from ..simd.lanes import WIDTH, any_lane, full, lane, sqrt, view, where
from ..simd.tiles import new_table
from ..stopping import stopped
from .polynomial_splits import TOLERANCE
from .problems import in_column, problems_from
from .recurrence import (
    COEFFICIENT,
    NORM,
    POINT_FIELDS,
    TERM_FIELDS,
    TOTAL,
    X,
    Y,
    find_recurrence,
    following,
    load_points,
)
from .subsets import COLUMN, DEPTH, MODEL, dot, take_step

LEAST_FREEDOM = 1e-5  # of 1 - h
NEARLY_EXACT = 1e-16  # a fit that leaves less of y's squared length, or a column that keeps less of its own
_WIDE = 2 * WIDTH  # two registers, since the sums over the rows wait for each other


@inline
def _put(vector: Lanes, sets: Lanes, model: int, i: int, out: Array) -> None:
    for slot in range(WIDTH):
        out[lane(sets, slot), np.uint64(model), np.uint64(i)] = lane(vector, slot)


@inline
def _doubt(mask: Lanes, sets: Lanes, start: int, end: int, doubtful: Array) -> None:
    """Mark the rows `start` to `end` - 1 as doubtful, in the data sets where the mask holds."""
    if any_lane(mask):
        for slot in range(WIDTH):
            if lane(mask, slot):
                for i in range(start, end):
                    doubtful[lane(sets, slot), i] = True


@kernel
def of_polynomials(
    x: Floats2, y: Floats2, degrees: Ints1, squared: bool, out: OutFloats3, doubtful: OutFlags2, stop: Flags1
) -> None:
    """The errors of polynomials in x, by `recurrence.py`. `doubtful`, (data sets, rows), comes cleared."""
    n = x.shape[1]
    by_row = out.shape[2] > 1
    points = new_table(n, POINT_FIELDS)
    terms = new_table(degrees[-1] + 1, TERM_FIELDS)
    inverse_norms, losses = new_table(2, len(terms))
    zero = full(points, 0.0)
    for first in range(0, len(x), WIDTH):
        sets = problems_from(first, len(x))
        load_points(x, y, sets, points)
        uncertainty, _ = find_recurrence(points, zero + n, terms, stop)
        if stopped(stop):
            return
        for degree in range(len(terms)):
            inverse_norms[degree] = 1 / terms[degree, NORM]
            terms[degree, TOTAL] = zero
        squares = zero
        for i in range(n):
            residual = points[i, Y]
            freedom = zero + 1
            now, before = zero + 1, zero
            for degree in range(len(terms)):
                residual -= terms[degree, COEFFICIENT] * now
                freedom -= now * now * inverse_norms[degree]
                error = residual / freedom
                losses[degree] = error * error if squared else abs(error)
                terms[degree, TOTAL] += losses[degree]
                now, before = following(terms, degree, points[i, X], now, before), now
            squares += residual * residual
            _doubt(~(freedom > LEAST_FREEDOM), sets, i, i + 1, doubtful)
            if by_row:
                for model in range(len(degrees)):
                    _put(losses[degrees[model]], sets, model, i, out)
        _doubt(~((uncertainty < TOLERANCE * sqrt(squares / n)) & (squares < 1e280)), sets, 0, n, doubtful)
        if not by_row:
            for model in range(len(degrees)):
                _put(terms[degrees[model], TOTAL] / n, sets, model, 0, out)


@kernel
def of_subsets(
    tables: Floats3, steps: Ints2, constant: bool, squared: bool, out: OutFloats3, doubtful: OutFlags2, stop: Flags1
) -> None:
    """The errors of the subsets in the tree of `subsets.py`.

    `tables` is (data sets, rows, columns), and `doubtful` comes cleared.
    """
    count, n, columns = tables.shape
    flat = tables.reshape(count, -1)
    by_row = out.shape[2] > 1
    work = view(np.empty((steps[:, DEPTH].max() + 1, columns, n, WIDTH)), WIDTH)
    freedoms = view(np.ones((len(work), n, WIDTH)), WIDTH)
    floors = view(np.empty((columns, WIDTH)), WIDTH)
    zero = full(work, 0.0)
    for first in range(0, count, WIDTH):
        sets = problems_from(first, count)
        for column in range(columns):
            origin = in_column(flat, sets, column, zero) if constant and column else zero
            for i in range(n):
                work[0, column, i] = in_column(flat, sets, i * columns + column, zero) - origin
            floors[column] = NEARLY_EXACT * dot(work[0, column], work[0, column], n)
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            inverse = take_step(work, steps[number], n, floors)
            direction, residuals = work[depth - 1, steps[number, COLUMN]], work[depth, columns - 1]
            before, after = freedoms[depth - 1], freedoms[depth]
            total = squares = zero
            for i in range(n):
                freedom = after[i] = before[i] - direction[i] * direction[i] * inverse
                error = residuals[i] / freedom
                loss = error * error if squared else abs(error)
                total += loss
                squares += residuals[i] * residuals[i]
                _doubt(~(freedom > LEAST_FREEDOM), sets, i, i + 1, doubtful)
                if by_row and model >= 0:
                    _put(loss, sets, model, i, out)
            _doubt(where(inverse > 0, squares, 0.0) <= floors[columns - 1], sets, 0, n, doubtful)
            if model >= 0 and not by_row:
                _put(total / n, sets, model, 0, out)


@kernel
def on_one_design(
    responses: Floats2,
    steps: Ints2,
    directions: Floats2,
    inflations: Floats2,
    true_projections: Floats1,
    squared: bool,
    means: OutFloats3,
    by_row: OutFloats3,
    stop: Flags1,
) -> None:
    """As `of_subsets`, for data sets that share X.

    They then share each step's unit vector in `directions`, and its 1 / (1 - h) in `inflations`: both (steps, rows).
    `means` is (3, models, data sets): of the losses, of the squared residuals, and of the fit's squared distance from
    the truth's projection. `by_row` has no rows if the losses themselves are not wanted.
    """
    count, n = responses.shape
    depths = steps[:, DEPTH].max() + 1
    space = np.zeros((depths, n, _WIDE))
    sums = np.empty((3 + n, _WIDE))  # the three means, and then each row's loss
    residuals, lines = view(space, _WIDE), view(sums, _WIDE)
    distances = view(np.zeros((depths, _WIDE)), _WIDE)
    zero = full(residuals, 0.0)
    for first in range(0, count, _WIDE):
        used = min(_WIDE, count - first)
        for slot in range(used):
            for i in range(n):
                space[0, i, slot] = responses[np.uint64(first + slot), i]
        for number in range(len(steps)):
            if stopped(stop):
                return
            depth, model = steps[number, DEPTH], steps[number, MODEL]
            before, after, direction = residuals[depth - 1], residuals[depth], directions[number]
            projection = total = squares = zero
            for i in range(n):
                projection += before[i] * direction[i]
            for i in range(n):
                residual = after[i] = before[i] - projection * direction[i]
                error = residual * inflations[number, i]
                loss = error * error if squared else abs(error)
                total += loss
                squares += residual * residual
                if by_row.shape[2]:
                    lines[np.uint64(3 + i)] = loss
            miss = projection - true_projections[number]
            distances[depth] = distances[depth - 1] + miss * miss
            if model < 0:
                continue
            lines[0], lines[1], lines[2] = total / n, squares / n, distances[depth] / n
            for kind in range(3):
                target = means[kind, model][first:]
                for slot in range(used):
                    target[slot] = sums[kind, slot]
            if not by_row.shape[2]:
                continue
            for slot in range(used):
                target = by_row[first + slot, model]
                for i in range(n):
                    target[i] = sums[np.uint64(3 + i), slot]
