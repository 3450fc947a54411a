"""Adjustments that need only the family's p-values, and take them in order."""

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits, StepLimits
from fastmcp.inference.pvalues import ADJUSTMENTS, Steps
from fastmcp.inference.tests import Tests


class Stepwise(Adjustment):
    """A method of `adjust`."""

    def __init__(self, method: str) -> None:
        self.method = method

    def pvalues(self, tests: Tests) -> Floats:
        return ADJUSTMENTS[self.method](tests.pvalue, len(tests.hypotheses))

    def _limits(self, design: Tests, alpha: float) -> Limits | None:
        steps, family = ADJUSTMENTS[self.method], design.hypotheses
        if not isinstance(steps, Steps) or type(family) is not Pairs:
            return None
        levels = alpha / steps.factor(np.arange(1, len(family) + 1), len(family))
        return StepLimits(design, t_quantile(levels, design.df, family.sides), steps.step_up)


class Holm(Stepwise):
    def __init__(self) -> None:
        super().__init__("holm")
