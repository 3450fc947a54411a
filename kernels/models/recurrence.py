"""Least-squares polynomials of every degree at once, with a set of training points in each lane.

Polynomials orthogonal on the points obey a three-term recurrence (Forsythe 1957), so each further degree costs one pass
over them. They are scaled so that p_(k+1) = (slope_k x + offset_k) p_k - p_(k-1), which is two fused operations. The
recurrence can lose orthogonality, as when one x is far from the rest, so it carries an estimate of its own error.
"""

import numpy as np

from ..jit import inline
from ..signatures import Array, Lanes
from ..simd.lanes import full, sqrt, where
from ..stopping import stopped
from .problems import in_column

_LEAST_RATIO = 1e-5  # of successive monic squared norms on [-1, 1]; under it a polynomial is mostly rounding

# What is kept for each training point. The two latest polynomials take turns in the last two places.
POINT_FIELDS = 4
X, Y, _EVEN, _ODD = range(POINT_FIELDS)
# What is kept for each degree. The TOTAL is the caller's, to sum that degree's losses in.
TERM_FIELDS = 6
_SLOPE, _OFFSET, COEFFICIENT, NORM, FITTED_SS, TOTAL = range(TERM_FIELDS)


@inline
def load_points(x: Array, y: Array, sets: Lanes, points: Array) -> tuple[Lanes, Lanes]:
    """Fill `points` from each lane's data set. Returns the first point, from which all are measured."""
    zero = full(points, 0.0)
    x_origin, y_origin = in_column(x, sets, 0, zero), in_column(y, sets, 0, zero)
    for i in range(len(points)):
        points[i, X], points[i, Y] = in_column(x, sets, i, zero) - x_origin, in_column(y, sets, i, zero) - y_origin
    return x_origin, y_origin


@inline
def following(terms: Array, degree: int, x: Lanes, now: Lanes, before: Lanes) -> Lanes:
    """The polynomial after that of `degree` at x, from its value `now` and that of the one `before`."""
    return (terms[degree, _SLOPE] * x + terms[degree, _OFFSET]) * now - before


@inline
def find_recurrence(points: Array, size: Lanes, terms: Array, stop: Array) -> tuple[Lanes, Lanes]:
    """Find the recurrence, and each polynomial's coefficient. Returns the fit's likely error, and the largest |y|."""
    moment = projection = x_largest = y_largest = position = zero = full(size, 0.0)
    for i in range(len(points)):
        present = where(position < size, 1.0, 0.0)  # padding has p_0 = 0, so adds nothing
        position += 1
        x, y = points[i, X], points[i, Y]
        points[i, _EVEN], points[i, _ODD] = present, zero
        moment += present * x
        projection += present * y
        x_largest, y_largest = max(x_largest, abs(x)), max(y_largest, abs(y))
    norm = size
    slope = 2 / x_largest
    highest = len(terms) - 1
    reliable = y_largest > 1e-140  # else the squared residuals would underflow
    for degree in range(highest + 1):
        offset = -slope * moment / norm
        terms[degree, _SLOPE], terms[degree, _OFFSET] = slope, offset
        terms[degree, COEFFICIENT] = projection / norm
        terms[degree, NORM] = norm
        terms[degree, FITTED_SS] = terms[degree, COEFFICIENT] * projection
        if degree == highest or stopped(stop):
            break
        earlier_norm = norm
        norm = moment = projection = zero
        now, other = _EVEN + (degree & 1), _ODD - (degree & 1)
        for i in range(len(points)):
            x = points[i, X]
            value = points[i, other] = (slope * x + offset) * points[i, now] - points[i, other]
            square = value * value
            norm += square
            moment += square * x
            projection += value * points[i, Y]
        reliable &= norm > _LEAST_RATIO * (slope * x_largest) * (slope * x_largest) * earlier_norm
        slope *= earlier_norm / norm
    # A loss of orthogonality grows with the degree, so the last polynomial shows it, against 1 or against x.
    with_one = with_x = zero
    if highest > 0:
        for i in range(len(points)):
            last = points[i, _EVEN + (highest & 1)]
            with_one += last
            with_x += last * points[i, X]
    overlap = abs(with_one) + abs(with_x) / x_largest if highest > 1 else abs(with_one)
    cosine = overlap / sqrt(size * norm)
    return where(reliable, (cosine + 2.0**-52) * y_largest, np.inf), y_largest
