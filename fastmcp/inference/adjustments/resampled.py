"""Max-t by resampling. It needs the observations, so its p-values are found with the estimates, and go with them."""

import copy
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.results import frozen
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.tests import Tests

_PVALUES, _CRITICAL = "resampled_pvalues", "resampled_critical"


def with_resampled(estimates: Estimates, pvalues: Floats, critical: Floats) -> Estimates:
    """A copy that holds the adjusted p-values and each table's critical t, which `take` keeps with their tables."""
    holder = copy.copy(estimates)
    vars(holder).update({_PVALUES: frozen(pvalues), _CRITICAL: frozen(critical)})
    return holder


class ResampledMaxT(Adjustment):
    """Westfall and Young's adjustment, in a single step or stepping down. It reads what `with_resampled` stored."""

    def pvalues(self, tests: Tests) -> Floats:
        pvalues: Floats = vars(tests.estimates)[_PVALUES]
        return pvalues

    def _lacks(self, tests: Tests) -> str:
        return "" if _PVALUES in vars(tests.estimates) else "a built-in test of compare, and observations to resample"


class BootstrapMaxT(ResampledMaxT):
    """The single-step bootstrap. Its resamples are of centred data, so their maxima give intervals too."""

    has_intervals = True

    def critical(self, tests: Tests, alpha: float) -> Any:
        return vars(tests.estimates)[_CRITICAL]

    def _intervals(self, tests: Tests, alpha: float) -> tuple[Floats, Floats]:
        """Where nothing can be rejected, no difference is ruled out, even of two constant groups."""
        low, high = super()._intervals(tests, alpha)
        unbounded = np.isposinf(self.critical(tests, alpha))
        return np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)
