"""`polyfit` and its result: least-squares polynomials in one input, one or a batch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import abandonable, stoppable
from fastmcp._core.pieces import run_pieces
from fastmcp._core.results import Report, Result, Table, frozen
from fastmcp._core.threads import cached_property
from fastmcp.data.pairing import paired_along_last_axis
from fastmcp.kernels.models import polynomial
from fastmcp.models.family import (
    Scorable,
    Status,
)
from fastmcp.models.units import require_usable_spread, warning_of_lost_coefficients

HIGHEST_DEGREE = 200
JOB = "a polynomial of this degree on these points"


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialFit(Result, Scorable):
    """The result of `polyfit`: one polynomial, or a batch whose axes lead every array.

    Where the distinct x are too few, a fit has the highest degree that they determine.

    Attributes
    ----------
    degree
        The degree that was asked for.
    rank
        The number of coefficients that the points determine.
    x, y
        The points that were fitted, shaped (..., points).
    """

    degree: int
    rank: Any
    _newton: Floats  # (fits, 3, degree + 1), as in kernels/models/polynomial.py
    _residuals: Floats  # (fits, points), weighted
    _x: Floats
    _y: Floats
    _root_weights: Floats

    @property
    def x(self) -> Floats:
        return self._shaped(self._x)

    @property
    def y(self) -> Floats:
        return self._shaped(self._y)

    @property
    def status(self) -> Any:
        """Status.OK or Status.RANK_DEFICIENT, for each fit."""
        return np.where(self.rank > self.degree, Status.OK, Status.RANK_DEFICIENT).astype(np.uint8)[()]

    _status = status  # the name by which `status_of` asks any built-in model

    @property
    def _fitted_df(self) -> Any:
        """The number of coefficients that an information criterion charges for."""
        return self.rank

    @cached_property
    def coefficients(self) -> Floats:
        """(..., degree + 1), in ascending powers of x. Far from 0 they cancel; `predict` does not use them."""
        powers = np.zeros((len(self._newton), self.degree + 1))
        with warning_of_lost_coefficients():
            for term in self._newton.transpose(2, 1, 0)[::-1]:
                powers = np.roll(powers, 1, axis=1) - term[polynomial.NODE, :, None] * powers
                powers[:, 0] += term[polynomial.COEFFICIENT]
                powers *= term[polynomial.INVERSE_SCALE, :, None]
        return self._shaped(powers)

    @property
    def rss(self) -> Any:
        """The weighted sum of squared residuals."""
        return self._shaped(np.square(self._residuals).sum(axis=1))

    @property
    def residual_sd(self) -> Any:
        """sqrt(rss / (points - rank)); NaN where the fit interpolates."""
        free = np.count_nonzero(self._root_weights, axis=1) - np.ravel(self.rank)
        return self._shaped(np.hypot.reduce(np.abs(self._residuals), axis=1) / np.sqrt(np.where(free, free, np.nan)))

    @cached_property
    def residuals(self) -> Floats:
        """y less the fit, (..., points)."""
        unweighted = self._y - self._values(self._x)
        return self._shaped(np.divide(self._residuals, self._root_weights, unweighted, where=self._root_weights > 0))

    @cached_property
    def loo_residuals(self) -> Floats:
        """Each y less its prediction from the other points, exactly; NaN where they do not determine the fit."""
        out = np.empty_like(self._y)
        fits, points = out.shape
        memory.require("leave-one-out for this polynomial", 2 * newton_bytes(points, self.degree))
        most_fits = fits * (self.degree + 2)  # a point may be refitted for each term
        seconds = most_fits * newton_seconds(points, self.degree)
        stoppable(seconds, polynomial.leave_one_out, self._x, self._y, self._root_weights, self.degree + 1, out)
        return self._shaped(out)

    def predict(self, x: ArrayLike) -> Any:
        """Evaluate the polynomial.

        Parameters
        ----------
        x
            The points. Their leading axes broadcast against the batch, and a single fit takes a column too.

        Returns
        -------
        float or ndarray
            The fit at x.
        """
        points = checks.finite_floats("x", x)
        if not np.ndim(self.rank):
            values = self._values(points.reshape(1, -1))
            return values.reshape(points.shape[:1] if points.shape[1:] == (1,) else points.shape)[()]
        rows = _broadcast_rows("x", np.atleast_1d(points), self.rank.shape)
        return self._values(np.ascontiguousarray(rows)).reshape(self.rank.shape + points.shape[-1:])

    def leave_one_out(self, X: Any, y: Any) -> Floats:
        """Predict each training row as if it had been left out of the fit. See `virtual_loo`.

        Parameters
        ----------
        X, y
            The data that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped like `predict(X)`.
        """
        X, y = paired_along_last_axis(X=X, y=y)
        for name, given, own in ("X", X, self.x), ("y", y, self.y):
            values = checks.finite_floats(name, given)
            values = values[:, 0] if values.shape == (*own.shape, 1) else values
            if values.shape[-1:] != own.shape[-1:] or (values != own).any():
                raise ValueError(f"{name} must be what the polynomial was fitted on")
        return self.y - self.loo_residuals

    def _values(self, x: Floats) -> Floats:
        out = np.empty(x.shape)
        abandonable(1e-9 * x.size * self.degree, polynomial.predict, self._newton, x, out)
        return out

    def _shaped(self, rows: Floats) -> Floats:
        return frozen(rows.reshape(np.shape(self.rank) + rows.shape[1:]))[()]

    def _table(self) -> Table:
        powers = self.coefficients.reshape(-1, self.degree + 1).T
        columns = {f"x^{power}": column for power, column in enumerate(powers)}
        return columns | {"rss": np.ravel(self.rss), "status": [Status(s).name.lower() for s in np.ravel(self.status)]}

    def _report(self) -> Report:
        return [f"Least-squares polynomial of degree {self.degree}", self._table()]


def _broadcast_rows(name: str, values: Floats, batch_shape: tuple[int, ...]) -> Floats:
    """The values spread over the batch and shaped (fits, points), if possible as a view."""
    try:
        spread = np.broadcast_to(values, (*batch_shape, values.shape[-1]))
    except ValueError:
        raise ValueError(f"{name} has the shape {values.shape}, which does not fit the batch {batch_shape}") from None
    return spread.reshape(math.prod(batch_shape), values.shape[-1])


def polyfit(
    x: ArrayLike, y: ArrayLike, degree: int, *, weights: ArrayLike | None = None, n_jobs: int | None = None
) -> PolynomialFit:
    """Fit a polynomial by least squares, or a batch of them.

    The fit keeps its accuracy where x has outliers, repeats or a large offset. Away from the points, though, a high
    degree magnifies the rounding of y as it magnifies noise.

    Parameters
    ----------
    x, y
        The points, along the last axis. Leading axes are a batch, and broadcast.
    degree
        The degree of the polynomial p.
    weights
        A weight for each point. The fit minimises the sum of `weights * (y - p(x))**2`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    PolynomialFit
        The `coefficients` and the `residuals`, with `predict`.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fit = fm.polyfit([0, 1, 2, 3], [1, 2, 5, 10], degree=2)
    >>> print(f"{fit.predict(4):.1f}")
    17.0
    """
    degree = checks.count("degree", degree, 0, HIGHEST_DEGREE)
    x, y, weights = paired_along_last_axis(x=x, y=y, weights=weights)
    given = {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
    arrays = {name: np.atleast_1d(checks.floats(name, values)) for name, values in given.items()}
    points = arrays["x"].shape[-1]
    for name, values in arrays.items():
        if values.shape[-1] != points:
            raise ValueError(
                f"x and {name} differ in length along the last axis: x has {points} and {name} has {values.shape[-1]}"
            )
    weights = checks.finite_floats("weights", arrays.setdefault("weights", np.ones(points)))
    checks.require("weights", weights, weights >= 0, "at least 0")
    require_points(degree, int(np.min(np.count_nonzero(weights, axis=-1))), "x has")
    try:
        batch_shape = np.broadcast_shapes(*(values.shape[:-1] for values in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {arrays[name].shape}" for name in given)
        raise ValueError(f"the batches do not broadcast: {shapes}") from None
    memory.require("this batch of polynomials", 8 * math.prod(batch_shape) * (4 * points + 3 * degree + 4))
    x_rows, y_rows, weight_rows = (_broadcast_rows(name, values, batch_shape) for name, values in arrays.items())
    threads = memory.threads_that_fit(JOB, newton_bytes(points, degree), n_jobs)
    seconds = newton_seconds(points, degree)
    xs, ys, roots, residuals = (np.empty(x_rows.shape) for _ in range(4))
    newton, ranks = np.zeros((len(xs), 3, degree + 1)), np.empty(len(xs), np.int64)

    def work(piece: slice) -> None:
        xs[piece], ys[piece], roots[piece] = x_rows[piece], y_rows[piece], np.sqrt(weight_rows[piece])
        for name, copied in ("x", xs[piece]), ("y", ys[piece]):
            if not checks.all_finite(copied):
                checks.finite_floats(name, given[name])  # raises, with the position in the user's array
        if "weights" in given:
            _require_weighted_range(ys[piece], roots[piece])
        arguments = xs[piece], ys[piece], roots[piece], newton[piece], residuals[piece], ranks[piece]
        stoppable((piece.stop - piece.start) * seconds, polynomial.fit, *arguments)
        if not checks.all_finite(newton[piece]):
            raise ValueError("the fit overflows a float64: rescale x or y, or leave out their extreme values")

    run_pieces(work, len(xs), seconds, threads)
    if ranks.min(initial=degree + 1) <= degree:
        require_usable_spread("x", xs[ranks <= degree], axis=1)
    return PolynomialFit(degree, ranks.reshape(batch_shape)[()], newton, residuals, xs, ys, roots)


def require_points(degree: int, points: int, holder: str) -> None:
    if points <= degree:
        raise ValueError(f"too few points for degree {degree}: it needs {degree + 1}, but {holder} {points}")


def _require_weighted_range(y: Floats, root_weights: Floats) -> None:
    with np.errstate(over="ignore", under="ignore"):
        lost = np.abs(y * root_weights).max(axis=1) < 1e-300
    if ((y[lost] != 0) & (root_weights[lost] != 0)).any():
        raise ValueError("y times the root of its weight is too small for a float64; rescale y or the weights")


def newton_bytes(points: int, degree: int) -> int:
    return 8 * points * (degree + 6)


def newton_seconds(points: int, degree: int) -> float:
    return 5e-10 * (points + 20) * (degree + 3) ** 2
