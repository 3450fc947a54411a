"""Adjustments that need only the family's p-values, and take them in order."""

from collections.abc import Callable
from typing import Any

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adaptive_limits import AdaptiveLimits
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.hypotheses import Hypotheses, Pairs
from fastmcp.inference.limits import Limits, StepLimits
from fastmcp.inference.pvalues import ADJUSTMENTS, Steps, holm, hommel, shaffer, storey, two_stage_bh
from fastmcp.inference.tests import Tests
from fastmcp.kernels.groups import adaptive_decisions

_ADAPTIVE: dict[Callable[[Floats, Any], Floats], int] = {
    hommel: adaptive_decisions.HOMMEL,
    two_stage_bh: adaptive_decisions.TWO_STAGE,
    storey: adaptive_decisions.STOREY,
}


class Stepwise(Adjustment):
    """One of the methods of `adjust`, by its name, applied to the tests' own p-values."""

    def __init__(self, method: str) -> None:
        self.method = method

    def rule(self, family: Hypotheses) -> Callable[[Floats, Any], Floats]:
        """The function that adjusts. Shaffer's bounds need all pairs on two sides; other families get Holm's."""
        rule = ADJUSTMENTS[self.method]
        all_pairs = isinstance(family, Pairs) and family.tests_all_pairs
        return holm if rule is shaffer and not all_pairs else rule

    def pvalues(self, tests: Tests) -> Floats:
        return self.rule(tests.hypotheses)(tests.pvalue, len(tests.hypotheses))

    def _limits(self, design: Tests, alpha: float) -> Limits | None:
        steps, family = self.rule(design.hypotheses), design.hypotheses
        if type(family) is not Pairs:
            return None
        if not isinstance(steps, Steps):
            return AdaptiveLimits.fit(design, _ADAPTIVE[steps], alpha) if steps in _ADAPTIVE else None
        levels = steps.levels(alpha, len(family))
        return StepLimits(design, t_quantile(levels, design.df, family.sides), steps.step_up)
