"""Adjustments with one critical value for a whole family."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp.distributions.classical import root_f_quantile, root_f_tail, t_quantile, t_tail
from fastmcp.distributions.maximum_modulus import modulus_quantile, modulus_tail
from fastmcp.distributions.studentized_range import range_distribution
from fastmcp.inference import pvalues
from fastmcp.inference.adjustments.base import Adjustment, flattened, lacks_all_pairs_on_one_df, lacks_standard_errors
from fastmcp.inference.correlated import Correlated, rank_of
from fastmcp.inference.hypotheses import Hypotheses, Pairs
from fastmcp.inference.limits import Limits, OneLimit
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests


class SingleStep(Adjustment):
    """An adjustment whose p-value depends only on a hypothesis's own statistic and df, and on the family."""

    has_intervals = True
    _separable = True

    @abstractmethod
    def tail(self, t: Floats, df: Floats, family: Hypotheses) -> Floats:
        """The adjusted p-value of an oriented statistic."""

    @abstractmethod
    def quantile(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        """The inverse of `tail`, shaped like df."""

    def pvalues(self, tests: Tests) -> Floats:
        return self.tail(tests.oriented, tests.df, tests.hypotheses)

    def critical(self, tests: Tests, alpha: float) -> Any:
        return self.quantile(alpha, tests.df, tests.hypotheses)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return OneLimit(design, self.critical(design, alpha))


class PerComparison(SingleStep):
    """Each hypothesis is tested alone, at a level that depends on how many there are."""

    _serves_contrasts = True

    @abstractmethod
    def adjusted(self, p: Floats, count: int) -> Floats: ...

    @abstractmethod
    def level(self, alpha: float, count: int) -> float:
        """The inverse of `adjusted`."""

    def pvalues(self, tests: Tests) -> Floats:
        return self.adjusted(tests.pvalue, len(tests.hypotheses))

    def tail(self, t: Floats, df: Floats, family: Hypotheses) -> Floats:
        return self.adjusted(t_tail(t, df, family.sides), len(family))

    def quantile(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        return t_quantile(self.level(alpha, len(family)), df, family.sides)


class Unadjusted(PerComparison):
    def adjusted(self, p: Floats, count: int) -> Floats:
        return p

    def level(self, alpha: float, count: int) -> float:
        return alpha


class Bonferroni(PerComparison):
    def adjusted(self, p: Floats, count: int) -> Floats:
        return pvalues.bonferroni(p, count)

    def level(self, alpha: float, count: int) -> float:
        return alpha / count


class Sidak(PerComparison):
    def adjusted(self, p: Floats, count: int) -> Floats:
        return pvalues.sidak(p, count)

    def level(self, alpha: float, count: int) -> float:
        return float(pvalues.sidak_level(alpha, count))


class Tukey(SingleStep):
    """Refers sqrt(2) |t| to the studentized range of all the groups."""

    _needs_independent_means = True

    def _means(self, family: Hypotheses) -> int:
        return family.groups

    def _lacks(self, tests: Tests) -> str:
        return lacks_standard_errors(tests)

    def tail(self, t: Floats, df: Floats, family: Hypotheses) -> Floats:
        with np.errstate(over="ignore"):
            q = math.sqrt(2) * t
        return range_distribution(self._means(family)).tail(*flattened(q, df), upper=True).reshape(t.shape)

    def quantile(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        q = range_distribution(self._means(family)).quantile(np.full(df.size, alpha), df.ravel(), upper=True)
        return q.reshape(df.shape) / math.sqrt(2)


class _RangeOfAllButOne(Tukey):
    """Once it is known that some groups differ, no more than k - 1 can be equal."""

    def _means(self, family: Hypotheses) -> int:
        return max(family.groups - 1, 2)


class MaximumModulus(SingleStep):
    """Refers |t| to the largest of as many t as there are hypotheses, with independent numerators."""

    def _lacks(self, tests: Tests) -> str:
        return "two sides" if tests.hypotheses.direction else lacks_standard_errors(tests)

    def tail(self, t: Floats, df: Floats, family: Hypotheses) -> Floats:
        return modulus_tail(*flattened(t, df), len(family)).reshape(t.shape)

    def quantile(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        return modulus_quantile(alpha, df.ravel(), len(family)).reshape(df.shape)


class Gabriel(Adjustment):
    """Each mean gets a half-width of m se / sqrt(2), for the critical modulus m. Pairs that do not overlap differ."""

    has_intervals = True
    _separable = True
    _needs_independent_means = True

    def _lacks(self, tests: Tests) -> str:
        return lacks_all_pairs_on_one_df(tests)

    def _shrinkage(self, tests: Tests) -> Floats:
        """A pair's (se_i + se_j) / sqrt(2), over the standard error of its difference. It is 1 for equal sizes."""
        means, pairs = tests.estimates, tests.hypotheses
        assert isinstance(pairs, Pairs)
        if isinstance(means, Correlated):
            se = means.se_as_independent()
            first, second = se.take(pairs.first, 1), se.take(pairs.second, 1)
            return np.where(first + second > 0, ratio(first + second, math.sqrt(2) * np.hypot(first, second)), 1.0)
        assert isinstance(means, PooledMeans)
        first, second = means.sizes.take(pairs.first, 1), means.sizes.take(pairs.second, 1)
        return np.sqrt(0.5 + np.sqrt(first * second) / (first + second))

    def pvalues(self, tests: Tests) -> Floats:
        with np.errstate(over="ignore"):
            return MaximumModulus().tail(tests.oriented / self._shrinkage(tests), tests.df, tests.hypotheses)

    def critical(self, tests: Tests, alpha: float) -> Any:
        return MaximumModulus().critical(tests, alpha) * self._shrinkage(tests)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        return OneLimit(design, self.critical(design, alpha))


class Scheffe(SingleStep):
    """Refers t^2 / (k - 1) to F, which bounds every contrast of the k groups. A `rank` stands for k - 1."""

    _serves_contrasts = True

    def __init__(self, rank: int | None = None) -> None:
        self.rank = rank

    def _for_any_covariance(self, tests: Tests) -> Adjustment:
        return Scheffe(rank_of(tests.estimates, np.diff(np.eye(tests.estimates.k), axis=0)))

    def _lacks(self, tests: Tests) -> str:
        return lacks_standard_errors(tests)

    def tail(self, t: Floats, df: Floats, family: Hypotheses) -> Floats:
        rank = self.rank or family.groups - 1
        return root_f_tail(np.maximum(t, 0) / math.sqrt(rank), rank, df)

    def quantile(self, alpha: float, df: Floats, family: Hypotheses) -> Floats:
        rank = self.rank or family.groups - 1
        with np.errstate(over="ignore"):
            return math.sqrt(rank) * root_f_quantile(alpha, rank, df)


class Protected(Adjustment):
    """Fisher's LSD: unadjusted tests of all pairs of pooled means, which count only if the F test rejects."""

    has_intervals = True
    _separable = True
    _after_f: ClassVar[SingleStep] = Unadjusted()

    def _lacks(self, tests: Tests) -> str:
        return lacks_all_pairs_on_one_df(tests)

    def _f_pvalues(self, tests: Tests) -> Any:
        """The F test's p-values, (tables, 1)."""
        omnibus = tests.estimates.omnibus()
        assert omnibus
        return omnibus.pvalue

    def pvalues(self, tests: Tests) -> Floats:
        p: Floats = np.maximum(self._after_f.pvalues(tests), self._f_pvalues(tests))
        return p

    def critical(self, tests: Tests, alpha: float) -> Any:
        return self._after_f.critical(tests, alpha)

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        """The t intervals. Unless the F test rejects, no difference is ruled out."""
        low, high = super()._intervals(tests, alpha)
        unbounded = self._f_pvalues(tests) > alpha
        return np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)

    def _limits(self, design: Tests, alpha: float) -> Limits:
        k = design.hypotheses.groups
        with np.errstate(over="ignore"):
            critical_f = np.square(root_f_quantile(alpha, k - 1, design.df))
        return OneLimit(design, self.critical(design, alpha), critical_f.item())


class Hayter(Protected):
    """After the F test, the studentized range of k - 1 means (Hayter 1986). It gives no intervals."""

    has_intervals = False
    _needs_independent_means = True
    _after_f = _RangeOfAllButOne()
