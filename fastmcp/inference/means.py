"""Estimates of groups' means. They keep a summary's anchored sums, so that differences lose no digits."""

import copy
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import norm, ratio
from fastmcp.inference.estimates import Independent, correlation_of, cosines
from fastmcp.inference.omnibus import TestResult, f_test, rank_test, welch_test
from fastmcp.inference.summary import Summary, error_df
from fastmcp.kernels.groups import moments


class Means(Independent):
    """Estimates from a `Summary`. Values and errors are found when read, since a batch's decisions need neither."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary

    @property
    def values(self) -> Floats:  # type: ignore[override]
        return self.summary.means()

    @property
    def df(self) -> Floats:  # type: ignore[override]
        return self.summary.df

    @property
    def tables(self) -> int:
        return self.summary.tables

    @property
    def k(self) -> int:
        return self.summary.k

    def take(self, tables: Any) -> Self:
        taken = super().take(tables)
        taken.summary = self.summary.take(tables)
        return taken

    def centred(self) -> Floats:
        return self.summary.centred_means()

    def differences(self, first: Ints, second: Ints) -> Floats:
        anchors, shifts = self.summary.moments[:, moments.ANCHOR], self.summary.moments[:, moments.SHIFT]
        return (anchors.take(first, 1) - anchors.take(second, 1)) + (shifts.take(first, 1) - shifts.take(second, 1))

    def difference_statistics(self, first: Ints, second: Ints) -> Floats:
        t = np.empty((self.tables, len(first)))
        moments.pair_t(self.summary.moments, self.se, first, second, t)
        return t


class SeparateMeans(Means):
    """Each mean's error comes from its own group."""

    @property
    def se(self) -> Floats:  # type: ignore[override]
        return self.summary.own_errors()

    @property
    def df(self) -> Floats:  # type: ignore[override]
        return self.summary.sizes - 1

    def omnibus(self) -> TestResult:
        return welch_test(self.summary)


class PooledMeans(Means):
    """Each mean's error is `sd` over the root of its entry in `sizes`."""

    def __init__(self, summary: Summary, blocked: bool) -> None:
        super().__init__(summary)
        self.blocked = blocked
        self.sd, self.sizes = summary.sd, summary.sizes

    @property
    def se(self) -> Floats:  # type: ignore[override]
        return self.sd / np.sqrt(self.sizes)

    def own_se(self) -> Floats:
        return self.sd / np.sqrt(self.summary.sizes)  # which are never harmonic

    def contrast_correlation(self, weights: Floats) -> Floats:
        return cosines(weights / np.sqrt(self.sizes[:, None]))

    def with_harmonic_sizes(self) -> Self:
        """A copy in which every group counts as having the harmonic mean of the sizes."""
        evened = copy.copy(self)
        evened.sizes = (1 / np.mean(1 / self.sizes, axis=1, keepdims=True)).repeat(self.k, axis=1)
        return evened

    def omnibus(self) -> TestResult:
        return f_test(self.summary, "Two-way ANOVA" if self.blocked else "ANOVA")


class MeanRanks(PooledMeans):
    """Means of ranks over the whole table, as in the Kruskal-Wallis test, or within blocks, as in Friedman's."""

    on_ranks, has_intervals = True, False

    def __init__(self, summary: Summary, blocked: bool, correct_for_ties: bool) -> None:
        super().__init__(summary, blocked)
        self.corrects_for_ties = correct_for_ties
        if not correct_for_ties:
            ranked = summary.k if blocked else summary.sizes.sum(axis=1, keepdims=True)
            self.sd = np.full(summary.sd.shape, untied_sd(ranked))

    def omnibus(self) -> TestResult:
        return rank_test(self.summary, self.blocked)


class PooledRanks(PooledMeans):
    """Mean ranks with the error of an analysis of variance of the ranks, as in Conover's test."""

    on_ranks, has_intervals = True, False

    def __init__(self, ranks: Summary, blocked: bool) -> None:
        # All blocks have one mean rank, so they cost degrees of freedom and explain nothing.
        df = error_df(ranks.sizes, blocked)
        super().__init__(replace(ranks, sd=ranks.root_within() / np.sqrt(df), df=df), blocked)
        self._null_sd = ranks.sd

    def omnibus(self) -> TestResult:
        return rank_test(replace(self.summary, sd=self._null_sd), self.blocked)


def untied_sd(ranked: Any) -> Any:
    """The standard deviation of the ranks of so many values, without ties."""
    return np.sqrt(ranked * (ranked + 1) / 12)


class MeansWithPairErrors(Means):
    """Means over shared blocks. Only their differences have errors, which a subclass fills in."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.se = np.full((summary.tables, summary.k), np.nan)
        self._pair_errors = np.zeros((summary.tables, summary.k, summary.k))

    @property
    def df(self) -> Floats:  # type: ignore[override]
        return self.summary.sizes[:, :1] - 1

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        return self._pair_errors[:, first, second]

    def contrast_correlation(self, weights: Floats) -> Floats:
        """For weights that sum to 0, minus the variances of the differences act as a covariance."""
        errors = ratio(self._pair_errors, self._pair_errors.max(axis=(1, 2), keepdims=True))
        return correlation_of(weights, -np.square(errors))

    def difference_statistics(self, first: Ints, second: Ints) -> Floats:
        return ratio(self.differences(first, second), self.difference_se(first, second))


class ResampledMeans(MeansWithPairErrors):
    """Models' mean scores on shared splits, with Nadeau and Bengio's errors."""

    statistic_name = "corrected t"
    has_intervals = False

    def __init__(self, summary: Summary, by_split: Floats, test_to_train: float) -> None:
        super().__init__(summary)
        self._corrected_se = corrected_error(by_split, test_to_train)
        for model in range(1, summary.k):
            check_stop()
            errors = corrected_error(by_split[:, :model] - by_split[:, [model]], test_to_train)
            self._pair_errors[:, model, :model] = self._pair_errors[:, :model, model] = errors

    def own_se(self) -> Floats:
        return self._corrected_se


def corrected_error(scores: Floats, test_to_train: float) -> Floats:
    """Nadeau and Bengio's standard error of the mean of fold scores, along the last axis."""
    folds = scores.shape[-1]
    shifted = scores - scores[..., :1]
    spread = norm(shifted - shifted.mean(axis=-1, keepdims=True))[..., 0]
    return spread * math.sqrt((1 / folds + test_to_train) / (folds - 1))
