"""Marks the error rates of a study's table that lie outside Bradley's (1978) limits around alpha."""

from typing import Any

from fastmcp.simulation.engine.results.factors import BRADLEY, Cell, Factors, alpha_of, is_error_rate

LIBERAL, CONSERVATIVE = "*", "†"
_POWER = "per_pair", "any_pair", "all_pairs", "power"  # undefined where no null hypothesis is false
_SLACK = 1e-12  # a rate that equals a limit is within it, however the limit is rounded


def applies_to(measure: str) -> bool:
    return is_error_rate(measure) or measure == "coverage"


def marks_of(study: Any, factors: Factors, criterion: str) -> list[str]:
    """A mark, or "", for each cell."""
    cells = zip(factors.cells, _is_nominally_alpha(study, factors), strict=True)
    return [_mark(factors.measure, cell, is_nominal, BRADLEY[criterion]) for cell, is_nominal in cells]


def legend(factors: Factors, criterion: str) -> list[str]:
    """The sentences that explain the marks."""
    alphas = {alpha_of(cell.levels) for cell in factors.cells}
    if alphas == {None}:
        return ["Nothing is marked, since the scenarios have no alpha."]
    shared_alpha = alphas.pop() if len(alphas) == 1 else None
    is_coverage = factors.measure == "coverage"
    low, high = (_limit_as_text(factor, shared_alpha, is_coverage) for factor in BRADLEY[criterion])
    opening = f"By Bradley's {criterion} criterion, {LIBERAL} marks"
    if is_coverage:
        return [f"{opening} a coverage below {high}, and {CONSERVATIVE} one above {low}."]
    if _counts_several_errors(factors.measure):
        return [f"{opening} a rate above {high}. A low rate of several errors is no fault."]
    return [
        f"{opening} a rate above {high}, and {CONSERVATIVE} one below {low} under the complete null.",
        "Elsewhere a low rate is no fault.",
    ]


def _limit_as_text(factor: float, alpha: float | None, is_coverage: bool) -> str:
    if alpha is None:
        return f"1 - {factor:g} alpha" if is_coverage else f"{factor:g} alpha"
    return f"{1 - factor * alpha if is_coverage else factor * alpha:.10g}"


def _mark(measure: str, cell: Cell, is_nominal: bool, bounds: tuple[float, float]) -> str:
    if (alpha := alpha_of(cell.levels)) is None:
        return ""
    low, high = bounds
    rate = 1 - cell.value if measure == "coverage" else cell.value
    if rate > high * alpha + _SLACK:
        return LIBERAL
    return CONSERVATIVE if is_nominal and rate < low * alpha - _SLACK else ""


def _is_nominally_alpha(study: Any, factors: Factors) -> list[bool]:
    """For each cell, whether an exact procedure would err at the rate alpha. Elsewhere a lower rate is no fault."""
    if factors.measure == "coverage":
        return [True] * len(factors.cells)
    if _counts_several_errors(factors.measure):
        return [False] * len(factors.cells)
    frame = study.to_frame()
    power = [name for name in _POWER if name in frame]
    nothing_to_find = frame[power].isna().all(axis=1).tolist()
    complete_null = []
    for cell, is_undefined in zip(factors.cells, nothing_to_find, strict=True):
        scenario = study.scenarios[cell.levels["scenario"]]
        latent = cell.levels.get("thresholds") is not None
        means = getattr(scenario, "true_means", None if latent else cell.levels.get("means"))
        if isinstance(means, tuple):
            complete_null.append(len(set(means)) == 1)
        else:
            complete_null.append(is_undefined and any(name in scenario.measures for name in power))
    return complete_null


def _counts_several_errors(measure: str) -> bool:
    return measure.endswith("-fwer") and measure != "1-fwer"
