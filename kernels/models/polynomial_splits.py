"""Test errors of polynomials of every degree on many splits, one split in each lane, by `recurrence.py`.

Splits on which the recurrence is in doubt are reported, for `newton_splits.py` to redo.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats1, Ints1, Lanes, OutFlags1, OutFloats2, Rows2
from ..simd.lanes import WIDTH, fold, full, join, lane, sqrt, where
from ..simd.tiles import new_table
from ..stopping import stopped
from .problems import at_place, problems_from, put, sizes_of
from .recurrence import COEFFICIENT, FITTED_SS, POINT_FIELDS, TERM_FIELDS, TOTAL, X, Y, find_recurrence, following

MSE, RMSE, MAE = range(3)

TOLERANCE = 3e-11  # for the estimated relative error of a loss


@inline
def _test(x: Lanes, y: Lanes, present: Lanes, absolute: bool, terms: Array) -> None:
    """Add the squares or magnitudes of some points' residuals to every degree's total."""
    residual = y * present
    now, before = present, full(present, 0.0)
    for degree in range(len(terms)):
        residual -= terms[degree, COEFFICIENT] * now
        if absolute:
            terms[degree, TOTAL] = fold(terms[degree, TOTAL], abs(residual), 1.0)
        else:
            terms[degree, TOTAL] = fold(terms[degree, TOTAL], residual, residual)
        now, before = following(terms, degree, x, now, before), now


@kernel
def cross_validate(
    x: Floats1,
    y: Floats1,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    test_sizes: Ints1,
    degrees: Ints1,
    loss: int,
    out: OutFloats2,
    doubtful: OutFlags1,
    stop: Flags1,
) -> None:
    """The test `loss` of each of the ascending `degrees`, shaped (splits, degrees)."""
    points = new_table(train.shape[1], POINT_FIELDS)
    terms = new_table(degrees[-1] + 1, TERM_FIELDS)
    zero = full(points, 0.0)
    for first in range(0, len(out), WIDTH):
        splits = problems_from(first, len(out))
        x_origin, y_origin = at_place(x, train, splits, 0, zero), at_place(y, train, splits, 0, zero)
        for i in range(len(points)):
            points[i, X] = at_place(x, train, splits, i, zero) - x_origin
            points[i, Y] = at_place(y, train, splits, i, zero) - y_origin
        train_size = sizes_of(train_sizes, splits, zero)
        uncertainty, y_largest = find_recurrence(points, train_size, terms, stop)
        if stopped(stop):
            return
        for degree in range(len(terms)):
            terms[degree, TOTAL] = zero
        size = sizes_of(test_sizes, splits, zero)
        for i in range(0, test.shape[1], 2):  # two points at once fill the registers, and share each coefficient
            j = min(i + 1, test.shape[1] - 1)
            both_x = join(at_place(x, test, splits, i, zero), at_place(x, test, splits, j, zero)) - x_origin
            both_y = join(at_place(y, test, splits, i, zero), at_place(y, test, splits, j, zero)) - y_origin
            _test(both_x, both_y, where(join(size, size - 1) > i, 1.0, 0.0), loss == MAE, terms)
        reliable = uncertainty < np.inf
        for model in range(len(degrees)):
            mean = terms[degrees[model], TOTAL] / size
            error = mean if loss == MAE else sqrt(mean)
            # A wild extrapolation is the top term, magnified, and is only as accurate as its coefficient.
            scale = where(error < 4 * y_largest, error, sqrt(terms[degrees[model], FITTED_SS] / train_size))
            reliable &= (uncertainty < TOLERANCE * scale) & (error < np.inf)
            put(mean if loss == MSE else error, splits, model, out)
        for slot in range(WIDTH):
            doubtful[lane(splits, slot)] = not lane(reliable, slot)
