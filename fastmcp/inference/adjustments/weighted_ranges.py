"""Dunnett's (1980) C: a pair's critical range is the mean of its two groups', weighted by their means' variances."""

import math
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.studentized_range import blended_tail, range_distribution
from fastmcp.inference.adjustments.base import Adjustment, half_widths
from fastmcp.inference.adjustments.single_step import Tukey
from fastmcp.inference.estimates import variance_fraction
from fastmcp.inference.hypotheses import Hypotheses, Pairs
from fastmcp.inference.means import SeparateMeans
from fastmcp.inference.tests import Tests


class WeightedRanges(Adjustment):
    has_intervals = True
    _separable = True

    def _lacks(self, tests: Tests) -> str:
        two_sided_pairs = isinstance(tests.hypotheses, Pairs) and tests.hypotheses.sides == 2
        fits = two_sided_pairs and isinstance(tests.estimates, SeparateMeans)
        return "" if fits else "pairs of means with their own variances, on two sides"

    def pvalues(self, tests: Tests) -> Floats:
        pairs, df = tests.hypotheses, tests.estimates.df
        assert isinstance(pairs, Pairs)
        with np.errstate(over="ignore"):
            q = math.sqrt(2) * tests.oriented
        ranges = range_distribution(pairs.groups)
        return blended_tail(
            q, _weights_of_first(tests), ranges, df.take(pairs.first, 1), ranges, df.take(pairs.second, 1)
        )

    def critical(self, tests: Tests, alpha: float) -> Any:
        return weighted_mean(tests, self.by_group(alpha, tests.estimates.df, tests.hypotheses))

    def by_group(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        """Each group's own critical t, shaped like df."""
        distinct, codes = np.unique(df, return_inverse=True)
        return Tukey().quantile(alpha, distinct, family)[codes.reshape(df.shape)]


def weighted_mean(tests: Tests, by_group: Floats) -> Floats:
    """Each pair's mean of its groups' values, (1 or tables, groups), weighted by the variances of their means.

    An infinite value that has no weight does not count.
    """
    pairs = tests.hypotheses
    weight = _weights_of_first(tests)
    assert isinstance(pairs, Pairs)
    return half_widths(by_group.take(pairs.first, 1), weight) + half_widths(by_group.take(pairs.second, 1), 1 - weight)


def _weights_of_first(tests: Tests) -> Floats:
    assert isinstance(tests.hypotheses, Pairs)
    return variance_fraction(tests.estimates.se.take(tests.hypotheses.first, 1), tests.se)
