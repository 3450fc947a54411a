"""Williams' step-down test: a dose is tested only if every higher dose differs from the control."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp.distributions.largest import Largest
from fastmcp.distributions.williams import williams_distribution
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.alike_tables import with_equal_sizes
from fastmcp.inference.doses import OrderedDoses
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.pvalues import bonferroni
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import Bits, Standardised
from fastmcp.kernels.groups import doses


class WilliamsStepDown(Adjustment):
    """Williams' test of ordered doses against a control. On two sides, each side has half of the level."""

    def _lacks(self, tests: Tests) -> str:
        fits = isinstance(tests.estimates, PooledMeans) and isinstance(tests.hypotheses, OrderedDoses)
        return "" if fits else "pooled means of ordered doses and a control"

    def pvalues(self, tests: Tests) -> Floats:
        assert isinstance(tests.hypotheses, OrderedDoses)
        t = tests.hypotheses.evidence(tests.estimates)
        p, df = np.empty(t.shape), np.broadcast_to(tests.df, t.shape)
        for tables, dose, distribution in _distributions(tests):
            p[tables, dose] = distribution.sf(t[tables, dose], df[tables, dose])
        return bonferroni(np.maximum.accumulate(p[:, ::-1], axis=1)[:, ::-1], tests.hypotheses.sides)

    def critical(self, tests: Tests, alpha: float) -> Any:
        critical = np.empty((tests.estimates.tables, len(tests.hypotheses)))
        df = np.broadcast_to(tests.df, critical.shape)
        for tables, dose, distribution in _distributions(tests):
            distinct, inverse = np.unique(df[tables, dose], return_inverse=True)
            level = np.full(len(distinct), alpha / tests.hypotheses.sides)
            critical[tables, dose] = distribution.isf(level, distinct)[inverse]
        return critical

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return _DoseLimits(design, self.critical(design, alpha))


def _distributions(tests: Tests) -> Iterator[tuple[Ints, int, Largest]]:
    """Each set of tables with the same sizes, each dose, and its statistic's distribution without the higher doses."""
    means, pairs = tests.estimates, tests.hypotheses
    assert isinstance(means, PooledMeans)
    assert isinstance(pairs, OrderedDoses)
    for sizes, tables in with_equal_sizes(means.sizes, means.tables):
        control, of_doses = float(sizes[pairs.second[0]]), tuple(sizes[pairs.first].tolist())
        for dose in range(len(pairs)):
            yield tables, dose, williams_distribution(control, of_doses[: dose + 1])


class _DoseLimits(Limits):
    """A critical value of Williams' statistic for each dose."""

    seconds_for_a_pair = 5e-10
    has_entry = False

    def __init__(self, design: Tests, critical: Any) -> None:
        super().__init__(design, critical)
        self._dose_sizes = self.sizes[self.pairs.first]
        with np.errstate(over="ignore"):
            self._least = self.critical * self._standard_errors()

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        doses.step_down(estimates.means, self._tested, self.pairs.sides == 2, self._dose_sizes, self._least, rejected)
        return rejected, estimates.unsure
