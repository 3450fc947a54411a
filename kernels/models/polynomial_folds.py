"""Squared test errors of polynomials on K folds, from sums alone: the fast algorithm for well-conditioned fits.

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

    Returns the scale of y.
    """
    x_low = x_high = x[0]
    y_low = y_high = y[0]
    for i in range(len(x)):
        x_low, x_high = min(x_low, x[i]), max(x_high, x[i])
        y_low, y_high = min(y_low, y[i]), max(y_high, y[i])
    x_factor, y_factor = 2 / (x_high - x_low), 2 / (y_high - y_low)
    y_mean = 0.0
    for i in range(len(x)):
        y_mean += (y[i] - y_low) * (y_factor / len(x))
    for i in range(len(x)):
        row = table[i]
        t = (x[i] - x_low) * x_factor - 1
        centred_y = (y[i] - y_low) * y_factor - y_mean
        before, now = 1.0, t
        for spare in range(3 * degree + 2, len(row)):
            row[np.uint64(spare)] = 0.0
        row[np.uint64(2 * degree)], row[np.uint64(3 * degree + 1)] = centred_y, centred_y * centred_y
        for k in range(degree):
            # T_(2k+1) and T_(2k+2) come from products, which halves the chain of the recurrence.
            row[np.uint64(2 * k)], row[np.uint64(2 * k + 1)] = 2 * now * before - t, 2 * now * now - 1
            row[np.uint64(2 * degree + 1 + k)] = centred_y * now
            before, now = now, 2 * t * now - before
    return float(1 / y_factor)


@inline
def _add_rows(table: Array, rows: Array, count: int, out: Array) -> None:
    """In short runs, which are added by Kahan's method: in one long sum, tied values all round the same way."""
    for segment in range(len(out)):
        run = full(out, 0.0)
        first = min(count, _RUN)
        for i in range(first):
            run += table[rows[i], segment]
        out[segment] = run
        run = full(out, 0.0)
        for start in range(first, count, _RUN):
            for i in range(start, min(start + _RUN, count)):
                run += table[rows[np.uint64(i)], segment]
            before = out[segment]
            out[segment] = before + run
            run -= out[segment] - before


@inline
def _sum_folds(
    table: Array, key: int, first_repeat: int, folds: int, deck: Array, hand: Array, sums: Array, sizes: Array
) -> None:
    """Deal as `folds.deal` does, and sum each fold; a repeat's last is what the others leave. The total comes last."""
    for i in range(len(deck)):
        deck[i] = i
    _add_rows(table, deck, len(deck), sums[-1])
    for repeat in range((len(sums) - 1) // folds):
        stream = open_stream(child(key, np.uint64(first_repeat + repeat)))
        last = (repeat + 1) * folds - 1
        for i in range(len(deck)):
            deck[i] = i
        sizes[last] = len(deck)
        for segment in range(sums.shape[1]):
            sums[last, segment] = sums[-1, segment]
        for fold in range(folds - 1):
            split = repeat * folds + fold
            sizes[split] = (len(deck) - fold + folds - 1) // folds
            stream = draw(deck[: sizes[last]], sizes[split], hand, stream)
            _add_rows(table, hand, sizes[split], sums[split])
            sizes[last] -= sizes[split]
            for segment in range(sums.shape[1]):
                sums[last, segment] -= sums[split, segment]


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
def _eliminate(k: int, train: Array, others: Array, multipliers: Array, cross: Array) -> None:
    """Make all that follow basis function k orthogonal to it on the training set. That leaves of y its residual."""
    inverse = 1 / train[k, k]
    half_own = others[k, k] * 0.5
    for step in range(len(train) - k - 1):
        i = np.uint64(k + 1 + step)
        multiplier = multipliers[i] = train[i, np.uint64(k)] * inverse
        own = cross[i] = others[i, np.uint64(k)] - multiplier * half_own
        for other in range(step + 1):
            j = np.uint64(k + 1 + other)
            train[i, j] -= multiplier * train[j, np.uint64(k)]
            others[i, j] = others[i, j] - multiplier * cross[j] - multipliers[j] * own


@inline
def _solve(degrees: Array, points: int, train: Array, others: Array, squares: Array) -> bool:
    """The test sum of squares of each degree. Returns whether all are reliable. The forms have a spare last row."""
    sensitivity = full(train, 0.0)
    model = 0
    y = degrees[-1] + 1
    reliable = sensitivity == 0
    for k in range(y):
        # How far an error in one sum can move the fit at the test points, along this basis function.
        on_test, length = halves(others[k, k])
        sensitivity += sqrt(on_test * length) / train[k, k]
        reliable &= train[k, k] > 0
        _eliminate(k, train[:-1], others[:-1], train[-1], others[-1])
        if k == degrees[model]:
            squares[model], length = halves(others[y, y])
            error = 2.0**-53 * points * (length + sensitivity * sqrt(length * squares[model]))
            reliable &= error < TOLERANCE * squares[model]
            model += 1
    return not any_lane(~reliable)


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
    reliable: OutFlags1,
) -> None:
    """The MSE, or its `root`, on a range of `repeats`: (data sets, degrees, splits). Giving up clears `reliable`."""
    n = x.shape[1]
    degree = degrees[-1]
    count = (repeats[1] - repeats[0]) * folds
    segments = -(-(3 * degree + 2) // _AT_ONCE)
    space = np.empty((n + count + 1, segments, _AT_ONCE))
    sizes = np.empty(count + 1, np.int64)
    vectors = view(space, _AT_ONCE)
    numbers = space.reshape(len(space), -1)
    deck_and_hand = np.empty((2, n), np.uint32)
    deck, hand = deck_and_hand[0], deck_and_hand[1]
    table, sums = vectors[:n], vectors[n:]
    sizes[count] = n
    lines = view(np.empty((3, 3 * degree + 3, WIDTH)), WIDTH)
    totals, fold_sums, squares = lines[0], lines[1], lines[2]
    train = view(np.empty((degree + 3, degree + 2, WIDTH)), WIDTH)
    others = view(np.empty((degree + 3, degree + 2, _TWO)), _TWO)
    for data_set in range(len(x)):
        y_scale = _tabulate(x[data_set], y[data_set], degree, numbers)
        _sum_folds(table, keys[data_set], repeats[0], folds, deck, hand, sums, sizes)
        _across_lanes(numbers[n:], sizes, full(lane_numbers(), count), totals)
        for start in range(0, count, WIDTH):
            splits = min(lane_numbers() + start, count - 1)
            _across_lanes(numbers[n:], sizes, splits, fold_sums)
            _fill_forms(fold_sums, totals, degree, train, others)
            if not (_solve(degrees, n, train, others, squares) and 1e-140 < y_scale < 1e140):
                reliable[data_set] = False
                break
            for model in range(len(degrees)):
                mean = squares[model] / fold_sums[0] * (y_scale * y_scale)  # the sum of T_0 is the fold's size
                score = sqrt(mean) if root else mean
                row = out[data_set, model][repeats[0] * folds :]
                for slot in range(WIDTH):
                    row[lane(splits, slot)] = lane(score, slot)
