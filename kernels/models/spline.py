"""Natural cubic splines, in a basis of B-splines (de Boor 1978), which is well conditioned for any knots.

On K intervals there are K + 3 cubic B-splines. A second derivative of 0 at each end ties the outermost two to their
neighbours. The other K + 1 sum to 1, so the first gives way to the model's constant and K terms remain.
"""

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import (
    Array,
    Flags1,
    Floats1,
    Floats2,
    Ints1,
    Ints2,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts2,
    Rows2,
)
from ..stopping import stopped
from .least_squares import add_terms, gather, prepare, to_predictions


@helper
def _distinct(ascending: Array) -> Array:
    distinct = ascending.copy()
    count = 1
    for value in ascending:
        if value > distinct[count - 1]:
            distinct[count] = value
            count += 1
    return distinct[:count]


@helper
def _quantiles(ascending: Array, knots: Array) -> bool:
    """Fill `knots` with evenly spaced quantiles of R's type 7, from 0 to 1. Returns whether they all differ."""
    knots[0] = ascending[0]
    differ = True
    for knot in range(1, len(knots)):
        below, remainder = divmod(knot * (len(ascending) - 1), len(knots) - 1)
        knots[knot] = ascending[below]
        if remainder:
            knots[knot] += (ascending[below + 1] - ascending[below]) * (remainder / (len(knots) - 1))
        differ &= knots[knot] > knots[knot - 1]
    return differ


@helper
def _place(ascending: Array, distinct: Array, knots: Array) -> int:
    """Place the knots, and return their number. Where ties would make two coincide, each value of x counts once."""
    if len(distinct) >= len(knots) and _quantiles(ascending, knots):
        return len(knots)
    count = min(len(knots), len(distinct))
    while not _quantiles(distinct, knots[:count]):  # only if the values are a few roundings apart
        count -= 1
    return count


@inline
def _b_splines(knots: Array, interval: int, x: float) -> tuple[float, float, float, float]:
    """The four B-splines that are not 0 on an interval, by Cox and de Boor's recurrence.

    Past the ends they go on as lines.
    """
    last = len(knots) - 1
    low1, low2, low3 = knots[interval], knots[max(interval - 1, 0)], knots[max(interval - 2, 0)]
    high1, high2, high3 = knots[interval + 1], knots[min(interval + 2, last)], knots[min(interval + 3, last)]
    along = (x - low1) / (high1 - low1)
    if x < knots[0]:
        return 1 - 3 * along, 3 * along, 0.0, 0.0
    if x > knots[last]:
        return 0.0, 0.0, 3 * (1 - along), 3 * along - 2
    left, right = (1 - along) / (high1 - low2), along / (high2 - low1)
    left, middle, right = (
        left * (high1 - x) / (high1 - low3),
        (left * (x - low2) + right * (high2 - x)) / (high2 - low2),
        right * (x - low1) / (high3 - low1),
    )
    return (
        left * (high1 - x),
        left * (x - low3) + middle * (high2 - x),
        middle * (x - low2) + right * (high3 - x),
        right * (x - low1),
    )


@helper
def _evaluate(knots: Array, ascending: Array, places: Array, lines: Array, start: int) -> None:
    """Write each term's value at `ascending[i]` along its line, at `start + places[i]`."""
    for term in range(len(lines)):
        for i in range(start, start + len(places)):
            lines[term, i] = 0.0
    last = len(knots) - 1
    if not last:
        return
    low_tie = (knots[1] - knots[0]) / (knots[min(2, last)] - knots[0])
    high_tie = (knots[last] - knots[last - 1]) / (knots[last] - knots[max(last - 2, 0)])
    interval = 0
    for i, x in enumerate(ascending):
        while interval < last - 1 and x >= knots[interval + 1]:
            interval += 1
        first, second, third, fourth = _b_splines(knots, interval, x)
        if interval == 0:
            second, third = second + (1 + low_tie) * first, third - low_tie * first
        if interval == last - 1:
            second, third = second - high_tie * fourth, third + (1 + high_tie) * fourth
        for offset, value in enumerate((first, second, third, fourth)):
            if 0 <= interval + offset - 2 < last:
                lines[interval + offset - 2, start + places[i]] = value


@kernel
def place(ascending: Floats1, knots: OutFloats1) -> int:
    """The knots of one spline, with the two at the ends. Returns how many the values allow."""
    return _place(ascending, _distinct(ascending), knots)


@kernel
def evaluate(knots: Floats1, ascending: Floats1, places: Ints1, terms: OutFloats2) -> None:
    """Fill `terms`, (terms, points), with the basis. Point `places[i]` is at `ascending[i]`."""
    _evaluate(knots, ascending, places, terms, 0)


@kernel
def predict_splits(
    x: Floats1,
    targets: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    test_order: Ints2,
    counts: Ints1,
    out: OutFloats3,
    ranks: OutInts2,
    stop: Flags1,
) -> None:
    """Predict each split's test rows with `counts[model]` terms: (splits, models, rows).

    The training rows come in ascending order of x, and `test_order` sorts the test rows.
    """
    most, tested, outputs = counts[-1], test.shape[1], targets.shape[1]
    all_knots = np.empty(most + 1)
    all_work = np.empty((1 + most + outputs, train.shape[1] + most + tested))
    in_order = np.arange(train.shape[1])
    for split in range(len(train)):
        size = train_sizes[split]
        rows = train[split][:size]
        training, testing = np.empty(size), np.empty(tested)
        for i in range(size):
            training[i] = x[rows[i]]
        for i in range(tested):
            testing[i] = x[test[split, test_order[split, i]]]
        distinct = _distinct(training)
        for model, count in enumerate(counts):
            work = all_work[: 1 + count + outputs]
            knots = all_knots[: _place(training, distinct, all_knots[: count + 1])]
            _evaluate(knots, training, in_order[:size], work[1 : count + 1], 0)
            _evaluate(knots, testing, test_order[split], work[1 : count + 1], size + count)
            gather(targets, rows, test[split], count, work[count + 1 :])
            prepare(work, count, size, tested, 0.0)
            ranks[split, model] = add_terms(work, count, 0, count + 1, size, tested, stop)
            if stopped(stop):
                return
            to_predictions(work[count + 1 :], size + count, targets, rows, test[split], out[split, model])
