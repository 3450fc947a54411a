"""Decisions on pooled means for adjustments whose levels depend on the data. The p-values come from a series."""

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_quantile, t_tail
from fastmcp.inference.limits import Limits
from fastmcp.inference.series import curve_of, shortest_series
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import Bits, Standardised
from fastmcp.kernels.groups import adaptive_decisions

_LEAST_ALPHA, _MOST_ALPHA = 1e-100, 0.45  # from 1/2 on, Hommel's levels would reach a one-sided tie


class AdaptiveLimits(Limits):
    """Decides by Hommel's, the two-stage or Storey's method. `critical` holds the ends of the t that can matter."""

    seconds_for_a_pair = 3e-9
    has_entry = False

    def __init__(self, design: Tests, largest: float, curve: Floats, kind: int, alpha: float) -> None:
        super().__init__(design, [largest, 0.0 if design.hypotheses.sides == 2 else -largest])
        self._precisions = 1 / self._standard_errors()
        self._curve, self._kind, self._alpha = curve, kind, alpha

    @classmethod
    def fit(cls, design: Tests, kind: int, alpha: float) -> "AdaptiveLimits | None":
        """The limits for a design, or None if no series is accurate enough."""
        if not _LEAST_ALPHA < alpha < _MOST_ALPHA:
            return None
        df, sides, offset = design.df.item(), design.hypotheses.sides, adaptive_decisions.OFFSET
        largest = float(t_quantile(alpha / (2 * len(design.hypotheses)), df, sides))  # past every level
        series = shortest_series(
            lambda x: np.log(t_tail(1 / x - offset, df, sides)), 1 / (largest + offset), 1 / offset
        )
        return None if series is None else cls(design, largest, curve_of(series), kind, alpha)

    @property
    def spares_ties(self) -> bool:
        """The kernel marks the tables where a tie could matter."""
        return True

    def decide(self, estimates: Standardised) -> tuple[Bits, Bits]:
        rejected, unsure = np.zeros(estimates.rises.shape, np.uint64), estimates.unsure.copy()
        statistics = estimates.means, self._tested, self.pairs.sides == 2, self._precisions
        adaptive_decisions.decide(*statistics, self._curve, self.critical[0], self._kind, self._alpha, rejected, unsure)
        return rejected, unsure
