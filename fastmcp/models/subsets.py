"""Least squares on subsets of the columns."""

import copy
import itertools
import math
import numbers
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.results import Report, Table
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import cached_property
from fastmcp._core.wording import counted
from fastmcp.data.dataset import Dataset, Splits, input_names, read_inputs, read_new_inputs
from fastmcp.data.levels import Coding, read_mixed
from fastmcp.data.losses import Loss
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.coded import takes_levels
from fastmcp.models.column_tree import ColumnTree
from fastmcp.models.family import FAMILIES, Family, Statuses, bypasses_fit, scores_predictions
from fastmcp.models.least_squares import solve
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.units import require_usable_spread

MOST_SUBSETS, MOST_COLUMNS = 2**16, 500

Columns = tuple[Hashable, ...]


@dataclass(frozen=True, eq=False, repr=False)
class SubsetFit(LinearFit):
    """A least-squares fit to some of the columns. Without an intercept, its constant is 0.

    Attributes
    ----------
    columns
        The names or positions of those columns. `predict` takes all the columns of X, and picks these.
    """

    columns: Columns
    _positions: tuple[int, ...]  # among the inputs, once levels are coded

    def _basis(self, X: Any) -> Floats:
        return read_new_inputs(X, self._inputs, self._input_names)[:, self._positions]

    def _terms(self) -> list[Hashable]:
        return [self._input_names[at] if self._input_names else f"x{at}" for at in self._positions]

    def _table(self) -> Table:
        table = super()._table()
        return table if self._solution.constant else {name: column[1:] for name, column in table.items()}

    def _report(self) -> Report:
        columns = len(self._input_names.levels) if isinstance(self._input_names, Coding) else self._inputs
        return [f"Least squares on {len(self.columns)} of {counted(columns, 'columns')}", self._table()]


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class Subsets(Family):
    """Least squares on every subset of the columns of X, from the smallest up, to a limit of 65,536 subsets.

    A label is a tuple of columns, in X's order: a frame's names, or else positions from 0. The levels of a
    text or categorical column enter a model together.

    Parameters
    ----------
    subsets
        The subsets to try, in place of all. Here and in `keep`, a column is a name or a position.
    keep
        Columns that every model has.
    min_size, max_size
        The fewest and the most columns in a model, with those of `keep`.
    intercept
        Whether every model has a constant too. The subset of no columns is then that constant alone.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X, noise = np.split(np.random.default_rng(0).normal(size=(100, 6)), [5], axis=1)
    >>> fm.select_model(fm.Subsets(), X, 2 * X[:, 1] - X[:, 4] + noise[:, 0], "bic").choice
    (1, 4)
    """

    name = "subsets"
    complexity = "subset"
    tasks = (REGRESSION,)

    subsets: tuple[Columns, ...] | None
    keep: Columns
    min_size: int
    max_size: int | None
    intercept: bool

    def __init__(
        self,
        subsets: Iterable[Iterable[Hashable]] | None = None,
        *,
        keep: Iterable[Hashable] = (),
        min_size: int = 0,
        max_size: int | None = None,
        intercept: bool = True,
    ) -> None:
        if subsets is not None:
            listed = _listed("subsets", subsets, "[[0], [0, 2]]", MOST_SUBSETS)
            subsets = tuple(_listed("each of subsets", each, "[0, 2]", MOST_COLUMNS) for each in listed)
        min_size = checks.count("min_size", min_size, 0)
        vars(self).update(
            subsets=subsets,
            keep=(keep,) if isinstance(keep, str | numbers.Integral) else _listed("keep", keep, "[0, 2]", MOST_COLUMNS),
            min_size=min_size,
            max_size=None if max_size is None else checks.count("max_size", max_size, min_size),
            intercept=checks.flag("intercept", intercept),
        )

    @property
    def _names(self) -> Columns:
        """The names of all the columns of X, or their positions."""
        if "_seen" not in vars(self):  # for `hasattr`, it has no labels yet
            raise AttributeError("the labels of Subsets follow from X: read those of its scores, or a scenario's items")
        names: Columns = vars(self)["_seen"]
        return names

    def _for_inputs(self, X: Any) -> Self:
        bound = copy.copy(self)
        for name in "labels", "_models", "_tree":
            vars(bound).pop(name, None)
        vars(bound)["_seen"] = input_names(X) or tuple(range((read_mixed(X) or read_inputs(X)).shape[1]))
        checks.count("the number of columns in the subsets", len(bound._tree.columns), 0, MOST_COLUMNS)
        return bound

    @property
    def _needs_baseline(self) -> bool:
        return True

    def _on_indicators(self, coding: Coding) -> Self:
        if not self.intercept:
            raise ValueError("text and categorical columns need the intercept, which stands for their first levels")
        self._require_columns(len(coding.levels))
        bound = copy.copy(self)
        vars(bound).pop("_tree", None)
        vars(bound)["_indicators"] = [np.flatnonzero(coding.sources == at).tolist() for at in range(len(self._names))]
        return bound

    def _inputs_of(self, columns: tuple[int, ...]) -> tuple[int, ...]:
        """The positions of these columns' inputs, once each categorical column has become indicators."""
        indicators = vars(self).get("_indicators")
        return columns if indicators is None else tuple(at for column in columns for at in indicators[column])

    def _positions(self, columns: Iterable[Hashable]) -> tuple[int, ...]:
        """The ascending positions of columns given by name or position. If any name is a number, all are names."""
        names, found = self._names, set()
        by_position = not any(isinstance(name, numbers.Number) for name in names)
        for column in columns:
            if isinstance(column, bool | np.bool_):
                raise ValueError("a subset lists its columns by name or position, and is no mask of True and False")
            if column in names:
                found.add(names.index(column))
            elif by_position and isinstance(column, int | np.integer) and 0 <= column < len(names):
                found.add(int(column))
            else:
                raise ValueError(f"X has no column {column!r}; its columns are {str(names)[:200]}")
        return tuple(sorted(found))

    def _label_of(self, name: str, columns: Any) -> Columns:
        """The label of the subset whose columns a user gives in any order, by name or position."""
        return tuple(self._names[at] for at in self._positions(_listed(name, columns, "[0, 2]", 2 * MOST_COLUMNS)))

    @cached_property
    def _models(self) -> tuple[tuple[int, ...], ...]:
        """The positions of each model's columns, from the smallest model up."""
        kept = self._positions(self.keep)
        most = len(self._names) if self.max_size is None else min(self.max_size, len(self._names))
        sizes = range(max(self.min_size, len(kept), 0 if self.intercept else 1), most + 1)
        if self.subsets is None:
            free = [column for column in range(len(self._names)) if column not in kept]
            counts = itertools.accumulate(math.comb(len(free), size - len(kept)) for size in sizes)
            if any(count > MOST_SUBSETS for count in counts):
                raise ValueError(
                    f"the subsets of {len(free)} columns are past the limit of {MOST_SUBSETS:,}; "
                    "give a lower max_size, columns to keep, or a list of subsets"
                )
            chosen = [more for size in sizes for more in itertools.combinations(free, size - len(kept))]
        else:
            chosen = list(map(self._positions, self.subsets))
        models = sorted((tuple(sorted({*kept, *more})) for more in chosen), key=len)
        if not models or len(models[0]) not in sizes or len(models[-1]) not in sizes:
            least = "" if self.intercept else ", and at least one without an intercept"
            raise ValueError(
                f"Subsets needs at least one subset of X's {len(self._names)} columns, each with from min_size to "
                f"max_size of them, counting those of keep{least}"
            )
        if len(set(models)) < len(models):
            raise ValueError("subsets must hold no subset twice, counting the columns of keep")
        return tuple(models)

    @cached_property
    def _tree(self) -> ColumnTree:
        return ColumnTree(tuple(map(self._inputs_of, self._models)), self.intercept)

    @cached_property
    def labels(self) -> tuple[Columns, ...]:
        return tuple(tuple(self._names[column] for column in model) for model in self._models)

    def _require_columns(self, columns: int) -> None:
        if columns != len(self._names):
            raise ValueError(f"the subsets are of {counted(len(self._names), 'columns')}, but X has {columns}")

    def check(self, data: Dataset, fewest_rows: int) -> None:
        if isinstance(data.input_names, Coding):
            checks.count("the number of columns and levels in the subsets", len(self._tree.columns), 0, MOST_COLUMNS)
        else:
            self._require_columns(data.X.shape[1])
        require_usable_spread("y", data.y)
        require_usable_spread("a column of X", data.X)
        size = max(map(len, self._tree.models))
        if fewest_rows < size + self.intercept:
            raise ValueError(
                f"too few points for {counted(size, 'columns')}: the model needs {size + self.intercept}, but a "
                f"training set has only {fewest_rows}; give a lower max_size"
            )

    def _least_squares(self, data: Dataset) -> ColumnTree:
        return self._tree

    @scores_predictions
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return self._tree.score(data, splits, loss, n_jobs)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        values, status = self.score(data, splits, loss, keys, n_jobs)
        return values[:, models], status[:, models]

    def _is_worth_racing(self, data: Dataset) -> bool:
        """One pass gives all the scores, unless a subclass fits the models itself."""
        return overrides(self, "fit")

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> SubsetFit:
        positions = self._inputs_of(self._models[model])
        columns = tuple(self._names[column] for column in self._models[model])
        solution = solve(data.X[:, positions], data.y[:, None], 0.0, self.intercept)
        return SubsetFit(None, 0.0, solution, data.X.shape[1], data.input_names, columns, positions)

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> Floats:
        return self._tree.predict(model, data, splits)


def _listed(name: str, items: Any, example: str, most: int) -> tuple[Any, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"{name} must be a list such as {example}, not {items!r}")
    listed = tuple(itertools.islice(items, most + 1))
    if len(listed) > most:
        raise ValueError(f"{name} is longer than the limit of {most:,}")
    return listed
