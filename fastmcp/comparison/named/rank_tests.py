"""Procedures on ranks."""

import math
from dataclasses import dataclass

import numpy as np

from fastmcp._core import checks
from fastmcp._core.registry import is_built_in
from fastmcp.comparison.named.adjustable import AdjustableTest, AgainstAControl
from fastmcp.comparison.named.error_rates import IN_LARGE_SAMPLES
from fastmcp.comparison.procedure import PROCEDURES, Procedure
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import read_adjustment, reads_only_pvalues
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.many_to_one import DunnettOnRanks
from fastmcp.inference.estimates import Estimates, Tested
from fastmcp.inference.means import MeanRanks, PooledRanks
from fastmcp.inference.resampling.of_means import PooledPermutation
from fastmcp.inference.resampling.of_pairs import RankSumPermutation, SignFlips
from fastmcp.inference.resampling.scheme import Scheme
from fastmcp.inference.summary import summarise_ranks
from fastmcp.inference.tests import Tests
from fastmcp.inference.wilcoxon import RankSums, WilcoxonTests, is_exact_with_ties, least_pvalues


@PROCEDURES.add
class Dunn(AdjustableTest):
    name = "dunn"
    title = "Dunn's rank tests"
    _proviso = "in large samples"
    _tests_means = False

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return MeanRanks(summarise_ranks(layout, n_jobs), layout.blocked, correct_for_ties=True)

    def _scheme(self, layout: Layout) -> Scheme:
        return PooledPermutation(known_variance=True, proviso="approximately")


@PROCEDURES.add
class Nemenyi(Procedure):
    name = "nemenyi"
    title = "Nemenyi's rank test"
    controls = IN_LARGE_SAMPLES
    _tests_means = False

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        """Without a correction for ties, as the test is published."""
        return MeanRanks(summarise_ranks(layout, n_jobs), layout.blocked, correct_for_ties=False)

    def adjustment(self) -> str:
        return "tukey"


@PROCEDURES.add
class Conover(AdjustableTest):
    name = "conover"
    title = "Conover's rank tests"
    _proviso = "approximately, if no groups differ"
    _tests_means = False

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return PooledRanks(summarise_ranks(layout, n_jobs), layout.blocked)

    def _scheme(self, layout: Layout) -> Scheme:
        return PooledPermutation()

    def _controls(self, layout: Layout) -> str:
        caveat = "Where some groups lie far from the rest, it rejects equal ones too often; wilcoxon does not."
        return f"{super()._controls(layout)} {caveat}".lstrip()

    def _caveat(self, layout: Layout, alpha: float) -> str:
        caveat = super()._caveat(layout, alpha)
        if not layout.blocked or self._resampling(layout):
            return caveat
        blocks, k = layout.sizes[0, 0], len(layout.labels)
        chance = math.exp((1 - blocks) * math.lgamma(k + 1))  # each further block repeats the first's order, 1 in k!
        if chance <= alpha:
            return caveat
        too_few = (
            f"The blocks are too few for that: by chance alone, {chance:.0%} of tables rank the groups alike in every "
            "block, and then all p-values are 0. adjust='max-t' is exact."
        )
        return f"{too_few} {caveat}".rstrip()


@PROCEDURES.add
@dataclass(frozen=True)
class Wilcoxon(AdjustableTest):
    name = "wilcoxon"
    _has_common_error = False
    _tests_means = False

    exact: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.flag("exact", self.exact)

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return WilcoxonTests(layout, self.hypotheses(layout), bool(self.exact), n_jobs)

    def _scheme(self, layout: Layout) -> Scheme:
        if not self.exact:
            raise ValueError(f"exact=False does not apply with adjust={self.adjust!r}, whose p-values are resampled")
        return SignFlips(of_ranks=True) if layout.blocked else RankSumPermutation()

    def _title_for(self, layout: Layout) -> str:
        return f"Wilcoxon's {'signed-rank' if layout.blocked else 'rank-sum'} tests with {self._wording.name}"

    def _proviso_for(self, layout: Layout) -> str:
        null = "whose differences are symmetric about 0" if layout.blocked else "that share one distribution"
        if not self.exact:
            return f"in large samples, for groups {null}"
        with_ties = "" if is_exact_with_ties(layout, self.hypotheses(layout)) else ", and with ties only approximately"
        return f"for groups {null}{with_ties}"

    def _caveat(self, layout: Layout, alpha: float) -> str:
        caveat, adjustment = super()._caveat(layout, alpha), read_adjustment(self.adjustment())
        if not (self.exact and reads_only_pvalues(adjustment) and is_built_in(type(adjustment))):
            return caveat
        pairs = self.hypotheses(layout)
        best_case = Tested(np.zeros((1, pairs.groups)), np.zeros((1, len(pairs))), least_pvalues(layout, pairs))
        if (least := adjustment.pvalues(Tests(best_case, pairs)).min()) <= alpha:
            return caveat
        too_small = f"The samples are too small: without ties, no adjusted p-value can be under {least:.3g}."
        return f"{caveat} {too_small}".lstrip()


class _OnRankSums(Procedure):
    _tests_means = False

    def check(self, layout: Layout) -> None:
        if layout.blocked:
            raise ValueError(f"{self.name} is for independent groups; in blocks use wilcoxon")

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return RankSums(layout, self.hypotheses(layout), n_jobs)


@PROCEDURES.add
class SteelDwass(_OnRankSums):
    name = "steel-dwass"
    title = "Steel-Dwass-Critchlow-Fligner rank tests"
    controls = IN_LARGE_SAMPLES

    def adjustment(self) -> str:
        return "tukey"


@PROCEDURES.add
class Steel(_OnRankSums, AgainstAControl):
    name = "steel"
    title = "Steel's rank tests against a control"
    controls = "Controls the familywise error rate over the comparisons with the control, in large samples."

    def adjustment(self) -> Adjustment:
        return DunnettOnRanks()
