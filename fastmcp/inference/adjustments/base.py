"""What an adjustment must define, and what it gets for free."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.registry import is_built_in
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.estimates import Tested
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import PooledMeans
from fastmcp.inference.tests import LentTests, Tests


class Adjustment(ABC):
    """Turns a family's tests into adjusted p-values. A subclass defines `pvalues`, and for intervals `critical`.

    Attributes
    ----------
    has_intervals
        Set it to True if `critical` gives confidence limits.
    """

    has_intervals: ClassVar[bool] = False
    _serves_contrasts: ClassVar[bool] = False
    _separable: ClassVar[bool] = False  # whether it can take a family in parts: no test depends on the others
    _only_decides: ClassVar[bool] = False  # whether its p-values are 0 for a rejection and otherwise 1
    _needs_independent_means: ClassVar[bool] = False  # for its level to be exact or proved

    @abstractmethod
    def pvalues(self, tests: Tests) -> Floats:
        """The adjusted p-values, (tables, hypotheses)."""

    def critical(self, tests: Tests, alpha: float) -> Any:
        """The statistic from which each hypothesis can be rejected, broadcast against them; NaN if none decides."""
        return np.nan

    def _lent(self, tests: Tests) -> Tests:
        """The tests as `pvalues` and `critical` get them."""
        return tests if is_built_in(type(self)) else LentTests(tests.estimates, tests.hypotheses)

    def _lacks(self, tests: Tests) -> str:
        """Words for what these tests lack, to follow "needs" in an error. They are empty if the adjustment applies."""
        return ""

    def _for_any_covariance(self, tests: Tests) -> "Adjustment":
        """The adjustment to use instead where the estimates' differences are not those of independent means."""
        return self

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        """The lower and the upper simultaneous confidence limits."""
        estimate, half_width = tests.estimate, half_widths(self.critical(self._lent(tests), alpha), tests.se)
        with np.errstate(over="ignore"):
            low = np.full_like(estimate, -np.inf) if tests.hypotheses.direction < 0 else estimate - half_width
            high = np.full_like(estimate, np.inf) if tests.hypotheses.direction > 0 else estimate + half_width
        return low, high

    def _limits(self, design: Tests, alpha: float) -> Limits | None:
        """Critical values for all tables of pooled means with the sizes and df of `design`, if there are any."""
        return None


def checked_pvalues(adjustment: Adjustment, tests: Tests, method: str) -> Floats:
    """The adjusted p-values. Those of a user's adjustment are checked for their shape and range."""
    p = adjustment.pvalues(adjustment._lent(tests))
    if not is_built_in(type(adjustment)):
        name, shape = f"the p-values of {method}", (tests.estimates.tables, len(tests.hypotheses))
        p = checks.floats(name, p)
        if p.shape != shape:
            raise ValueError(f"{name} must be shaped {shape}, for tables and hypotheses, not {p.shape}")
        checks.require(name, p, (p >= 0) & (p <= 1), "between 0 and 1")
    return p


def lacks_standard_errors(tests: Tests) -> str:
    """`Adjustment._lacks` for an adjustment that reads standard errors."""
    return "standard errors, but its estimates have only p-values" if isinstance(tests.estimates, Tested) else ""


def lacks_all_pooled_pairs(tests: Tests) -> str:
    """`Adjustment._lacks` for an adjustment of all pairs of pooled means."""
    all_pairs = isinstance(tests.hypotheses, Pairs) and tests.hypotheses.tests_all_pairs
    return "" if all_pairs and isinstance(tests.estimates, PooledMeans) else "all pairs of pooled means, on two sides"


def lacks_all_pairs_on_one_df(tests: Tests) -> str:
    """As `lacks_all_pooled_pairs`, but estimates with a full covariance will also do."""
    all_pairs = isinstance(tests.hypotheses, Pairs) and tests.hypotheses.tests_all_pairs
    return "" if all_pairs and isinstance(tests.estimates, Correlated) else lacks_all_pooled_pairs(tests)


def half_widths(critical: Any, se: Floats) -> Floats:
    """critical x se. A critical value past the largest float is infinite, but with no error the width is still 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        widths: Floats = critical * se
    return np.where(np.isinf(critical) & (se == 0), 0.0, widths) if np.isinf(critical).any() else widths


def flattened(x: Floats, df: Floats) -> tuple[Floats, Floats]:
    """x and df, broadcast to the shape of x and made flat, as the distributions take them."""
    each_df = np.empty(x.shape)
    each_df[...] = df
    return x.ravel(), each_df.ravel()
