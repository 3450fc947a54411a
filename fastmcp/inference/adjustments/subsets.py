"""The step-down F test of Ryan, Einot and Gabriel, and Welsch: a pair differs if every subset around it does."""

import itertools
import math
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import ratio
from fastmcp._core.pieces import slices
from fastmcp.distributions.classical import root_f_quantile, root_f_tail
from fastmcp.inference import pvalues
from fastmcp.inference.adjustments.base import Adjustment, lacks_all_pooled_pairs
from fastmcp.inference.adjustments.ranges import ryan_exponent
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Bits, Standardised, pack, to_rows
from fastmcp.kernels.groups import subsets

MOST_GROUPS = 100  # the work grows as their fourth power
_MOST_CORRELATED = 12  # the work doubles with each
_NEAR = 1e3  # standard errors from the origin, within which means keep the digits of their differences
_FURTHEST = 1e140  # standard deviations; a sum of such squares is still a float
_SECONDS_FOR_A_WORD = 0.005  # the most that is reported; with more, a study's blocks would not fill a word


class SubsetTest(Adjustment):
    """REGWF, for all pairs of pooled means."""

    def _for_any_covariance(self, tests: Tests) -> Adjustment:
        return _WaldSubsetTest()

    def _lacks(self, tests: Tests) -> str:
        return lacks_all_pooled_pairs(tests)

    def pvalues(self, tests: Tests) -> Floats:
        means = tests.estimates
        assert isinstance(means, PooledMeans)
        spans = np.arange(2, means.k + 1)[:, None]
        exponents = np.array([[ryan_exponent(span, means.k)] for span in range(2, means.k + 1)])
        p = np.empty((means.tables, len(tests.hypotheses)))
        for piece in slices(means.tables, _tables_at_once(means.k)):
            some = means.take(piece)
            own = root_f_tail(np.sqrt(_least_squares(some) / (spans - 1)), spans - 1, some.df[:, None])
            p[piece] = pvalues.sidak(own, exponents).max(axis=1)
        return np.where(np.isinf(tests.statistic), 0.0, p)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        k = design.hypotheses.groups
        levels = {span: pvalues.sidak_level(alpha, ryan_exponent(span, k)) for span in range(2, k + 1)}
        with np.errstate(over="ignore"):
            roots = [
                math.sqrt(span - 1) * root_f_quantile(level, span - 1, design.df) for span, level in levels.items()
            ]
        return SubsetLimits(design, roots)


class _WaldSubsetTest(Adjustment):
    """For all pairs of correlated estimates: Wald's F for every subset."""

    _needs_independent_means = True

    def _lacks(self, tests: Tests) -> str:
        fits = isinstance(tests.estimates, Correlated) and tests.estimates.k <= _MOST_CORRELATED
        return "" if fits else f"pooled means, or at most {_MOST_CORRELATED} correlated ones"

    def pvalues(self, tests: Tests) -> Floats:
        means, k = tests.estimates, tests.estimates.k
        assert isinstance(means, Correlated)
        p = np.zeros((means.tables, k, k))
        for span in range(2, k + 1):
            for subset in map(np.array, itertools.combinations(range(k), span)):
                check_stop()
                own = pvalues.sidak(means.among(subset).omnibus().pvalue, ryan_exponent(span, k))
                p[:, subset[:, None], subset] = np.maximum(p[:, subset[:, None], subset], own[:, :, None])
        return p[:, *all_pairs(k)]


def _least_squares(means: PooledMeans) -> Floats:
    """For each span and pair, the least sum of squares of a subset that holds the pair, over the pooled variance.

    It is shaped (tables, spans from 2, pairs). To keep its digits, each pair's is measured from a group near it.
    """
    k, groups, first = means.k, np.arange(means.k), all_pairs(means.k)[0]
    sizes = np.broadcast_to(means.sizes, (means.tables, k))
    least, waiting = np.empty((means.tables, k - 1, len(first))), np.ones((means.tables, k), bool)
    for origin in range(k - 1):
        if len(tables := np.flatnonzero(waiting[:, origin])):
            check_stop()
            some, own_sizes = means.take(tables), np.ascontiguousarray(sizes[tables])
            places = np.clip(ratio(some.differences(groups, np.full(k, origin)), some.sd), -_FURTHEST, _FURTHEST)
            found = np.empty((len(tables), *least.shape[1:]))
            subsets.least_squares(places, own_sizes, found)
            served = waiting[tables] & (np.abs(places) * np.sqrt(own_sizes.max(axis=1, keepdims=True)) <= _NEAR)
            least[tables] = np.where(served[:, None, first], found, least[tables])
            waiting[tables] &= ~served
    return least


class SubsetLimits(Limits):
    """For a subset of 2 groups, of 3, and so on: the critical root of its sum of squares, over the pooled variance."""

    has_entry = False

    def __init__(self, design: Tests, critical: Any) -> None:
        super().__init__(design, critical)
        k = len(self.sizes)
        self._enumerates = k <= subsets.MOST_ENUMERATED
        self.seconds_for_a_pair = 2 * min(2.5e-10 * 2**k, _SECONDS_FOR_A_WORD / WORD) / k**2
        with np.errstate(over="ignore"):
            self._least = np.square(self.critical)

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        if self._enumerates:
            rejected = np.empty_like(estimates.rises)
            subsets.decide(estimates.means, self.sizes, self._least, rejected)
            return rejected, estimates.unsure
        means = to_rows(estimates.means, WORD * len(estimates.means))
        flags = np.empty((len(means), len(self.pairs)), bool)
        for piece in slices(len(means), _tables_at_once(len(self.sizes))):
            check_stop()
            some = means[piece]
            least = np.empty((len(some), len(self._least), len(self.pairs)))
            subsets.least_squares(some, np.tile(self.sizes, (len(some), 1)), least)
            flags[piece] = (least >= self._least[:, None]).all(axis=1)
        return pack(flags), estimates.unsure


def _tables_at_once(groups: int) -> int:
    """For `subsets.least_squares`: few enough for the cache, and for Ctrl-C."""
    return max(2**17 // groups**3, 1)
