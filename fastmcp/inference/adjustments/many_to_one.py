"""The exact distribution of the largest t, where means are compared with one group: a control, or the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.distributions.dunnett import DunnettDistribution
from fastmcp.inference.adjustments.base import Adjustment, flattened, half_widths
from fastmcp.inference.adjustments.multivariate_t import SingleStepT
from fastmcp.inference.alike_tables import with_equal_sizes
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs
from fastmcp.inference.limits import BestLimits, Limits, OneLimit
from fastmcp.inference.means import Means, PooledMeans
from fastmcp.inference.tests import Tests


@dataclass(frozen=True)
class _LargestT:
    """The distribution of the largest t of all other groups against `control`. Tables may differ in their sizes."""

    means: PooledMeans
    control: int
    two_sided: bool

    def tail(self, t: Floats) -> Floats:
        df = np.broadcast_to(self.means.df, t.shape)
        return self._by_sizes(lambda largest, at: largest.sf(*flattened(t[at], df[at])).reshape(t[at].shape))

    def quantile(self, alpha: float) -> Floats:
        """The critical t, (1 or tables, 1)."""
        df = np.broadcast_arrays(self.means.df, self.means.sizes[:, :1])[0].ravel()
        return self._by_sizes(lambda largest, at: largest.isf(alpha, df[at].copy())[:, None])

    def _distribution(self, sizes: Floats) -> DunnettDistribution:
        others = tuple(np.sort(np.delete(sizes, self.control)).tolist())
        return DunnettDistribution(float(sizes[self.control]), others, self.two_sided)

    def _by_sizes(self, apply: Callable[[DunnettDistribution, Any], Floats]) -> Floats:
        """Join the rows that `apply(distribution, tables)` gives for each set of tables with the same sizes."""
        if len(self.means.sizes) == 1:
            return apply(self._distribution(self.means.sizes[0]), slice(None))
        sets = list(with_equal_sizes(self.means.sizes, self.means.tables))
        rows = np.concatenate([apply(self._distribution(sizes), tables) for sizes, tables in sets])
        return rows[np.concatenate([tables for _, tables in sets]).argsort()]


@dataclass(frozen=True)
class _LargestCorrelatedT:
    """As `_LargestT` on one side, for any covariance."""

    means: Correlated
    control: int

    @property
    def _tests(self) -> Tests:
        others = [(group, self.control) for group in range(self.means.k) if group != self.control]
        return Tests(self.means, Pairs(self.means.k, others, "greater"))

    def tail(self, t: Floats) -> Floats:
        return SingleStepT().tail(t, self._tests)

    def quantile(self, alpha: float) -> Any:
        return SingleStepT().critical(self._tests, alpha)


class Dunnett(Adjustment):
    """Dunnett's test of every other group against one control, which is the second of each pair."""

    has_intervals = True

    def _for_any_covariance(self, tests: Tests) -> Adjustment:
        return SingleStepT()

    def _lacks(self, tests: Tests) -> str:
        pairs = tests.hypotheses
        one_control = type(pairs) is Pairs and len(pairs) == pairs.groups - 1 and np.ptp(pairs.second) == 0
        pooled = isinstance(tests.estimates, PooledMeans)
        return "" if one_control and pooled else "pooled means, and the pair of every other group with one control"

    def _largest_t(self, tests: Tests) -> _LargestT:
        means, pairs = tests.estimates, tests.hypotheses
        assert isinstance(means, PooledMeans)
        assert isinstance(pairs, Pairs)
        return _LargestT(means, int(pairs.second[0]), pairs.sides == 2)

    def pvalues(self, tests: Tests) -> Floats:
        return self._largest_t(tests).tail(tests.oriented)

    def critical(self, tests: Tests, alpha: float) -> Any:
        return self._largest_t(tests).quantile(alpha)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return OneLimit(design, self.critical(design, alpha))


class DunnettOnRanks(Dunnett):
    """Steel's test. In large samples, the rank sums of pairs are correlated as their mean differences are."""

    def _lacks(self, tests: Tests) -> str:
        return super()._lacks(_as_pooled(tests))

    def _largest_t(self, tests: Tests) -> _LargestT:
        return super()._largest_t(_as_pooled(tests))


def _as_pooled(tests: Tests) -> Tests:
    assert isinstance(tests.estimates, Means)
    return Tests(PooledMeans(tests.estimates.summary, blocked=False), tests.hypotheses)


class Hsu(Adjustment):
    """Constrained intervals for each mean less the best of the others (Hsu 1996, section 4.1)."""

    has_intervals = True

    def _lacks(self, tests: Tests) -> str:
        fits = isinstance(tests.estimates, PooledMeans | Correlated) and isinstance(tests.hypotheses, AgainstTheBest)
        return "" if fits else "pooled means, each against the best"

    def pvalues(self, tests: Tests) -> Floats:
        """A group is tested as the control of a one-sided Dunnett's test."""
        means, family = _against_the_best(tests)
        deficits = np.empty((means.tables, means.k))
        for group in range(means.k):
            check_stop()
            deficits[:, group] = (family.sign * means.difference_statistics(*family.against(group))).max(axis=1)
        deficits[(deficits == 0) & ~means.se.any(axis=1, keepdims=True)] = -np.inf  # equal constants have p = 1
        p = np.empty_like(deficits)
        for groups, largest in _as_controls(means):
            p[:, groups] = largest.tail(deficits[:, groups])
        return p

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        means, family = _against_the_best(tests)
        critical = _critical_deficits(means, alpha)
        low, high = np.full_like(critical, np.inf), np.empty_like(critical)
        for group in range(means.k):
            check_stop()
            leads = family.sign * means.differences(*family.against(group))  # of each other group over this one
            widths = half_widths(critical[:, [group]], means.difference_se(*family.against(group)))
            with np.errstate(over="ignore"):
                worst_leads = leads - widths
            worst_leads[:, group] = -np.inf
            high[:, group] = 0.0 - worst_leads.max(axis=1)
            may_be_best = (high[:, group] > 0) | (leads <= 0).all(axis=1)
            worst_leads[:, group] = np.inf
            np.minimum(low, worst_leads, out=low, where=may_be_best[:, None])
        low, high = np.minimum(low, 0.0), np.maximum(high, 0.0)
        return (low, high) if family.sign > 0 else (0.0 - high, 0.0 - low)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        means, family = _against_the_best(design)
        return BestLimits(design, _critical_deficits(means, alpha), family.sign)


def _critical_deficits(means: PooledMeans | Correlated, alpha: float) -> Floats:
    """(tables, groups): the t by which each group may trail another and still be the best."""
    critical = np.empty((means.tables, means.k))
    for groups, largest in _as_controls(means):
        critical[:, groups] = largest.quantile(alpha)
    return critical


def _as_controls(means: PooledMeans | Correlated) -> list[tuple[list[int], _LargestT | _LargestCorrelatedT]]:
    """The groups, in sets that share one distribution as the control because their sizes agree in every table."""
    if isinstance(means, Correlated):
        return [([group], _LargestCorrelatedT(means, group)) for group in range(means.k)]
    sets: dict[bytes, list[int]] = {}
    for group, sizes in enumerate(means.sizes.T):
        sets.setdefault(sizes.tobytes(), []).append(group)
    return [(groups, _LargestT(means, groups[0], two_sided=False)) for groups in sets.values()]


def _against_the_best(tests: Tests) -> tuple[PooledMeans | Correlated, AgainstTheBest]:
    assert isinstance(tests.estimates, PooledMeans | Correlated)
    assert isinstance(tests.hypotheses, AgainstTheBest)
    return tests.estimates, tests.hypotheses
