"""What an adjustment must define, and what it gets for free."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import Tests


class Adjustment(ABC):
    """Turns a family's tests into adjusted p-values. Set `has_intervals` if `critical` gives confidence limits."""

    has_intervals: ClassVar[bool] = False
    _serves_contrasts: ClassVar[bool] = False
    _separable: ClassVar[bool] = False  # whether it can take a family in parts: no test depends on the others

    @abstractmethod
    def pvalues(self, tests: Tests) -> Floats:
        """The adjusted p-values, (tables, hypotheses)."""

    def critical(self, tests: Tests, alpha: float) -> Any:
        """The statistic from which each hypothesis can be rejected, broadcast against them; NaN if none decides."""
        return np.nan

    def _lacks(self, tests: Tests) -> str:
        """What it needs, if these tests do not have it."""
        return ""

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        estimate, half_width = tests.estimate, half_widths(self.critical(tests, alpha), tests.se)
        with np.errstate(over="ignore"):
            low = np.full_like(estimate, -np.inf) if tests.hypotheses.direction < 0 else estimate - half_width
            high = np.full_like(estimate, np.inf) if tests.hypotheses.direction > 0 else estimate + half_width
        return low, high

    def _limits(self, design: Tests, alpha: float) -> Limits | None:
        """What decides every table of pooled means with the sizes and df of the one in `design`, if anything does."""
        return None


def unless_standard_errors(tests: Tests) -> str:
    return "standard errors, but its estimates have only p-values" if isinstance(tests.estimates, Tested) else ""


def unless_all_pooled_pairs(tests: Tests) -> str:
    all_pairs = isinstance(tests.hypotheses, Pairs) and tests.hypotheses.tests_all_pairs
    return "" if all_pairs and isinstance(tests.estimates, PooledMeans) else "all pairs of pooled means, on two sides"


def half_widths(critical: Any, se: Floats) -> Floats:
    """critical x se. A critical value past the largest float is infinite, but with no error the width is still 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        widths: Floats = critical * se
    return np.where(np.isinf(critical) & (se == 0), 0.0, widths) if np.isinf(critical).any() else widths


def flattened(x: Floats, df: Floats) -> tuple[Floats, Floats]:
    """Both broadcast to the shape of x and made flat, as the distributions take them."""
    each_df = np.empty(x.shape)
    each_df[...] = df
    return x.ravel(), each_df.ravel()
