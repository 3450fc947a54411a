"""Tails and quantiles of t and F, for any degrees of freedom up to infinity."""

from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats


def t_tail(t: Floats, df: Any, sides: int) -> Floats:
    """The p-value of t on one side, or of |t| on two."""
    p: Floats = 2 * special.stdtr(df, -np.abs(t)) if sides == 2 else special.stdtr(df, -t)
    return p


def t_quantile(alpha: Any, df: Any, sides: int) -> Floats:
    """The inverse of `t_tail`."""
    t: Floats = -special.stdtrit(df, alpha / sides)
    return t


def f_tail(f: Floats, df_between: Any, df_within: Any) -> Floats:
    known = np.isinf(df_within)
    tail: Floats = special.fdtrc(df_between, np.where(known, 1.0, df_within), f)
    return np.where(known, special.chdtrc(df_between, df_between * f), tail) if known.any() else tail


def f_quantile(alpha: float, df_between: int, df_within: Floats) -> Floats:
    """The F whose upper tail is alpha. Inverting the beta from both ends keeps the digits of each."""
    known = np.isinf(df_within)
    finite = np.where(known, 1.0, df_within)
    odds = special.betainccinv(df_between / 2, finite / 2, alpha) / special.betaincinv(
        finite / 2, df_between / 2, alpha
    )
    scaled: Floats = np.where(known, special.chdtri(df_between, alpha), finite * odds)
    return scaled / df_between
