"""Step-down range tests: a pair differs only if every range of ordered means around it is significant."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.comparison.procedures.base import Limits, Procedure, pairs_of
from fastmcp.distributions.studentized_range import range_distribution
from fastmcp.inference.summary import Summary
from fastmcp.kernels.groups import decisions


@dataclass(frozen=True)
class RangeTest(Procedure):
    has_intervals = False

    standard_error: str = "kramer"

    def __post_init__(self) -> None:
        checks.one_of("standard_error", self.standard_error, ("kramer", "harmonic"))

    @abstractmethod
    def exponent(self, span: int, k: int) -> float:
        """A range of `span` means has the p-value 1 - cdf^exponent."""

    def _sizes(self, summary: Summary) -> Floats:
        if self.standard_error == "kramer":
            return summary.sizes
        return np.broadcast_to(1 / np.mean(1 / summary.sizes, axis=1, keepdims=True), summary.sizes.shape)

    def mean_errors(self, summary: Summary) -> Floats:
        return summary.sd / np.sqrt(self._sizes(summary))

    def pvalue(self, summary: Summary) -> Floats:
        t, k = self.statistic(summary), summary.k
        lowest, highest = _rank_bounds(t)
        first, second = pairs_of(k)
        low = np.minimum(lowest[:, first], lowest[:, second])
        high = np.maximum(highest[:, first], highest[:, second])
        q, df = math.sqrt(2) * np.abs(t[:, first, second]), np.broadcast_to(summary.df, low.shape)
        # Each range's own p-value goes into a grid by the ranks of its ends. Tied means share the widest span.
        grid, tables = np.zeros(t.shape), np.arange(len(t))[:, None]
        np.maximum.at(grid, (tables, low, high), self._own_pvalues(q, high - low + 1, df, k))
        grid = np.maximum.accumulate(np.maximum.accumulate(grid, axis=1)[:, :, ::-1], axis=2)[:, :, ::-1]
        p = np.ones(t.shape)
        p[:, first, second] = p[:, second, first] = grid[tables, low, high]
        return p

    def _own_pvalues(self, q: Floats, spans: Ints, df: Floats, k: int) -> Floats:
        p, order = np.empty(q.size), np.argsort(spans, axis=None, kind="stable")
        flat_q, flat_df = q.ravel(), df.ravel()
        for span, where in enumerate(np.split(order, np.bincount(spans.ravel()).cumsum()[:-1])):
            if len(where):
                log_cdf = range_distribution(span).log_cdf(flat_q[where], flat_df[where])
                p[where] = 0.0 - np.expm1(self.exponent(span, k) * log_cdf)
        return p.reshape(q.shape)

    def _critical_by_span(self, summary: Summary, alpha: float) -> Floats:
        """(1 or tables, spans from 2 to k)."""
        levels = {span: math.log1p(-alpha) / self.exponent(span, summary.k) for span in range(2, summary.k + 1)}
        q = [range_distribution(span).inverse_log_cdf(level, summary.df.ravel()) for span, level in levels.items()]
        return np.stack(q, axis=1) / math.sqrt(2)

    def critical(self, summary: Summary, alpha: float) -> Any:
        lowest, highest = _rank_bounds(self.statistic(summary))
        widths = highest[:, :, None] - lowest[:, None]
        index = np.maximum(np.maximum(widths, widths.swapaxes(1, 2)) - 1, 0)
        return np.take_along_axis(self._critical_by_span(summary, alpha)[:, None], index, axis=2)

    def limits(self, design: Summary, alpha: float) -> Limits:
        critical, sizes = self._critical_by_span(design, alpha), self._sizes(design)
        if sizes.min() < sizes.max():
            return Limits.of(decisions.KRAMER_RANGES, design.k, critical)
        return Limits.of(decisions.RANGES, design.k, critical * math.sqrt(2 / sizes[0, 0]))


def _rank_bounds(t: Floats) -> tuple[Ints, Ints]:
    """The first and the last rank, from 0, that each mean shares with its ties."""
    return (t > 0).sum(axis=2), (t >= 0).sum(axis=2) - 1


class NewmanKeuls(RangeTest):
    name, title = "snk", "Student-Newman-Keuls"
    controls = "Holds its level if all means are equal; does not control the familywise error rate otherwise."

    def exponent(self, span: int, k: int) -> float:
        return 1.0


class Duncan(RangeTest):
    name, title = "duncan", "Duncan's multiple range test"
    controls = "Controls the error rate of each comparison; does not control the familywise error rate."

    def exponent(self, span: int, k: int) -> float:
        return 1 / (span - 1)


class RyanEinotGabrielWelsch(RangeTest):
    name, title = "regwq", "Ryan-Einot-Gabriel-Welsch range test"

    def exponent(self, span: int, k: int) -> float:
        return k / span if span < k - 1 else 1.0
