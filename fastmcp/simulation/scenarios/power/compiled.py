"""Procedures that kernels decide on a block. The kernel follows from the estimates and the adjustment, not a name."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.registry import is_built_in
from fastmcp.comparison.procedure import Procedure, apply, conclude
from fastmcp.comparison.result import Comparison
from fastmcp.inference.adjustments.ranges import range_rejections
from fastmcp.inference.doses import OrderedDoses
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs, all_pairs
from fastmcp.inference.limits import Limits, RangeLimits
from fastmcp.inference.means import MeanRanks, PooledMeans, PooledRanks, SeparateMeans
from fastmcp.inference.summary import given_summary
from fastmcp.inference.tests import Tests
from fastmcp.inference.trimmed import TrimmedMeans
from fastmcp.inference.welch_limits import WeightedLimits, WelchLimits, separate_limits
from fastmcp.inference.words import Bits, Standardised, overwrite, positions, to_rows
from fastmcp.kernels.groups import mean_ranks
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.measures import Decisions, Truth
from fastmcp.simulation.scenarios.power.scores import Scores, on_one_scale
from fastmcp.simulation.scenarios.power.source import Source

_FURTHEST = 1e6  # standard errors between true means, past which Welch's t would lose its digits
_SHADE = 1e-9  # a shift of a normal score, far above its rounding


@dataclass(frozen=True)
class Compiled(ABC):
    """One procedure on the blocks of one source."""

    procedure: Procedure
    source: Source
    alpha: float
    truth: Truth

    @property
    def reads_observations(self) -> bool:
        """Whether a block's tables must be in memory, even where kernels draw them."""
        return False

    @property
    @abstractmethod
    def seconds_each(self) -> float:
        """Roughly, for a replicate, beyond `Source.seconds_each`."""

    @abstractmethod
    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        """The rejections, which differences are positive, and the tables that the kernels are unsure of."""

    def decide(self, block: Block) -> Decisions:
        rejected, rises, unsure = self._decide(block)
        if np.count_nonzero(unsure) and len(rows := positions(unsure, len(block))):
            comparison = apply(self.procedure, block.tables_at(rows), self.alpha, 1)
            rises = rises.copy()  # other methods share them
            overwrite(rejected, rows, self._settle(comparison))
            overwrite(rises, rows, self._rises(comparison))
        return Decisions(rejected, rises, self.truth)

    def _rises(self, comparison: Comparison) -> Flags:
        return comparison._estimates.differences(*all_pairs(self.source.k)) > 0

    def _settle(self, comparison: Comparison) -> Flags:
        """The rejections, (tables, pairs), in the tables that the kernels were unsure of."""
        first, second = all_pairs(self.source.k)
        return comparison.reject[:, first, second]

    @property
    def _pairs(self) -> int:
        return math.comb(self.source.k, 2)


@dataclass(frozen=True)
class OnPooledMeans(Compiled):
    limits: Limits

    @property
    def seconds_each(self) -> float:
        return 3e-9 + self.limits.seconds_for_a_pair * self._pairs

    def _estimates(self, block: Block) -> Standardised:
        return block.standardised_means

    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        estimates = self._estimates(block)
        rejected, unsure = self.limits.decide(estimates)
        is_continuous = self.source.in_kernel and not self.reads_observations
        if is_continuous and isinstance(self.limits, RangeLimits):  # these limits doubt only ties, and there are none
            unsure = estimates.unsure
        return rejected, estimates.rises, unsure

    def _settle(self, comparison: Comparison) -> Flags:
        if isinstance(self.limits, RangeLimits):  # whole numbers tie so often that p-values would be too slow
            return range_rejections(Tests(comparison._estimates, comparison.hypotheses), self.limits.critical)
        return super()._settle(comparison)


@dataclass(frozen=True)
class OnMeanRanks(OnPooledMeans):
    corrects_for_ties: bool

    @property
    def reads_observations(self) -> bool:
        return True

    @property
    def seconds_each(self) -> float:
        return super().seconds_each + 6e-9 * self.source.observations

    def _estimates(self, block: Block) -> Standardised:
        return block.standardised_ranks(self.corrects_for_ties)


@dataclass(frozen=True)
class OnPooledRanks(OnMeanRanks):
    def _estimates(self, block: Block) -> Standardised:
        return block.studentised_ranks()


@dataclass(frozen=True)
class OnSeparateMeans(Compiled):
    limits: WelchLimits | WeightedLimits

    @property
    def seconds_each(self) -> float:
        return 2e-9 * self._pairs + self.source.seconds_for_separate_means(None)

    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        estimates = block.standardised_means
        return self.limits.decide(estimates, block.relative_variances), estimates.rises, estimates.unsure

    def half_widths(self, block: Block) -> Floats:
        """The half-widths of the intervals, (replicates, hypotheses), in the order of the `Pairs`."""
        widths = to_rows(self.limits.half_widths(block.relative_variances), len(block))
        with np.errstate(all="ignore"):
            widths *= block.sd[:, None]
        if len(rows := positions(block.standardised_means.unsure, len(block))):
            tests = Tests(SeparateMeans(block.summary.take(rows)), self.limits.pairs)
            widths[rows] = self.limits.critical_of(tests) * tests.se
        return widths


@dataclass(frozen=True)
class OnTrimmedMeans(Compiled):
    limits: WelchLimits | WeightedLimits
    trim: float

    @property
    def reads_observations(self) -> bool:
        return True

    @property
    def seconds_each(self) -> float:
        return 2e-9 * self._pairs + self.source.seconds_for_separate_means(self.trim)

    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        estimates, variances = block.separate_means(self.trim)
        return self.limits.decide(estimates, variances), estimates.rises, estimates.unsure


@dataclass(frozen=True)
class OnScores(Compiled):
    scores: Scores
    limits: Limits  # on the scores

    @property
    def reads_observations(self) -> bool:
        return self.scores.reads_observations

    @property
    def seconds_each(self) -> float:
        return self.scores.seconds_each + self.limits.seconds_for_a_pair * self._pairs

    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        scores = self.scores.of(block)
        if not self.scores.is_discrete:
            rejected, unsure = self.limits.decide(scores)
            return rejected, scores.rises, unsure
        # Where a shade more and a shade less evidence decide differently, a p-value lies on a level.
        scores.means[:, -1] = _SHADE
        strict, unsure = self.limits.decide(scores)
        scores.means[:, -1] = -_SHADE
        lax, also_unsure = self.limits.decide(scores)
        return strict, scores.rises, unsure | also_unsure | np.bitwise_or.reduce(strict ^ lax, axis=1)

    def _rises(self, comparison: Comparison) -> Flags:
        """A pair's own ranks can disagree with the mean ranks."""
        first, second = all_pairs(self.source.k)
        return comparison.statistic[:, first, second] > 0


def compile_procedure(procedure: Procedure, source: Source, alpha: float, truth: Truth) -> Compiled | None:
    """The kernels that decide a procedure, or None where it must be run as `compare` runs it."""
    if not is_built_in(type(procedure).estimate):
        return None
    example = example_of(procedure, source, alpha)
    estimates, pairs, adjustment = example._estimates, example.hypotheses, example._adjustment
    if not is_built_in(type(adjustment)) or type(pairs) not in (Pairs, AgainstTheBest, OrderedDoses):
        return None
    common = procedure, source, alpha, truth
    if type(estimates) not in (PooledMeans, MeanRanks, PooledRanks):
        return _on_own_errors(example, *common) if type(pairs) is Pairs else None
    limits = adjustment._limits(Tests(estimates, pairs), alpha)
    if limits is None or not limits.spares_ties:
        return None
    if isinstance(estimates, MeanRanks):
        return OnMeanRanks(*common, limits, estimates.corrects_for_ties)
    if isinstance(estimates, PooledRanks):
        return OnPooledRanks(*common, limits, corrects_for_ties=True) if _fits_lanes(source) else None
    return OnPooledMeans(*common, limits)


def _on_own_errors(
    example: Comparison, procedure: Procedure, source: Source, alpha: float, truth: Truth
) -> Compiled | None:
    """`compile_procedure`, where each pair has its own standard error or its own ranks."""
    estimates, pairs, adjustment = example._estimates, example.hypotheses, example._adjustment
    common = procedure, source, alpha, truth
    if not (_keeps_digits(source) if type(estimates) is SeparateMeans else _fits_lanes(source)):
        return None
    sizes = estimates.summary.sizes[0] if isinstance(estimates, SeparateMeans) else None
    if sizes is not None and (fitted := separate_limits(adjustment, pairs, sizes, alpha)):
        if isinstance(estimates, TrimmedMeans):
            return OnTrimmedMeans(*common, fitted, estimates.trim)
        return OnSeparateMeans(*common, fitted)
    found = on_one_scale(Tests(estimates, pairs), adjustment, source, alpha)
    return OnScores(*common, *found) if found else None


def example_of(procedure: Procedure, source: Source, alpha: float) -> Comparison:
    """The comparison of a made-up table of the design, which shows what kind of estimates the procedure makes."""
    tables = source.tables
    if not procedure._pooled:
        return apply(procedure, tables.layout(np.arange(float(source.observations))[None] ** 2), alpha, 1)
    summary = given_summary(np.zeros((1, source.k)), tables.sizes[None], np.ones((1, 1)), np.full((1, 1), source.df))
    return conclude(
        procedure, replace(source.design, batch_shape=()), procedure._pool(summary, tables.blocked), alpha, 1
    )


def _fits_lanes(source: Source) -> bool:
    return source.observations <= mean_ranks.MOST_VALUES


def _keeps_digits(source: Source) -> bool:
    """Whether the means are close enough for the kernels that draw the tables, which measure them from the first."""
    least_error = (source.sds / np.sqrt(source.tables.sizes)).min()
    return not source.in_kernel or bool(max(np.abs(source.centres).max(), 1e-100) < _FURTHEST * least_error)
