"""Step-down range tests: a pair differs only if every range of ordered means around it is significant."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp.distributions.studentized_range import range_distribution
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests
from fastmcp.kernels.groups import decisions


class RangeTest(Adjustment):
    """For all pairs of pooled means."""

    @abstractmethod
    def exponent(self, span: int, k: int) -> float:
        """A range of `span` means has the p-value 1 - cdf^exponent."""

    def pvalues(self, tests: Tests) -> Floats:
        k = tests.hypotheses.groups
        low, high = _ranks_of_ends(tests.estimates)
        q, df = math.sqrt(2) * tests.oriented, np.broadcast_to(tests.df, low.shape)
        # Each range's own p-value goes into a grid by the ranks of its ends.
        grid, tables = np.zeros((len(q), k, k)), np.arange(len(q))[:, None]
        np.maximum.at(grid, (tables, low, high), self._own_pvalues(q, high - low + 1, df, k))
        grid = np.maximum.accumulate(np.maximum.accumulate(grid, axis=1)[:, :, ::-1], axis=2)[:, :, ::-1]
        return grid[tables, low, high]

    def _own_pvalues(self, q: Floats, spans: Ints, df: Floats, k: int) -> Floats:
        p = np.empty(q.size)
        order = np.argsort(spans, axis=None, kind="stable")
        flat_q, flat_df = q.ravel(), df.ravel()
        for span, where in enumerate(np.split(order, np.bincount(spans.ravel()).cumsum()[:-1])):
            if len(where):
                log_cdf = range_distribution(span).log_cdf(flat_q[where], flat_df[where])
                p[where] = 0.0 - np.expm1(self.exponent(span, k) * log_cdf)
        return p.reshape(q.shape)

    def _critical_by_span(self, tests: Tests, alpha: float) -> Floats:
        """(1 or tables, spans from 2 to k)."""
        k = tests.hypotheses.groups
        levels = {span: math.log1p(-alpha) / self.exponent(span, k) for span in range(2, k + 1)}
        q = [range_distribution(span).inverse_log_cdf(level, tests.df.ravel()) for span, level in levels.items()]
        return np.stack(q, axis=1) / math.sqrt(2)

    def critical(self, tests: Tests, alpha: float) -> Any:
        low, high = _ranks_of_ends(tests.estimates)
        return np.take_along_axis(self._critical_by_span(tests, alpha), high - low - 1, axis=1)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        assert isinstance(design.estimates, PooledMeans)
        critical, sizes = self._critical_by_span(design, alpha), design.estimates.sizes[0]
        if sizes.min() < sizes.max():
            return Limits.of(decisions.KRAMER_RANGES, len(sizes), critical)
        return Limits.of(decisions.RANGES, len(sizes), critical * math.sqrt(2 / sizes[0]))


def _ranks_of_ends(estimates: Estimates) -> tuple[Ints, Ints]:
    """The lowest and the highest rank, from 0, of each pair's range. Tied means all take the widest."""
    groups = np.arange(estimates.k)
    differences = estimates.differences(groups[:, None], groups[None])
    lowest, highest = (differences > 0).sum(axis=2), (differences >= 0).sum(axis=2) - 1
    first, second = all_pairs(estimates.k)
    return np.minimum(lowest[:, first], lowest[:, second]), np.maximum(highest[:, first], highest[:, second])


class NewmanKeuls(RangeTest):
    def exponent(self, span: int, k: int) -> float:
        return 1.0


class Duncan(RangeTest):
    def exponent(self, span: int, k: int) -> float:
        return 1 / (span - 1)


class RyanEinotGabrielWelsch(RangeTest):
    def exponent(self, span: int, k: int) -> float:
        return k / span if span < k - 1 else 1.0
