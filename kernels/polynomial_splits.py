"""Test errors of polynomials of every degree on many splits, one split in each lane.

Polynomials orthogonal on the training points obey p_(k+1) = (x - a_k) p_k - b_k p_(k-1) (Forsythe 1957),
so each further degree costs one pass over the points. The recurrence can lose orthogonality, as when one x
is far from the rest. Such splits are reported, for `polynomial.py` to redo.
"""

from typing import NamedTuple

import numpy as np

from .jit import helper, inline, kernel
from .lanes import WIDTH, full, lane, sqrt, view, where
from .polynomial import ROUNDING
from .signatures import Array, Floats1, Ints1, Lanes, OutFlags1, OutFloats2, Rows2

MSE, RMSE, MAE = range(3)

_MOST_COSINE = 1e-12  # between polynomials that should be orthogonal
_LEAST_RATIO = 1e-5  # of successive squared norms; under it the next polynomial is mostly rounding

# What is kept for each point. The two latest polynomials take turns in the last two places.
_X, _RESIDUAL, _EVEN, _ODD = range(4)


class Units(NamedTuple):
    """Brings each lane's training x and y within [-1, 1]."""

    x_origin: Lanes
    x_factor: Lanes
    y_origin: Lanes
    y_factor: Lanes


@helper
def _gather(x: Array, y: Array, rows: Array, sizes: Array, first: int, points: Array) -> None:
    """Lay WIDTH splits across the lanes. Padding has p_0 = 0, and so adds nothing to any sum."""
    for slot in range(WIDTH):
        split = min(first + slot, len(rows) - 1)
        for i in range(len(points)):
            row = rows[split, i]
            points[i, _X, slot], points[i, _RESIDUAL, slot] = x[row], y[row]
        points[0, _ODD, slot] = sizes[split]


@inline
def _units(train: Array) -> Units:
    x_origin, y_origin = train[0, _X], train[0, _RESIDUAL]
    x_reach = y_reach = full(train, 1e-300)
    for i in range(len(train)):
        x_reach = max(x_reach, abs(train[i, _X] - x_origin))
        y_reach = max(y_reach, abs(train[i, _RESIDUAL] - y_origin))
    return Units(x_origin, 1 / x_reach, y_origin, 1 / y_reach)


@inline
def _start(points: Array, units: Units) -> tuple[Lanes, Lanes, Lanes]:
    """Rescale and set p_0. Returns the sums of 1, x and y."""
    size, sum_x, sum_y = points[0, _ODD], full(points, 0.0), full(points, 0.0)
    for i in range(len(points)):
        present = where(size > i, 1.0, 0.0)
        x = points[i, _X] = (points[i, _X] - units.x_origin) * units.x_factor * present
        y = points[i, _RESIDUAL] = (points[i, _RESIDUAL] - units.y_origin) * units.y_factor * present
        points[i, _EVEN], points[i, _ODD] = present, full(points, 0.0)
        sum_x, sum_y = sum_x + x, sum_y + y
    return size, sum_x, sum_y


@inline
def _advance(points: Array, i: int, degree: int, a: Lanes, b: Lanes, share: Lanes) -> tuple[Lanes, Lanes]:
    """At one point, take `share` of p_degree off the residual and step the recurrence. Returns both."""
    now, other = _EVEN + (degree & 1), _ODD - (degree & 1)
    residual = points[i, _RESIDUAL] - share * points[i, now]
    following = (points[i, _X] - a) * points[i, now] - b * points[i, other]
    points[i, _RESIDUAL], points[i, other] = residual, following
    return residual, following


@inline
def _stayed_orthogonal(train: Array, degree: int, size: Lanes, norm: Lanes) -> Lanes:
    """Whether p_degree is orthogonal to 1 and x. A loss grows with the degree, so the last one shows it."""
    with_one = with_x = full(train, 0.0)
    for i in range(len(train)):
        last = train[i, _EVEN + (degree & 1)]
        with_one, with_x = with_one + last, with_x + last * train[i, _X]
    return with_one * with_one + with_x * with_x * (1.0 if degree > 1 else 0.0) <= _MOST_COSINE**2 * size * norm


@kernel
def cross_validate(
    x: Floats1,
    y: Floats1,
    train_rows: Rows2,
    train_sizes: Ints1,
    test_rows: Rows2,
    test_sizes: Ints1,
    degrees: Ints1,
    loss: int,
    out: OutFloats2,
    doubtful: OutFlags1,
) -> None:
    """The test `loss` of each of the ascending `degrees`, shaped (splits, degrees)."""
    train_points, test_points = (np.empty((train_rows.shape[1], 4, WIDTH)), np.empty((test_rows.shape[1], 4, WIDTH)))
    train, test = view(train_points, WIDTH), view(test_points, WIDTH)
    zero = full(train, 0.0)
    for first in range(0, len(out), WIDTH):
        _gather(x, y, train_rows, train_sizes, first, train_points)
        _gather(x, y, test_rows, test_sizes, first, test_points)
        units, filled = _units(train), min(WIDTH, len(out) - first)
        size, moment, projection = _start(train, units)
        test_size = _start(test, units)[0]
        noise = ROUNDING * (1 + abs(units.y_origin) * units.y_factor)
        norm, b, sound, model = size, zero, size > 0, 0
        for degree in range(degrees[-1] + 1):
            a, share, total = moment / norm, projection / norm, zero
            for i in range(len(test)):
                residual = _advance(test, i, degree, a, b, share)[0]
                total += abs(residual) if loss == MAE else residual * residual
            if degree == degrees[model]:
                error = total / test_size if loss == MAE else sqrt(total / test_size)
                error = where(error < noise, 0.0, error) / units.y_factor
                for slot in range(filled):
                    out[first + slot, model] = lane(error * error if loss == MSE else error, slot)
                sound &= total < np.inf
                model += 1
            if degree < degrees[-1]:
                earlier_norm, norm, moment, projection = norm, zero, zero, zero
                for i in range(len(train)):
                    residual, following = _advance(train, i, degree, a, b, share)
                    square = following * following
                    norm, moment = norm + square, moment + square * train[i, _X]
                    projection += residual * following
                b = norm / earlier_norm
                sound &= b > _LEAST_RATIO
        if degrees[-1] > 0:
            sound &= _stayed_orthogonal(train, degrees[-1], size, norm)
        for slot in range(filled):
            doubtful[first + slot] = not lane(sound, slot)
