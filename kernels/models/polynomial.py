"""Least-squares polynomials that keep their digits on any x: outlying, repeated, clustered or far from 0.

The basis is Newton's, N_(k+1) = N_k (x - node_k) / scale_k, with each node the point where |N_k| is
largest (Leja's order). Its entries are products, so they are right to rounding; it is the L of a pivoted
LU of the Vandermonde matrix, so it is well conditioned; and it runs out exactly when the distinct x do.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, kernel, reduction
from ..signatures import Array, Flags1, Floats1, Floats2, Floats3, Ints1, OutFloats2, OutFloats3, OutInts1, Rows2
from ..stopping import stopped

ROUNDING = 32 * 2.0**-52  # a residual under this proportion of the largest |y| counts as 0
_NEARLY_ONE = 1 - 1e-3  # past this leverage, e / (1 - h) would lose over three digits


class Basis(NamedTuple):
    """Work space for one fit. The weighted Newton basis is `orthonormal.T @ triangle.T`."""

    orthonormal: Array  # (terms, points)
    triangle: Array  # (terms, terms), lower
    column: Array  # (points,)
    residuals: Array  # (points,), weighted
    step: Array  # (terms,)


# The rows of a fit's (3, terms) description.
NODE, INVERSE_SCALE, COEFFICIENT = range(3)


@helper
def _new_basis(terms: int, points: int) -> Basis:
    long, short = np.empty((terms + 2, points)), np.empty((terms + 1, terms))
    return Basis(long[:terms], short[:terms], long[terms], long[terms + 1], short[terms])


@reduction
def dot(left: Array, right: Array, points: int) -> float:
    total = 0.0
    for i in range(points):
        total += left[i] * right[i]
    return total


@reduction
def _project_out(basis: Basis, terms: int, vector: Array, points: int, projections: Array) -> None:
    """Modified Gram-Schmidt against the first `terms` orthonormal vectors."""
    for term in range(terms):
        direction = basis.orthonormal[term]
        projection = dot(direction, vector, points)
        projections[term] = projection
        for i in range(points):
            vector[i] -= projection * direction[i]


@helper
def _factorise(x: Array, root_weights: Array, basis: Basis, newton: Array, stop: Array) -> int:
    """Choose the nodes and orthonormalise the basis. Returns the rank."""
    points = len(x)
    column = basis.column
    for i in range(points):
        column[i] = root_weights[i]
    for term in range(newton.shape[1]):
        if stopped(stop):
            return 0
        pivot, largest = 0, 0.0
        for i in range(points):
            if abs(column[i]) > largest:
                pivot = i
                largest = abs(column[i])
        if largest < 1e-305:  # 0, or too small to invert
            return term
        node = x[pivot]
        inverse_scale = 1 / largest
        vector = basis.orthonormal[term]
        newton[NODE, term], newton[INVERSE_SCALE, term] = node, inverse_scale
        for i in range(points):
            vector[i] = column[i] * inverse_scale
            column[i] = vector[i] * (x[i] - node)
        _project_out(basis, term, vector, points, basis.triangle[term])
        length = basis.triangle[term, term] = math.sqrt(dot(vector, vector, points))
        for i in range(points):
            vector[i] *= 1 / length
    return int(newton.shape[1])


@helper
def _evaluate(newton: Array, terms: int, x: Array, out: Array) -> None:
    """The fit's first `terms` at x, by Horner's rule.

    Each step scales x first, because y / x can leave the range of a float64 where y does not.
    """
    weight_scale = newton[INVERSE_SCALE, 0] if terms else 0.0
    highest = newton[COEFFICIENT, terms - 1] * weight_scale if terms else 0.0
    for i in range(len(x)):
        out[i] = highest
    for term in range(terms - 2, -1, -1):
        node, inverse_scale = newton[NODE, term], newton[INVERSE_SCALE, term + 1]
        coefficient = newton[COEFFICIENT, term] * weight_scale
        for i in range(len(x)):
            out[i] = out[i] * ((x[i] - node) * inverse_scale) + coefficient


@helper
def _solve(x: Array, y: Array, root_weights: Array, terms: int, basis: Basis, newton: Array) -> None:
    """Fit the first `terms` basis polynomials. A second round recovers what one huge y hid in the first."""
    residuals, step = basis.residuals, basis.step
    for term in range(terms):
        newton[COEFFICIENT, term] = 0.0
    for known_terms in (0, terms):
        _evaluate(newton, known_terms, x, residuals)
        for i in range(len(x)):
            residuals[i] = root_weights[i] * (y[i] - residuals[i]) if root_weights[i] else 0.0
        _project_out(basis, terms, residuals, len(x), step)
        for term in range(terms - 1, -1, -1):
            for later in range(term + 1, terms):
                step[term] -= basis.triangle[later, term] * step[later]
            step[term] /= basis.triangle[term, term]
            newton[COEFFICIENT, term] += step[term]


@kernel
def fit(
    x: Floats2,
    y: Floats2,
    root_weights: Floats2,
    newton: OutFloats3,
    residuals: OutFloats2,
    ranks: OutInts1,
    stop: Flags1,
) -> None:
    """Fit each row. `newton` comes zeroed, shaped (fits, 3, terms); `residuals` are weighted."""
    basis = _new_basis(newton.shape[2], x.shape[1])
    for row in range(len(x)):
        ranks[row] = _factorise(x[row], root_weights[row], basis, newton[row], stop)
        _solve(x[row], y[row], root_weights[row], ranks[row], basis, newton[row])
        for i in range(x.shape[1]):
            residuals[row, i] = basis.residuals[i]


@kernel
def predict(newton: Floats3, x: Floats2, out: OutFloats2) -> None:
    for row in range(len(x)):
        _evaluate(newton[row], newton.shape[2], x[row], out[row])


@kernel
def leave_one_out(x: Floats2, y: Floats2, root_weights: Floats2, terms: int, out: OutFloats2, stop: Flags1) -> None:
    """Each y less its prediction from the other points; NaN where they cannot determine the fit."""
    points = x.shape[1]
    basis, refit = _new_basis(terms, points), _new_basis(terms, points)
    newton = np.empty((3, terms))
    others = np.empty(points)
    for row in range(len(x)):
        for i in range(points):
            others[i] = root_weights[row, i]
        rank = _factorise(x[row], others, basis, newton, stop)
        _solve(x[row], y[row], others, rank, basis, newton)
        _evaluate(newton, rank, x[row], out[row])
        for i in range(points):
            if stopped(stop):
                return
            leverage = 0.0
            for term in range(rank):
                leverage += basis.orthonormal[term, i] ** 2
            if others[i] == 0:
                out[row, i] = y[row, i] - out[row, i]
            elif leverage < _NEARLY_ONE:
                out[row, i] = basis.residuals[i] / others[i] / (1 - leverage)
            else:  # at most `terms` points come here, since the leverages sum to the rank
                others[i] = 0.0
                out[row, i] = math.nan
                if _factorise(x[row], others, refit, newton, stop) == rank:
                    _solve(x[row], y[row], others, rank, refit, newton)
                    _evaluate(newton, rank, x[row], refit.column)
                    out[row, i] = y[row, i] - refit.column[i]
                others[i] = root_weights[row, i]


@kernel
def predict_splits(
    x: Floats1,
    y: Floats1,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    degrees: Ints1,
    out: OutFloats3,
    ranks: OutInts1,
    stop: Flags1,
) -> None:
    """Predict the test rows of each split with each of the ascending `degrees`: (splits, degrees, rows)."""
    terms = degrees[-1] + 1
    basis = _new_basis(terms, train.shape[1])
    newton = np.empty((3, terms))
    gathered = np.empty((3, train.shape[1]))
    test_x = np.empty(test.shape[1])
    for split in range(len(train)):
        size = train_sizes[split]
        noise = 0.0
        train_x, train_y, ones = gathered[0][:size], gathered[1][:size], gathered[2][:size]
        for i in range(size):
            train_x[i], train_y[i] = x[train[split, i]], y[train[split, i]]
            ones[i] = 1.0
            noise = max(noise, ROUNDING * abs(train_y[i]))
        for i in range(len(test_x)):
            test_x[i] = x[test[split, i]]
        ranks[split] = _factorise(train_x, ones, basis, newton, stop)
        for model, degree in enumerate(degrees):
            if stopped(stop):
                return
            used = min(degree + 1, ranks[split])
            predicted = out[split, model]
            _solve(train_x, train_y, ones, used, basis, newton)
            _evaluate(newton, used, test_x, predicted)
            for i in range(len(test_x)):
                if abs(predicted[i] - y[test[split, i]]) < noise:
                    predicted[i] = y[test[split, i]]
