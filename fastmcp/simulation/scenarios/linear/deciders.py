"""Decides a family of tests on a block, from critical values where it can, since p-values cost far more."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import is_built_in
from fastmcp.inference.adjustments.multivariate_t import SingleStepT, StepDownT
from fastmcp.inference.adjustments.ranges import RangeTest, range_rejections
from fastmcp.inference.adjustments.single_step import Protected
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.words import WORD, Bits, Standardised, overwrite, pack, positions
from fastmcp.simulation.scenarios.linear.criticals import NearbyCorrelations, OneStep, Rule, reaching, rule_for
from fastmcp.simulation.scenarios.linear.draws import Block, combine
from fastmcp.simulation.scenarios.linear.families import MeansFamily
from fastmcp.simulation.scenarios.linear.terms import FTest


class Decider(ABC):
    seconds_each: float  # roughly, for a replicate

    def __init__(self, family: MeansFamily, seconds_for_a_test: float) -> None:
        self.family = family
        tests, drawn = len(family.weights), len(family.space.covariates)
        self.seconds_each = 4e-9 + (1 + drawn) * 1e-10 * family.means.size + (seconds_for_a_test + 3e-9 * drawn) * tests

    @abstractmethod
    def decide(self, block: Block) -> tuple[Bits, Bits]:
        """Whether each hypothesis is rejected, and whether its estimate is above the null value."""

    def _settle(self, block: Block, rows: Ints, rejected: Bits) -> None:
        """Decides these replicates anew, by their p-values."""
        if len(rows):
            overwrite(rejected, rows, self.family.pvalues(block, rows) <= self.family.alpha)

    def _rises(self, t: Floats) -> Bits:
        rises = reaching(t, 0.0, two_sided=False)
        return ~rises if self.family.hypotheses.direction < 0 else rises


class _ByLimits(Decider):
    """Means that differ as independent ones do are decided as those of a one-way design are."""

    def __init__(self, family: MeansFamily, limits: Limits) -> None:
        super().__init__(family, limits.seconds_for_a_pair)
        assert isinstance(family.example.estimates, PooledMeans)
        scale = family.example.estimates.sd.item()
        self._limits = limits
        self._means, self._centres = family.means / scale, family.true_means / scale
        self._reversed = np.where(limits.pairs.first > limits.pairs.second, ~np.uint64(0), np.uint64(0))

    def decide(self, block: Block) -> tuple[Bits, Bits]:
        estimates = Standardised.of(self._centres, combine(self._means, block.errors), block.sd)
        rejected, unsure = self._limits.decide(estimates)
        rises = estimates.rises
        if self._limits.pairs.listed is not None:
            rejected, rises = (bits.take(self.family.places, axis=1) for bits in (rejected, rises))
            rises ^= self._reversed
        if np.count_nonzero(unsure):
            self._settle(block, positions(unsure, len(block)), rejected)
        return rejected, rises


class _ByRule(Decider):
    """Holds each t against fixed critical values. A `gate` is an F test that must reject too."""

    def __init__(self, family: MeansFamily, rule: Rule, gate: FTest | None = None) -> None:
        super().__init__(family, 1e-9)
        self._rule, self._gate = rule, gate

    def decide(self, block: Block) -> tuple[Bits, Bits]:
        t = self.family.statistics(block)
        rejected = self._rule(t)
        if self._gate:
            rejected &= self._gate.rejections(block)[:, None]
        return rejected, self._rises(t)


class _ByNearbyCorrelation(Decider):
    """For the multivariate t with drawn covariates. It tries Bonferroni's bounds, then closer ones, then p-values."""

    def __init__(self, family: MeansFamily, adjustment: SingleStepT | StepDownT) -> None:
        super().__init__(family, 3e-6)
        correlation = family.example.estimates.contrast_correlation(family.weights)[0]
        self._nearby = NearbyCorrelations(adjustment, family.example, correlation, family.alpha)

    def decide(self, block: Block) -> tuple[Bits, Bits]:
        family, t = self.family, self.family.statistics(block)
        rejected = self._nearby.strict(t)
        undecided = np.bitwise_or.reduce(rejected ^ self._nearby.lax(t), axis=1)
        if len(rows := positions(undecided, len(block))):
            correlations = family.tests(block, rows).estimates.contrast_correlation(family.weights)
            flags, settled = self._nearby.decide(t[rows // WORD, :, rows % WORD], correlations)
            overwrite(rejected, rows[settled], flags[settled])
            self._settle(block, rows[~settled], rejected)
        return rejected, self._rises(t)


class _ByRanges(Decider):
    def __init__(self, family: MeansFamily, adjustment: RangeTest) -> None:
        super().__init__(family, 1e-7)
        self._critical = adjustment._critical_by_span(family.example, family.alpha)[0]

    def decide(self, block: Block) -> tuple[Bits, Bits]:
        rejected = range_rejections(self.family.tests(block), self._critical)
        return pack(rejected), self._rises(self.family.statistics(block))


class _ByPvalues(Decider):
    def __init__(self, family: MeansFamily) -> None:
        super().__init__(family, 1e-6)

    def decide(self, block: Block) -> tuple[Bits, Bits]:
        return pack(self.family.pvalues(block) <= self.family.alpha), self._rises(self.family.statistics(block))


def decider_for(family: MeansFamily) -> Decider:
    """The quickest one that applies. That follows from the estimates and the adjustment, not from a method's name."""
    adjustment, example, alpha, space = family.adjustment, family.example, family.alpha, family.space
    if not is_built_in(type(adjustment)):
        return _ByPvalues(family)
    if isinstance(example.estimates, PooledMeans) and isinstance(example.hypotheses, Pairs):
        limits = adjustment._limits(example, alpha)
        if limits and limits.spares_ties:
            return _ByLimits(family, limits)
        return _ByPvalues(family)
    if space.covariates and isinstance(adjustment, SingleStepT | StepDownT) and len(family.weights) > 1:
        return _ByNearbyCorrelation(family, adjustment)
    if rule := rule_for(adjustment, example, alpha):
        return _ByRule(family, rule)
    if type(adjustment) is Protected:
        rows = linalg.orth(np.diff(family.means, axis=0).T, rcond=1e-9).T.copy()
        rule = OneStep(adjustment.critical(example, alpha).item(), two_sided=True)
        return _ByRule(family, rule, FTest(space, rows, rows[:0], alpha))
    return _ByRanges(family, adjustment) if isinstance(adjustment, RangeTest) else _ByPvalues(family)
