"""Procedures that do without the pooled variance: separate variances, ranks, and resampled scores."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm, ratio
from fastmcp.comparison.omnibus import TestResult, rank_test, require_own_variances, welch_test
from fastmcp.comparison.procedures.base import Procedure, pairs_of
from fastmcp.comparison.procedures.pairwise import Holm, Tukey
from fastmcp.data.layout import Layout
from fastmcp.inference.summary import Summary, summarise_ranks


class GamesHowell(Tukey):
    name, title, pooled = "games-howell", "Games-Howell", False
    controls = "Controls the familywise error rate, approximately, under unequal variances."

    def check(self, layout: Layout) -> None:
        require_own_variances(layout, self.name)

    def omnibus(self, summary: Summary) -> TestResult:
        return welch_test(summary)

    def mean_errors(self, summary: Summary) -> Floats:
        return summary.own_errors()

    def pair_df(self, summary: Summary) -> Floats:
        """Welch's. Two groups without variance count as having equal ones."""
        (first, second), errors = pairs_of(summary.k), summary.own_errors()
        joint = np.hypot(errors[:, first], errors[:, second])
        share = np.where(joint > 0, np.square(ratio(errors[:, first], joint)), 0.5)
        df = 1 / (share**2 / (summary.sizes[:, first] - 1) + (1 - share) ** 2 / (summary.sizes[:, second] - 1))
        return np.where(df > 1, df, 1.0)

    def critical(self, summary: Summary, alpha: float) -> Any:
        (first, second), critical = pairs_of(summary.k), np.zeros((summary.tables, summary.k, summary.k))
        by_pair = self.quantile(alpha, summary.k, len(first), self.pair_df(summary))
        critical[:, first, second] = critical[:, second, first] = by_pair
        return critical


class OnRanks(Procedure):
    """Ranks over the whole table, as in the Kruskal-Wallis test, or within blocks, as in Friedman's."""

    pooled, has_intervals = False, False

    def summarise(self, layout: Layout, n_jobs: int | None) -> Summary:
        return summarise_ranks(layout, n_jobs)

    def omnibus(self, summary: Summary) -> TestResult:
        return rank_test(summary, self.blocked)


class Dunn(OnRanks, Holm):
    name, title = "dunn", "Dunn's rank tests with Holm's adjustment"
    controls = "Controls the familywise error rate, in large samples."


class Nemenyi(OnRanks, Tukey):
    name, title, controls = "nemenyi", "Nemenyi's rank test", Dunn.controls

    def mean_errors(self, summary: Summary) -> Floats:
        """Without a correction for ties, as the test is published."""
        ranked = summary.k if self.blocked else summary.sizes.sum(axis=1, keepdims=True)
        return np.ones_like(summary.sd) * np.sqrt(ranked * (ranked + 1) / 12 / summary.sizes)


@dataclass(frozen=True)
class PairedSummary(Summary):
    pair_errors: Floats  # (tables, groups, groups)


def corrected_error(scores: Floats, test_to_train: float) -> Floats:
    """Nadeau and Bengio's standard error of the mean of fold scores, along the last axis."""
    folds, shifted = scores.shape[-1], scores - scores[..., :1]
    spread = norm(shifted - shifted.mean(axis=-1, keepdims=True))[..., 0]
    return spread * math.sqrt((1 / folds + test_to_train) / (folds - 1))


class CorrectedT(Holm):
    name, title, pooled = "corrected-t", "Corrected resampled t tests with Holm's adjustment", False
    controls = "Controls the familywise error rate, approximately, allowing for the overlap of training sets."

    def check(self, layout: Layout) -> None:
        if layout.test_to_train is None:
            raise ValueError(
                "corrected-t needs the fold scores with their train and test sizes: pass the result of "
                "fastmcp.evaluate, or fastmcp.Scores.from_table(scores, n_train=..., n_test=...)"
            )

    def summarise(self, layout: Layout, n_jobs: int | None) -> Summary:
        summary, cube, overlap = super().summarise(layout, n_jobs), layout.cube, layout.test_to_train or 0.0
        errors = [corrected_error(cube - cube[:, [model]], overlap) for model in range(summary.k)]
        summary = replace(summary, df=summary.sizes[:, :1] - 1)
        return PairedSummary(**vars(summary), pair_errors=np.stack(errors, axis=1))

    def limits(self, design: Summary, alpha: float) -> None:
        return None

    def pair_errors(self, summary: Summary) -> Floats:
        assert isinstance(summary, PairedSummary)
        return summary.pair_errors

    def statistic(self, summary: Summary) -> Floats:
        return ratio(summary.differences(), self.pair_errors(summary))

    def omnibus(self, summary: Summary) -> TestResult:
        """The strongest pair stands for the whole."""
        largest = np.abs(self.statistic(summary)).max(axis=(1, 2))[:, None]
        return TestResult("Largest corrected t", largest, self.pvalue(summary).min(axis=(1, 2))[:, None], (summary.df,))
