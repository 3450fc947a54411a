"""The exact distribution of the largest t, where pooled means are compared with one group: a control, or the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.dunnett import DunnettDistribution
from fastmcp.inference.adjustments.base import Adjustment, flattened
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests


@dataclass(frozen=True)
class _LargestT:
    """Of all other groups against `control`. The tables of a batch may differ in their sizes."""

    means: PooledMeans
    control: int
    two_sided: bool

    def tail(self, t: Floats) -> Floats:
        df = np.broadcast_to(self.means.df, t.shape)
        return self._by_sizes(lambda largest, at: largest.sf(*flattened(t[at], df[at])).reshape(t[at].shape))

    def quantile(self, alpha: float) -> Floats:
        """(1 or tables, 1)."""
        df = np.broadcast_arrays(self.means.df, self.means.sizes[:, :1])[0].ravel()
        return self._by_sizes(lambda largest, at: largest.isf(alpha, df[at].copy())[:, None])

    def _distribution(self, sizes: Floats) -> DunnettDistribution:
        others = tuple(sorted(map(int, np.delete(sizes, self.control))))
        return DunnettDistribution(int(sizes[self.control]), others, self.two_sided)

    def _by_sizes(self, apply: Callable[[DunnettDistribution, Any], Floats]) -> Floats:
        """Join the rows that `apply(distribution, tables)` gives for each set of tables with the same sizes."""
        if len(self.means.sizes) == 1:
            return apply(self._distribution(self.means.sizes[0]), slice(None))
        patterns, codes = np.unique(self.means.sizes, axis=0, return_inverse=True)
        rows = [apply(self._distribution(sizes), codes.ravel() == code) for code, sizes in enumerate(patterns)]
        return np.concatenate(rows)[np.argsort(np.argsort(codes.ravel(), kind="stable"))]


class Dunnett(Adjustment):
    """For the pairs of every other group with one control, which is each pair's second."""

    has_intervals = True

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
        return Limits.of_one_value(design.hypotheses, self.critical(design, alpha).item())


class Hsu(Adjustment):
    """Constrained intervals for each mean less the best of the others (Hsu 1996, section 4.1)."""

    has_intervals = True

    def pvalues(self, tests: Tests) -> Floats:
        """A group is tested as the control of a one-sided Dunnett's test."""
        means, family = _against_the_best(tests)
        t = means.difference_statistics(*family.every_cell()).reshape(-1, means.k, means.k)
        deficits = (-family.sign * t).max(axis=2)
        deficits[(deficits == 0) & (means.sd == 0)] = -np.inf  # equal constants have p = 1
        return np.hstack([_LargestT(means, group, False).tail(deficits[:, [group]]) for group in range(means.k)])

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        means, family = _against_the_best(tests)
        critical = np.hstack([_LargestT(means, group, False).quantile(alpha) for group in range(means.k)])
        leads = family.sign * means.differences(*family.every_cell()).reshape(-1, means.k, means.k)
        errors = means.difference_se(*family.every_cell()).reshape(leads.shape)
        others = ~np.eye(means.k, dtype=bool)
        high = np.where(others, leads + critical[:, :, None] * errors, np.inf).min(axis=2)
        rivals = others & ((high > 0) | (leads >= 0).all(axis=2))[:, None]
        low = np.where(rivals, leads - critical[:, None] * errors, np.inf).min(axis=2)
        low, high = np.minimum(low, 0.0), np.maximum(high, 0.0)
        return (low, high) if family.sign > 0 else (0.0 - high, 0.0 - low)


def _against_the_best(tests: Tests) -> tuple[PooledMeans, AgainstTheBest]:
    assert isinstance(tests.estimates, PooledMeans)
    assert isinstance(tests.hypotheses, AgainstTheBest)
    return tests.estimates, tests.hypotheses
