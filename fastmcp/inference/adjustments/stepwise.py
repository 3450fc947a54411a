"""Adjustments that need only the family's p-values, and take them in order."""

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.pvalues import ADJUSTMENTS
from fastmcp.inference.tests import Tests
from fastmcp.kernels.groups import decisions


class Stepwise(Adjustment):
    """A method of `adjust`."""

    def __init__(self, method: str) -> None:
        self.method = method

    def pvalues(self, tests: Tests) -> Floats:
        return ADJUSTMENTS[self.method](tests.pvalue, len(tests.hypotheses))


class Holm(Stepwise):
    def __init__(self) -> None:
        super().__init__("holm")

    def _limits(self, design: Tests, alpha: float) -> Limits | None:
        pairs = design.hypotheses
        if not (isinstance(pairs, Pairs) and pairs.tests_all_pairs):
            return None
        remaining = np.arange(len(pairs), 0, -1)
        return Limits.of(decisions.HOLM, pairs.groups, t_quantile(alpha / remaining, design.df, sides=2))
