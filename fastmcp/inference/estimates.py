"""A value for each group, with what a test needs to know of the values' errors."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.results import frozen
from fastmcp.inference.omnibus import TestResult


class Estimates:
    """`values`, shaped (tables, groups), with what is known of their errors.

    `Independent` needs no matrix, and `Estimates.tested` no standard errors. In the methods, `first` and
    `second` are the positions of the groups of some pairs, and results are shaped (tables, pairs).
    """

    quantity = "mean"  # what a value is, unless it is a mean rank
    statistic_name = "t"
    signed = True  # whether a pair's statistic changes sign with the order of its groups
    on_ranks: ClassVar[bool] = False
    has_intervals: ClassVar[bool] = True

    values: Floats
    se: Floats  # NaN where only differences have a known error
    df: Floats  # (1 or tables, 1)

    @staticmethod
    def tested(values: ArrayLike, statistic: ArrayLike, pvalue: ArrayLike) -> "Estimates":
        """Values that only describe the groups, with the outcome of a test of each hypothesis.

        `statistic` and the unadjusted `pvalue` are shaped (tables, hypotheses).
        """
        centres, statistics = _read_values(values), checks.floats("statistic", statistic)
        p = checks.floats("pvalue", pvalue)
        if p.ndim != 2 or len(p) != len(centres) or p.shape != statistics.shape:
            raise ValueError(
                f"statistic and pvalue must both be shaped ({len(centres)}, hypotheses), "
                f"not {statistics.shape} and {p.shape}"
            )
        checks.require("pvalue", p, (p >= 0) & (p <= 1), "between 0 and 1")
        return Tested(centres, frozen(statistics.copy()), frozen(p.copy()))

    @property
    def tables(self) -> int:
        return len(self.values)

    @property
    def k(self) -> int:
        return int(self.values.shape[1])

    def take(self, tables: Any) -> Self:
        """The estimates of some of the tables. Every array leads with their axis, of length 1 where all agree."""
        taken = copy.copy(self)
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray) and len(array) > 1:
                setattr(taken, name, array[tables])
        return taken

    def omnibus(self) -> TestResult | None:
        """The test that any groups differ, where one belongs to these estimates."""
        return None

    def statistic_df(self) -> tuple[Any, ...]:
        """The degrees of freedom that all pairs' statistics have in common."""
        return (self.df,) if self.df.shape[1] == 1 else ()

    def own_se(self) -> Floats:
        """The standard error to report for each value by itself, on `df`. The tests may use another."""
        return self.se

    def centred(self) -> Floats:
        """The values less the first."""
        return self.values - self.values[:, :1]

    def differences(self, first: Ints, second: Ints) -> Floats:
        return self.values.take(first, 1) - self.values.take(second, 1)

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        raise NotImplementedError

    def difference_df(self, first: Ints, second: Ints) -> Floats:
        """The degrees of freedom of the differences. They broadcast against the pairs."""
        return self.df

    def difference_statistics(self, first: Ints, second: Ints) -> Floats:
        return ratio(self.differences(first, second), self.difference_se(first, second))

    def contrast_se(self, weights: Floats) -> Floats:
        """The standard errors of contrasts with these (contrasts, groups) weights."""
        raise NotImplementedError

    def covariance(self) -> Floats:
        """The covariance, (1 or tables, groups, groups). By default it is that of independent values."""
        return np.square(self.se)[:, :, None] * np.eye(self.k)

    def contrast_correlation(self, weights: Floats) -> Floats:
        """The correlation, (1 or tables, contrasts, contrasts). A contrast with no error has a row of zeros."""
        return correlation_of(weights, self.covariance())

    def contrast_df(self, weights: Floats) -> Floats:
        return self.df


class Independent(Estimates):
    """The covariance is diagonal, and is never written out. `df` has one column, or one for each group."""

    def __init__(self, values: Floats, se: Floats, df: Floats) -> None:
        self.values, self.se, self.df = values, se, df

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        return np.hypot(self.se.take(first, 1), self.se.take(second, 1))

    def difference_df(self, first: Ints, second: Ints) -> Floats:
        """Welch's degrees of freedom, if each group has its own."""
        if self.df.shape[1] == 1:
            return self.df
        weight = variance_fraction(self.se.take(first, 1), self.difference_se(first, second))
        return _satterthwaite(weight**2 / self.df.take(first, 1) + (1 - weight) ** 2 / self.df.take(second, 1))

    def contrast_se(self, weights: Floats) -> Floats:
        return norm(self.se[:, None] * weights)[..., 0]

    def contrast_correlation(self, weights: Floats) -> Floats:
        return cosines(self.se[:, None] * weights)

    def contrast_df(self, weights: Floats) -> Floats:
        if self.df.shape[1] == 1:
            return self.df
        terms = self.se[:, None] * weights
        return _satterthwaite((ratio(terms, norm(terms)) ** 4 / self.df[:, None]).sum(axis=2))


class Tested(Estimates):
    """Each hypothesis comes with its own statistic and p-value, as from McNemar's test."""

    has_intervals = False

    def __init__(
        self,
        values: Floats,
        statistics: Floats,
        pvalues: Floats,
        *,
        name: str = "statistic",
        df: tuple[float, ...] = (),
        signed: bool = True,
        omnibus: TestResult | None = None,
    ) -> None:
        self.values = values
        self.se = np.full(values.shape, np.nan)
        self.df = np.full((1, 1), np.nan)
        self.statistics, self.pvalues = statistics, pvalues
        self.statistic_name, self.signed = name, signed
        self._statistic_df = df
        self._omnibus = omnibus

    def omnibus(self) -> TestResult | None:
        return self._omnibus

    def statistic_df(self) -> tuple[Any, ...]:
        return self._statistic_df

    def difference_se(self, first: Ints, second: Ints) -> Floats:
        return np.full((self.tables, len(first)), np.nan)

    def difference_statistics(self, first: Ints, second: Ints) -> Floats:
        return self.statistics


def variance_fraction(se: Floats, difference_se: Floats) -> Floats:
    """One group's fraction of the variance of a difference. Two groups without variance have half each."""
    return np.where(difference_se > 0, np.square(ratio(se, difference_se)), 0.5)


def correlation_of(weights: Floats, cov: Floats) -> Floats:
    """The correlation of contrasts of values that have these covariances, (tables, groups, groups)."""
    products = weights @ cov @ weights.T
    se = np.sqrt(np.maximum(products.diagonal(axis1=1, axis2=2), 0))
    se[se == 0] = np.inf
    correlation: Floats = products / se[:, :, None] / se[:, None]
    return correlation


def cosines(rows: Floats) -> Floats:
    """The cosines of the angles between the rows of each matrix in a stack."""
    units = ratio(rows, norm(rows))
    return units @ units.swapaxes(1, 2)


def _satterthwaite(inverse_df: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # known variances
        df = 1 / inverse_df
    return np.where(df > 1, df, 1.0)


def _read_values(values: ArrayLike) -> Floats:
    array = checks.finite_floats("values", values)
    if array.ndim != 2:
        raise ValueError(f"values must be shaped (tables, groups), not {array.shape}")
    return array.copy()
