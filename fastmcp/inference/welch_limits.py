"""Single-step critical values for separate variances. Welch's are smooth in 1 / df, so they are fitted once."""

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.adjustments.single_step import SingleStep
from fastmcp.inference.adjustments.weighted_ranges import WeightedRanges, weighted_mean
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import LEAST_CRITICAL, tested_pairs
from fastmcp.inference.series import curve_of, shortest_series
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import Bits, Standardised, empty_lanes
from fastmcp.kernels.groups import welch

_MOST_CRITICAL = 1e100  # its square must be a float


def welch_df_range(pairs: Pairs, sizes: Floats) -> tuple[float, float]:
    """The least and the most df of any pair. Welch's lies between the smaller of the two groups' and their sum."""
    first, second = sizes[pairs.first] - 1, sizes[pairs.second] - 1
    return np.minimum(first, second).min(), (first + second).max()


class WelchLimits:
    """The critical t as a function of Welch's df, for tables whose groups have these sizes."""

    def __init__(self, log_critical: Chebyshev, pairs: Pairs, sizes: Floats) -> None:
        self.pairs, self.sizes, self._log_critical = pairs, sizes, log_critical
        self._tested, self._curve = tested_pairs(pairs), curve_of(log_critical)

    @classmethod
    def fit(cls, adjustment: SingleStep, pairs: Pairs, sizes: Floats, alpha: float) -> "WelchLimits | None":
        """The limits for a design, or None if no series is accurate enough."""

        def log_critical(inverse_df: Floats) -> Floats:
            critical = adjustment.quantile(alpha, 1 / inverse_df, pairs)
            return np.log(np.where((critical > LEAST_CRITICAL) & (critical < _MOST_CRITICAL), critical, np.nan))

        least_df, most_df = welch_df_range(pairs, sizes)
        series = shortest_series(log_critical, 1 / most_df, 1 / least_df)
        return None if series is None else cls(series, pairs, sizes)

    def critical(self, df: ArrayLike) -> Floats:
        """The critical t, at any df that a tested pair can have."""
        critical: Floats = np.exp(self._log_critical(1 / np.asarray(df, float)))
        return critical

    def critical_of(self, tests: Tests) -> Floats:
        return self.critical(tests.df)

    def decide(self, estimates: Standardised, variances: Floats) -> Bits:
        """The rejections of `all_pairs`, from the groups' variances over the pooled one, in lanes."""
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        welch.single_step(
            estimates.means, variances, self.sizes, self._tested, self.pairs.sides == 2, self._curve, rejected
        )
        return rejected

    def half_widths(self, variances: Floats) -> Floats:
        """The half-widths of the tested pairs' intervals, in lanes."""
        widths = empty_lanes(len(variances), len(self._tested))
        welch.half_widths(variances, self.sizes, self._tested, self._curve, widths)
        return widths


class WeightedLimits:
    """A critical t for each group. A pair's is their mean, weighted by the variances of the two means."""

    def __init__(self, by_group: Floats, pairs: Pairs, sizes: Floats) -> None:
        self.pairs, self.sizes, self._by_group = pairs, sizes, by_group
        self._tested = tested_pairs(pairs)

    @classmethod
    def fit(cls, adjustment: WeightedRanges, pairs: Pairs, sizes: Floats, alpha: float) -> "WeightedLimits | None":
        """The limits for a design, or None at levels that the kernel cannot serve."""
        by_group = adjustment.by_group(alpha, sizes - 1, pairs)
        in_range = by_group.min() > LEAST_CRITICAL and by_group.max() < _MOST_CRITICAL
        return cls(by_group, pairs, sizes) if in_range else None

    def critical_of(self, tests: Tests) -> Floats:
        return weighted_mean(tests, self._by_group[None])

    def decide(self, estimates: Standardised, variances: Floats) -> Bits:
        rejected = np.zeros(estimates.rises.shape, np.uint64)
        welch.weighted(estimates.means, variances, self.sizes, self._tested, self._by_group, rejected)
        return rejected

    def half_widths(self, variances: Floats) -> Floats:
        errors = variances / self.sizes[:, None]
        weighted = errors * self._by_group[:, None]
        first, second = self.pairs.first, self.pairs.second
        joint = errors.take(first, 1) + errors.take(second, 1)
        return ratio(weighted.take(first, 1) + weighted.take(second, 1), np.sqrt(joint))


def separate_limits(
    adjustment: Adjustment, pairs: Pairs, sizes: Floats, alpha: float
) -> WelchLimits | WeightedLimits | None:
    """The critical values for all tables of separate means with these sizes, or None if the adjustment has none."""
    if isinstance(adjustment, WeightedRanges):
        return WeightedLimits.fit(adjustment, pairs, sizes, alpha)
    return WelchLimits.fit(adjustment, pairs, sizes, alpha) if isinstance(adjustment, SingleStep) else None
