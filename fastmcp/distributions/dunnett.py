"""The largest of the t statistics that compare several groups with one control (Dunnett 1955)."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.distributions.curve import ROOT_2, Curve
from fastmcp.distributions.largest import LIMITS, tail_curve
from fastmcp.kernels.distributions import normal_maximum

_FAR = 30.0  # past this limit the tail is under 1e-197, and goes on as a normal tail
_MOST_SIZE_RATIO = 1e9  # of a group to the control; the integral's steps shrink with its root
_POINTS = chebyshev.chebpts1(44)  # enough for most ranges at the first try
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))


@dataclass(frozen=True)
class DunnettDistribution:
    """Dunnett's distribution for groups of these sizes. Its methods take valid, flat arrays of one length."""

    control_size: float
    other_sizes: tuple[float, ...]
    two_sided: bool

    def sf(self, t: Floats, df: Floats) -> Floats:
        """P(max T > t), or P(max |T| > t)."""
        p = np.where(t > 0, 0.0, 1.0)
        by_sign = {1: t > 0} if self.two_sided else {1: t >= 0, -1: t < 0}
        for sign, side in by_sign.items():
            side &= np.isfinite(t)
            if side.any():
                q = ROOT_2 * np.clip(np.abs(t[side]), 1e-300, 1e308)
                p[side] = np.exp(_curve(self, sign).log_mean(q, df[side]))
        return np.minimum(p, 1.0)

    def isf(self, alpha: float, df: Floats) -> Floats:
        sign = 1 if self.two_sided or alpha < self.sf(np.zeros(1), np.ones(1))[0] else -1
        return sign / ROOT_2 * _curve(self, sign).solve(np.full(len(df), math.log(alpha)), df)


@functools.lru_cache(maxsize=1024)
def _curve(distribution: DunnettDistribution, sign: int) -> Curve:
    """The tail for known variance, at limits of one sign."""
    sizes, counts = np.unique(distribution.other_sizes, return_counts=True)
    ratios = sizes / distribution.control_size
    if ratios[-1] > _MOST_SIZE_RATIO:
        raise ValueError(f"one group is {ratios[-1]:.3g} times the size of another, past the limit of 10^9")
    logs = log_factor_tail(np.arcsinh(np.sqrt(ratios)), counts.astype(float), distribution.two_sided, sign)
    return tail_curve(logs, len(distribution.other_sizes), sign)


def log_factor_tail(z: Floats, counts: Floats, two_sided: bool, sign: int) -> Floats:
    """The log tail, at sign * LIMITS, of the largest of some normals that share one factor.

    `counts` of them have each loading tanh(z). z ascends, and its last entry is the largest in size.
    """
    loadings, weights = _fewer_groups(z, counts)

    def log_ratio(limits: Floats) -> Floats:
        """The log of the tail over that of one normal. It levels off, so a few polynomials cover it."""
        logs = np.empty(len(limits))
        at_once = 1 if z[-1] > 4 else len(limits)  # a loading near 1 makes each integral long, so heed Ctrl-C
        for start in range(0, len(limits), at_once):
            check_stop()
            at = slice(start, start + at_once)
            normal_maximum.integrate_factor(sign * limits[at], loadings, weights, two_sided, logs[at])
        return np.asarray(logs - special.log_ndtr(-sign * limits))

    near, far = LIMITS[LIMITS < 7], np.minimum(LIMITS[LIMITS >= 7], _FAR)
    logs: Floats = np.r_[_interpolated(log_ratio, near), _interpolated(log_ratio, far)]
    return np.asarray(logs + special.log_ndtr(-sign * LIMITS))


def _interpolated(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """A smooth function at ascending x, from Chebyshev series on ranges that are halved until each converges."""
    if len(x) <= len(_POINTS):
        return function(x)
    middle, half_width = (x[-1] + x[0]) / 2, (x[-1] - x[0]) / 2
    if not half_width:
        return function(x[:1]).repeat(len(x))
    coefficients = _TO_COEFFICIENTS @ function(middle + half_width * _POINTS)
    if np.abs(coefficients[-3:]).max() < 2e-13:
        return np.asarray(chebyshev.chebval((x - middle) / half_width, coefficients))
    return np.concatenate([_interpolated(function, x[x < middle]), _interpolated(function, x[x >= middle])])


def _fewer_groups(z: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """A few loadings with fractional counts that stand for many: the Gauss rule of the groups, by Lanczos's method.

    The tail depends on the groups through sums of smooth functions of Fisher's z of their loadings, and such a rule
    keeps those sums to rounding.
    """
    nodes = math.ceil(8 + 6 * (z[-1] - z[0]))  # measured against the full sum, for up to 5,000 groups
    if nodes >= len(z):
        return np.tanh(z), counts
    centred = z - z.mean()
    basis = np.sqrt(counts / counts.sum())[None]
    for _ in range(nodes - 1):
        following = basis[-1] * centred
        for _ in range(2):  # once leaves it short of orthogonal
            following -= basis @ following @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following)])
    fewer, vectors = np.linalg.eigh(basis * centred @ basis.T)
    return np.tanh(fewer + z.mean()), counts.sum() * vectors[0] ** 2
