"""Procedures that judge every pair by its pooled t statistic."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.comparison.procedures.base import Limits, Procedure, flat_pair, on_pairs
from fastmcp.distributions.classical import f_quantile, f_tail, two_sided_critical, two_sided_p
from fastmcp.distributions.studentized_range import range_distribution
from fastmcp.inference import pvalues
from fastmcp.inference.summary import Summary
from fastmcp.kernels.groups import decisions


@dataclass(frozen=True)
class SingleStep(Procedure):
    """One critical value serves a whole family of `tests` statistics on `k` means."""

    @abstractmethod
    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        """The adjusted p-value of |t|."""

    @abstractmethod
    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        """The inverse of `tail`, shaped like df."""

    def pair_df(self, summary: Summary) -> Floats:
        """Broadcast against (tables, pairs)."""
        return summary.df

    def pvalue(self, summary: Summary) -> Floats:
        return on_pairs(lambda t: self.tail(t, summary.k, t.shape[1], self.pair_df(summary)), self.statistic(summary))

    def critical(self, summary: Summary, alpha: float) -> Any:
        return self.quantile(alpha, summary.k, math.comb(summary.k, 2), summary.df)[:, :, None]

    def limits(self, design: Summary, alpha: float) -> Limits | None:
        return Limits.of(decisions.SYMMETRIC, design.k, self.critical(design, alpha)) if self.pooled else None


class Unadjusted(SingleStep):
    name, title = "t", "Unadjusted t tests"
    controls = "Controls the error rate of each comparison; does not control the familywise error rate."

    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        return two_sided_p(t, df)

    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        return two_sided_critical(alpha, df)


class LeastSignificantDifference(Unadjusted):
    name, title = "lsd", "Fisher's protected LSD"
    controls = "Holds its level if all means are equal; does not control the familywise error rate otherwise."

    def pvalue(self, summary: Summary) -> Floats:
        p: Floats = np.maximum(super().pvalue(summary), self.omnibus(summary).pvalue[:, :, None])
        return p

    def interval(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        """The t intervals. Unless the F test rejects, no difference is ruled out."""
        low, high = super().interval(summary, alpha)
        unprotected = (self.omnibus(summary).pvalue[:, :, None] > alpha) & ~np.eye(summary.k, dtype=bool)
        return np.where(unprotected, -np.inf, low), np.where(unprotected, np.inf, high)

    def limits(self, design: Summary, alpha: float) -> Limits:
        gate = f_quantile(alpha, design.k - 1, design.df)
        return Limits.of(decisions.SYMMETRIC, design.k, self.critical(design, alpha), gate)


class Tukey(SingleStep):
    name, title = "tukey", "Tukey-Kramer HSD"

    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        return range_distribution(k).tail(*flat_pair(math.sqrt(2) * t, df), upper=True).reshape(t.shape)

    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        q = range_distribution(k).quantile(np.full(df.size, alpha), df.ravel(), upper=True)
        return q.reshape(df.shape) / math.sqrt(2)


class Bonferroni(SingleStep):
    name, title = "bonferroni", "Bonferroni t tests"

    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        return pvalues.bonferroni(two_sided_p(t, df), tests)

    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        return two_sided_critical(alpha / tests, df)


class Sidak(SingleStep):
    name, title = "sidak", "Sidak t tests"

    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        return pvalues.sidak(two_sided_p(t, df), tests)

    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        return two_sided_critical(-math.expm1(math.log1p(-alpha) / tests), df)


class Scheffe(SingleStep):
    name, title = "scheffe", "Scheffe's method"
    controls = "Controls the familywise error rate over all contrasts."

    def tail(self, t: Floats, k: int, tests: int, df: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return f_tail(t * t / (k - 1), k - 1, df)

    def quantile(self, alpha: float, k: int, tests: int, df: Floats) -> Floats:
        return np.sqrt((k - 1) * f_quantile(alpha, k - 1, df))


class Holm(Procedure):
    name, title, has_intervals = "holm", "Holm's step-down t tests", False

    def pvalue(self, summary: Summary) -> Floats:
        return on_pairs(lambda t: pvalues.holm(two_sided_p(t, summary.df), t.shape[1]), self.statistic(summary))

    def limits(self, design: Summary, alpha: float) -> Limits | None:
        remaining = np.arange(math.comb(design.k, 2), 0, -1)
        return Limits.of(decisions.HOLM, design.k, two_sided_critical(alpha / remaining, design.df))
