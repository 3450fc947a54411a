"""The error distributions that have names: their parameters, and each as a function of a standard normal."""

import functools
import itertools
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.kernels.random import noise

_WIDEST = 1e8  # a mean or an sd that the far tail makes larger would leave the usual errors all but constant


class Parameter(NamedTuple):
    """Its bounds are exclusive, unless `may_be_low`."""

    default: float
    low: float
    high: float
    may_be_low: bool = False


class Named(NamedTuple):
    code: int
    parameters: dict[str, Parameter]
    for_kernel: Callable[..., tuple[float, ...]] = lambda *values: values


def _g_and_h(g: float, h: float) -> tuple[float, ...]:
    """Tukey's (exp(g z) - 1) / g * exp(h z^2 / 2), with its centre and scale. Moments of order 1 / h do not exist."""
    centre, scale = 0.0, 1.0
    if h < 1:
        centre = float(g / 2 * special.exprel(g * g / (2 - 2 * h))) / (1 - h) ** 1.5
    if h < 0.5 and abs(centre) < _WIDEST:
        rate = min(g * g / (1 - 2 * h), 300)  # so that the exponential stays finite; the check below then fails
        scale = math.sqrt((2 * special.exprel(2 * rate) - special.exprel(rate / 2)) / (1 - 2 * h) ** 1.5 - centre**2)
    if not max(abs(centre), scale) < _WIDEST:
        raise ValueError(f"g-and-h errors with g = {g:g} and h = {h:g} have a mean or an sd too large to standardise")
    divisible_g = g if abs(g) > 1e-100 else 1e-100  # which gives the limit at g = 0, to rounding
    return divisible_g, h, centre, scale


@functools.lru_cache(maxsize=256)
def _fleishman(skewness: float, kurtosis: float) -> tuple[float, ...]:
    """The ascending coefficients of Fleishman's (1978) cubic in z. Of several, the one most correlated with z."""
    from scipy.optimize import root

    def misses(coefficients: Floats) -> list[float]:
        b, c, d = coefficients
        return [
            b * b + 6 * b * d + 2 * c * c + 15 * d * d - 1,
            2 * c * (b * b + 24 * b * d + 105 * d * d + 2) - abs(skewness),
            24 * (b * d + c * c * (1 + b * b + 28 * b * d) + d * d * (12 + 48 * b * d + 141 * c * c + 225 * d * d))
            - kurtosis,
        ]

    starts = itertools.product([0.0, 0.2, 0.4, 0.6], [0.0, -0.3, -0.1, 0.1, 0.3])
    found = [root(misses, [1 - 3 * d - c * c, c, d], tol=1e-14).x for c, d in starts]
    roots = [each for each in found if np.abs(misses(each)).max() < 1e-10]
    if not roots:
        reason = (
            "no distribution has a kurtosis under skewness² - 2"
            if kurtosis < skewness**2 - 2
            else "the cubic needs a kurtosis from about 1.6 skewness² - 1.15 to about 100"
        )
        raise ValueError(f"skewness {skewness:g} with excess kurtosis {kurtosis:g} is infeasible: {reason}")
    b, c, d = max(roots, key=lambda each: abs(each[0] + 3 * each[2])).tolist()
    c = math.copysign(c, skewness)
    direction = math.copysign(1, b + 3 * d)  # b + 3 d is the correlation with z
    return -c, direction * b, c, direction * d


# The outer limits of df, g and h keep the fourth power of every error finite.
DISTRIBUTIONS = {
    "normal": Named(noise.NORMAL, {}),
    "t": Named(noise.T, {"df": Parameter(5, 0.25, np.inf)}),
    "lognormal": Named(noise.LOGNORMAL, {"sigma": Parameter(1, 1e-6, 5)}),
    "exponential": Named(noise.EXPONENTIAL, {}),
    "uniform": Named(noise.UNIFORM, {}),
    "contaminated": Named(noise.CONTAMINATED, {"share": Parameter(0.1, 0, 1), "scale": Parameter(3, 0, 1e100)}),
    "cauchy": Named(noise.T, {}, lambda: (1,)),
    "g-and-h": Named(noise.G_AND_H, {"g": Parameter(0, -5, 5), "h": Parameter(0, 0, 3, may_be_low=True)}, _g_and_h),
    "fleishman": Named(
        noise.CUBIC, {"skewness": Parameter(0, -100, 100), "kurtosis": Parameter(0, -100, 1000)}, _fleishman
    ),
}


def read_named(errors: str | Mapping[str, Any]) -> tuple[str, int, Floats]:
    """The label, and the kernel's code and parameters."""
    given = dict(errors) if isinstance(errors, Mapping) else {"distribution": errors}
    name = given.pop("distribution" if "distribution" in given else "law", None)  # the two are synonyms
    if name is None:
        raise ValueError(
            f"a mapping as errors needs the key 'distribution', with one of {', '.join(DISTRIBUTIONS)}; "
            "for a distribution in each group, give a list"
        )
    code, known, for_kernel = checks.lookup("error distribution", name, DISTRIBUTIONS)
    values = {parameter: given.pop(parameter, each.default) for parameter, each in known.items()}
    if given:
        raise ValueError(f"{name} errors have no parameter {next(iter(given))!r}; they have {list(known)}")
    for parameter, (_, low, high, may_be_low) in known.items():
        value = values[parameter]
        if not (isinstance(value, numbers.Real) and (low < float(value) < high or (may_be_low and value == low))):
            bounds = f"{low:g} {'<=' if may_be_low else '<'} {parameter} < {high:g}"
            raise ValueError(f"{name} errors need {bounds}, not {value!r}")
    listed = ", ".join(f"{parameter}={float(value):.15g}" for parameter, value in values.items())
    return f"{name}({listed})" if listed else str(name), code, np.array(for_kernel(*map(float, values.values())), float)


def has_variance(code: int, parameters: Floats) -> bool:
    return not ((code == noise.T and parameters[0] <= 2) or (code == noise.G_AND_H and parameters[1] >= 0.5))


def from_normal(code: int, parameters: Floats, z: Floats) -> Any:
    """Errors with the distribution that `noise.fill` draws, if z is standard normal."""
    match code, *parameters.tolist():
        case noise.T, df:
            return np.copysign(special.stdtrit(df, special.ndtr(-np.abs(z))), z) * (1 - 2 / df if df > 2 else 1) ** 0.5
        case noise.LOGNORMAL, sigma:
            return np.expm1(sigma * z - sigma**2 / 2) / math.sqrt(math.expm1(sigma**2))
        case (noise.EXPONENTIAL,):
            return -1 - special.log_ndtr(-z)
        case (noise.UNIFORM,):
            return special.erf(z / math.sqrt(2)) * math.sqrt(3)
        case noise.CONTAMINATED, proportion, scale:
            return _contaminated_from_normal(proportion, scale, z)
        case noise.G_AND_H, g, h, centre, scale:
            return (np.expm1(g * z) / g * np.exp(h * z * z / 2) - centre) / scale
        case noise.CUBIC, *coefficients:
            return np.polynomial.polynomial.polyval(z, coefficients)
    return z


def _contaminated_from_normal(proportion: float, scale: float, z: Floats) -> Any:
    from scipy.optimize.elementwise import find_root

    def excess(x: Floats, tail: Floats) -> Any:
        return (1 - proportion) * special.ndtr(-x) + proportion * special.ndtr(-x / scale) - tail

    distance = np.abs(z)
    bracket = (distance - 1) * min(scale, 1), (distance + 1) * max(scale, 1)
    quantile = find_root(excess, bracket, args=(special.ndtr(-distance),)).x
    return np.sign(z) * quantile / math.sqrt(1 - proportion + proportion * scale**2)
