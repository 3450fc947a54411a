"""The studentized range distribution."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.pieces import run_pieces
from fastmcp.distributions.curve import Curve, relative_cost
from fastmcp.kernels.distributions import normal_range, panels

MOST_MEANS = 10_000
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(10)


class RangeDistribution(NamedTuple):
    """The studentized range of k means. Its methods take valid, flat arrays of one length."""

    median: float  # of the range for known variance; near enough to tell which tail is the smaller
    lower: Curve
    upper: Curve
    density: Curve  # r pdf(r)

    def tail(self, q: Floats, df: Floats, upper: bool) -> Floats:
        """Either tail. The smaller is integrated and the larger is its complement, so neither cancels."""
        is_larger = q <= self.median if upper else q > self.median
        p: Floats = np.abs(is_larger - np.exp(self._log_smaller_tail(q, df)))  # 1 less it or itself, without a branch
        return p

    def log_cdf(self, q: Floats, df: Floats) -> Floats:
        logs = self._log_smaller_tail(q, df)
        return np.where(q > self.median, np.log1p(-np.exp(logs)), logs)

    def _log_smaller_tail(self, q: Floats, df: Floats) -> Floats:
        logs = np.full(len(q), -np.inf)
        for curve, side in (self.upper, (q > self.median) & (q < np.inf)), (self.lower, (q <= self.median) & (q > 0)):
            if len(at := side.nonzero()[0]):  # several times faster than a mask that is mixed
                logs[at] = curve.log_mean(q[at], df[at])
        return logs

    def quantile(self, p: Floats, df: Floats, upper: bool) -> Floats:
        """The q whose upper or lower tail is p."""
        beyond = (p < 0.5) == upper
        smaller = np.minimum(p, 1 - p)
        q = np.where(beyond, np.inf, 0.0)
        for curve, side in (self.upper, beyond), (self.lower, ~beyond):
            if len(at := (side & (smaller > 0)).nonzero()[0]):
                q[at] = curve.solve(np.log(smaller[at]), df[at])
        return q

    def inverse_log_cdf(self, log_cdf: float, df: Floats) -> Floats:
        if log_cdf < -math.log(2):
            return self.lower.solve(np.full(len(df), log_cdf), df)
        return self.quantile(np.full(len(df), -math.expm1(log_cdf)), df, upper=True)

    def pdf(self, q: Floats, df: Floats) -> Floats:
        density = np.zeros(len(q))
        where = (q >= 0) & (q < np.inf)
        positive = np.maximum(q[where], 5e-324)  # for two means, the density at 0 is not 0
        density[where] = np.exp(self.density.log_mean(positive, df[where]) - np.log(positive))
        return density


@functools.cache
def range_distribution(k: int) -> RangeDistribution:
    """Tabulate the range of k standard normals."""
    check_stop()  # one call may need thousands of tables
    nodes = panels.NODES
    median = float(2 * special.ndtri(0.5 ** (1 / k)))  # twice the median of the largest
    log_pdf, log_cdf, log_sf = np.empty((3, len(nodes)))
    normal_range.integrate_midrange(k, nodes, median, log_pdf, log_cdf)
    split = np.searchsorted(nodes, median)
    curve = functools.partial(Curve.from_logs, median=median, count=k)
    # Past the median, a power of r would only cost digits.
    log_sf[split:] = _log_upper_tail(k, curve(log_pdf, power=0, falls=True), nodes[split:])
    log_sf[:split] = np.log1p(-np.exp(log_cdf[:split]))
    log_cdf[split:] = np.log1p(-np.exp(log_sf[split:]))
    return RangeDistribution(
        median,
        lower=curve(log_cdf, power=k - 1, falls=False),
        upper=curve(log_sf, power=0, falls=True),
        density=curve(log_pdf + np.log(nodes), power=k - 1, falls=True),
    )


def _log_upper_tail(k: int, pdf: Curve, nodes: Floats) -> Floats:
    """The log tail at ascending nodes: a Gauss rule for the density between each two, summed from the right."""
    half_widths = np.diff(nodes) / 2
    r = nodes[1:] - half_widths * (1 + _GAUSS_NODES[:, None])
    logs = pdf.log_mean(r.ravel(), np.full(r.size, np.inf)).reshape(r.shape)
    areas = half_widths * (_GAUSS_WEIGHTS[:, None] * np.exp(logs - logs[0])).sum(axis=0)
    beyond = math.log(k * (k - 1)) + special.log_ndtr(-nodes[-1] / math.sqrt(2))  # so far out, one pair makes the range
    return np.logaddexp.accumulate(np.append(logs[0] + np.log(areas), beyond)[::-1])[::-1]


def blended_tail(
    q: Floats, weight: Any, first: RangeDistribution, first_df: Floats, second: RangeDistribution, second_df: Floats
) -> Floats:
    """The level at which q is the weighted mean of two critical ranges. `weight` is the first's. All broadcast to q."""
    p = np.where(q > 0, 0.0, 1.0)
    inside = (q > 0) & (q < np.inf)
    weight, first_df, second_df = (np.broadcast_to(each, q.shape)[inside] for each in (weight, first_df, second_df))
    logs = first.upper.blend(second.upper, first_df, second_df, weight, q[inside])
    p[inside] = np.exp(np.minimum(logs, 0.0))
    return p


class StudentizedRange:
    """The range of `k` standard normals over an independent estimate of their standard deviation on `df`.

    The methods have SciPy's signatures, and broadcast. Both tails keep a relative error under 1e-10, however small they
    are.

    Parameters
    ----------
    x, q
        Values of the studentized range, or probabilities.
    k
        The number of groups: a whole number from 2 to 10,000.
    df
        The degrees of freedom: any number from 1 to infinity.
    loc, scale
        A shift and a scale factor, as in SciPy.
    n_jobs
        Threads for a long array, as in `compare`.

    Returns
    -------
    float or array
        Each method gives the shape of its arguments, broadcast.

    Examples
    --------
    >>> import fastmcp as fm
    >>> print(f"{fm.studentized_range.isf(0.05, 3, 12):.6f}")
    3.772929
    >>> print(f"{fm.studentized_range.sf(20, 2, 60):.8e}")
    9.14715887e-21
    """

    def cdf(
        self,
        x: ArrayLike,
        k: ArrayLike,
        df: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        *,
        n_jobs: int | None = None,
    ) -> Any:
        """P(Q <= x)."""
        return _by_k(RangeDistribution.tail, _standard(x, loc, scale), k, df, n_jobs, upper=False)

    def sf(
        self,
        x: ArrayLike,
        k: ArrayLike,
        df: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        *,
        n_jobs: int | None = None,
    ) -> Any:
        """P(Q > x)."""
        return _by_k(RangeDistribution.tail, _standard(x, loc, scale), k, df, n_jobs, upper=True)

    def pdf(
        self,
        x: ArrayLike,
        k: ArrayLike,
        df: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        *,
        n_jobs: int | None = None,
    ) -> Any:
        """The density at x."""
        return _by_k(RangeDistribution.pdf, _standard(x, loc, scale), k, df, n_jobs) / _scale(scale)

    def ppf(
        self,
        q: ArrayLike,
        k: ArrayLike,
        df: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        *,
        n_jobs: int | None = None,
    ) -> Any:
        """The x at which `cdf` is q."""
        standard = _by_k(RangeDistribution.quantile, checks.probabilities("q", q), k, df, n_jobs, upper=False)
        return _located(standard, loc, scale)

    def isf(
        self,
        q: ArrayLike,
        k: ArrayLike,
        df: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        *,
        n_jobs: int | None = None,
    ) -> Any:
        """The x at which `sf` is q."""
        standard = _by_k(RangeDistribution.quantile, checks.probabilities("q", q), k, df, n_jobs, upper=True)
        return _located(standard, loc, scale)


studentized_range = StudentizedRange()


def _scale(scale: ArrayLike) -> Floats:
    values = checks.finite_floats("scale", scale)
    checks.require("scale", values, values > 0, "positive")
    return values


def _standard(x: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> Floats:
    values = checks.floats_without_nan("x", x)
    loc = checks.finite_floats("loc", loc)
    scale = _scale(scale)
    return values if loc.ndim == scale.ndim == 0 and loc == 0 and scale == 1 else (values - loc) / scale


def _located(standard: Floats, loc: ArrayLike, scale: ArrayLike) -> Floats:
    return standard * _scale(scale) + checks.finite_floats("loc", loc)


def _by_k(
    method: Callable[..., Floats], x: Floats, k: ArrayLike, df: ArrayLike, n_jobs: int | None, **options: bool
) -> Any:
    """Broadcast, and apply a method of RangeDistribution to the elements of each k in turn."""
    k, df = checks.floats("k", k), checks.floats("df", df)
    checks.require("k", k, (k >= 2) & (k <= MOST_MEANS) & (k == np.floor(k)), "a whole number from 2 to 10,000")
    checks.require("df", df, df >= 1, "at least 1")
    seconds_each = (3e-7 if method is RangeDistribution.quantile else 1e-7) * relative_cost(df)
    shape = np.broadcast_shapes(x.shape, k.shape, df.shape)
    x, df = np.broadcast_to(x, shape).reshape(-1), np.broadcast_to(df, shape).reshape(-1)

    def apply(distribution: RangeDistribution, x: Floats, df: Floats) -> Floats:
        out = np.empty(len(x))

        def work(piece: slice) -> None:
            out[piece] = method(distribution, x[piece], df[piece], **options)

        run_pieces(work, len(x), seconds_each, n_jobs)
        return out

    if k.size == 1:
        return apply(range_distribution(int(k.item())), x, df).reshape(shape)[()]
    k = np.broadcast_to(k, shape).ravel()
    out = np.empty(len(x))
    order = np.argsort(k, kind="stable")
    values, starts = np.unique(k[order], return_index=True)
    for value, where in zip(values, np.split(order, starts)[1:], strict=True):
        out[where] = apply(range_distribution(int(value)), x[where], df[where])
    return out.reshape(shape)
