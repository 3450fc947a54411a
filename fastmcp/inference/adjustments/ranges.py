"""Step-down range tests: a pair differs only if every range of ordered means around it is significant."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.pieces import slices
from fastmcp.distributions.studentized_range import blended_tail, range_distribution
from fastmcp.inference.adjustments.base import Adjustment, lacks_all_pairs_on_one_df
from fastmcp.inference.hypotheses import TIE, Pairs
from fastmcp.inference.limits import Limits, RangeLimits
from fastmcp.inference.tests import Tests

Ranks = NDArray[np.int16]  # small, since there are two for each pair
_GROUPS_AT_ONCE = 64  # whose differences from all others are held


class RangeTest(Adjustment):
    """A step-down test of all pairs of pooled means. Subclasses set the level of a range of each span."""

    _needs_independent_means = True

    def exponent(self, span: int, k: int) -> float:
        """A range of `span` means has the p-value 1 - cdf^exponent."""
        return 1.0

    def tail(self, q: Floats, span: int, k: int, df: Floats) -> Floats:
        """The p-value of a studentized range of `span` of the k means."""
        return 0.0 - np.expm1(self.exponent(span, k) * range_distribution(span).log_cdf(q, df))

    def quantile(self, alpha: float, span: int, k: int, df: Floats) -> Floats:
        """The inverse of `tail`."""
        return range_distribution(span).inverse_log_cdf(math.log1p(-alpha) / self.exponent(span, k), df)

    def _lacks(self, tests: Tests) -> str:
        return lacks_all_pairs_on_one_df(tests)

    def pvalues(self, tests: Tests) -> Floats:
        low, high = _ranks_of_ends(tests)
        return _largest_around(tests, low, high, self._own_pvalues(tests, high - low + 1))

    def _own_pvalues(self, tests: Tests, spans: Ranks) -> Floats:
        """The p-value of each pair's own range, before the ranges around it are heeded."""
        with np.errstate(over="ignore"):
            q = math.sqrt(2) * tests.oriented.ravel()
        df = np.broadcast_to(tests.df, spans.shape).flat
        k = tests.hypotheses.groups
        p = np.empty(spans.size)
        order = spans.argsort(axis=None, kind="stable")
        ends = np.bincount(spans.ravel()).cumsum().tolist()
        for span, (start, end) in enumerate(itertools.pairwise(ends), 1):
            if start < end:
                check_stop()
                where = order[start:end]
                p[where] = self.tail(q[where], span, k, df[where])
        return p.reshape(spans.shape)

    def _critical_by_span(self, tests: Tests, alpha: float) -> Floats:
        """The critical t, shaped (1 or tables, spans from 2 to k)."""
        k = tests.hypotheses.groups
        q = []
        for span in range(2, k + 1):
            check_stop()
            q.append(self.quantile(alpha, span, k, tests.df.ravel()))
        return np.stack(q, axis=1) / math.sqrt(2)

    def critical(self, tests: Tests, alpha: float) -> Any:
        low, high = _ranks_of_ends(tests)
        return np.take_along_axis(self._critical_by_span(tests, alpha), high - low - 1, axis=1)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return RangeLimits(design, self._critical_by_span(design, alpha))


def range_rejections(tests: Tests, critical_by_span: Floats) -> Flags:
    """The rejections, (tables, pairs), from critical values. Tied means are treated as in the p-values."""
    low, high = _ranks_of_ends(tests)
    return ~_largest_around(tests, low, high, tests.oriented < critical_by_span[high - low - 1])


def _largest_around(tests: Tests, low: Ranks, high: Ranks, own: NDArray[Any]) -> NDArray[Any]:
    """Replace each range's own entry by the largest of all around it, through a grid by the ranks of their ends."""
    k = tests.hypotheses.groups
    grid, tables = np.zeros((len(own), k, k), own.dtype), np.arange(len(own))[:, None]
    for at, _ in tests.parts():
        np.maximum.at(grid, (tables, low[:, at], high[:, at]), own[:, at])
    grid = np.maximum.accumulate(grid, axis=1)
    grid = np.maximum.accumulate(grid[:, :, ::-1], axis=2)[:, :, ::-1]
    for at, _ in tests.parts():
        own[:, at] = grid[tables, low[:, at], high[:, at]]
    return own


def _ranks_of_ends(tests: Tests) -> tuple[Ranks, Ranks]:
    """The lowest and the highest rank, from 0, of each pair's range. Means tied but for rounding take the widest."""
    estimates, groups = tests.estimates, np.arange(tests.estimates.k)
    lowest, highest = np.empty((2, estimates.tables, estimates.k), np.int16)
    rounding = TIE * np.fmin.reduce(estimates.se, axis=1)[:, None, None]
    for rows in slices(estimates.k, _GROUPS_AT_ONCE):
        differences = estimates.differences(groups[rows, None], groups[None])
        lowest[:, rows] = (differences > rounding).sum(axis=2)
        highest[:, rows] = (differences >= -rounding).sum(axis=2) - 1
    low, high = np.empty((2, estimates.tables, len(tests.hypotheses)), np.int16)
    for at, pairs in tests.hypotheses.parts():
        assert isinstance(pairs, Pairs)
        low[:, at] = np.minimum(lowest.take(pairs.first, 1), lowest.take(pairs.second, 1))
        high[:, at] = np.maximum(highest.take(pairs.first, 1), highest.take(pairs.second, 1))
    return low, high


class NewmanKeuls(RangeTest):
    """Every range is tested at alpha."""


class TukeyB(RangeTest):
    """Its critical range is the mean of Newman and Keuls' and of Tukey's."""

    def tail(self, q: Floats, span: int, k: int, df: Floats) -> Floats:
        return blended_tail(q, 0.5, range_distribution(span), df, range_distribution(k), df)

    def quantile(self, alpha: float, span: int, k: int, df: Floats) -> Floats:
        return super().quantile(alpha, span, k, df) / 2 + super().quantile(alpha, k, k, df) / 2


class Duncan(RangeTest):
    """A range of s means is tested at 1 - (1 - alpha)^(s - 1)."""

    def exponent(self, span: int, k: int) -> float:
        return 1 / (span - 1)


class RyanEinotGabrielWelsch(RangeTest):
    def exponent(self, span: int, k: int) -> float:
        return ryan_exponent(span, k)


def ryan_exponent(span: int, k: int) -> float:
    """A set of `span` means gets its share of alpha, or all of it if no second set can be equal beside it."""
    return k / span if span < k - 1 else 1.0
