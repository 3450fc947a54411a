"""Tails and quantiles of t and F, for any degrees of freedom up to infinity, and any probability that a float holds.

SciPy's serve the body. Far out they underflow early or lose their way, so a series takes over. It works on the root
of F, which is |t| for one degree of freedom between groups, and overflows only where that does.
"""

from typing import Any

import numpy as np
import scipy
from scipy import special

from fastmcp._core.checks import Floats

_FAR_TAIL = 1e-250  # under it, the series gives the tail
_FAR_QUANTILE = 1e-20  # under it, a quantile is solved from the tail
_KNOWN_VARIANCE_DF = 1e22  # from here on, df is infinite to rounding
_OLD_SCIPY = np.lib.NumpyVersion(scipy.__version__) < "1.17.0"  # its fdtrc and stdtrit lose digits
_LOG_LARGEST = np.log(np.finfo(float).max)


def t_tail(t: Floats, df: Any, sides: int) -> Floats:
    """The p-value of t on one side, or of |t| on two."""
    p = 2 * special.stdtr(df, -np.abs(t)) if sides == 2 else special.stdtr(df, -t)
    return _with_far_tail(p, t, 1, df, factor=sides / 2)


def t_quantile(alpha: Any, df: Any, sides: int) -> Floats:
    """The inverse of `t_tail`."""
    p = np.maximum(alpha / sides, _FAR_QUANTILE / 2)
    t = -special.stdtrit(df, p)
    if _OLD_SCIPY:  # one step of Newton's method
        finite = np.minimum(df, _KNOWN_VARIANCE_DF)
        density = np.exp(-(finite + 1) / 2 * np.log1p(t * t / finite) - special.betaln(finite / 2, 0.5)) / finite**0.5
        t = t + (special.stdtr(df, -t) - p) / density
    return _solved_where(alpha < _FAR_QUANTILE, t, alpha * (2 / sides), 1, df)


def f_tail(f: Floats, df_between: Any, df_within: Any) -> Floats:
    return _with_far_tail(_body_of_f_tail(f, df_between, df_within), np.sqrt(f), df_between, df_within)


def root_f_tail(root: Floats, df_between: Any, df_within: Any) -> Floats:
    """P(F > root^2)."""
    with np.errstate(over="ignore"):
        f = np.square(root)
    return _with_far_tail(_body_of_f_tail(f, df_between, df_within), root, df_between, df_within)


def root_f_quantile(alpha: float, df_between: int, df_within: Floats) -> Floats:
    """The inverse of `root_f_tail`. Inverting the beta from both ends keeps the digits of each."""
    a, b, level = np.minimum(df_within, _KNOWN_VARIANCE_DF) / 2, df_between / 2, max(alpha, _FAR_QUANTILE)
    odds = special.betainccinv(b, a, level) / special.betaincinv(a, b, level)
    root = np.sqrt(odds * a / b)
    inverts = np.abs(root_f_tail(root, df_between, df_within) - alpha) < 1e-11 * alpha  # it may not at a huge df
    return _solved_where(~inverts, root, alpha, df_between, df_within)


def _body_of_f_tail(f: Floats, df_between: Any, df_within: Any) -> Floats:
    """P(F > f) from SciPy. It is accurate down to `_FAR_TAIL`."""
    df_within = np.minimum(df_within, _KNOWN_VARIANCE_DF)
    if not _OLD_SCIPY:
        return np.asarray(special.fdtrc(df_between, df_within, f))[()]
    # I_x(a, b), from x or from 1 - x, whichever keeps its digits.
    a, b = df_within / 2, df_between / 2
    with np.errstate(over="ignore"):
        odds = f * (b / a)
    near_one = odds < np.minimum(a * 1e-4, 1)  # there, rounding x would cost digits
    tail = np.asarray(special.betainc(a, b, 1 / (1 + odds)))
    if near_one.any():
        a, b, odds = _at(near_one, a, b, odds)
        lower = special.betainc(b, a, odds / (1 + odds))
        upper, small = 1 - lower, lower > 0.99
        upper[small] = special.betaincc(b[small], a[small], (odds / (1 + odds))[small])
        tail[near_one] = upper
    return tail[()]


def _at(where: Any, *arrays: Any) -> list[Floats]:
    """The entries of each array where a mask holds, after broadcasting to the mask's shape."""
    return [np.broadcast_to(array, where.shape)[where] for array in arrays]


def _with_far_tail(p: Floats, root: Floats, df_between: Any, df_within: Any, factor: float = 1.0) -> Floats:
    """`p`, which is `factor` times the tail at `root`, with its smallest entries taken from the series."""
    far = p < _FAR_TAIL
    if not np.count_nonzero(far):  # quicker than `any`, for a single table
        return p
    p = np.array(p)
    root, df_between, df_within = _at(far, root, df_between, df_within)
    p[far] = np.exp(_log_far_tail(np.log(np.abs(root)), df_between, df_within) + np.log(factor))
    return p[()]


def _log_far_tail(log_root: Floats, df_between: Floats, df_within: Floats) -> Floats:
    """log I_x(a, b), with r = x / (1 - x), by DLMF 8.17.8 and 15.8.1:

        x^a (1 - x)^(b - 1) / (a B(a, b)) * sum over n of r^n (b - 1) ... (b - n) / ((a + 1) ... (a + n))

    For r > 1 the sum is asymptotic, and this far out its terms reach rounding long before they grow.
    """
    a, b = np.minimum(df_within, _KNOWN_VARIANCE_DF) / 2, df_between / 2
    log_r = np.log(a / b) - 2 * np.minimum(log_root, 1e100)
    r = np.exp(log_r)
    term, total, n = np.ones_like(r), np.ones_like(r), 0
    while (np.abs(term) > 1e-17).any():
        n += 1
        term = np.where(np.abs(term) > 1e-17, term * (r * (b - n) / (a + n)), 0.0)
        total += term
    log_powers = -a * np.logaddexp(0, -log_r) - (b - 1) * np.logaddexp(0, log_r)
    logs: Floats = log_powers - np.log(a) - special.betaln(a, b) + np.log(total)
    return logs


def _solved_where(far: Any, root: Floats, alpha: Any, df_between: int, df_within: Any) -> Floats:
    """`root`, solved anew from the tail where it is `far`. It is infinite if no float is that far out."""
    far = np.broadcast_to(far, np.shape(root))
    if not far.any():
        return root
    from scipy.optimize.elementwise import find_root

    def excess(log_root: Floats, log_alpha: Floats, df: Floats) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):
            logs = np.log(_body_of_f_tail(np.exp(2 * log_root), df_between, df))
        beyond = logs < np.log(_FAR_TAIL)
        logs[beyond] = _log_far_tail(*_at(beyond, log_root, df_between, df))
        return np.log(np.maximum(-logs, 1e-300)) - np.log(-log_alpha)  # nearly linear for a normal tail

    alpha, df = _at(far, alpha, df_within)
    log_alpha = np.log(np.maximum(alpha, 5e-324))  # a level shared among many tests can underflow
    found = find_root(excess, (-50.0, _LOG_LARGEST), args=(log_alpha, df))
    root = np.array(root)
    root[far] = np.where(found.success, np.exp(found.x), np.inf)
    return root[()]
