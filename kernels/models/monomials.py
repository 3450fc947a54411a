"""Polynomials in several inputs. Term t + 1 is term `parents[t]` times input `factors[t]`, and term 0 is 1."""

import numpy as np

from ..jit import helper, kernel
from ..signatures import Array, Flags1, Floats2, Floats3, Ints1, OutFloats3, OutInts2, Rows2
from ..stopping import stopped
from .least_squares import predict_nested
from .network_training import CENTRE, SCALE


@helper
def _multiply(
    inputs: Array, rows: Array, units: Array, parents: Array, factors: Array, work: Array, start: int
) -> None:
    """Write each term's values on the standardised rows along its line, from `start`."""
    for i in range(len(rows)):
        work[0, start + i] = 1.0
    for term in range(len(parents)):
        column, parent, line = factors[term], work[parents[term]][start:], work[term + 1][start:]
        centre, scale = units[CENTRE, column], units[SCALE, column] or np.inf  # a constant input becomes 0
        for i in range(len(rows)):
            line[i] = parent[i] * ((inputs[rows[i], column] - centre) / scale)


@kernel
def predict_splits(
    inputs: Floats2,
    targets: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    units: Floats3,
    parents: Ints1,
    factors: Ints1,
    counts: Ints1,
    out: OutFloats3,
    ranks: OutInts2,
    stop: Flags1,
) -> None:
    """Predict each split's test rows from the first `counts[model]` terms: (splits, models, rows)."""
    most, tested = counts[-1], test.shape[1]
    work = np.empty((1 + most + targets.shape[1], train.shape[1] + most + tested))
    for split in range(len(train)):
        size = train_sizes[split]
        rows = train[split][:size]
        _multiply(inputs, rows, units[split], parents[:most], factors, work, 0)
        _multiply(inputs, test[split], units[split], parents[:most], factors, work, size + most)
        predict_nested(work, targets, rows, test[split], counts, 0.0, out[split], ranks[split], stop)
        if stopped(stop):
            return
