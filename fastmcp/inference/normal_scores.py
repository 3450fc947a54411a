"""Welch's t statistics as the normal scores with the same tails, from a series that is fitted once for a design."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile, t_tail
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.welch_limits import welch_df_range

_POINTS = 16, 32, 64  # along each axis
_TOLERANCE = 1e-11  # of the ratio of a score to the root of y; the terms that are left out sum to under ten times it
_MOST_ODDS = 1e14  # of t^2 / df, within what the kernel follows


class ScoreSeries(NamedTuple):
    """The arguments of kernels/groups/welch_scores.py."""

    series: Floats
    most: float
    scale: float
    offset: float

    @classmethod
    def fit(cls, pairs: Pairs, sizes: Floats, largest: float) -> "ScoreSeries | None":
        """For scores up to `largest`; greater ones come out as at least that. None if no series is accurate enough."""
        least_df, most_df = welch_df_range(pairs, sizes)
        df = np.array([most_df, least_df])
        t = t_quantile(special.ndtr(-largest), df, sides=1)
        if not (t < np.sqrt(_MOST_ODDS * df)).all():
            return None
        most = float((df * np.log1p(t * t / df)).max())
        low, high = 1 / df
        for points in _POINTS:
            x = chebyshev.chebpts1(points)
            transform = np.linalg.inv(chebyshev.chebvander(x, points - 1))
            series = transform @ _ratio(most * (x[:, None] + 1) / 2, low + (high - low) * (x + 1) / 2) @ transform.T
            series[np.abs(series) < _TOLERANCE] = 0
            rows, columns = (int(kept.max()) + 1 for kept in series.nonzero())
            if max(rows, columns) < points - 2:
                descending = series[:rows, :columns][::-1, ::-1].copy()
                return cls(descending, most, 2 / (high - low), (low + high) / (low - high))
        return None


def _ratio(y: Floats, inverse_df: Floats) -> Floats:
    """A normal score over the root of y, where y = df log(1 + t^2 / df)."""
    t = np.sqrt(np.expm1(y * inverse_df) / inverse_df)
    ratio: Floats = -special.ndtri(t_tail(t, 1 / inverse_df, sides=1)) / np.sqrt(y)
    return ratio
