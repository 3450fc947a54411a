"""Columns as max-T takes them: centred, of length 1, and with the size of their own rounding."""

import math

import numpy as np

from ..jit import kernel, reduction
from ..signatures import Array, Floats2, OutFloats1, OutFloats2

_SINGLE_PRECISION = 2.0**-24
_COARSE = 1024  # multiples of 1 / _COARSE are taken as exact, though they fit single precision


@reduction
def _inspect(column: Array) -> tuple[float, bool, bool]:
    """The mean size of the values, whether all are whole, and whether they were once rounded to single precision."""
    size, fractions, fine_fractions, doubles = 0.0, 0, 0, 0
    part = 1 / len(column)
    for row in range(len(column)):
        value = column[row]
        size += abs(value) * part
        fractions += value != np.floor(value)
        fine_fractions += _COARSE * value != np.floor(_COARSE * value)
        doubles += np.float32(value) != value
    return size, fractions == 0, fine_fractions > 0 and doubles == 0


@reduction
def _sums(column: Array) -> tuple[float, float]:
    total = squares = 0.0
    for row in range(len(column)):
        total += column[row]
        squares += column[row] * column[row]
    return total, squares


@kernel
def standardise(values: Floats2, precision: float, out: OutFloats2, roundings: OutFloats1) -> None:
    """Centre each column, which is a row of `values`, and scale it to length 1.

    `precision` is the relative rounding error of the values' type, and `roundings` gets the length of each column's
    error after scaling. A constant column becomes 0, and its rounding is NaN.
    """
    rows = values.shape[1]
    for feature in range(len(values)):
        column, unit = values[feature], out[feature]
        size, whole, single = _inspect(column)
        scale = math.ldexp(1.0, -max(math.frexp(size)[1], -1000))  # a power of two changes no digit
        anchor = column[0] * scale
        for row in range(rows):
            unit[row] = column[row] * scale - anchor
        mean = _sums(unit)[0] / rows
        for row in range(rows):
            unit[row] -= mean
        squares = _sums(unit)[1]
        factor = 1 / math.sqrt(squares) if squares else 0.0
        for row in range(rows):
            unit[row] *= factor
        own = max(precision, _SINGLE_PRECISION) if single else precision
        if whole:
            own = 0.0
        roundings[feature] = own * math.sqrt(1 + rows * ((anchor + mean) * factor) ** 2) if squares else math.nan
