"""The distribution of Williams' statistic for the highest of some doses, for any sizes (Williams 1971, 1972).

Its numerator is the largest mean of the top u doses, over u, less the control's. With N_u observations in those doses,
that is the largest value of a Brownian motion at the times 1 / n_0 + 1 / N_u. So it follows from Lindley's recursion
M <- X + max(M, 0), for independent normal steps X from the last time to the first.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.distributions.largest import LIMITS, Largest, Single, Tabulated

MOST_DOSES = 50

_TERMS = 96
_HALF_WIDTH = 8.0  # standard deviations of the integrand
_FAR = 50.0  # standard deviations of M, past which its tail goes on as a normal one


class _Maximum(NamedTuple):
    """P(M > y) for y >= 0, as a series in asinh(y / step) for the log of its ratio to a normal tail."""

    sd: float  # of the sum of all steps
    step: float  # the sd of the latest
    series: Floats

    def log_tail(self, y: Floats) -> Floats:
        x = 2 * np.minimum(np.arcsinh(y / self.step) / math.asinh(_FAR * self.sd / self.step), 1) - 1
        return np.asarray(chebyshev.chebval(x, self.series) + special.log_ndtr(-y / self.sd))

    def log_tail_after(self, step: float, y: Floats) -> Floats:
        """log P(X + max(M, 0) > y), for X with the standard deviation `step`."""
        nodes, weights = _gauss_rule()
        sd = math.hypot(self.sd, step)
        peak = np.maximum(y, 0)[:, None] * (self.sd / sd) ** 2
        half_width = _HALF_WIDTH * self.sd * step / sd
        low = np.maximum(peak - half_width, 0)
        width = peak + half_width - low
        x = low + width * nodes
        logs = self.log_tail(x) - np.square((y[:, None] - x) / step) / 2
        largest = logs.max(axis=1)
        areas = (np.exp(logs - largest[:, None]) * weights * width).sum(axis=1) / (step * math.sqrt(2 * math.pi))
        return np.asarray(np.logaddexp(special.log_ndtr(-y / step), largest + np.log(areas)))


@functools.cache
def _gauss_rule() -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(_TERMS)
    return (nodes + 1) / 2, weights / 2


@functools.cache
def _chebyshev_rule() -> tuple[Floats, Floats]:
    """Chebyshev's points on [0, 1], and the matrix that turns the values there into a series."""
    points = chebyshev.chebpts1(_TERMS)
    to_series = chebyshev.chebvander(points, _TERMS - 1).T * np.r_[1, [2] * (_TERMS - 1)][:, None] / _TERMS
    return (points + 1) / 2, to_series


@functools.lru_cache(maxsize=1024)
def _maximum(steps: tuple[float, ...]) -> _Maximum:
    """The distribution of M, from the standard deviations of its steps. Doses of one size share all but the last."""
    if len(steps) == 1:
        return _Maximum(steps[0], steps[0], np.zeros(1))
    earlier, step = _maximum(steps[:-1]), steps[-1]
    check_stop()
    points, to_series = _chebyshev_rule()
    sd = math.hypot(earlier.sd, step)
    y = step * np.sinh(points * math.asinh(_FAR * sd / step))
    return _Maximum(sd, step, to_series @ (earlier.log_tail_after(step, y) - special.log_ndtr(-y / sd)))


@functools.lru_cache(maxsize=1024)
def williams_distribution(control_size: float, dose_sizes: tuple[float, ...]) -> Largest:
    """The distribution of the one-sided statistic of the last of these doses."""
    if len(dose_sizes) == 1:
        return Single(1)
    times = 1 / np.cumsum(dose_sizes[::-1])
    steps = tuple(np.sqrt(-np.diff(times)).tolist())
    first, se = math.sqrt(1 / control_size + times[-1]), math.sqrt(1 / control_size + times[0])

    def log_tail(sign: int) -> Floats:
        if sign > 0:
            return _maximum((*steps, first)).log_tail(LIMITS * se)
        return _maximum(steps).log_tail_after(first, -LIMITS * se)

    return Tabulated(log_tail, len(dose_sizes), sides=1)
