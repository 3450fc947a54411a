"""Smyth's (2004) moderated t and F: each feature's variance is shrunk towards a prior that all of them estimate."""

from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import ratio
from fastmcp._core.threads import cached_property
from fastmcp.features.indices.parametric import FTested
from fastmcp.features.moments import Spreads

_LEAST_VARIANCE = 1e-5  # of the median, as in limma. The logarithm of a smaller one would rule the estimate.


class Moderated(FTested):
    """|t| for two classes, and F for more. Probes and permutations keep the prior of the data."""

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The prior's degrees of freedom and standard deviation, for each column."""
        df, counted = self._df_and_counted
        sd = self.spreads.within.reshape(df.shape) / np.sqrt(np.maximum(df, 1))
        prior_df, prior_sd = fit_prior(sd, df, counted)
        return np.repeat(prior_df, df.shape[1]), np.repeat(prior_sd, df.shape[1])

    @cached_property
    def _df_and_counted(self) -> tuple[Floats, Flags]:
        """(data sets, features): the error df, and whether a feature counts towards the prior. A constant does not."""
        spreads = self.spreads
        df = spreads.sizes.sum(-1) - np.count_nonzero(spreads.sizes, axis=-1) + np.zeros(len(spreads.within))
        counted = (df > 0) & ((spreads.within > 0) | (spreads.between > 0))
        return df.reshape(self.data_sets, -1), counted.reshape(self.data_sets, -1)

    def _roots(self, spreads: Spreads, columns: Any) -> Floats:
        prior_df, prior_sd = (each[columns] for each in self.prior)
        between_df, df = spreads.df
        posterior_sd = np.hypot(prior_sd * np.sqrt(1 - df / (prior_df + df)), spreads.within / np.sqrt(prior_df + df))
        return ratio(spreads.between, posterior_sd * np.sqrt(between_df))

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        roots = self._roots(spreads, columns)
        with np.errstate(over="ignore"):
            return roots if len(self.classes.sizes) == 2 else np.square(roots)

    def f_test(self) -> tuple[Floats, Any, Any]:
        between_df, df = self.spreads.df
        df = df + self.prior[0]
        if len(self.classes.sizes) == 2:  # as in limma, t has no more df than all the features together
            own, counted = self._df_and_counted
            df = np.minimum(df, np.repeat(np.maximum((own * counted).sum(1), 1), own.shape[1]))
        with np.errstate(over="ignore"):
            return np.square(self._roots(self.spreads, slice(None))), between_df, df

    def weights(self) -> Floats:
        """The statistic rises with between^2 / (total^2 + prior df x prior variance)."""
        (prior_df, prior_sd), total = self.prior, self.spreads.total
        weights = ratio(total, np.hypot(ratio(total, np.sqrt(prior_df)), prior_sd))
        return np.where(prior_df > 0, weights, 1.0)


def fit_prior(sd: Floats, df: Floats, counted: Flags) -> tuple[Floats, Floats]:
    """For each row, the scaled F distribution that matches the mean and variance of the counted log variances.

    Its df are infinite if the variances differ no more than chance explains, and 0 if there are fewer than two.
    """
    count, typical = counted.sum(1), _typical_sd(sd, counted)
    usable = (count > 1) & (typical > 0)
    typical = np.where(usable, typical, 1.0)[:, None]
    count = np.maximum(count, 2)
    with np.errstate(divide="ignore"):
        logs = np.maximum(2 * (np.log(sd) - np.log(typical)), np.log(_LEAST_VARIANCE))
    halves = np.maximum(np.arange(df.max() + 1), 1) / 2  # the special functions are worked out once for each df
    places = df.astype(np.intp)
    unbiased = logs - (special.digamma(halves) - np.log(halves))[places]
    mean = unbiased.sum(1, where=counted) / count
    excess = np.square(unbiased - mean[:, None]).sum(1, where=counted) / (count - 1)
    excess -= _trigamma(halves)[places].sum(1, where=counted) / count
    finite = usable & (excess > 0)
    half = _inverse_trigamma(np.where(finite, excess, 1.0))
    log_variance = mean + special.digamma(half) - np.log(half)
    if (alike := usable & ~finite).any():
        log_variance[alike] = np.log(np.exp(np.where(counted, logs, -np.inf)[alike]).sum(1) / count[alike])
    prior_df = np.where(finite, 2 * half, np.where(usable, np.inf, 0.0))
    return prior_df, np.where(usable, typical[:, 0] * np.exp(log_variance / 2), 0.0)


def _typical_sd(sd: Floats, counted: Flags) -> Floats:
    """For each row, the root of the median of the counted variances, or the largest sd if that median is 0."""
    count, rows = counted.sum(1), np.arange(len(sd))
    ascending = np.sort(np.where(counted, sd, np.inf))
    median = np.hypot(ascending[rows, np.maximum(count - 1, 0) // 2], ascending[rows, count // 2]) / np.sqrt(2)
    typical: Floats = np.where(median > 0, median, np.where(counted, sd, 0).max(1))
    return typical


def _trigamma(x: Floats) -> Floats:
    values: Floats = special.zeta(2, x)
    return values


def _inverse_trigamma(value: Floats) -> Floats:
    """Newton's method on the reciprocal, which is convex and nearly linear. Twenty steps serve any spread of floats."""
    x = 0.5 + 1 / value
    for _ in range(20):
        trigamma = _trigamma(x)
        step = trigamma * (1 - trigamma / value) / (-2 * special.zeta(3, x))
        moving = np.abs(step) > 1e-14 * x
        if not moving.any():
            break
        x = np.where(moving, x + step, x)
    return x
