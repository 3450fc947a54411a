"""Squared test errors of polynomials on K folds, from sums alone: the fast road where the fits are well conditioned.

As T_i T_j = (T_(i+j) + T_|i-j|) / 2 for Chebyshev polynomials, a fold's whole Gram matrix follows from 3 degree + 3
sums, and a training set's sums are the total less its fold's. The rest is a small elimination, one split in each
lane, whose cost does not depend on the points. Normal equations square the condition number, so the elimination
carries an estimate of its own error, and gives up on a data set where that is too large.
"""

import numpy as np

from ..jit import inline, kernel
from ..random.folds import draw
from ..random.streams import child, open_stream
from ..signatures import Array, Floats2, Ints1, Keys1, Lanes, OutFlags1, OutFloats3
from ..simd.lanes import WIDTH, any_lane, full, halves, join, lane, lane_numbers, sqrt, view, with_lane
from .polynomial_splits import TOLERANCE

_AT_ONCE = 32  # sums; enough for degree 10
_RUN = 96  # rows; the sums of a small data set are a single run
_TWO = 2 * WIDTH


@inline
def _tabulate(x: Array, y: Array, degree: int, table: Array) -> float:
    """For each point T_1 .. T_(2 degree), y T_0 .. y T_degree and y^2, of x in [-1, 1] and centred y.

    Returns y's unit.
    """
    x_low = x_high = x[0]
    y_low = y_high = y[0]
    for i in range(len(x)):
        x_low, x_high, y_low, y_high = min(x_low, x[i]), max(x_high, x[i]), min(y_low, y[i]), max(y_high, y[i])
    x_factor, y_factor, level = 2 / (x_high - x_low), 2 / (y_high - y_low), 0.0
    for i in range(len(x)):
        level += (y[i] - y_low) * (y_factor / len(x))
    for i in range(len(x)):
        row, t, height = table[i], (x[i] - x_low) * x_factor - 1, (y[i] - y_low) * y_factor - level
        before, now = 1.0, t
        for spare in range(3 * degree + 2, len(row)):
            row[np.uint64(spare)] = 0.0
        row[np.uint64(2 * degree)], row[np.uint64(3 * degree + 1)] = height, height * height
        for k in range(degree):
            # T_(2k+1) and T_(2k+2) come from products, which halves the chain of the recurrence.
            row[np.uint64(2 * k)], row[np.uint64(2 * k + 1)] = 2 * now * before - t, 2 * now * now - 1
            row[np.uint64(2 * degree + 1 + k)] = height * now
            before, now = now, 2 * t * now - before
    return float(1 / y_factor)


@inline
def _add_rows(table: Array, rows: Array, count: int, out: Array) -> None:
    """In short runs, which are added by Kahan's method: in one long sum, tied values all round the same way."""
    for part in range(len(out)):
        run, first = full(out, 0.0), min(count, _RUN)
        for i in range(first):
            run += table[rows[i], part]
        out[part], run = run, full(out, 0.0)
        for start in range(first, count, _RUN):
            for i in range(start, min(start + _RUN, count)):
                run += table[rows[np.uint64(i)], part]
            before = out[part]
            out[part] = before + run
            run -= out[part] - before


@inline
def _sum_folds(
    table: Array, key: int, first_repeat: int, folds: int, deck: Array, hand: Array, sums: Array, sizes: Array
) -> None:
    """Deal as `folds.deal` does, and sum each fold; a repeat's last is what the others leave. The total comes last."""
    for i in range(len(deck)):
        deck[i] = i
    _add_rows(table, deck, len(deck), sums[-1])
    for repeat in range((len(sums) - 1) // folds):
        stream, last = open_stream(child(key, np.uint64(first_repeat + repeat))), (repeat + 1) * folds - 1
        for i in range(len(deck)):
            deck[i] = i
        sizes[last] = len(deck)
        for part in range(sums.shape[1]):
            sums[last, part] = sums[-1, part]
        for fold in range(folds - 1):
            split = repeat * folds + fold
            sizes[split] = (len(deck) - fold + folds - 1) // folds
            stream = draw(deck[: sizes[last]], sizes[split], hand, stream)
            _add_rows(table, hand, sizes[split], sums[split])
            sizes[last] -= sizes[split]
            for part in range(sums.shape[1]):
                sums[last, part] -= sums[split, part]


@inline
def _fill_forms(sums: Array, totals: Array, degree: int, train: Array, others: Array) -> None:
    """The lower triangles of three quadratic forms in T_0 .. T_degree and y.

    `train` is the training set's inner product. `others` holds the test set's beside the plain one of coefficients.
    """
    zero, one = full(train, 0.0), full(train, 1.0)
    for i in range(degree + 2):
        for j in range(i + 1):
            a, b = (i + j, i - j) if i <= degree else (2 * degree + 1 + j, 2 * degree + 1 + j)
            test = (sums[np.uint64(a)] + sums[np.uint64(b)]) * 0.5
            train[i, j] = (totals[np.uint64(a)] + totals[np.uint64(b)]) * 0.5 - test
            others[i, j] = join(test, one if i == j else zero)


@inline
def _eliminate(k: int, train: Array, others: Array, shares: Array, cross: Array) -> None:
    """Make all that follow basis function k orthogonal to it on the training set. That leaves of y its residual."""
    inverse, half_own = 1 / train[k, k], others[k, k] * 0.5
    for step in range(len(train) - k - 1):
        i = np.uint64(k + 1 + step)
        share = shares[i] = train[i, np.uint64(k)] * inverse
        own = cross[i] = others[i, np.uint64(k)] - share * half_own
        for other in range(step + 1):
            j = np.uint64(k + 1 + other)
            train[i, j] -= share * train[j, np.uint64(k)]
            others[i, j] = others[i, j] - share * cross[j] - shares[j] * own


@inline
def _solve(degrees: Array, points: int, train: Array, others: Array, squares: Array) -> bool:
    """The test sum of squares of each degree. Returns whether all can be trusted. The forms have a spare last row."""
    exposure, model, y = full(train, 0.0), 0, degrees[-1] + 1
    trusted = exposure == 0
    for k in range(y):
        # How far an error in one sum can move the fit at the test points, along this basis function.
        on_test, length = halves(others[k, k])
        exposure, trusted = exposure + sqrt(on_test * length) / train[k, k], trusted & (train[k, k] > 0)
        _eliminate(k, train[:-1], others[:-1], train[-1], others[-1])
        if k == degrees[model]:
            squares[model], length = halves(others[y, y])
            error = 2.0**-53 * points * (length + exposure * sqrt(length * squares[model]))
            trusted, model = trusted & (error < TOLERANCE * squares[model]), model + 1
    return not any_lane(~trusted)


@inline
def _across_lanes(sums: Array, sizes: Array, splits: Lanes, out: Array) -> None:
    """Each lane's sums, after that of T_0."""
    for column in range(len(out)):
        vector = full(out, 0.0)
        for slot in range(WIDTH):
            split = lane(splits, slot)
            vector = with_lane(vector, slot, sums[split, np.uint64(column - 1)] if column else float(sizes[split]))
        out[column] = vector


@kernel
def cross_validate(
    x: Floats2,
    y: Floats2,
    keys: Keys1,
    folds: int,
    repeats: Ints1,
    degrees: Ints1,
    root: bool,
    out: OutFloats3,
    sound: OutFlags1,
) -> None:
    """The MSE, or its `root`, on the range of `repeats`: (data sets, degrees, splits). Clears `sound` on giving up."""
    n, degree, count = x.shape[1], degrees[-1], (repeats[1] - repeats[0]) * folds
    parts = -(-(3 * degree + 2) // _AT_ONCE)
    space, sizes = np.empty((n + count + 1, parts, _AT_ONCE)), np.empty(count + 1, np.int64)
    vectors, numbers, cards = view(space, _AT_ONCE), space.reshape(len(space), -1), np.empty((2, n), np.uint32)
    table, sums, sizes[count] = vectors[:n], vectors[n:], n
    lines = view(np.empty((3, 3 * degree + 3, WIDTH)), WIDTH)
    train = view(np.empty((degree + 3, degree + 2, WIDTH)), WIDTH)
    others = view(np.empty((degree + 3, degree + 2, _TWO)), _TWO)
    for data_set in range(len(x)):
        unit = _tabulate(x[data_set], y[data_set], degree, numbers)
        _sum_folds(table, keys[data_set], repeats[0], folds, cards[0], cards[1], sums, sizes)
        _across_lanes(numbers[n:], sizes, full(lane_numbers(), count), lines[0])
        for start in range(0, count, WIDTH):
            splits = min(lane_numbers() + start, count - 1)
            _across_lanes(numbers[n:], sizes, splits, lines[1])
            _fill_forms(lines[1], lines[0], degree, train, others)
            if not (_solve(degrees, n, train, others, lines[2]) and 1e-140 < unit < 1e140):
                sound[data_set] = False
                break
            for model in range(len(degrees)):
                mean = lines[2, model] / lines[1, 0] * (unit * unit)
                score, row = sqrt(mean) if root else mean, out[data_set, model][repeats[0] * folds :]
                for slot in range(WIDTH):
                    row[lane(splits, slot)] = lane(score, slot)
