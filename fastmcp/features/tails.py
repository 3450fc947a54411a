"""The F tail for many statistics that share their degrees of freedom.

With w = log(1 + F df1/df2) and b = df1/2, the density of w is proportional to
exp(-rate w) w^(b-1) (sinh(w/2) / (w/2))^(b-1). Expanding the last factor in powers of w makes the tail a short sum of
gamma tails, and those reduce to one error function and one polynomial.
"""

import functools
import math

import numpy as np
from scipy import special

from fastmcp._checks import Floats
from fastmcp.comparison.omnibus import f_tail

# Within these limits the terms left out are under the rounding error, and exp(-rate w) does not underflow.
_TERMS, _MOST_BETWEEN, _LEAST_WITHIN, _LARGEST_W, _LARGEST_EXPONENT = 8, 9, 200, 0.25, 600


def shared_f_tail(f: Floats, df_between: int, df_within: int) -> Floats:
    """`f_tail`, and several times faster where there are many rows and few classes."""
    within = np.array([float(df_within)])
    if df_between > _MOST_BETWEEN or df_within < _LEAST_WITHIN:
        return f_tail(f, df_between, within)
    rate, coefficients = _expansion(df_between, df_within)
    limit = min(rate * _LARGEST_W, _LARGEST_EXPONENT)
    u = np.minimum(rate * np.log1p(f * (df_between / df_within)), limit)
    tail = np.zeros_like(u)
    for coefficient in coefficients[::-1]:
        tail *= u
        tail += coefficient
    tail *= np.exp(-u)
    if df_between % 2:
        root = np.sqrt(u)
        tail = tail * root + special.erfc(root)
    if (far := u == limit).any():
        tail[far] = f_tail(f[far], df_between, within)
    return np.minimum(tail, 1.0)


@functools.lru_cache(64)
def _expansion(df_between: int, df_within: int) -> tuple[float, tuple[float, ...]]:
    """The rate, and the polynomial in u = rate w."""
    b, rate = df_between / 2, (df_within + df_between / 2 - 1) / 2
    sinh, series = [1 / (4**n * math.factorial(2 * n + 1)) for n in range(_TERMS)], [1.0]
    for n in range(1, _TERMS):  # Miller's recurrence for a power of a series
        series.append(sum((b * k - n) * sinh[k] * series[n - k] for k in range(1, n + 1)) / n)
    weights = [term * math.gamma(b + 2 * n) / rate ** (2 * n) for n, term in enumerate(series)]
    # A gamma tail of shape s + 1 is that of shape s, plus u^s exp(-u) / s!.
    shapes = np.arange(b % 1, b + 2 * (_TERMS - 1)).tolist()
    beyond = (sum(weight for n, weight in enumerate(weights) if b + 2 * n > s) for s in shapes)
    return rate, tuple(share / sum(weights) / math.gamma(s + 1) for share, s in zip(beyond, shapes, strict=True))
