"""Ordered doses against a control, on means that are fitted to rise or fall with the dose."""

from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import Pairs
from fastmcp.inference.means import PooledMeans


@dataclass(frozen=True)
class OrderedDoses(Pairs):
    """`listed` pairs each dose, from the lowest, with the control. The estimates are pooled means."""

    @property
    def tests_all_pairs(self) -> bool:
        return False

    def statistic(self, estimates: Estimates) -> Floats:
        """Williams' statistic: a dose's isotonic mean, less the control's observed mean, over the pair's error."""
        effects, sizes, sign = self._effects(estimates)
        fitted = isotonic(np.c_[np.zeros(len(effects)), effects], sizes)[:, 1:]
        return ratio(sign * fitted, self.se(estimates))

    def evidence(self, estimates: Estimates) -> Floats:
        """The oriented statistic whose distribution is known: from a fit that leaves out the control.

        It differs from Williams' only where both are negative.
        """
        effects, sizes, _ = self._effects(estimates)
        fitted, se = isotonic(effects, sizes[:, 1:]), self.se(estimates)
        return np.where((fitted == 0) & (se == 0), -np.inf, ratio(fitted, se))  # equal constants: p = 1

    def _effects(self, estimates: Estimates) -> tuple[Floats, Floats, Floats]:
        """The doses' effects turned towards the alternative, the sizes with the control's first, and the sign used.

        On two sides, a table takes the side on which its highest dose has the larger fitted effect.
        """
        assert isinstance(estimates, PooledMeans)
        effects, sizes = self.estimate(estimates), estimates.sizes[:, np.r_[self.second[0], self.first]]
        sign = np.full((1, 1), float(self.direction))
        if not self.direction:
            runs = _running_means(effects[:, ::-1], sizes[:, :0:-1])
            sign = np.where(runs.max(axis=1, keepdims=True) >= -runs.min(axis=1, keepdims=True), 1.0, -1.0)
        return sign * effects, sizes, sign


def isotonic(values: Floats, weights: Floats) -> Floats:
    """The least-squares fit to each row that never falls: at i, the max over u <= i of min over v >= i of mean u..v."""
    fitted = np.full(values.shape, -np.inf)
    for start in range(values.shape[1]):
        runs = _running_means(values[:, start:], weights[:, start:])
        fitted[:, start:] = np.maximum(fitted[:, start:], np.minimum.accumulate(runs[:, ::-1], axis=1)[:, ::-1])
    return fitted


def _running_means(values: Floats, weights: Floats) -> Floats:
    proportions = weights / weights.sum(axis=1, keepdims=True)  # so that no sum overflows
    means: Floats = (values * proportions).cumsum(axis=1) / proportions.cumsum(axis=1)
    return means
