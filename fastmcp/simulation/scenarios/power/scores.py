"""Tests in which each pair has its own error or its own ranks, brought to one scale for a block.

A score grows with the evidence against its hypothesis, and has the tail of t on a fixed df. Whatever decides pooled t
statistics on that df then decides the scores, so any adjustment that is a function of the p-values serves any test.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.inference.adjustments import reads_only_pvalues
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.many_to_one import DunnettOnRanks
from fastmcp.inference.adjustments.single_step import Scheffe, Tukey
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits, OneLimit, tested_pairs
from fastmcp.inference.means import PooledMeans, SeparateMeans
from fastmcp.inference.normal_scores import ScoreSeries
from fastmcp.inference.pair_ranks import PairRanks, rank_pairs_into, seconds_to_rank
from fastmcp.inference.paired import PairedMeans
from fastmcp.inference.summary import given_summary
from fastmcp.inference.tests import Tests
from fastmcp.inference.trimmed import TrimmedMeans
from fastmcp.inference.wilcoxon import RankSums, Tails, WilcoxonTests, z_scores
from fastmcp.inference.words import WORD, Standardised, empty_lanes, pack, words_for
from fastmcp.kernels.groups import packing, paired_t, welch_scores
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.source import Source

_MARGIN = 0.01  # past the largest critical value, up to which scores are accurate


@dataclass(frozen=True)
class Scores(ABC):
    """Works out the scores of one kind of test for a block."""

    is_discrete: ClassVar[bool] = False  # whether a p-value can equal a level

    source: Source
    pairs: Pairs

    @property
    def reads_observations(self) -> bool:
        return True

    @property
    @abstractmethod
    def seconds_each(self) -> float:
        """Roughly, for a replicate."""

    @abstractmethod
    def of(self, block: Block) -> Standardised:
        """Its `means` hold the score of each hypothesis, and then a row of zeros, as `Limits.on_scores` reads them."""

    @cached_property
    def _tested(self) -> NDArray[np.uint32]:
        return tested_pairs(self.pairs)

    def _blank(self, block: Block) -> Standardised:
        words, k = words_for(len(block)), self.source.k
        lanes = empty_lanes(words, len(self.pairs) + 1)
        lanes[:, -1] = lanes[-1] = 0  # kernels may skip the spare lanes
        return Standardised(lanes, np.zeros((words, k * (k - 1) // 2), np.uint64), np.zeros(words, np.uint64))


@dataclass(frozen=True)
class WelchScores(Scores):
    """Normal scores of Welch's tests, or with a `trim` of Yuen's."""

    trim: float | None
    sizes: Floats  # of the groups, after trimming
    series: ScoreSeries

    @property
    def reads_observations(self) -> bool:
        return self.trim is not None

    @property
    def seconds_each(self) -> float:
        return 6e-9 * len(self.pairs) + self.source.seconds_for_separate_means(self.trim)

    def of(self, block: Block) -> Standardised:
        means, variances = block.separate_means(self.trim)
        out = self._blank(block).means
        welch_scores.scores(means.means, variances, self.sizes, self._tested, self.pairs.sides == 2, *self.series, out)
        return means._replace(means=out)


class PairedScores(Scores):
    """The paired t statistics themselves."""

    @property
    def seconds_each(self) -> float:
        return 2e-9 * self.source.observations + len(self.pairs) * (2e-9 + 1e-10 * self.source.blocks)

    def of(self, block: Block) -> Standardised:
        out, two_sided = self._blank(block), self.pairs.sides == 2
        for words, values in block.stretches():
            outputs = out.means[words], out.rises[words], out.unsure[words]
            paired_t.scores(values, self.source.blocks, self._tested, two_sided, *outputs)
        return out


class RankSumScores(Scores):
    """The z of each pair's own ranks."""

    @property
    def seconds_each(self) -> float:
        return seconds_to_rank(self.source.design, self.pairs)

    def _scores(self, ranks: PairRanks) -> Floats:
        return z_scores(ranks, self.pairs.direction)

    def of(self, block: Block) -> Standardised:
        ranks, out = PairRanks.empty(len(block), len(self.pairs)), self._blank(block)
        for words, values in block.stretches():
            rows = slice(words.start * WORD, words.stop * WORD)
            rank_pairs_into(self.source.tables.layout(values), self.pairs, ranks.take(rows))
        packing.to_lanes(self._scores(ranks), out.means)
        is_reversed = np.where(self.pairs.first > self.pairs.second, ~np.uint64(0), np.uint64(0))
        out.rises[:, self._tested[:, 2]] = pack(ranks.excess > 0) ^ is_reversed
        return out


@dataclass(frozen=True)
class WilcoxonScores(RankSumScores):
    """The normal scores of Wilcoxon's p-values."""

    is_discrete = True

    exact: bool

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self.source.design, self.pairs, self.exact, as_scores=True)

    def _scores(self, ranks: PairRanks) -> Floats:
        return self._tails.of(ranks)


def on_one_scale(example: Tests, adjustment: Adjustment, source: Source, alpha: float) -> tuple[Scores, Limits] | None:
    """For tests like the `example`: their scores and what decides those, if kernels have both."""
    estimates, pairs = example.estimates, example.hypotheses
    assert isinstance(pairs, Pairs)
    reads_pvalues = reads_only_pvalues(adjustment)
    if type(estimates) is PairedMeans and (reads_pvalues or isinstance(adjustment, Tukey | Scheffe)):
        limits = _limits(adjustment, pairs, source.blocks - 1, alpha)
        return (PairedScores(source, pairs), limits) if limits else None
    if type(estimates) is RankSums and isinstance(adjustment, Tukey | DunnettOnRanks):
        limits = _limits(adjustment, pairs, np.inf, alpha, critical=adjustment.critical(example, alpha))
        return (RankSumScores(source, pairs), limits) if limits else None
    limits = _limits(adjustment, pairs, np.inf, alpha) if reads_pvalues else None
    if not limits:
        return None
    if type(estimates) is WilcoxonTests:
        return WilcoxonScores(source, pairs, estimates.exact), limits
    if isinstance(estimates, SeparateMeans):
        trim = estimates.trim if isinstance(estimates, TrimmedMeans) else None
        sizes = estimates.summary.sizes[0]
        series = ScoreSeries.fit(pairs, sizes, largest=limits.critical.max() + _MARGIN)
        return (WelchScores(source, pairs, trim, sizes, series), limits) if series else None
    return None


def _limits(adjustment: Adjustment, pairs: Pairs, df: float, alpha: float, critical: Any = None) -> Limits | None:
    """The limits of pooled t statistics on `df`. A `critical` value that depends on the sizes must be given."""
    sizes = np.full((1, pairs.groups), 2.0)
    summary = given_summary(np.zeros_like(sizes), sizes, np.ones((1, 1)), np.full((1, 1), df, float))
    design = Tests(PooledMeans(summary, False), pairs)
    limits = adjustment._limits(design, alpha) if critical is None else OneLimit(design, critical)
    return limits.on_scores() if limits and limits.spares_ties else None
