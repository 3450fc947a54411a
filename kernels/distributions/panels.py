"""A smooth function on [0, END] as piecewise polynomials: sample it at NODES, `fit`, then `evaluate`."""

import numpy as np
from numpy.polynomial import polynomial

from ..jit import inline
from ..signatures import Array, Lanes
from ..simd.elementary import ROUNDER
from ..simd.lanes import reinterpret
from ..simd.polynomials import polynomial_of_row

END = 56.0  # where exp(-r^2 / 4), the tail of a range, has underflowed
TERMS = 16

# Narrow panels where the distributions bend, wide ones in the far tail. So r lies min(2 r, 21 + r / 4) panels along.
_EDGES = np.r_[np.arange(0, 12, 0.5), np.arange(12, END + 1, 4)]
COUNT = len(_EDGES) - 1
_ANGLES = np.pi * (np.arange(TERMS)[::-1] + 0.5) / TERMS
NODES = (_EDGES[:-1, None] + np.diff(_EDGES)[:, None] * (1 + np.cos(_ANGLES)) / 2).ravel()

_VALUES_TO_CHEBYSHEV = np.cos(np.outer(_ANGLES, np.arange(TERMS))) * np.r_[1, [2] * (TERMS - 1)] / TERMS
_CHEBYSHEV_TO_POWERS = np.eye(TERMS)
for _n in range(2, TERMS):
    _CHEBYSHEV_TO_POWERS[_n] = 2 * np.roll(_CHEBYSHEV_TO_POWERS[_n - 1], 1) - _CHEBYSHEV_TO_POWERS[_n - 2]


def fit(values: Array) -> Array:
    """The (panels, TERMS) table that interpolates `values` at NODES, or its rows for some whole panels."""
    values = values.reshape(-1, TERMS)
    level = values[:, TERMS // 2]
    # Two products, not one: the second is well conditioned only on coefficients that decay.
    table: Array = (values - level[:, None]) @ _VALUES_TO_CHEBYSHEV @ _CHEBYSHEV_TO_POWERS
    table[:, 0] += level
    return table


def index_of(r: float) -> int:
    """The panel that r is in."""
    return int(min(2 * r, 21 + r / 4, COUNT - 1))


def evaluate_array(table: Array, r: Array) -> Array:
    """`evaluate` in NumPy, for a flat array. It reads only the panels of `index_of`."""
    position = np.minimum(np.minimum(2 * r, 21 + r / 4), COUNT - 1e-13)
    panel = position.astype(np.intp)
    return np.asarray(polynomial.polyval(2 * (position - panel) - 1, table.T.take(panel, axis=1), tensor=False))


@inline
def evaluate(table: Array, r: Lanes) -> Lanes:
    """The function at r >= 0. Past END it stays at its last value."""
    position = min(COUNT - 1e-13, min(r + r, 21 + r * 0.25))  # in this order, not even NaN leads out of the table
    rounded = (position - 0.5) + ROUNDER  # at an edge it may take either panel
    x = 2 * (position - (rounded - ROUNDER)) - 1
    return polynomial_of_row(table, TERMS, reinterpret(rounded, np.uint64) & 0xFF, x)
