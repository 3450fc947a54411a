"""Adjustments that need only the family's p-values, and take them in order."""

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.limits import Limits, StepLimits
from fastmcp.inference.pvalues import ADJUSTMENTS
from fastmcp.inference.tests import Tests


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
        remaining = np.arange(len(design.hypotheses), 0, -1)
        return StepLimits(design, t_quantile(alpha / remaining, design.df, design.hypotheses.sides), step_up=False)
