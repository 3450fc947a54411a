"""The largest of correlated t statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.pieces import run_pieces
from fastmcp.distributions.correlations import ROUNDING, largest_of, require_few, rounded
from fastmcp.distributions.curve import relative_cost
from fastmcp.distributions.largest import Largest


class MaxT:
    """The largest of t statistics whose numerators are correlated normals, over one estimate of their scale.

    The result is exact where the correlation is that of all pairs of equal groups, or of groups against a control.
    Otherwise probabilities are within 2e-4, and `sf` also within 1% down to 1e-190. Correlations within 0.01 of 1
    or -1 can raise the error to 0.001 where `sf` is over 0.9. `error` gives a bound for the case at hand. The same
    arguments always give the same result.

    Parameters
    ----------
    t, q : array
        Values of the largest statistic, or probabilities. They broadcast against `df`.
    correlation : (statistics, statistics) array
        It may be singular. The limits are 1,000 statistics and, unless the result is exact, a rank of 256.
    df : array
        Any number from 1 to infinity, which gives normal statistics.
    sides : 1 or 2
        Whether it is the largest T, or the largest `|T|`.
    n_jobs : int, optional
        Threads for a long array, as in `compare`.

    Returns
    -------
    float or array
        Each method gives the shape of its first argument and `df`, broadcast.

    References
    ----------
    Genz and Bretz (2009), Computation of Multivariate Normal and t Probabilities.

    Examples
    --------
    >>> import fastmcp as fm
    >>> correlation = [[1, 0.8, 0.1], [0.8, 1, -0.3], [0.1, -0.3, 1]]
    >>> fm.max_t.sf([2, 3], correlation, df=30).round(3)
    array([0.129, 0.014])
    >>> print(f"{fm.max_t.isf(0.05, correlation, df=30):.2f}")
    2.46
    """

    def sf(
        self, t: ArrayLike, correlation: ArrayLike, df: ArrayLike, sides: int = 2, *, n_jobs: int | None = None
    ) -> Any:
        """`P(max |T| > t)`, or `P(max T > t)` on one side."""
        values = checks.floats_without_nan("t", t)
        return _apply(lambda largest, t, df: largest.sf(t, df), values, correlation, df, sides, n_jobs)

    def cdf(
        self, t: ArrayLike, correlation: ArrayLike, df: ArrayLike, sides: int = 2, *, n_jobs: int | None = None
    ) -> Any:
        """1 - `sf`, with the same absolute error."""
        return 1 - self.sf(t, correlation, df, sides, n_jobs=n_jobs)

    def isf(
        self, q: ArrayLike, correlation: ArrayLike, df: ArrayLike, sides: int = 2, *, n_jobs: int | None = None
    ) -> Any:
        """The t at which `sf` is q: the critical value at the level q."""
        upper = checks.probabilities("q", q)
        return _quantile(upper, 1 - upper, correlation, df, sides, n_jobs)

    def ppf(
        self, q: ArrayLike, correlation: ArrayLike, df: ArrayLike, sides: int = 2, *, n_jobs: int | None = None
    ) -> Any:
        """The t at which `cdf` is q."""
        lower = checks.probabilities("q", q)
        return _quantile(1 - lower, lower, correlation, df, sides, n_jobs)

    def error(
        self, t: ArrayLike, correlation: ArrayLike, df: ArrayLike, sides: int = 2, *, n_jobs: int | None = None
    ) -> Any:
        """A bound on the absolute error of `sf` at t: about 4 standard errors if it is sampled, or 1e-8 of it."""
        values = checks.floats_without_nan("t", t)
        return _apply(lambda largest, t, df: largest.error(largest.sf(t, df)), values, correlation, df, sides, n_jobs)


max_t = MaxT()


def _quantile(
    upper: Floats, lower: Floats, correlation: ArrayLike, df: ArrayLike, sides: int, n_jobs: int | None
) -> Any:
    """The t that has these upper and lower tails. It warns of a lower tail that is smaller than its error."""

    def solve(largest: Largest, q: Floats, df: Floats) -> Floats:
        t = np.where(q == 0, np.inf, -np.inf)
        inside = (q > 0) & (q < 1)
        t[inside] = largest.isf(q[inside], df[inside])
        return np.maximum(t, 0) if sides == 2 else t

    t = _apply(solve, upper, correlation, df, sides, n_jobs)
    least = lower[lower > 0].min(initial=1.0)
    if least < 0.01 and least < (error := max_t.error(-np.inf, correlation, np.inf, sides)):
        checks.warn(f"a lower tail of {least:.1g} is less than its error of {error:.1g}, so its quantile is unreliable")
    return t


def _read_correlation(correlation: ArrayLike) -> Floats:
    matrix = checks.finite_floats("correlation", correlation)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise ValueError(f"correlation must be a square matrix, with a row for each statistic, not {matrix.shape}")
    require_few(len(matrix))
    diagonal = matrix.diagonal()
    if (off := np.abs(diagonal - 1) > ROUNDING).any():
        raise ValueError(
            f"correlation must have ones on its diagonal, not {diagonal[off][0]:g}; "
            "divide a covariance by the standard errors of its rows and columns"
        )
    checks.require("correlation", matrix, np.abs(matrix) <= 1 + ROUNDING, "between -1 and 1")
    checks.require("correlation", matrix, np.abs(matrix - matrix.T) <= ROUNDING, "symmetric")
    return rounded(np.clip((matrix + matrix.T) / (2 * np.sqrt(diagonal * diagonal[:, None])), -1, 1), 40)


def _apply(
    method: Callable[[Largest, Floats, Floats], Floats],
    x: Floats,
    correlation: ArrayLike,
    df: ArrayLike,
    sides: int,
    n_jobs: int | None,
) -> Any:
    """Check the other arguments, broadcast x against df, and call `method(distribution, x, df)` on threads."""
    dfs = checks.floats("df", df)
    checks.require("df", dfs, dfs >= 1, "at least 1")
    if isinstance(sides, bool) or not isinstance(sides, int | np.integer) or sides not in (1, 2):
        raise ValueError(f"sides must be 1 or 2, not {sides!r}")
    shape = np.broadcast_shapes(x.shape, dfs.shape)
    largest = largest_of(_read_correlation(correlation), int(sides))
    x, dfs = np.broadcast_to(x, shape).reshape(-1), np.broadcast_to(dfs, shape).reshape(-1)
    out = np.empty(len(x))

    def work(piece: slice) -> None:
        out[piece] = method(largest, np.ascontiguousarray(x[piece]), np.ascontiguousarray(dfs[piece]))

    run_pieces(work, len(x), 1e-6 * relative_cost(dfs), n_jobs)
    return out.reshape(shape)[()]
