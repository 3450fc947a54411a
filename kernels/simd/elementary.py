"""Elementary functions on lanes, without branches. The coefficients are near-minimax fits."""

import math

import numpy as np

from ..jit import inline
from ..signatures import Lanes
from .lanes import reinterpret, where

LOG_2 = math.log(2)
_LOG_2_HEAD = float(np.float32(LOG_2))  # short enough that its multiples are exact
_LOG_2_TAIL = -1.904654299957768e-09
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
BITS_OF_ONE = int(np.float64(1).view(np.int64))
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
_BITS_OF_TWO_TO_THE_52 = int(np.float64(2**52).view(np.int64))
_MANTISSA, _EXPONENT_BIAS = 2**52 - 1, 1023

# fmt: off
_EXP_REMAINDER = (  # (exp(x) - 1 - x) / x^2 for |x| <= log(2) / 2
    2.5100472505694996e-08, 2.7620201591031547e-07, 2.7557268276905696e-06, 2.4801521057868204e-05,
    0.00019841269863171557, 0.0013888888917367081, 0.008333333333330039, 0.041666666666623824,
    0.16666666666666669, 0.5000000000000001,
)
_ATANH_REMAINDER = (  # 2 (atanh(s) - s) / s^3 in s^2, for |s| <= 0.172
    0.14617807153417325, 0.15331611722055008, 0.1818289243253687, 0.22222211089379496, 0.28571428626253836,
    0.3999999999989889, 0.666666666666667,
)
_SINE = (  # sin(pi t) / t in t^2, for |t| <= 1/4
    0.000461531855383581, -0.007370021586907771, 0.08214586918000175, -0.5992645289396449,
    2.5501640398733763, -5.167712780049954, 3.141592653589793,
)
_COSINE = (  # cos(pi t) in t^2, for |t| <= 1/4
    0.0019068093183945778, -0.025804938510627626, 0.2353305472106652, -1.3352627670365804,
    4.058712126397836, -4.934802200544605, 1.0,
)
# fmt: on
# tanh(x) / x as a ratio of polynomials in x^2, for |x| <= 8.
_TANH_NUMERATOR = (46.47211941911109, 12000.004429063923, 525608.8209551779, 4066399.636200065)
_TANH_DENOMINATOR = (1.0, 970.5188088702289, 96843.41355618264, 1881070.7748403715, 4066400.2287594196)


@inline
def horner(x: Lanes, descending: tuple[float, ...]) -> Lanes:
    total = x * descending[0] + descending[1]
    for index in range(2, len(descending)):
        total = total * x + descending[index]
    return total


@inline
def exp(x: Lanes) -> Lanes:
    """exp(x) in float64, for x up to 709. Results under 1e-307 become 0."""
    rounded = x * (1 / LOG_2) + ROUNDER
    doublings = rounded - ROUNDER
    rest = x - doublings * _LOG_2_HEAD - doublings * _LOG_2_TAIL
    power_of_two = reinterpret((reinterpret(rounded, np.uint64) << 52) + BITS_OF_ONE, np.float64)
    return where(x < -708, 0.0, (rest * rest * horner(rest, _EXP_REMAINDER) + rest + 1) * power_of_two)


@inline
def exp_remainder(x: Lanes, exp_x: Lanes) -> Lanes:
    """exp(x) - 1 - x, without the cancellation near 0."""
    return where(abs(x) < LOG_2 / 2, x * x * horner(x, _EXP_REMAINDER), exp_x - 1 - x)


@inline
def log(x: Lanes) -> Lanes:
    """log(x) in float64, for positive normal x."""
    bits = reinterpret(x, np.uint64) + (BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    doublings = reinterpret((bits >> 52) | _BITS_OF_TWO_TO_THE_52, np.float64) - (2.0**52 + _EXPONENT_BIAS)
    near_one = reinterpret((bits & _MANTISSA) + _BITS_OF_ROOT_HALF, np.float64)
    s = (near_one - 1) / (near_one + 1)
    square = s * s
    return doublings * LOG_2 + s * (square * horner(square, _ATANH_REMAINDER) + 2)


@inline
def point_on_circle(turns: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine of 2 pi `turns`, for |turns| <= 1/2."""
    quarter = turns * 0.5
    cosine = horner(quarter * quarter, _COSINE)
    sine = quarter * horner(quarter * quarter, _SINE)
    for _ in range(2):  # each round doubles the angle
        cosine, sine = cosine * cosine - sine * sine, (sine + sine) * cosine
    return cosine, sine


@inline
def tanh(x: Lanes) -> Lanes:
    """tanh(x) to float32 accuracy."""
    x = min(max(x, -8.0), 8.0)
    square = x * x
    return x * horner(square, _TANH_NUMERATOR) / horner(square, _TANH_DENOMINATOR)
