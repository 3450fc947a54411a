"""Hypotheses applied to estimates, before any adjustment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_tail
from fastmcp.inference.estimates import Estimates, Tested
from fastmcp.inference.hypotheses import Hypotheses


@dataclass(frozen=True)
class Tests:
    """The arrays are shaped (tables, hypotheses), or broadcast against that."""

    __test__ = False  # not for pytest to collect

    estimates: Estimates
    hypotheses: Hypotheses

    def take(self, tables: Any) -> "Tests":
        return Tests(self.estimates.take(tables), self.hypotheses)

    @property
    def estimate(self) -> Floats:
        return self.hypotheses.estimate(self.estimates)

    @property
    def se(self) -> Floats:
        return self.hypotheses.se(self.estimates)

    @property
    def df(self) -> Floats:
        return self.hypotheses.df(self.estimates)

    @property
    def statistic(self) -> Floats:
        return self.hypotheses.statistic(self.estimates)

    @property
    def oriented(self) -> Floats:
        """The statistic, turned so that large values speak against the hypothesis: |t| on two sides."""
        t = self.statistic
        if not self.hypotheses.direction:
            return np.abs(t)
        return np.where((t == 0) & (self.se == 0), -np.inf, self.hypotheses.direction * t)  # equal constants: p = 1

    @property
    def pvalue(self) -> Floats:
        """Of each hypothesis on its own."""
        if isinstance(self.estimates, Tested):
            return self.estimates.pvalues
        return t_tail(self.oriented, self.df, self.hypotheses.sides)
