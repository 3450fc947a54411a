"""The largest of some t statistics that share one estimate of their scale."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.distributions.classical import t_quantile, t_tail
from fastmcp.distributions.curve import ROOT_2, Curve
from fastmcp.distributions.studentized_range import range_distribution
from fastmcp.kernels.distributions import panels

LIMITS = panels.NODES / ROOT_2  # the values of t at which a tail is tabulated
_NEARLY_ONE = 1 - 1e-10  # closer than this, rounding would outweigh the slope of a tabulated tail

_GRID = chebyshev.chebpts2(4 * panels.TERMS)  # across a panel
_SPACING = np.gradient(_GRID)
_POWERS_ON_GRID = np.vander(_GRID, panels.TERMS, increasing=True).T
_SLOPES_ON_GRID = np.arange(panels.TERMS)[:, None] * np.roll(_POWERS_ON_GRID, 1, axis=0)
_LEADING_COEFFICIENTS = 2.0 ** np.arange(panels.TERMS - 3, panels.TERMS - 1)  # of the last two Chebyshev polynomials
_MISFIT = 8.0  # measured: so many times those two terms bound the error of a panel
_NEAR_PANELS = panels.index_of(12)


class Largest(ABC):
    """The distribution of the largest statistic. Its methods take valid, flat arrays of one length."""

    @abstractmethod
    def sf(self, t: Floats, df: Floats) -> Floats:
        """P(max T > t), or P(max |T| > t)."""

    @abstractmethod
    def isf(self, alpha: Floats, df: Floats) -> Floats:
        """The inverse of `sf`, for 0 < alpha < 1."""

    @abstractmethod
    def log_tail(self, sign: int) -> Floats:
        """log `sf` for known variance, at sign * LIMITS. On two sides the sign is 1."""

    def error(self, p: Floats) -> Floats:
        """A bound on the error of these values of `sf`."""
        return 1e-8 * p


@dataclass(frozen=True)
class Single(Largest):
    """Student's t: the largest of one statistic."""

    sides: int

    def sf(self, t: Floats, df: Floats) -> Floats:
        return t_tail(np.maximum(t, 0) if self.sides == 2 else t, df, self.sides)

    def isf(self, alpha: Floats, df: Floats) -> Floats:
        return t_quantile(alpha, df, self.sides)

    def log_tail(self, sign: int) -> Floats:
        return np.asarray(math.log(self.sides) + special.log_ndtr(-sign * LIMITS))


@dataclass(frozen=True)
class Range(Largest):
    """The largest |t| of all pairs of independent estimates with equal variances: a studentized range over sqrt(2)."""

    groups: int

    def sf(self, t: Floats, df: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return range_distribution(self.groups).tail(ROOT_2 * t, df, upper=True)

    def isf(self, alpha: Floats, df: Floats) -> Floats:
        return range_distribution(self.groups).quantile(alpha, df, upper=True) / ROOT_2

    def log_tail(self, sign: int) -> Floats:
        return range_distribution(self.groups).upper.log_mean(panels.NODES, np.full(len(LIMITS), np.inf))


class _Side(NamedTuple):
    """The tail at limits of one sign."""

    curve: Curve
    nearly_one: float  # past it the tail counts as 1, since the table's error outweighs its slope
    relative_error: float  # of the table

    @classmethod
    def fitted(cls, logs: Floats, count: int, sign: int) -> "_Side":
        """Tabulate a log tail, and measure the table's error.

        Nearly equal or opposite statistics bend the tail near 0 more sharply than a panel can follow. The table may
        then have a slope of the wrong sign, so the tail counts as 1 beyond the lowest such dip.
        """
        table, shape = tail_curve(logs, count, sign)
        on_grid = table @ _POWERS_ON_GRID
        steps = on_grid[1:, 0] - on_grid[:-1, -1]
        table[:-1, :2] += steps[:, None] / 2  # so each panel ends where the next begins
        slopes = sign * (table @ _SLOPES_ON_GRID)
        slopes[:, 1:-1] += np.abs(np.diff(slopes, 2)) / 4  # the most that they reach between the points of the grid
        lowest_dip = (on_grid - slopes * _SPACING)[slopes > 0].min(initial=0.0)
        nearly_one = min(math.exp(2 * lowest_dip), _NEARLY_ONE)
        unresolved = np.abs(table[:_NEAR_PANELS, -2:] / _LEADING_COEFFICIENTS).sum(axis=1).max()
        overshoot = max(on_grid.max(), 0.0)
        return cls(Curve(table, shape), nearly_one, _MISFIT * unresolved + overshoot + (1 - nearly_one))


class Tabulated(Largest):
    """A distribution given by a function that is its `log_tail`. That is called for each sign when first needed."""

    def __init__(self, log_tail: Callable[[int], Floats], count: int, sides: int) -> None:
        self.sides = sides
        self._log_tail = logs = functools.cache(log_tail)
        self._side = functools.cache(lambda sign: _Side.fitted(logs(sign), count, sign))

    def log_tail(self, sign: int) -> Floats:
        return self._log_tail(sign)

    def _on_one_side(self, sign: int, t: Floats, df: Floats) -> Floats:
        curve, nearly_one, _ = self._side(sign)
        p = np.exp(curve.log_mean(ROOT_2 * np.clip(np.abs(t), 1e-300, 1e308), df))
        return np.where(p > nearly_one, 1.0, p)

    @cached_property
    def _at_zero(self) -> float:
        """The tail at t = 0. On one side, the tables of the two signs meet there."""
        return 1.0 if self.sides == 2 else float(self._on_one_side(1, np.zeros(1), np.full(1, np.inf))[0])

    def sf(self, t: Floats, df: Floats) -> Floats:
        p = np.where(t > 0, 0.0, np.where(t == 0, self._at_zero, 1.0))
        above = (t > 0) & (t < np.inf)
        p[above] = np.minimum(self._on_one_side(1, t[above], df[above]), self._at_zero)
        if self.sides == 1 and (below := (t < 0) & (t > -np.inf)).any():
            p[below] = np.maximum(self._on_one_side(-1, t[below], df[below]), self._at_zero)
        return p

    def isf(self, alpha: Floats, df: Floats) -> Floats:
        t = np.empty(len(alpha))
        above = alpha < self._at_zero
        for sign, where in (1, above), (-1, ~above):
            if where.any():
                curve, nearly_one, _ = self._side(sign)
                t[where] = sign / ROOT_2 * curve.solve(np.log(np.minimum(alpha[where], nearly_one)), df[where])
        return t

    def error(self, p: Floats) -> Floats:
        signs = (1,) if self.sides == 2 else (1, -1)
        return super().error(p) + p * max(self._side(sign).relative_error for sign in signs)


def tail_curve(logs: Floats, count: int, sign: int) -> Curve:
    """The curve of the largest of `count` normals, from its log tail at sign * LIMITS."""
    groups = count + 1
    return Curve.from_logs(logs, power=0, median=math.sqrt(2 * math.log(groups)), count=2 * groups, falls=sign > 0)


@dataclass(frozen=True)
class Bounded(Largest):
    """`inner`, kept between one test's tail and Bonferroni's bound for `count` tests, which its error could pass."""

    inner: Largest
    count: int
    sides: int
    spread: float = 0.0  # a bound on the mean of what the statistics that were dropped as repeats add to the largest

    def sf(self, t: Floats, df: Floats) -> Floats:
        single = Single(self.sides).sf(t, df)
        return np.minimum(np.maximum(self.inner.sf(t, df), single), self.count * single)

    def isf(self, alpha: Floats, df: Floats) -> Floats:
        least, most = t_quantile(np.stack([alpha, alpha / self.count]), df, self.sides)
        t: Floats = np.minimum(np.maximum(self.inner.isf(alpha, df), least), most)
        return t

    def log_tail(self, sign: int) -> Floats:
        return self.inner.log_tail(sign)

    def error(self, p: Floats) -> Floats:
        hazard = np.sqrt(1 + 2 * np.log(self.count / np.maximum(p, 1e-300)))  # of the tail, at most
        errors: Floats = self.inner.error(p) + self.spread * hazard * p
        return errors
