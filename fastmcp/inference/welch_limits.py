"""A single-step adjustment's critical values for separate variances. They are smooth in 1 / df, so they are fitted once."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike

from fastmcp._core.checks import Floats
from fastmcp.inference.adjustments.single_step import SingleStep
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import LEAST_CRITICAL, tested_pairs
from fastmcp.inference.words import Bits, Standardised, empty_lanes
from fastmcp.kernels.groups import welch

_DEGREES = 8, 16, 32, 64
_TOLERANCE = 1e-10  # of the log of a critical value
_MOST_CRITICAL = 1e100  # its square must be a float


class WelchLimits:
    """For tables whose groups have these sizes."""

    def __init__(self, log_critical: Chebyshev, pairs: Pairs, sizes: Floats) -> None:
        self.pairs, self.sizes, self._log_critical = pairs, sizes, log_critical
        offset, scale = log_critical.mapparms()
        self._tested, self._curve = tested_pairs(pairs), np.r_[scale, offset, log_critical.coef[::-1]]

    @classmethod
    def fit(cls, adjustment: SingleStep, pairs: Pairs, sizes: Floats, alpha: float) -> "WelchLimits | None":
        """None if no series is accurate enough."""

        def log_critical(inverse_df: Floats) -> Floats:
            critical = adjustment.quantile(alpha, 1 / inverse_df, pairs)
            return np.log(np.where((critical > LEAST_CRITICAL) & (critical < _MOST_CRITICAL), critical, np.nan))

        # Welch's df lies between the smaller of the two groups' and their sum.
        first, second = sizes[pairs.first] - 1, sizes[pairs.second] - 1
        series = _shortest_series(log_critical, 1 / (first + second).max(), 1 / np.minimum(first, second).min())
        return None if series is None else cls(series, pairs, sizes)

    def critical(self, df: ArrayLike) -> Floats:
        """For any df that a tested pair can have."""
        critical: Floats = np.exp(self._log_critical(1 / np.asarray(df, float)))
        return critical

    def decide(self, estimates: Standardised, variances: Floats) -> Bits:
        """The rejections of `all_pairs`, from the groups' variances over the pooled one, in lanes."""
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        welch.single_step(
            estimates.means, variances, self.sizes, self._tested, self.pairs.sides == 2, self._curve, rejected
        )
        return rejected

    def half_widths(self, variances: Floats) -> Floats:
        """Of the tested pairs, in lanes."""
        widths = empty_lanes(len(variances), len(self._tested))
        welch.half_widths(variances, self.sizes, self._tested, self._curve, widths)
        return widths


def _shortest_series(function: Callable[[Floats], Floats], low: float, high: float) -> Chebyshev | None:
    """The terms of a Chebyshev series fall geometrically, so the last few show its error."""
    for degree in _DEGREES:
        series = Chebyshev.interpolate(function, degree, [low, high])
        left_out = np.abs(series.coef[::-1]).cumsum()[::-1]
        if left_out[-3] < _TOLERANCE:
            return series.truncate(max(np.count_nonzero(left_out >= _TOLERANCE), 1))
    return None
