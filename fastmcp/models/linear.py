"""The family of nested linear models, by their number of features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import cached_property
from fastmcp._core.wording import counted
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.levels import Coding
from fastmcp.data.losses import Loss
from fastmcp.kernels.models import least_squares
from fastmcp.models.coded import takes_levels
from fastmcp.models.column_tree import ColumnTree
from fastmcp.models.family import (
    FAMILIES,
    Statuses,
    ascending_sizes,
    least_squares_of,
)
from fastmcp.models.least_squares import MOST_TERMS, held_out, solve, targets_of
from fastmcp.models.least_squares_family import LeastSquaresFamily
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.units import require_usable_spread

_MOST_IN_A_TREE = 32  # features; a ColumnTree's work on each split grows with their cube


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class Linear(LeastSquaresFamily):
    """Nested linear models, such as `Linear(range(1, 6))`: model m is a constant and the first m columns of X.

    The columns must be ordered without looking at y. Classes are fitted by their indicators.

    Parameters
    ----------
    features
        The numbers of columns to try.
    ridge
        Adds this multiple of the sum of squared weights, in X's own units, to the sum of squared errors.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X = np.random.default_rng(0).normal(size=(60, 5))
    >>> fm.select_model(fm.Linear(range(6)), X, 1 + X[:, 0] - 2 * X[:, 1], rng=0).model.coefficients.round(9)
    array([ 1.,  1., -2.])
    """

    name = "linear"
    complexity = "features"

    features: tuple[int, ...]
    ridge: float

    def __init__(self, features: Iterable[int], *, ridge: float = 0.0) -> None:
        vars(self)["features"] = ascending_sizes("features", features, 0, MOST_TERMS)
        vars(self)["ridge"] = checks.non_negative("ridge", ridge)

    @property
    def labels(self) -> tuple[int, ...]:
        return self.features

    @property
    def _needs_baseline(self) -> bool:
        return not self.ridge

    def _on_indicators(self, coding: Coding) -> "Linear":
        """A column's indicators enter together."""
        self._require_columns(len(coding.levels))
        return Linear(np.searchsorted(coding.sources, self.features), ridge=self.ridge)

    def _require_columns(self, columns: int) -> None:
        if columns < self.features[-1]:
            raise ValueError(f"features goes up to {self.features[-1]}, but X has {counted(columns, 'columns')}")

    def check(self, data: Dataset, fewest_rows: int) -> None:
        super().check(data, fewest_rows)
        self._require_columns(data.X.shape[1])
        require_usable_spread("a column of X", data.X[:, : self.features[-1]])
        self._require_rows(1 if self.ridge else self.features[-1] + 1, fewest_rows)

    @cached_property
    def _tree(self) -> ColumnTree:
        return ColumnTree(tuple(tuple(range(count)) for count in self.features), constant=True)

    def _least_squares(self, data: Dataset) -> ColumnTree | None:
        return None if self.ridge or self.features[-1] > _MOST_IN_A_TREE else self._tree

    def _for_studies(self) -> "Linear":
        return _ByTree(self.features, ridge=self.ridge) if type(self) is Linear else self

    def _steps_a_row(self, data: Dataset) -> int:
        return (self.features[-1] + 8) ** 2

    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        inputs, targets = np.ascontiguousarray(data.X), targets_of(data.y, data.classes)
        seconds = len(keys) * self._seconds_a_split(data, splits)
        stoppable(seconds, least_squares.predict_splits, inputs, targets, *splits[:3], counts, self.ridge, out, ranks)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> LinearFit:
        basis = data.X[:, : self.features[model]]
        solution = solve(basis, targets_of(data.y, data.classes), self.ridge)
        parts = data.classes, self.ridge, solution, data.X.shape[1], data.input_names
        return LinearFit(*parts, _held_out=held_out(solution, basis, data, self.ridge))


class _ByTree(Linear):
    """`Linear` as a study scores it. A ColumnTree is several times faster, but only where there are many splits."""

    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        if loss.built_in and loss.name in ("rmse", "mse") and least_squares_of(self, data):
            return self._tree.score(data, splits, loss, n_jobs)
        return super().score(data, splits, loss, keys, n_jobs)
