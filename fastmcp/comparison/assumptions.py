"""Checks of the assumptions behind the pooled procedures."""

import functools
from dataclasses import replace
from importlib import resources
from typing import Any, Unpack

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp.comparison.omnibus import require_own_variances
from fastmcp.data.frames import is_frame, shape_of
from fastmcp.data.groups import DataOptions, is_grouped, read_layout, require_sizes
from fastmcp.data.layout import Layout
from fastmcp.inference.omnibus import TestResult, f_test
from fastmcp.inference.summary import summarise
from fastmcp.kernels.groups import moments as kernel

LEAST_FOR_LILLIEFORS = 4  # values in every group
LEAST_FOR_BROWN_FORSYTHE = 3  # values in some group


def lilliefors(data: Any, **options: Unpack[DataOptions]) -> TestResult:
    """Lilliefors' test that each group is normal, with its mean and variance estimated.

    The p-value is interpolated in a simulated table, to about 0.002. A constant group has the statistic 0 and p = 1.

    Parameters
    ----------
    data
        One sample, or groups in any form that `compare` takes.
    **options
        `value`, `group`, `block`, `blocked` and `nan_policy`, as in `compare`.

    Returns
    -------
    TestResult
        The `statistic` and the `pvalue`. For groups they are shaped (..., groups).

    References
    ----------
    Lilliefors (1967), On the Kolmogorov-Smirnov test for normality with mean and variance unknown, JASA 62, 399-402.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.lilliefors([1, 1, 1, 2, 2, 3, 4, 7, 15, 40]).pvalue:.3f}")
    0.005
    """
    one_sample = options.get("group") is None and _is_flat(data)
    layout = read_layout([data] if one_sample else data, least_groups=1, **options)
    if layout.blocked:
        checks.warn("lilliefors tests each group's values as they are, and takes no effects of blocks out of them")
    require_sizes(layout, LEAST_FOR_LILLIEFORS, "has under 4 values, too few for Lilliefors' test")
    distances = _distances_from_normal(layout)
    sizes, pvalues = np.broadcast_to(layout.sizes, distances.shape), np.empty_like(distances)
    for n in np.unique(layout.sizes):
        pvalues[sizes == n] = _lilliefors_tail(distances[sizes == n], n)
    shape = () if one_sample else (*layout.batch_shape, len(layout.labels))
    return TestResult(
        "Lilliefors",
        distances.reshape(shape)[()],
        pvalues.reshape(shape)[()],
        _groups=() if one_sample else layout.labels,
    )


def _distances_from_normal(layout: Layout) -> Floats:
    """Kolmogorov's distance of each group from the normal distribution fitted to it, shaped (tables, groups)."""
    moments = summarise(replace(layout, blocked=False)).moments
    distances = np.empty((len(moments), len(layout.labels)))
    for group, values in enumerate(layout.groups()):
        anchor, shift, root_ss = (
            moments[:, part, group, None] for part in (kernel.ANCHOR, kernel.SHIFT, kernel.ROOT_SS)
        )
        n = layout.sizes[:, group, None]
        fitted = special.ndtr(ratio(np.sort(values) - anchor - shift, root_ss / np.sqrt(n - 1)))
        gaps = np.abs(fitted - (np.arange(values.shape[1]) + 0.5) / n) + 0.5 / n
        distances[:, group] = np.where(root_ss[:, 0] > 0, np.nanmax(gaps, axis=1), 0.0)
    return distances


def _is_flat(data: Any) -> bool:
    """Whether the data are one sample, and not groups."""
    shape = () if is_frame(data) or is_grouped(data) else shape_of(data)
    return len(shape) == 1 and shape[0] > 0 and not shape_of(next(iter(data)))


@functools.cache
def _null_quantiles() -> Floats:
    """Quantiles of sqrt(n) D. The first row holds the probits of their levels, and the first column holds n."""
    with resources.files(__package__).joinpath("lilliefors.csv").open() as file:
        return np.loadtxt(file, delimiter=",")


def _along_line(x: Any, known_x: Floats, known_y: Floats, stride: int = 1) -> Floats:
    """Linear interpolation along the first axis, continued past the ends with the slope over `stride` steps."""
    low = np.clip(np.searchsorted(known_x, x) - 1, 0, len(known_x) - 2)
    high = np.where(x < known_x[0], stride, low + 1)
    low = np.where(x > known_x[-1], len(known_x) - 1 - stride, low)
    line: Floats = known_y[low] + (x - known_x[low]) / (known_x[high] - known_x[low]) * (known_y[high] - known_y[low])
    return line


def _lilliefors_tail(distances: Floats, n: float) -> Floats:
    """The p-values. The quantiles of sqrt(n) D are nearly linear in 1 / sqrt(n), and in the probit of their level."""
    table = _null_quantiles()
    quantiles = _along_line(-(n**-0.5), -(table[1:, 0] ** -0.5), table[1:, 1:], stride=3)
    probits = _along_line(np.sqrt(n) * distances, quantiles, table[0, 1:], stride=20)
    return np.where(distances > 0, special.ndtr(-probits), 1.0)


def brown_forsythe(data: Any, **options: Unpack[DataOptions]) -> TestResult:
    """Brown and Forsythe's test of equal variances: the ANOVA of the distances from each group's median.

    Parameters
    ----------
    data
        The groups, in any form that `compare` takes.
    **options
        `value`, `group`, `block`, `blocked` and `nan_policy`, as in `compare`.

    Returns
    -------
    TestResult
        The `statistic`, its `df` and the `pvalue`.

    References
    ----------
    Brown and Forsythe (1974), Robust tests for the equality of variances, JASA 69, 364-367.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.brown_forsythe([[1, 2, 3, 4], [10, 20, 30, 40]]).pvalue:.3f}")
    0.021
    """
    layout = read_layout(data, **options)
    require_own_variances(layout, "the Brown-Forsythe test")
    summarise(layout)  # refuses values that are not finite, or whose differences would overflow
    if layout.sizes.max(axis=1).min() < LEAST_FOR_BROWN_FORSYTHE:
        raise ValueError(
            "the Brown-Forsythe test needs a group of at least 3: two values are equally far from their median"
        )
    shifted = [values - np.nanmin(values, axis=1, keepdims=True) for values in layout.groups()]
    distances = [np.abs(values - np.nanmedian(values, axis=1, keepdims=True)) for values in shifted]
    summary = summarise(layout.holding(np.concatenate(distances, axis=1)))
    # Equal spreads often differ by the rounding of the values alone, with no scatter to set that against.
    rounding = 2.0**-52 * np.nanmax(np.abs(layout.values), axis=1, keepdims=True) * np.sqrt(layout.values.shape[1])
    summary = replace(summary, sd=np.where(summary.root_between() <= rounding, np.inf, summary.sd))
    return f_test(summary, "Brown-Forsythe")._shaped(layout.batch_shape)
