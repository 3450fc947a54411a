"""Natural cubic splines in one input."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.results import Report
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_new_inputs
from fastmcp.data.frames import shape_of
from fastmcp.data.tasks import REGRESSION
from fastmcp.kernels.models import spline
from fastmcp.models.family import FAMILIES, ascending_sizes
from fastmcp.models.least_squares import solve
from fastmcp.models.least_squares_family import LeastSquaresFamily
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.units import require_usable_spread

MOST_DF = 1000


@dataclass(frozen=True, eq=False, repr=False)
class SplineFit(LinearFit):
    """A fitted natural cubic spline. Its `coefficients` are the constant and the weights of its B-splines.

    Attributes
    ----------
    df
        The number of terms beside the constant.
    knots
        The ascending x between which the spline is cubic. Past the first and the last it is a line.
    """

    df: int
    knots: Floats

    def predict(self, X: Any) -> NDArray[Any]:
        """Evaluate the spline.

        Parameters
        ----------
        X
            The points of the one input.

        Returns
        -------
        ndarray
            Shaped (rows,), or one value for one number.
        """
        return super().predict(X) if shape_of(X) else super().predict([X])[0]

    def _basis(self, X: Any) -> Floats:
        return _terms_at(read_new_inputs(X, 1, self._input_names)[:, 0], self.knots, self.df)

    def _terms(self) -> list[Hashable]:
        return [f"B-spline {term + 1}" for term in range(self.df)]

    def _report(self) -> Report:
        knots = ", ".join(f"{knot:.5g}" for knot in self.knots)
        return [f"Natural cubic spline with {self.df} df, and knots at {knots}", self._table()]


def _terms_at(x: Floats, knots: Floats, df: int) -> Floats:
    memory.require("a spline with this many terms on these rows", 16 * len(x) * df)
    order, terms = np.argsort(x), np.empty((df, len(x)))
    spline.evaluate(knots, x[order], order, terms)
    return terms.T


@FAMILIES.add
@dataclass(frozen=True, init=False)
class Spline(LeastSquaresFamily):
    """Natural cubic regression splines in one input, by degrees of freedom, as R's `lm(y ~ ns(x, df))`.

    Each training set places its own knots: at its least and greatest x, and at df - 1 evenly spaced quantiles.
    Where ties would make two knots coincide, the quantiles are those of the distinct x.

    Parameters
    ----------
    df
        The numbers of terms beside the constant. 1 is a straight line.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 6, 100)
    >>> model = fm.select_model(fm.Spline(range(1, 11)), x, np.sin(x), rng=0).model
    >>> print(model.predict([np.pi / 2]).round(2))
    [1.]
    """

    name = "spline"
    complexity = "df"
    tasks = (REGRESSION,)
    ridge = 0.0

    df: tuple[int, ...]

    def __init__(self, df: Iterable[int] = range(1, 11)) -> None:
        vars(self)["df"] = ascending_sizes("df", df, 1, MOST_DF)

    @property
    def labels(self) -> tuple[int, ...]:
        return self.df

    def check(self, data: Dataset, fewest_rows: int) -> None:
        super().check(data, fewest_rows)
        if data.X.shape[1] != 1:
            raise ValueError(f"a spline takes one input, but X has {data.X.shape[1]}")
        require_usable_spread("X", data.X)
        self._require_rows(self.df[-1] + 1, fewest_rows)

    def _steps_a_row(self, data: Dataset) -> int:
        return sum((df + 8) ** 2 for df in self.df)

    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        x = np.ascontiguousarray(data.X[:, 0])
        is_padding = np.arange(splits.train.shape[1]) >= splits.train_sizes[:, None]
        order = np.argsort(np.where(is_padding, np.inf, x[splits.train]), kind="stable")
        train_by_x, test_order = np.take_along_axis(splits.train, order, 1), np.argsort(x[splits.test])
        rows = train_by_x, splits.train_sizes, splits.test, test_order
        seconds = len(keys) * self._seconds_a_split(data, splits)
        stoppable(seconds, spline.predict_splits, x, np.ascontiguousarray(data.y[:, None]), *rows, counts, out, ranks)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> SplineFit:
        x, df = data.X[:, 0], self.df[model]
        knots = np.empty(df + 1)
        knots = knots[: spline.place(np.sort(x), knots)]
        solution = solve(_terms_at(x, knots, df), data.y[:, None], self.ridge)
        return SplineFit(None, self.ridge, solution, 1, data.input_names, df, knots)
