"""Squared test errors of polynomials on K folds, from sums alone: the fast algorithm for well-conditioned fits.

A fold is summed up by 3 degree + 3 sums of Chebyshev's polynomials T_l, and a training set's sums are the total less
its fold's. The modified Chebyshev algorithm (Sack and Donovan 1972; Wheeler 1974) turns them into the polynomials
orthogonal on the training set, one split in each lane, at a cost that does not depend on the points. Sums square the
condition number, so it carries an estimate of its own error, and gives up on a data set where that is too large.
"""

import numpy as np

from ..jit import inline, kernel
from ..random.folds import draw_places, fold_span, shuffle
from ..signatures import Array, Floats2, Ints1, Keys1, Lanes, OutFlags1, OutFloats3
from ..simd.lanes import (
    WIDTH,
    any_lane,
    full,
    halves,
    join,
    keep_rolled,
    lane,
    lane_max,
    lane_numbers,
    lane_sum,
    split,
    sqrt,
    view,
    where,
)
from ..simd.tiles import load, new_table, read_rows, store, write_rows
from .polynomial_splits import TOLERANCE

_AT_ONCE = 32  # sums; enough for degree 10
_RUN = 96  # rows; the sums of a small data set are a single run
_TWO = 2 * WIDTH
# The last row of `pairs` and of `series`. In the first two, the latest two orthogonal polynomials take turns.
_WITH_Y = _FIT = 2


@inline
def _range(values: Array) -> tuple[float, float, float]:
    """The least, the greatest and the mean of at least WIDTH values."""
    low = high = first = load(values, len(values) - WIDTH, WIDTH)
    origin = values[0]
    total = full(first, 0.0)
    for start in range(0, len(values) - WIDTH, WIDTH):
        some = load(values, start, WIDTH)
        low = min(low, some)
        high = max(high, some)
        total += some - origin
    total += where(lane_numbers() >= -len(values) % WIDTH, first - origin, 0.0)
    return -lane_max(-low), lane_max(high), origin + lane_sum(total) / len(values)


@inline
def _tabulate(x: Array, y: Array, degree: int, columns: Array, table: Array) -> float:
    """Give each point a row of the table, and return the scale of y.

    A row is T_1 .. T_(2 degree), y T_0 .. y T_degree and y^2, for x scaled to [-1, 1] and y centred and scaled.
    """
    x_low, x_high, _ = _range(x)
    y_low, y_high, y_mean = _range(y)
    x_factor, y_factor = 2 / (x_high - x_low), 2 / (y_high - y_low)
    for spare in range(3 * degree + 2, len(columns)):
        columns[np.uint64(spare)] = full(columns, 0.0)
    for step in range(0, len(x), WIDTH):
        start = min(step, len(x) - WIDTH)
        t = (load(x, start, WIDTH) - x_low) * x_factor - 1
        centred_y = (load(y, start, WIDTH) - y_mean) * y_factor
        before, now = full(t, 1.0), t
        columns[2 * degree], columns[3 * degree + 1] = centred_y, centred_y * centred_y
        for k in range(degree):
            # T_(2k+1) and T_(2k+2) come from products, which halves the chain of the recurrence.
            columns[np.uint64(2 * k)] = 2 * now * before - t
            columns[np.uint64(2 * k + 1)] = 2 * now * now - 1
            columns[np.uint64(2 * degree + 1 + k)] = centred_y * now
            before, now = now, 2 * t * now - before
        write_rows(columns, table[start : start + WIDTH])
    return float(1 / y_factor)


@inline
def _add_rows(table: Array, rows: Array, out: Array) -> None:
    """Sum these rows of the table.

    They go in short runs, which are added by Kahan's method: in one long sum, tied values all round the same way.
    """
    for segment in range(len(out)):
        total = run = full(out, 0.0)
        for start in range(0, len(rows), _RUN):
            for row in rows[start : start + _RUN]:
                run += table[row, segment]
            before, total = total, total + run
            run -= total - before
        out[segment] = total


@inline
def _sum_folds(table: Array, total: Array, deck: Array, spans: Array, sums: Array) -> None:
    """The sums of each fold of one repeat. The last fold's are what the others leave of the total."""
    for segment in range(len(total)):
        sums[-1, segment] = total[segment]
    for fold in range(len(sums) - 1):
        _add_rows(table, deck[spans[fold, 0] : spans[fold, 1]], sums[fold])
        for segment in range(len(total)):
            sums[-1, segment] -= sums[fold, segment]


@inline
def _advance(now: Array, other: Array, count: int, shift: Lanes, ratio: Lanes) -> None:
    """From q_(k-1) in `other` to q_(k+1) = (2 x - shift) q_k - ratio q_(k-1), in `count` places.

    As 2 x T_l = T_(l+1) + T_|l-1|, one rule serves the inner products with T_l and the coefficients of T_l.
    """
    left, middle = now[1], now[0]
    for place in range(count):
        keep_rolled()
        right = now[place + 1]
        other[place] = left + right - shift * middle - ratio * other[place]
        left, middle = middle, right


@inline
def _start(sums: Array, totals: Array, highest: int, pairs: Array, series: Array) -> None:
    """Set up `_solve` for q_0 = T_0 and a fit of 0."""
    zero = full(sums, 0.0)
    for place in range(2 * highest + 1):
        pairs[0, place] = join(totals[place] - sums[place], sums[place])
        pairs[1, place] = join(zero, zero)
    for place in range(highest + 1):
        at = np.uint64(2 * highest + 1 + place)
        pairs[_WITH_Y, place] = join(totals[at] - sums[at], sums[at])
        series[0, place + 1] = series[1, place + 1] = series[_FIT, place] = zero
    series[0, 0], series[1, 0] = zero + 2, zero


@inline
def _project(q: Array, k: int, products: Array, with_y: Array, fit: Array) -> tuple[Lanes, Lanes, Lanes]:
    """The pairs of inner products of q_k with itself and with the fit's residual, and its series' squared length."""
    length = full(q, 0.0)
    with_itself = on_y = on_fit = join(length, length)
    coefficient = q[0] * 0.5
    for place in range(k + 1):
        keep_rolled()
        with_itself += coefficient * products[place]
        on_y += coefficient * with_y[place]
        on_fit += fit[place] * products[place]
        length += coefficient * coefficient
        coefficient = q[place + 1]
    return with_itself, on_y - on_fit, length


@inline
def _extend_fit(fit: Array, step: Lanes, q: Array, k: int) -> Lanes:
    """Add `step` times q_k to the fit. Returns 1 plus the squared length of its series."""
    length = full(q, 1.0)
    coefficient = q[0] * 0.5
    for place in range(k + 1):
        keep_rolled()
        fit[place] += step * coefficient
        length += fit[place] * fit[place]
        coefficient = q[place + 1]
    return length


@inline
def _solve(sums: Array, totals: Array, degrees: Array, pairs: Array, series: Array, squares: Array) -> bool:
    """The test sum of squares of each degree, from the test `sums`. Returns whether all are reliable.

    A pair is an inner product on the training set beside that on the test set. In a series of coefficients of the
    orthogonal polynomials q_k, that of T_0 is doubled.
    """
    highest = degrees[-1]
    zero = full(sums, 0.0)
    _start(sums, totals, highest, pairs, series)
    with_y, fit = pairs[_WITH_Y], series[_FIT]
    residual_squares = sums[3 * highest + 2]
    sensitivity = inverse = zero
    model = 0
    reliable = zero == 0
    rounding = 2.0**-53 * max(totals[0], 6 * abs(totals[1]))  # of a sum; on skewed x its terms do not cancel
    for k in range(highest + 1):
        products, earlier_products, q = pairs[k & 1], pairs[1 - (k & 1)], series[k & 1]
        leading = 2.0 if k else 1.0  # the coefficient of T_k
        norm = leading * halves(products[k])[0]
        ratio, inverse = norm * inverse, 1 / norm
        if k < highest:
            overlap = products[k + 1] + products[abs(k - 1)] - ratio * earlier_products[k]
            shift = halves(overlap)[0] * leading * inverse
            _advance(products, earlier_products, 2 * highest - k, shift, ratio)
            _advance(q, series[1 - (k & 1)], k + 2, shift, ratio)
        with_itself, with_residual, length = _project(q, k, products, with_y, fit)
        _, on_test = halves(with_itself)
        trained, tested = halves(with_residual)
        step = trained * inverse
        residual_squares += step * (step * on_test - 2 * tested)
        # How far an error in one sum can move the fit at the test points, along q_k.
        sensitivity += sqrt(on_test * length) * inverse
        reliable &= norm > 0
        length = _extend_fit(fit, step, q, k)
        if k == degrees[model]:
            squares[model] = residual_squares
            error = rounding * (length + sensitivity * sqrt(length * residual_squares))
            reliable &= error < TOLERANCE * residual_squares
            model += 1
    return not any_lane(~reliable)


@inline
def _put(scores: Lanes, count: int, row: Array) -> None:
    if count == WIDTH:
        store(row, 0, scores)
    else:
        for slot in range(count):
            row[slot] = lane(scores, slot)


@kernel
def cross_validate(
    x: Floats2,
    y: Floats2,
    keys: Keys1,
    folds: int,
    first_repeat: int,
    end_repeat: int,
    degrees: Ints1,
    root: bool,
    out: OutFloats3,
    reliable: OutFlags1,
) -> None:
    """The MSE, or its `root`, on a range of repeats: (data sets, degrees, splits). Giving up clears `reliable`."""
    n, degree = x.shape[1], degrees[-1]
    width = -(-(3 * degree + 2) // _AT_ONCE) * _AT_ONCE
    # A row for each point, one for their total, and one for each split of WIDTH repeats.
    numbers = np.empty((n + 1 + min(WIDTH, end_repeat - first_repeat) * folds, width))
    vectors = split(numbers, _AT_ONCE)
    table, total, sums = vectors[:n], vectors[n], vectors[n + 1 :]
    decks, places = np.empty((n, WIDTH), np.uint32), np.empty((n - n // folds, WIDTH), np.uint64)
    cards = view(decks, WIDTH)
    totals, fold_sums, squares = new_table(3, width + 1)  # the sums start with that of T_0, which is a size
    pairs = view(np.empty((3, 2 * degree + 1, _TWO)), _TWO)
    series = new_table(3, degree + 2)
    spans, sizes = np.empty((folds, 2), np.int64), np.empty(WIDTH * folds)
    for fold in range(folds):
        spans[fold, 0], spans[fold, 1] = fold_span(n, folds, fold)
        for repeat in range(WIDTH):
            sizes[repeat * folds + fold] = spans[fold, 1] - spans[fold, 0]
    for data_set in range(len(x)):
        y_scale = _tabulate(x[data_set], y[data_set], degree, fold_sums, numbers)
        for i in range(n):
            decks[i, 0] = i
        _add_rows(table, decks[:, 0], total)
        for column in range(len(totals)):
            totals[column] = full(totals, numbers[n, column - 1] if column else n)
        holds = 1e-140 < y_scale < 1e140  # else its square could underflow or overflow
        for first in range(first_repeat, end_repeat, WIDTH):
            for i in range(n):
                cards[i] = full(cards, i)
            draw_places(keys[data_set], first, n, places)
            shuffle(places, decks)
            splits = min(WIDTH, end_repeat - first) * folds
            for start in range(0, splits, WIDTH):
                end = min(start + WIDTH, splits)
                for repeat in range(-(-start // folds), -(-end // folds)):  # those that begin among these splits
                    _sum_folds(table, total, decks[:, repeat], spans, sums[repeat * folds : (repeat + 1) * folds])
                read_rows(numbers[n + 1 + start : n + 1 + end], fold_sums[1:])
                fold_sums[0] = where(lane_numbers() < end - start, load(sizes, start, WIDTH), sizes[end - 1])
                holds = holds and _solve(fold_sums, totals, degrees, pairs, series, squares)
                if not holds:
                    break
                weight = y_scale * y_scale / fold_sums[0]
                for model in range(len(degrees)):
                    mean = squares[model] * weight
                    _put(sqrt(mean) if root else mean, end - start, out[data_set, model][first * folds + start :])
            if not holds:
                reliable[data_set] = False
                break
