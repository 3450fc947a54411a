"""The largest of the t statistics that compare several groups with one control (Dunnett 1955)."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.curve import Curve
from fastmcp.kernels.distributions import normal_maximum, panels

_ROOT_2 = math.sqrt(2)  # from a t statistic to the scale of a range


@dataclass(frozen=True)
class DunnettDistribution:
    """Its methods take valid, flat arrays of one length."""

    control_size: int
    other_sizes: tuple[int, ...]
    two_sided: bool

    def sf(self, t: Floats, df: Floats) -> Floats:
        """P(max T > t), or P(max |T| > t)."""
        p = np.where(t > 0, 0.0, 1.0)
        for sign in (1,) if self.two_sided else (1, -1):
            side = (t > 0 if self.two_sided else (t >= 0) == (sign > 0)) & np.isfinite(t)
            if side.any():
                q = np.maximum(_ROOT_2 * np.abs(t[side]), 1e-300)
                p[side] = np.exp(_curve(self, sign).log_mean(q, df[side]))
        return np.minimum(p, 1.0)

    def isf(self, alpha: float, df: Floats) -> Floats:
        sign = 1 if self.two_sided or alpha < self.sf(np.zeros(1), np.ones(1))[0] else -1
        return sign / _ROOT_2 * _curve(self, sign).solve(np.full(len(df), math.log(alpha)), df)


@functools.lru_cache(maxsize=1024)
def _curve(distribution: DunnettDistribution, sign: int) -> Curve:
    """The tail for known variance, at limits of one sign."""
    sizes, counts = np.unique(distribution.other_sizes, return_counts=True)
    loadings = np.sqrt(sizes / (sizes + distribution.control_size))
    logs = np.empty(len(panels.NODES))
    limits = sign / _ROOT_2 * panels.NODES
    normal_maximum.integrate_factor(limits, loadings, counts.astype(float), distribution.two_sided, logs)
    groups = len(distribution.other_sizes) + 1
    return Curve.from_logs(logs, power=0, median=math.sqrt(2 * math.log(groups)), count=2 * groups, falls=sign > 0)
