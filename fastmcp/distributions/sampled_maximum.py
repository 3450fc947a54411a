"""The largest of normals with any correlation, from quasi-random directions. One pass serves every limit c.

The body of the tail is P(g R > c), for the largest statistic g of a direction and a length R that is chi on the rank.
Few directions reach the far tail. That is the sum over i of P(Z_i > c and Z_i is the largest), which is Bonferroni's
bound times the chance that h R < Z_i, given Z_i > c. The chance lies between 1 / count and 1, so its relative error
stays small however far out c is. kernels/distributions/directions.py gives the histograms of g and of h.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.distributions.directions import MOST_RANK, Histogram, loadings_of, occupied
from fastmcp.distributions.largest import LIMITS, Tabulated
from fastmcp.kernels.distributions import directions

ABSOLUTE_ERROR, RELATIVE_ERROR = 2e-4, 1e-2

_BINS, _STEP = directions.BINS, directions.STEP
_FIRST_BODY_PAIRS, _FIRST_FAR_PAIRS = 256, 32  # of points, before the errors are first measured
_STANDARD_ERRORS = 4.0  # in a stated error; Student's t on 15 df passes it once in 860 times
_BINNING_ERROR = 0.05  # of the tolerances: the part that is left for the grids, the table and single precision
# The two estimates are blended where both tolerances are the same, over a range of c that the panels resolve.
_HANDOVER, _HANDOVER_WIDTH = ABSOLUTE_ERROR / RELATIVE_ERROR, 0.12

# Limits lie on the grid of the bins too, from just under the least of LIMITS to past the largest.
_GRID, _LOWEST_LOG_LIMIT = 1424, -7.25
_FAR = LIMITS > 1
_CHECKED = np.r_[0.002, np.arange(0.15, 4.6, 0.15)]  # the limits at which errors are measured
_CHECKED_FAR = np.r_[np.arange(1.9, 4.6, 0.15), 5, 6, 8, 11, 20, 38]


class _Sample(NamedTuple):
    """Tails at the checked limits, with their stated errors, and the proportions of all values in the bins."""

    tails: Floats
    errors: Floats
    proportions: Floats  # (2 BINS,)


class SampledMaximum(Tabulated):
    """The distribution for any correlation in which no statistic repeats another."""

    def __init__(self, correlation: Floats, sides: int) -> None:
        loadings = loadings_of(correlation)
        count, rank = loadings.shape
        maxima, thresholds = Histogram.of_maxima(loadings, sides), Histogram.of_thresholds(loadings, sides)
        body = _sample(maxima, _FIRST_BODY_PAIRS, _body_checks(rank, sides), 1.0, lambda tails: tails > _HANDOVER / 2)
        handover = float(np.interp(-_HANDOVER, -body.tails[: len(_CHECKED)], _CHECKED))
        bonferroni = count * sides * special.ndtr(-np.minimum(_CHECKED_FAR, 30))
        past_handover = handover - _HANDOVER_WIDTH < _CHECKED_FAR
        far = _sample(thresholds, _FIRST_FAR_PAIRS, _far_checks(rank), bonferroni, lambda _: past_handover)

        logs = {1: _blended_log_tail(body, far, handover, rank, count * sides)}
        if sides == 1:
            logs[-1] = np.log1p(-_at_limits().of(_beyond(body.proportions[_BINS - 1 :: -1], rank)))
        super().__init__(logs.__getitem__, count, sides)

        tails, errors = np.r_[body.tails, far.tails], np.r_[body.errors, far.errors]
        self._absolute_error = errors.max()
        self._relative_error = (errors / np.maximum(tails, 1e-300)).max()
        if max(self._absolute_error / ABSOLUTE_ERROR, self._relative_error / RELATIVE_ERROR) > 1:
            checks.warn(
                f"the multivariate t of these {count} statistics has an error of up to {self._absolute_error:.1g}, "
                f"and {self._relative_error:.1%} of a small p-value, after the most directions that it samples"
            )

    def error(self, p: Floats) -> Floats:
        """The lesser of the absolute and the relative bound. Both hold at every limit, and so for any df."""
        of_sampling = np.minimum(self._absolute_error, self._relative_error * p)
        of_binning = _BINNING_ERROR * np.minimum(ABSOLUTE_ERROR, RELATIVE_ERROR * p)
        errors: Floats = of_sampling + np.maximum(of_binning, super().error(p))
        return errors


def _sample(
    histogram: Histogram, pairs: int, by_bin: Floats, scales: Floats | float, relevant: Callable[[Floats], Flags]
) -> _Sample:
    """Add points until the replicates agree at each relevant limit. `scales * (proportions @ by_bin)` are the tails."""
    while True:
        histogram.grow_to(pairs)
        used, proportions = histogram.proportions()
        replicates = scales * (proportions.T @ by_bin[used])
        means = proportions.mean(axis=1)
        tails = scales * np.einsum("b,bc->c", means, by_bin[used])  # not by BLAS, whose bits follow its threads
        errors = relevant(tails) * replicates.std(axis=0, ddof=1) * (_STANDARD_ERRORS / math.sqrt(len(replicates)))
        allowed = (1 - _BINNING_ERROR) * np.clip(RELATIVE_ERROR * tails, 1e-300, ABSOLUTE_ERROR)
        excess = (errors / allowed).max()
        if excess <= 1 or histogram.pairs == histogram.most_pairs:
            totals = np.zeros(2 * _BINS)
            totals[used] = means
            return _Sample(tails, errors, totals)
        # At best the error falls as 1 / points. Sobol's are even in runs of a large power of 2.
        unit = 2 ** (int(pairs * excess).bit_length() - 3)
        pairs = (int(pairs * excess) // unit + 1) * unit


def _blended_log_tail(body: _Sample, far: _Sample, handover: float, rank: int, tests: int) -> Floats:
    """The log tail at LIMITS: from `body` below the handover and from `far` above it. `tests` counts each side."""
    near = handover + 8 * _HANDOVER_WIDTH > LIMITS
    from_maxima = _at_limits().of(_beyond(body.proportions[_BINS:], rank))[near]
    log_bonferroni = math.log(tests) + special.log_ndtr(-LIMITS)
    leading = np.zeros(len(LIMITS))  # the chance that a statistic past the limit is the largest
    leading[_FAR] = 1 - _past_limits().of(_beyond(far.proportions[_BINS:], rank - 1))
    weight = special.ndtr((LIMITS[near] - handover) / _HANDOVER_WIDTH)
    blended = (1 - weight) * from_maxima + weight * leading[near] * np.exp(log_bonferroni[near])
    return np.concatenate([np.log(blended), np.log(leading[~near]) + log_bonferroni[~near]])


@functools.lru_cache(maxsize=MOST_RANK)
def _chi_tail(df: int) -> Floats:
    """P(R > c / x) for R chi on `df`, at every ratio of a limit c in the grid to a bin x, in ascending order."""
    logs = _LOWEST_LOG_LIMIT - directions.LOWEST_LOG + _STEP * np.arange(-_BINS, _GRID + 1)
    tail = special.chdtrc(df, np.exp(2 * logs))
    # Sharing a value between two bins adds the variance STEP^2 / 6, and this takes it away again.
    sharpened: Floats = tail[1:-1] - np.diff(tail, 2) / 12
    return sharpened


def _beyond(proportions: Floats, df: int) -> Floats:
    """P(x R > c) on the grid of limits, from the bins of x."""
    used = occupied(proportions)
    return np.convolve(_chi_tail(df)[_BINS - used.stop : _BINS - used.start + _GRID - 1], proportions[used], "valid")


def _place(limits: Floats) -> Floats:
    """The position of each limit in the grid, which need not be a whole number."""
    return (np.log(limits) - _LOWEST_LOG_LIMIT) / _STEP


def _beyond_by_bin(limits: Floats, df: int) -> Floats:
    """P(x R > c), with an axis for the bins of x after those of the limits c. Each c is rounded to the grid."""
    windows = np.lib.stride_tricks.sliding_window_view(_chi_tail(df), _BINS)
    by_bin: Floats = windows[np.rint(_place(limits)).astype(int), ::-1]
    return by_bin


@functools.lru_cache(maxsize=32)
def _body_checks(rank: int, sides: int) -> Floats:
    """(2 BINS, limits): the tail that each bin gives at the checked limits, and on one side at their negatives."""
    beyond = _beyond_by_bin(_CHECKED, rank).T
    at_positive = np.vstack([np.zeros_like(beyond), beyond])
    return at_positive if sides == 2 else np.hstack([at_positive, 1 - at_positive[::-1]])


@functools.lru_cache(maxsize=32)
def _far_checks(rank: int) -> Floats:
    """(2 BINS, limits): the chance of being the largest that each bin gives to a statistic past a checked limit."""
    values, weights = _normals_past(_CHECKED_FAR)
    leading = 1 - np.einsum("cnb,cn->bc", _beyond_by_bin(values, rank - 1), weights)
    return np.vstack([np.ones_like(leading), leading])


@functools.cache
def _laguerre() -> tuple[Floats, Floats]:
    return np.polynomial.laguerre.laggauss(8)


def _normals_past(limits: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights, (limits, 8), for a normal Z given that it passes c: (Z^2 - c^2) / 2 is nearly exponential."""
    nodes, weights = _laguerre()
    values = np.sqrt(limits[:, None] ** 2 + 2 * nodes)
    return values, weights / values / (weights / values).sum(axis=1, keepdims=True)


class _Reader(NamedTuple):
    """Interpolates a smooth function from the grid of limits, and takes weighted sums of the results."""

    places: Ints
    weights: Floats

    @classmethod
    def at(cls, limits: Floats, weights: Floats) -> "_Reader":
        """For the weighted sums over the last axis of `limits`, by Lagrange's polynomials on six places."""
        below, offset = np.divmod(_place(limits)[..., None], 1)
        around = np.arange(-2, 4)
        lagrange = offset ** np.arange(6) @ np.linalg.inv(np.vander(around, increasing=True))
        places = (below + around).astype(np.int64)
        return cls(places.reshape(len(limits), -1), (lagrange * weights[..., None]).reshape(len(limits), -1))

    def of(self, on_grid: Floats) -> Floats:
        sums: Floats = np.einsum("ij,ij->i", on_grid.take(self.places), self.weights)
        return sums


@functools.cache
def _at_limits() -> _Reader:
    """Reads a function at LIMITS."""
    return _Reader.at(LIMITS[:, None], np.ones((len(LIMITS), 1)))


@functools.cache
def _past_limits() -> _Reader:
    """Reads the mean of a function of a normal Z, given that Z passes each of the far LIMITS."""
    return _Reader.at(*_normals_past(LIMITS[_FAR]))
