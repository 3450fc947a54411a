"""Test errors of polynomials of every degree, with a training and a test set in each lane.

Each training set gets its own Newton basis N_k on Leja's points, as in `polynomial.py`, and y loses the polynomial
that interpolates it there. That basis is well conditioned however skewed x is, and what remains of y is small, so the
normal equations can correct the interpolant to the least-squares fit. They carry an estimate of their own error.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, full, halves, join, keep_rolled, reinterpret, split, sqrt, where
from ..simd.tiles import new_table
from .polynomial_splits import MAE, MSE, TOLERANCE

_TILE = 4  # vectors that are worked on together
_TILE_LANES = _TILE * WIDTH
_RUN = 24  # points whose basis is held at once
_NEARLY_EXACT = 1e-7  # of the largest |y|; under it, residuals that are mere rounding could count
_EXPONENT = np.uint64(0x7FF << 52)

# What is kept for each point. The magnitude of the latest basis polynomial is only for training points.
POINT_FIELDS = 3
X, Y, _LATEST = range(POINT_FIELDS)
# What is kept for each degree.
_TERM_FIELDS = 7
_NODE, _INTERPOLANT, _SQUARES, _TEST_SQUARES, _INVERSE_PIVOT, _CHANGE, SCORE = range(_TERM_FIELDS)


class _Matrix(NamedTuple):
    """Two views of the same lanes."""

    entries: Array  # (rows, columns)
    tiles: Array  # (rows, columns / _TILE)


class Work(NamedTuple):
    terms: Array  # (degrees, _TERM_FIELDS)
    fits: Array  # (degrees, degrees): Newton's coefficients
    basis: _Matrix  # (_RUN, degrees + 1 or a few more)
    gram: _Matrix


@helper
def _new_matrix(rows: int, tiles: int) -> _Matrix:
    room = np.empty((rows, tiles * _TILE_LANES))
    matrix = _Matrix(split(room, WIDTH), split(room, _TILE_LANES))
    for row in range(rows):
        matrix.tiles[row, tiles - 1] = full(matrix.tiles, 0.0)  # stray bits in spare columns could be slow subnormals
    return matrix


@helper
def new_work(degree: int) -> Work:
    count = degree + 1
    tiles = count // _TILE + 1
    basis, gram = _new_matrix(_RUN, tiles), _new_matrix(tiles * _TILE, tiles)
    return Work(new_table(count, _TERM_FIELDS), new_table(count, count), basis, gram)


@inline
def _column(points: Array, start: int, column: int) -> Lanes:
    """One column of _TILE rows from `start`, as a tile. The last row stands in for those past the end."""
    last = len(points) - 1
    a, b = np.uint64(start), np.uint64(min(start + 1, last))
    c, d = np.uint64(min(start + 2, last)), np.uint64(min(start + 3, last))
    return join(join(points[a, column], points[b, column]), join(points[c, column], points[d, column]))


@inline
def _set_column(array: Array, column: int, tile: Lanes) -> None:
    low, high = halves(tile)
    array[0, column], array[1, column] = halves(low)
    array[2, column], array[3, column] = halves(high)


@inline
def _present(size: Lanes, start: int) -> Lanes:
    """Which rows of a tile are not padding."""
    return join(join(size, size - 1), join(size - 2, size - 3)) > start


@inline
def _prepare(points: Array) -> tuple[Lanes, Lanes]:
    """Start the basis at 1. Returns the factor of x that keeps it near 1, and the largest |y|.

    The factor is a power of two, which rounds nothing.
    """
    origin = points[0, X]
    spread = y_largest = full(points, 0.0)
    for i in range(len(points)):
        spread, y_largest = max(spread, abs(points[i, X] - origin)), max(y_largest, abs(points[i, Y]))
        points[i, _LATEST] = full(points, 1.0)
    return 2 / reinterpret(reinterpret(spread, np.uint64) & _EXPONENT, np.float64), y_largest


@inline
def _interpolate(points: Array, x_factor: Lanes, terms: Array) -> None:
    """Choose the nodes, and find the coefficients of the polynomial that interpolates y at them."""
    x_there, y_there = points[0, X], points[0, Y]
    for k in range(len(terms)):
        node = terms[k, _NODE] = x_there * x_factor
        value = full(node, 1.0)
        remainder = y_there
        for j in range(k):
            keep_rolled()
            value, remainder = value * (node - terms[j, _NODE]), remainder - terms[j, _INTERPOLANT] * value
        terms[k, _INTERPOLANT] = remainder / value
        if k == len(terms) - 1:
            return
        largest = full(node, 0.0)
        for i in range(len(points)):
            x = points[i, X]
            latest = points[i, _LATEST] = abs(points[i, _LATEST] * (x * x_factor - node))
            x_there, y_there = where(latest > largest, x, x_there), where(latest > largest, points[i, Y], y_there)
            largest = max(largest, latest)


@inline
def _add_products(basis: _Matrix, count: int, adds: bool, gram: _Matrix) -> None:
    """Put the products of the columns on `count` rows in the lower triangle, or add them, a square at a time."""
    for row_tile in range(gram.tiles.shape[1]):
        rows = gram.tiles[_TILE * row_tile :]
        for tile in range(row_tile + 1):
            a = b = c = d = full(gram.tiles, 0.0)
            for i in range(count):
                columns, line = basis.tiles[i, tile], basis.entries[i][_TILE * row_tile :]
                a, b, c, d = a + columns * line[0], b + columns * line[1], c + columns * line[2], d + columns * line[3]
            if adds:
                a, b, c, d = a + rows[0, tile], b + rows[1, tile], c + rows[2, tile], d + rows[3, tile]
            rows[0, tile], rows[1, tile], rows[2, tile], rows[3, tile] = a, b, c, d


@inline
def _fill_gram(points: Array, size: Lanes, x_factor: Lanes, work: Work) -> None:
    """The inner products of the basis polynomials and, after them, y less its interpolant."""
    terms, _, basis, gram = work
    for start in range(0, len(points), _RUN):
        run = points[start : start + _RUN]
        for i in range(0, len(run), _TILE):
            lines = basis.entries[i:]
            present = _present(size, start + i)  # padding adds nothing to any sum
            x = _column(run, i, X) * x_factor
            remainder = where(present, _column(run, i, Y), 0.0)
            value = where(present, 1.0, 0.0)
            for k in range(len(terms)):
                keep_rolled()
                _set_column(lines, k, value)
                value, remainder = value * (x - terms[k, _NODE]), remainder - terms[k, _INTERPOLANT] * value
            _set_column(lines, len(terms), remainder)
        _add_products(basis, len(run), start > 0, gram)


@inline
def _orthogonalise(terms: Array, gram: _Matrix, spare: _Matrix) -> None:
    """Gram-Schmidt on the inner products, in place.

    Row k becomes the lower coefficients of q_k, which is N_k less its projection on the earlier polynomials. The last
    row becomes those of the remainder of y, and so the correction of the interpolant, negated.
    """
    entries, line = gram.entries, spare.entries[0]
    for k in range(len(terms)):
        terms[k, _SQUARES] = entries[k, k]
    for k in range(len(terms)):
        inverse = terms[k, _INVERSE_PIVOT] = 1 / entries[k, k]
        for j in range(k):
            keep_rolled()
            line[j] = entries[k, j]
        for j in range(k, len(terms) + 1):
            keep_rolled()
            line[j] = entries[j, k]
        for i in range(np.uint64(k + 1), np.uint64(len(terms) + 1)):
            multiplier = line[i] * inverse
            for tile in range(i // np.uint64(_TILE) + np.uint64(1)):
                keep_rolled()
                gram.tiles[i, tile] -= multiplier * spare.tiles[0, tile]
            entries[i, k] = -multiplier


@inline
def _fit_every_degree(terms: Array, orthogonal: Array, fits: Array) -> None:
    """Fill `fits`. Each is the next higher one less its part along the highest orthogonal polynomial.

    The error of the normal equations grows with their change to the interpolant, so its squared size is kept.
    """
    count = len(terms)
    for j in range(count):
        fits[count - 1, j] = terms[j, _INTERPOLANT] - orthogonal[count, j]
    dropped = full(terms, 0.0)
    for step in range(count):
        k = np.uint64(count - 1 - step)
        highest = fits[k, k]
        change = highest - terms[k, _INTERPOLANT]
        size = dropped + change * change * terms[k, _SQUARES]
        for j in range(k):
            keep_rolled()
            change = fits[k, j] - terms[j, _INTERPOLANT]
            size += change * change * terms[j, _SQUARES]
            fits[k - np.uint64(1), j] = fits[k, j] - highest * orthogonal[k, j]
        terms[k, _CHANGE] = size
        dropped += terms[k, _INTERPOLANT] * terms[k, _INTERPOLANT] * terms[k, _SQUARES]


@inline
def _sum_tile(tile: Lanes) -> Lanes:
    low, high = halves(tile)
    low, high = halves(low + high)
    return low + high


@inline
def _loss(residuals: Lanes, absolute: bool) -> Lanes:
    return _sum_tile(abs(residuals)) if absolute else _sum_tile(residuals * residuals)


@inline
def _test(x: Lanes, y: Lanes, present: Lanes, lowest: int, absolute: bool, work: Work) -> None:
    """Add the squares or magnitudes of a tile of residuals to the total of each degree from `lowest`."""
    terms, fits = work.terms, work.fits
    value = where(present, 1.0, 0.0)
    for k in range(len(terms)):
        keep_rolled()
        terms[k, _TEST_SQUARES] += _sum_tile(value * value)
        value *= x - terms[k, _NODE]
    # Horner's rule, for two degrees at once, since each of its steps waits for the one before.
    for degree in range(len(terms) - 1, lowest - 1, -2):
        lower = np.uint64(max(degree - 1, 0))
        own, lower_own = fits[np.uint64(degree)], fits[lower]
        fit, lower_fit = where(present, own[np.uint64(degree)], full(x, 0.0)), full(x, 0.0)
        for done in range(degree):
            keep_rolled()
            j = np.uint64(degree - 1 - done)
            gap = x - terms[j, _NODE]
            fit, lower_fit = fit * gap + own[j], lower_fit * gap + lower_own[j]
        terms[np.uint64(degree), SCORE] += _loss(where(present, y - fit, 0.0), absolute)
        if degree:
            terms[lower, SCORE] += _loss(where(present, y - lower_fit, 0.0), absolute)


@inline
def _sensitivity(k: int, terms: Array, orthogonal: Array) -> Lanes:
    """The square of how far an error in the sums moves the fit at the test points, along q_k."""
    on_train, on_test = terms[k, _SQUARES], terms[k, _TEST_SQUARES]
    for j in range(k):
        keep_rolled()
        square = orthogonal[k, j] * orthogonal[k, j]
        on_train += square * terms[j, _SQUARES]
        on_test += square * terms[j, _TEST_SQUARES]
    inverse = terms[k, _INVERSE_PIVOT]
    return where((inverse > 0) & (inverse < 1e200), (on_train * inverse) * (on_test * inverse), np.inf)


@inline
def score(
    train: Array, train_size: Lanes, test: Array, test_size: Lanes, degrees: Array, loss: int, work: Work
) -> Lanes:
    """Leave the `loss` of each of the ascending `degrees` in `work.terms[degree, SCORE]`. Returns where it is reliable.

    Points past a lane's size are copies of its others.
    """
    terms, fits, basis, gram = work
    zero = full(terms, 0.0)
    x_factor, y_largest = _prepare(train)
    _interpolate(train, x_factor, terms)
    _fill_gram(train, train_size, x_factor, work)
    remainder_squares = gram.entries[len(terms), len(terms)]
    _orthogonalise(terms, gram, basis)  # the basis has served, and lends its room
    _fit_every_degree(terms, gram.entries, fits)
    for k in range(len(terms)):
        terms[k, SCORE] = terms[k, _TEST_SQUARES] = zero
    for i in range(0, len(test), _TILE):
        x, y = _column(test, i, X) * x_factor, _column(test, i, Y)
        _test(x, y, _present(test_size, i), degrees[0], loss == MAE, work)
    reliable = y_largest > 1e-130  # else the squared residuals would underflow
    rounding = 2.0**-53 * sqrt(1 + train_size / _RUN**2)  # of a sum; it grows once the runs outnumber their points
    sensitivity = zero
    model = 0
    weight = 1 / test_size
    for k in range(len(terms)):
        sensitivity += _sensitivity(k, terms, gram.entries)
        if k == degrees[model]:
            mean = terms[k, SCORE] / test_size
            error = mean if loss == MAE else sqrt(mean)
            uncertainty = rounding * sqrt(sensitivity * (terms[k, _CHANGE] + remainder_squares) * weight)
            reliable &= (uncertainty < TOLERANCE * error) & (error > _NEARLY_EXACT * y_largest) & (error < np.inf)
            terms[k, SCORE] = mean if loss == MSE else error
            model += 1
    return reliable
