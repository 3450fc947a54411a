"""Decisions on t statistics with any covariance, from critical values."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.adjustments.single_step import SingleStep
from fastmcp.inference.adjustments.stepwise import Stepwise
from fastmcp.inference.pvalues import Steps
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Bits, pack, to_lanes, to_rows, unpack
from fastmcp.kernels.groups import decisions

# A rule gives rejections from lanes of statistics, which are turned to the side of a one-sided alternative
# and end in a row of zeros.
Rule: TypeAlias = Callable[[Floats], Bits]

_RUNGS = 7  # margins on alpha, from 1/128 of it to 1/2
_LAXEST = 1.5  # alpha with its widest margin, over alpha


def _against_zero(count: int) -> np.typing.NDArray[np.uint32]:
    """Each statistic against the last row, as kernels/groups/decisions.py reads hypotheses."""
    rows = np.arange(count, dtype=np.uint32)
    return np.column_stack([rows, np.full_like(rows, count), rows])


def reaching(t: Floats, critical: float, two_sided: bool) -> Bits:
    """Whether each statistic reaches the critical value."""
    count = t.shape[1] - 1
    bits = np.empty((len(t), count), np.uint64)
    decisions.single_step(t, _against_zero(count), two_sided, np.full(count, critical), bits)
    return bits


class OneStep:
    def __init__(self, critical: float, two_sided: bool) -> None:
        self.critical, self.two_sided = critical, two_sided

    def __call__(self, t: Floats) -> Bits:
        return reaching(t, self.critical, self.two_sided)


class _InSteps:
    def __init__(self, critical: Floats, step_up: bool, two_sided: bool) -> None:
        self._earned = np.r_[critical[0], critical] if step_up else np.r_[critical, critical[-1]]
        self._start = len(critical) if step_up else 0
        self._two_sided = two_sided

    def __call__(self, t: Floats) -> Bits:
        count = t.shape[1] - 1
        bits = np.empty((len(t), count), np.uint64)
        decisions.stepwise(t, _against_zero(count), self._two_sided, np.ones(count), self._earned, self._start, bits)
        return bits


class _BySubsets:
    def __init__(self, adjustment: StepDownT, design: Tests, alpha: float) -> None:
        self._criticals, self._two_sided = adjustment.criticals(design, alpha), design.hypotheses.sides == 2

    def __call__(self, t: Floats) -> Bits:
        rows = to_rows(t, WORD * len(t))[:, :-1]
        return pack(self._criticals.rejections(np.abs(rows) if self._two_sided else rows))


def rule_for(adjustment: Adjustment, design: Tests, alpha: float) -> Rule | None:
    """A rule for all tables with the df of `design` and, for the multivariate t, its correlation. There may be none."""
    family = design.hypotheses
    if isinstance(adjustment, SingleStep | SingleStepT):
        return OneStep(float(np.asarray(adjustment.critical(design, alpha)).item()), family.sides == 2)
    if isinstance(adjustment, StepDownT):
        return _BySubsets(adjustment, design, alpha)
    if isinstance(adjustment, Stepwise) and isinstance(steps := adjustment.rule(family), Steps):
        critical = t_quantile(steps.levels(alpha, len(family)), design.df, family.sides).ravel()
        return _InSteps(critical, steps.step_up, family.sides == 2)
    return None


class NearbyCorrelations:
    """Settles most tests on the multivariate t, where each replicate has a correlation of its own.

    By Plackett's identity, a p-value moves by at most a sum over the entries of the correlation (Li and Shao 2002).
    A decision that `design` gives at both alpha less that and alpha plus that is the replicate's own.
    """

    def __init__(self, adjustment: SingleStepT | StepDownT, design: Tests, correlation: Floats, alpha: float) -> None:
        self._adjustment, self._design, self._alpha = adjustment, design, alpha
        self._above = np.triu_indices(len(correlation), 1)
        self._correlation = correlation[self._above]
        self._sides, self._df = design.hypotheses.sides, design.df.item()
        alone, bonferroni = t_quantile(alpha / np.array([1, len(correlation)]), self._df, self._sides)
        self.lax, self.strict = OneStep(alone, self._sides == 2), OneStep(bonferroni, self._sides == 2)
        self._rules: dict[float, Rule] = {}
        self._least = self._least_critical()

    def _least_critical(self) -> float:
        """A lower bound on the critical values at any margin, or 0 where alpha is too large to have one."""
        laxest = _LAXEST * self._alpha
        if laxest >= self._sides / 2:
            return 0.0
        rule = self._rule(laxest) if isinstance(self._adjustment, SingleStepT) else None
        return rule.critical if isinstance(rule, OneStep) else float(t_quantile(laxest, self._df, self._sides))

    def _rule(self, alpha: float) -> Rule:
        if alpha not in self._rules:
            rule = rule_for(self._adjustment, self._design, alpha)
            assert rule
            self._rules[alpha] = rule
        return self._rules[alpha]

    def decide(self, t: Floats, correlations: Floats) -> tuple[Flags, Flags]:
        """From a row of statistics and a matrix for each replicate: the rejections, and whether they are settled."""
        rejected, settled = np.zeros((len(t), t.shape[1] - 1), bool), np.zeros(len(t), bool)
        if not self._least:
            return rejected, settled
        margins = self._alpha * 2.0 ** np.arange(-_RUNGS, 0)
        rungs = np.searchsorted(margins, self._largest_moves(correlations))
        for rung in np.unique(rungs[rungs < _RUNGS]):
            rows = np.flatnonzero(rungs == rung)
            lanes = to_lanes(t[rows])
            strict = unpack(self._rule(self._alpha - margins[rung])(lanes), len(rows))
            lax = unpack(self._rule(self._alpha + margins[rung])(lanes), len(rows))
            rejected[rows] = strict
            settled[rows] = (strict == lax).all(axis=1)
        return rejected, settled

    def _largest_moves(self, correlations: Floats) -> Floats:
        """For each replicate, the most by which a p-value near alpha can differ from that of the design."""
        own = np.clip(correlations[:, *self._above], -1, 1)
        largest = np.maximum(np.abs(own), np.abs(self._correlation))
        densities = np.exp(-self._df / 2 * np.log1p(2 * self._least**2 / (self._df * (1 + largest))))
        angles = np.abs(np.arcsin(own) - np.arcsin(self._correlation))
        moves: Floats = self._sides / (2 * math.pi) * (angles * densities).sum(axis=1)
        return moves
