"""Replicates of a linear model, one in each lane, with a word of 64 along the last axis of every array.

Every sum runs in a fixed order, so a replicate has the same bits in any block.
"""

import numpy as np

from ..jit import helper, inline, kernel
from ..random.noise import NORMAL, TWO_ROWS, fill, padded_rows, replicate_streams
from ..signatures import Array, Floats1, Floats2, Floats3, Ints1, Keys1, Lanes, OutFloats2, OutFloats3
from ..simd.bits import HALF_WORD, PARTS, WORD
from ..simd.lanes import WIDTH, full, split, sqrt, view
from ..simd.tiles import new_lanes, read_rows

# Discrete errors can leave no residual. It is then taken as this part of their sum of squares: far above the rounding
# of a difference that is 0, and far below any other.
_LEAST_RESIDUAL = 1e-14


@inline
def _dot(weights: Array, lanes: Array) -> Lanes:
    """The weighted sum of the lanes. It skips weights of 0, as most are in a factorial design."""
    total = full(lanes, 0.0)
    for i in range(len(weights)):
        if weights[i] != 0:
            total += weights[i] * lanes[i]
    return total


@inline
def _inner(first: Array, second: Array) -> Lanes:
    total = full(first, 0.0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inline
def _sum_cells(column: Array, ends: Array, sds: Array, shifts: Array, sums: Array) -> None:
    """Give the column each cell's scale and shift, and sum it over each cell."""
    start = 0
    for cell in range(len(ends)):
        own = column[start : ends[cell]]
        sd = sds[cell]
        shift = shifts[cell]
        total = full(sums, 0.0)
        for i in range(len(own)):
            own[i] = shift + sd * own[i]
            total += own[i]
        sums[cell] = total
        start = ends[cell]


@helper
def _spans(basis: Array) -> Array:
    """The start and end of the cells outside which each row of the basis is 0. In a saturated model that is one."""
    spans = np.empty((len(basis), 2), np.uint64)
    for i in range(len(basis)):
        used = np.flatnonzero(basis[i])
        spans[i, 0], spans[i, 1] = used[0], used[-1] + 1
    return spans


@inline
def _finish_column(data: Array, rows: int, rank: int, j: int, factor: Array) -> None:
    """Cholesky's step for drawn column j, whose entries against the basis are already in the factor."""
    column, own = data[j, :rows], factor[j]
    for earlier in range(j):
        at = rank + earlier
        own[at] = (_inner(column, data[earlier]) - _inner(own[:at], factor[earlier])) / factor[earlier, at]
    total = _inner(column, column)
    left = total - _inner(own[: rank + j], own)
    own[rank + j] = sqrt(max(left, _LEAST_RESIDUAL * total + 1e-200))


@kernel
def draw_factor(
    ends: Ints1,
    basis: Floats2,
    sds: Floats1,
    misfit: Floats1,
    distribution: int,
    parameters: Floats1,
    given: Floats2,
    keys: Keys1,
    first: int,
    count: int,
    purpose: int,
    above: OutFloats3,
    diagonal: OutFloats3,
) -> None:
    """The last columns of R in the QR factors of [basis, covariates, errors], for `count` replicates.

    The rows lie in cells that stop at `ends`, and `basis`, (rank, cells), is orthonormal over the rows. Each of `keys`
    but the last draws a normal covariate. The last draws the errors, unless they are `given`, (count, rows); they
    are scaled by `sds` and shifted by `misfit`. `above`, (columns x words, rank + covariates, WORD), takes the entries
    above the `diagonal`, (columns x words, 1, WORD).
    """
    columns, rows = len(keys), ends[-1]
    rank, cells = basis.shape
    words = len(above) // columns
    room = np.empty((columns, padded_rows(rows) * WIDTH))
    data, by_two = split(room, WIDTH), split(room, TWO_ROWS)
    factor = view(np.zeros((columns, rank + columns, WIDTH)), WIDTH)
    sums = new_lanes(cells)
    ones = np.ones(cells)
    zeros = np.zeros(cells)
    spans = _spans(basis)
    out_above = view(above.reshape(columns, words, -1, PARTS, WIDTH), WIDTH)
    out_diagonal = view(diagonal.reshape(columns, -1, WIDTH), WIDTH)
    for step in range(words * PARTS):
        start = step * WIDTH
        for j in range(columns):
            if start >= count:  # spare lanes repeat the last that were drawn
                break
            is_errors = j == columns - 1
            column = data[j, :rows]
            if is_errors and len(given):
                read_rows(given[start : start + WIDTH], column)
            else:
                stream = replicate_streams(keys[j], first + start, purpose)
                fill(distribution if is_errors else NORMAL, parameters, stream, data[j], by_two[j])
            _sum_cells(column, ends, sds if is_errors else ones, misfit if is_errors else zeros, sums)
            for i in range(rank):
                low, high = spans[i, 0], spans[i, 1]
                factor[j, i] = _dot(basis[i, low:high], sums[low:high])
            _finish_column(data, rows, rank, j, factor)
        for j in range(columns):
            out_diagonal[j, step] = factor[j, rank + j]
            for i in range(rank + j):
                out_above[j, step // PARTS, i, step % PARTS] = factor[j, i]


@kernel
def combine(weights: Floats2, lanes: Floats3, out: OutFloats3) -> None:
    """`weights @ lanes` for each word."""
    parts = split(lanes, HALF_WORD)
    out_parts = split(out, HALF_WORD)
    for word in range(len(lanes)):
        for row in range(len(weights)):
            for half in range(2):
                out_parts[word, row, half] = _dot(weights[row], parts[word, :, half])


@kernel
def back_substitute(above: Floats3, diagonal: Floats3, rank: int, out: OutFloats3) -> None:
    """From the factor of `draw_factor`: the column of R's inverse for each covariate, and then the estimates' errors.

    `out` is (columns x words, rank + covariates, WORD).
    """
    size = out.shape[1]
    columns = size - rank + 1
    factor = view(above.reshape(columns, -1, above.shape[1], PARTS, WIDTH), WIDTH)
    pivots = view(diagonal.reshape(columns, -1, PARTS, WIDTH), WIDTH)
    solved = view(out.reshape(columns, -1, size, PARTS, WIDTH), WIDTH)
    for word in range(len(out) // columns):
        for j in range(columns):
            for part in range(PARTS):
                given, own = factor[j, word, :, part], solved[j, word, :, part]
                scale = full(own, 1.0) if j == columns - 1 else -1 / pivots[j, word, part]
                for i in range(size):
                    total = given[i] if i < rank else full(own, -1.0 if i == rank + j else 0.0)
                    for earlier in range(j):
                        total += given[rank + earlier] * solved[earlier, word, i, part]
                    own[i] = scale * total


@inline
def _innovation(value: Lanes, variance: float, loadings: Array, gain: Array, mean: Array, cov: Array) -> Lanes:
    """An estimate less its prediction, over its sd. It updates the shared variables' `mean` and `cov`."""
    drawn = len(cov)
    for i in range(drawn):
        gain[i] = _inner(cov[i, :drawn], loadings)
    precision = 1 / sqrt(variance + _inner(gain[:drawn], loadings))
    value = (value - _inner(mean[:drawn], loadings)) * precision
    for i in range(drawn):
        gain[i] *= precision
        mean[i] += gain[i] * value
    for i in range(drawn):
        for j in range(drawn):
            cov[i, j] -= gain[i] * gain[j]
    return value


@kernel
def sum_squares(weights: Floats2, true_values: Floats1, assumed: int, solved: Floats3, out: OutFloats2) -> None:
    """The sum of squares of the estimates that `weights` give, less that of the first `assumed` of them.

    `solved` is from `back_substitute`, and `out` is (words, WORD). Apart from the drawn covariates, the estimates are
    independent. Each covariate adds one standard normal variable that they all share, so each estimate is taken less
    what those before it predict, over its standard deviation: recursive least squares.
    """
    words, size = len(out), solved.shape[1]
    drawn = len(solved) // words - 1
    columns = split(solved.reshape(drawn + 1, words, size, WORD), HALF_WORD)
    sums = split(out.reshape(-1), HALF_WORD)
    state = view(np.zeros((drawn + 3, drawn + 1, HALF_WORD)), HALF_WORD)
    loadings, gain, mean, cov = state[0], state[1], state[2], state[3:]
    variances = np.zeros(len(weights))
    for row in range(len(weights)):
        for i in range(size - drawn):
            variances[row] += weights[row, i] * weights[row, i]
    for step in range(2 * words):
        own = columns[:, step // 2, :, step % 2]
        total = full(sums, 0.0)
        for i in range(drawn):
            mean[i] = full(sums, 0.0)
            for j in range(drawn):
                cov[i, j] = full(sums, 1.0 if i == j else 0.0)
        for row in range(len(weights)):
            value = true_values[row] + _dot(weights[row], own[drawn])
            if drawn:
                for i in range(drawn):
                    loadings[i] = _dot(weights[row], own[i])
                value = _innovation(value, variances[row], loadings, gain, mean, cov)
            if row >= assumed:
                total += value * value
        sums[step] = total
