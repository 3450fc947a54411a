"""Ways to test a family of hypotheses at once."""

from fastmcp._core import checks
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.adjustments.resampled import ResampledMaxT
from fastmcp.inference.adjustments.single_step import Bonferroni, PerComparison, Scheffe, Sidak, Tukey, Unadjusted
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.pvalues import ADJUSTMENTS

# These serve any pairs. Every method of `adjust` is among them; two get classes that also give intervals.
_BY_NAME: dict[str, Adjustment] = {name: Stepwise(name) for name in ADJUSTMENTS} | {
    "bonferroni": Bonferroni(),
    "sidak": Sidak(),
    "none": Unadjusted(),
    "tukey": Tukey(),
    "scheffe": Scheffe(),
    "single-step": SingleStepT(),
    "step-down": StepDownT(),
    "max-t": ResampledMaxT(),
    "max-t-stepdown": ResampledMaxT(),
}


def read_adjustment(adjustment: str | Adjustment, noun: str = "adjustment") -> Adjustment:
    return adjustment if isinstance(adjustment, Adjustment) else checks.lookup(noun, adjustment, _BY_NAME)


def reads_only_pvalues(adjustment: Adjustment) -> bool:
    """Whether an adjustment needs nothing but the unadjusted p-values, and so suits every test."""
    return isinstance(adjustment, Stepwise | PerComparison)
