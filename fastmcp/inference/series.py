"""Smooth functions as Chebyshev series, for kernels to evaluate in lanes."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev

from fastmcp._core.checks import Floats

_DEGREES = 8, 16, 32, 64
_TOLERANCE = 1e-10  # of the log of a critical value or a p-value


def curve_of(series: Chebyshev) -> Floats:
    """A series as kernels/groups/welch.py reads it: the scale and offset of x, then the terms from the highest."""
    offset, scale = series.mapparms()
    curve: Floats = np.r_[scale, offset, series.coef[::-1]]
    return curve


def shortest_series(function: Callable[[Floats], Floats], low: float, high: float) -> Chebyshev | None:
    """The shortest Chebyshev series that is accurate enough between low and high, or None.

    Its terms fall geometrically, so the last few show its error.
    """
    for degree in _DEGREES:
        series = Chebyshev.interpolate(function, degree, [low, high])
        left_out = np.abs(series.coef[::-1]).cumsum()[::-1]
        if left_out[-3] < _TOLERANCE:
            return series.truncate(max(int((left_out >= _TOLERANCE).sum()), 1))
    return None
