"""Turns tests that are computed pair by pair into a Comparison."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.comparison.omnibus import TestResult
from fastmcp.comparison.procedures.base import Procedure, pairs_of
from fastmcp.comparison.result import Comparison
from fastmcp.inference.summary import Summary, given_summary


class _Unlisted(Procedure):
    def __init_subclass__(cls) -> None:
        """These tests need more than groups of values, so they are no `method` of `compare`."""


@dataclass(frozen=True, eq=False)
class PairedTests(_Unlisted):
    """The outcome for one table. A subclass gives the test its name and title."""

    has_intervals, pooled = False, False

    statistics: Floats  # (1, models, models)
    pvalues: Floats
    overall: TestResult

    def statistic(self, summary: Summary) -> Floats:
        return self.statistics

    def pvalue(self, summary: Summary) -> Floats:
        return self.pvalues

    def omnibus(self, summary: Summary) -> TestResult:
        return self.overall

    @classmethod
    def comparison(
        cls,
        means: dict[Hashable, float],
        size: int,
        statistics: Floats,
        adjusted: Floats,
        overall: TestResult,
        alpha: float,
        caveat: str = "",
    ) -> Comparison:
        """`statistics` is (models, models), and `adjusted` has a p-value for each of `pairs_of(models)`."""
        k, unknown = len(means), np.full((1, 1), np.nan)
        (first, second), pvalues = pairs_of(k), np.ones((k, k))
        pvalues[first, second] = pvalues[second, first] = adjusted
        summary = given_summary(np.array([list(means.values())]), np.full((1, k), float(size)), unknown, unknown)
        return Comparison(
            alpha, cls(tuple(means), True, statistics[None], pvalues[None], overall), summary, (), 1, caveat
        )
