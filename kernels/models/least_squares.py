"""Ridge and least squares on nested sets of columns, by modified Gram-Schmidt.

The work space holds a line for the constant, each input and each target. Along a line come the training
rows, a penalty row for each input, and then passive rows, which undergo every column operation but enter
no inner product. Test rows are passive, so one factorisation predicts them with every nested model.
"""

import math

import numpy as np

from ..jit import helper, kernel, reduction
from ..signatures import Array, Flags1, Floats2, Ints1, OutFloats1, OutFloats2, OutFloats3, OutInts2, Rows2
from ..stopping import stopped
from .polynomial import ROUNDING, dot

_DEPENDENT = 1e-11  # a column that keeps less of its length is taken to depend on the earlier ones
_CANCELLED = 0.1  # a column that keeps less is projected again, which is enough (Kahan and Parlett)


@reduction
def _project_out(direction: Array, line: Array, rows: int, length: int) -> None:
    projection = dot(direction, line, rows)
    for i in range(length):
        line[i] -= projection * direction[i]


@helper
def _orthonormalise(work: Array, term: int, rows: int, length: int) -> bool:
    """Make line `term` orthonormal to the earlier ones. Returns whether it adds a direction; if not, it becomes 0."""
    line = work[term]
    first = kept = math.sqrt(dot(line, line, rows))
    for _ in range(2):
        for earlier in range(term):
            _project_out(work[earlier], line, rows, length)
        before, kept = kept, math.sqrt(dot(line, line, rows))
        if kept >= _CANCELLED * before:
            break
    factor = 1 / kept if kept > _DEPENDENT * first else 0.0
    for i in range(length):
        line[i] *= factor
    return factor > 0


@helper
def gather(columns: Array, train: Array, test: Array, penalties: int, lines: Array) -> None:
    """Copy the first columns to `lines`, less their first training value, so that an offset costs no digits."""
    for column in range(len(lines)):
        line = lines[column]
        origin = columns[train[0], column]
        for i in range(len(train)):
            line[i] = columns[train[i], column] - origin
        passive = line[len(train) + penalties :]
        for i in range(len(test)):
            passive[i] = columns[test[i], column] - origin


@helper
def prepare(work: Array, inputs: int, size: int, passive: int, ridge: float) -> None:
    """Set the constant and the penalty rows, and bring each input within [-1, 1] so that no square overflows."""
    length = size + inputs + passive
    for i in range(length):
        work[0, i] = 1.0
    for line in range(len(work)):
        for i in range(size, size + inputs):
            work[line, i] = 0.0
    for term in range(1, inputs + 1):
        values = work[term]
        largest = 1e-300
        values[size + term - 1] = math.sqrt(ridge)
        for i in range(size + inputs):
            largest = max(largest, abs(values[i]))
        factor = 1 / largest if largest > 1e-300 else 0.0
        for i in range(length):
            values[i] *= factor


@helper
def add_terms(work: Array, inputs: int, start: int, end: int, size: int, passive: int, stop: Array) -> int:
    """Take terms `start` to `end` - 1 into the fit, which leaves residuals in the targets. Returns their rank."""
    rows = size + inputs
    rank = 0
    for term in range(start, end):
        if stopped(stop):
            break
        rank += _orthonormalise(work, term, rows, rows + passive)
        for target in range(inputs + 1, len(work)):
            _project_out(work[term], work[target], rows, rows + passive)
    return rank


@helper
def to_predictions(residuals: Array, start: int, targets: Array, train: Array, test: Array, out: Array) -> None:
    """From the passive rows' residuals to predictions: a lone target's value, or which of several is largest."""
    noise = 0.0
    for row in train:
        noise = max(noise, ROUNDING * abs(targets[row, 0]))
    for i in range(len(test)):
        best = 0
        top = -np.inf
        for target in range(len(residuals)):
            residual = residuals[target, start + i]
            value = targets[test[i], target] - (0.0 if abs(residual) < noise else residual)
            if not value <= top + noise:  # ties go to the first class, whatever the rounding
                best, top = target, value
        out[i] = top if len(residuals) == 1 or math.isnan(top) else best


@helper
def predict_nested(
    work: Array,
    targets: Array,
    rows: Array,
    test: Array,
    counts: Array,
    ridge: float,
    out: Array,
    ranks: Array,
    stop: Array,
) -> None:
    """Predict one split's test rows from the first `counts[model]` inputs, which are already in the work space."""
    most, size, tested = counts[-1], len(rows), len(test)
    gather(targets, rows, test, most, work[most + 1 :])
    prepare(work, most, size, tested, ridge)
    terms = rank = 0
    for model, count in enumerate(counts):
        rank += add_terms(work, most, terms, count + 1, size, tested, stop)
        if stopped(stop):
            return
        ranks[model] = rank
        terms = count + 1
        to_predictions(work[most + 1 :], size + most, targets, rows, test, out[model])


@kernel
def predict_splits(
    inputs: Floats2,
    targets: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    counts: Ints1,
    ridge: float,
    out: OutFloats3,
    ranks: OutInts2,
    stop: Flags1,
) -> None:
    """Predict each split's test rows from the first `counts[model]` inputs: (splits, models, rows)."""
    most = counts[-1]
    tested = test.shape[1]
    work = np.empty((1 + most + targets.shape[1], train.shape[1] + most + tested))
    for split in range(len(train)):
        rows = train[split][: train_sizes[split]]
        gather(inputs, rows, test[split], most, work[1 : most + 1])
        predict_nested(work, targets, rows, test[split], counts, ridge, out[split], ranks[split], stop)
        if stopped(stop):
            return


@kernel
def fit(
    inputs: Floats2,
    targets: Floats2,
    ridge: float,
    constant: bool,
    weights: OutFloats2,
    leverages: OutFloats1,
    stop: Flags1,
) -> int:
    """Fit all rows, and return the rank.

    A row's prediction is `weights[0] + (row - inputs[0]) @ weights[1:]`. Without a constant, the fit passes through
    the first row.
    """
    size, count = inputs.shape
    work = np.zeros((1 + count + targets.shape[1], size + 2 * count + 1))
    rows = np.arange(size)
    gather(inputs, rows, rows[:0], count, work[1 : count + 1])
    gather(targets, rows, rows[:0], count, work[count + 1 :])
    units = size + count  # the passive rows are unit vectors, whose predictions are the weights
    for term in range(1, count + 1):
        work[term, units + term] = 1.0
    prepare(work, count, size, count + 1, ridge)
    for term in range(1, count + 1):
        work[0, units + term] = 0.0
    if not constant:
        work[0] = 0.0
    rank = add_terms(work, count, 0, count + 1, size, count + 1, stop)
    if stopped(stop):
        return 0
    for target in range(targets.shape[1]):
        for term in range(count + 1):
            weights[term, target] = -work[count + 1 + target, units + term]
        weights[0, target] += targets[0, target]
    for i in range(size):
        leverages[i] = 0.0
        for term in range(count + 1):
            leverages[i] += work[term, i] ** 2
    return rank
