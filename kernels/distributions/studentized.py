"""E[F(q S)], where df S^2 is chi-square on df: the studentized form of a tail or density F for known variance.

F(r) is r^power * exp(table(r)), with the table of `panels.py`. The mean is a trapezoid sum over u = log S.
The integrand is log-concave, so the sum walks out from near its mode until the terms no longer count.
Each lane walks for a q and a df of its own, and takes no further term once it is done. Kernels take their values
in rows of LANES.

A `shape` holds what the walk needs to know of F:
    power
    median      where F bends
    sharpness   1 / step^2, for a step in log r that resolves the bend
    falls       1 if F falls past the median, like exp(-r^2 / 4), and else 0
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats1, Floats2, Lanes, OutFloats2
from ..simd.elementary import exp, exp_remainder, log
from ..simd.lanes import any_lane, full, keep_rolled, sqrt, view, where
from .panels import END, evaluate

LANES = 32  # a term is one long chain of operations, and it takes several vectors to fill the pipeline
KNOWN_VARIANCE_DF = 1e22  # from here on, S = 1 to rounding
_MOST_DF_OF_SLOPE = 1e8  # past it a slope drowns in rounding, and has all but reached its limit
_NEGLIGIBLE = 32.0  # a term this far under the peak, in logarithms, ends the walk
_LOG_END, _LOG_2 = math.log(END), math.log(2)
_STIRLING = 20  # from here on, four terms of the series give log gamma to rounding
_FAR, _LOG_FAR = 1e12, math.log(1e12)  # from this q on, the mean of a falling F is proportional to q^-df
_LIFT = 2.0**64  # takes a subnormal number among the normal ones
_LOG_LEAST, _LOG_GREATEST = -745.0, 709.7  # of a positive float64
_MOST_ITERATIONS = 200  # of a search for a root

_POWER, _MEDIAN, _SHARPNESS, _FALLS = range(4)  # the entries of a shape


@inline
def _log_mode(shape: Array, q: Lanes, log_q: Lanes, df: Lanes) -> Lanes:
    """A u near the integrand's mode, if F rises as r^power up to the median, and then falls like a range's tail."""
    power, median = shape[_POWER], shape[_MEDIAN]
    falling = q * shape[_FALLS] > median
    ratio = min(q / median, 1.0)
    rising_square = (df + power) / (df + power * ratio * ratio)  # of s
    falling_square = (2 * df + median * median) / (2 * df / q / q + 1)  # of q s
    return log(where(falling, falling_square, rising_square)) * 0.5 - where(falling, log_q, 0.0)


@inline
def _log_times_density(area: Lanes, df: Lanes) -> Lanes:
    """The log of `area` times the density of u at 0, which is 2 h^h exp(-h) / gamma(h) for h = df / 2.

    Gamma comes from Stirling's series. Under _STIRLING it recurs from above.
    """
    half = df * 0.5
    shift = where(half < _STIRLING, _STIRLING, 0.0)
    inverse = 1 / (half + shift)
    area *= sqrt((2 / math.pi) / inverse)
    if any_lane(half < _STIRLING):
        for count in range(_STIRLING):
            keep_rolled()
            area *= where(half < _STIRLING, (half + count) * inverse, 1.0)
    x = inverse * inverse
    series = (1 / 12 - x * (1 / 360 - x * (1 / 1260 - x * (1 / 1680)))) * inverse
    return log(area) + (half * log(half / (half + shift)) + shift - series)


@helper
def _log_mean(table: Array, shape: Array, q: Lanes, df: Lanes, derivatives: np.bool_) -> tuple[Lanes, Lanes, Lanes]:
    """log E[F(q S)] and, if they are wanted, its first two derivatives in log q."""
    power, sharpness, falls = shape[_POWER], shape[_SHARPNESS], shape[_FALLS]
    estimated = df < KNOWN_VARIANCE_DF  # elsewhere the sum has one term, at u = 0
    df = min(df, KNOWN_VARIANCE_DF)
    log_q = log(where(q < 1e-300, q * _LIFT, q)) - where(q < 1e-300, math.log(_LIFT), 0.0)
    beyond = max(log_q - _LOG_FAR, 0.0) * falls  # out there u + log q would cancel, and at last s would underflow
    q, log_q = where(beyond > 0, _FAR, q), where(beyond > 0, _LOG_FAR, log_q)

    centre = where(estimated, _log_mode(shape, q, log_q, df), 0.0)
    # The step resolves the peak, the skew of the weight at small df, and the bend of F.
    step = 1 / sqrt(3.3 * (df + power) + (50 + sharpness))
    # With its mode past END, a falling F has a mean that underflows, and a flat table that would lead the walk astray.
    walks = estimated & ((centre + log_q) * falls < _LOG_END)

    peak = previous = full(q, -math.inf)
    total = first_moment = second_moment = full(q, 0.0)  # in units of the peak; the moments are of s^2 - 1
    node, direction = 0, 1
    walking = q == q  # all lanes take the first term
    while True:
        u = centre + node * step
        s = exp(u)
        square = s * s
        log_weight = -0.5 * df * exp_remainder(u + u, square)
        log_term = evaluate(table, q * s) + (power * min(u + log_q, _LOG_END) + log_weight)
        rise = where(walking, log_term - peak, -math.inf)
        lesser = exp(-abs(rise))  # of the term and the peak, over the greater
        shrink, term = where(rise > 0, lesser, 1.0), where(rise > 0, 1.0, lesser)
        peak = where(rise > 0, log_term, peak)
        total = total * shrink + term
        if derivatives:
            excess = where(walking, square - 1, 0.0)
            first_moment = first_moment * shrink + term * excess
            second_moment = second_moment * shrink + term * excess * excess
        next_rise = rise + (log_term - previous)  # at most, by concavity
        walking = walks & (next_rise > -_NEGLIGIBLE)
        previous = log_term
        if not any_lane(walking):
            if direction < 0 or not any_lane(walks):
                break
            node, direction = 0, -1
            walking = walks
            previous = full(q, -math.inf)
        node += direction

    log_area = _log_times_density(total * step, df)
    # By parts, the derivatives pass to the weight.
    slope = df * first_moment / total
    curvature = df * (df * second_moment / total - 2) - slope * (slope + 2)
    return peak + where(estimated, log_area - df * beyond, 0.0), slope, curvature


@inline
def _with_derivatives(table: Array, shape: Array, q: Lanes, df: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """`_log_mean`, with derivatives that hold at any df."""
    value, slope, curvature = _log_mean(table, shape, q, min(df, _MOST_DF_OF_SLOPE), np.True_)
    if any_lane(df > _MOST_DF_OF_SLOPE):
        value, _, _ = _log_mean(table, shape, q, df, np.False_)
    return value, slope, curvature


@kernel
def log_means(table: Floats2, shape: Floats1, q: Floats2, df: Floats2, out: OutFloats2) -> None:
    """log E[F(q S)] for positive, finite q."""
    for row in range(len(q)):
        view(out, LANES)[row], _, _ = _log_mean(table, shape, view(q, LANES)[row], view(df, LANES)[row], np.False_)


@kernel
def solve(table: Floats2, shape: Floats1, log_p: Floats2, df: Floats2, out: OutFloats2) -> None:
    """The q at which log E[F(q S)] is `log_p`, for monotone F: Cauchy's method in log q, with a bracket."""
    sign = 1.0 if shape[_FALLS] else -1.0
    for row in range(len(log_p)):
        wanted, dfs = view(log_p, LANES)[row], view(df, LANES)[row]
        low, high = full(dfs, _LOG_LEAST), full(dfs, _LOG_GREATEST)
        searching = dfs == dfs  # all lanes
        x = min(max(_first_guess(shape, wanted, dfs), low), high)
        for _ in range(_MOST_ITERATIONS):
            root = exp(x * 0.5)  # of q, which may be past the limits of `exp`
            value, slope, curvature = _with_derivatives(table, shape, root * root, dfs)
            residual = value - wanted
            # To the root of the parabola, but never far from Newton's step.
            move = -2 * residual / slope / (1 + sqrt(min(max(1 - 2 * residual * curvature / slope / slope, 0.1), 9.0)))
            low, high = where(sign * residual > 0, x, low), where(sign * residual > 0, high, x)
            close = (abs(residual) < 1e-7) & (abs(move) < 1e-7)  # the step leaves less than its square
            x = where(searching, where(close, x + move, _next_trial(x, move, low, high)), x)
            searching &= ~close
            if not any_lane(searching):
                break
        root = exp(x * 0.5)
        view(out, LANES)[row] = where(x < _LOG_GREATEST - 0.01, root * root, math.inf)


@kernel
def blend(
    first: Floats2,
    first_shape: Floats1,
    second: Floats2,
    second_shape: Floats1,
    first_df: Floats2,
    second_df: Floats2,
    weight: Floats2,
    q: Floats2,
    out: OutFloats2,
) -> None:
    """The log p at which two falling tails have quantiles a and b with weight a + (1 - weight) b = q.

    Newton's method in x = log(a / b), with a bracket. At any x the answer lies between the two tails.
    """
    for row in range(len(q)):
        mean, weights = view(q, LANES)[row], view(weight, LANES)[row]
        x, low, high = full(mean, 0.0), full(mean, -700.0), full(mean, 700.0)
        log_p = full(mean, 0.0)
        searching = x == x  # all lanes
        for _ in range(_MOST_ITERATIONS):
            ratio = exp(x)
            part, rest = weights * ratio, 1 - weights
            b = min(max(mean / (part + rest), 1e-300), 1e308)
            a = min(max(mean * (ratio / (part + rest)), 1e-300), 1e308)
            log_a, slope_a, _ = _with_derivatives(first, first_shape, a, view(first_df, LANES)[row])
            log_b, slope_b, _ = _with_derivatives(second, second_shape, b, view(second_df, LANES)[row])
            fall_a, fall_b = max(-slope_a * rest, 0.0), max(-slope_b * part, 0.0)
            residual, falls = log_a - log_b, fall_a + fall_b
            between = log_a - residual * where(falls != 0, fall_a / falls, part / (part + rest))
            log_p = where(searching, between, log_p)
            move = residual * (part + rest) / falls
            searching &= ~((abs(residual) < 1e-12) | (abs(move) < 1e-7))
            if not any_lane(searching):
                break
            low, high = where(residual > 0, x, low), where(residual > 0, high, x)
            x = where(searching, _next_trial(x, move, low, high), x)
        view(out, LANES)[row] = log_p


@inline
def _next_trial(x: Lanes, move: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """x + move, or a bisection in its place.

    Where F is flat the slope is noise, so a step may go only so far, and only inside the bracket.
    """
    step_limit = 1 + abs(x)
    inside = (low < x + move) & (x + move < high) & (abs(move) < step_limit)
    return where(inside, x + move, (max(low, x - step_limit) + min(high, x + step_limit)) * 0.5)


@inline
def _first_guess(shape: Array, log_p: Lanes, df: Lanes) -> Lanes:
    """The log q from which `solve` starts."""
    power, median, falls = shape[_POWER], shape[_MEDIAN], shape[_FALLS]
    depth = max(-log_p - _LOG_2, 0.0)
    if not falls:
        return math.log(median) - depth / max(full(df, power), 1.0)
    # Invert the bound (1 + q^2 / (2 df))^(-df / 2), started from the median.
    df = min(df, 1e9)
    growth = 2 * depth / df + log(1 + median * median / (2 * df))
    return (log(2 * df * (1 - exp(-growth))) + growth) * 0.5
