"""The studentized maximum modulus: the largest |Z| of some independent normals, over one estimate of their sd."""

import functools
import math

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp.distributions.curve import ROOT_2, Curve
from fastmcp.kernels.distributions import panels

_LOG_RARE = -70.0  # of a tail so small that no two of the normals pass it together, to rounding


def modulus_tail(t: Floats, df: Floats, count: int) -> Floats:
    """P(max |T| > t), for flat arrays of one length."""
    p = np.where(t > 0, 0.0, 1.0)
    inside = (t > 0) & (t < np.inf)
    p[inside] = np.exp(_curve(count).log_mean(ROOT_2 * np.clip(t[inside], 1e-300, 1e308), df[inside]))
    return np.minimum(p, 1.0)


def modulus_quantile(alpha: float, df: Floats, count: int) -> Floats:
    """The inverse of `modulus_tail`."""
    return _curve(count).solve(np.full(len(df), math.log(alpha)), df) / ROOT_2


@functools.lru_cache(maxsize=1024)
def _curve(count: int) -> Curve:
    """For known variance, the tail is 1 - (1 - P(|Z| > t))^count."""
    log_one = math.log(2) + special.log_ndtr(-panels.NODES / ROOT_2)
    log_any = np.log(-np.expm1(count * np.log1p(-np.exp(np.maximum(log_one, _LOG_RARE)))))
    median = float(2 * special.erfinv(0.5 ** (1 / count)))
    logs = log_any + np.minimum(log_one - _LOG_RARE, 0.0)
    return Curve.from_logs(logs, power=0, median=median, count=2 * count, falls=True)
