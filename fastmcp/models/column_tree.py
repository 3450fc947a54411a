"""Least squares on subsets of the columns, which share the work on the columns that they begin with."""

from dataclasses import dataclass

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.pieces import run_pieces
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.kernels.models import left_out, polynomial, subsets
from fastmcp.kernels.simd import lanes
from fastmcp.models.family import LeftOut, Statuses
from fastmcp.models.units import binary_unit

_JOB = "fitting these subsets of the columns"
_MOST_VECTORS = 2**20  # in the work space of leave-one-out
_PREDICTIONS_AT_ONCE = 2**20


def _can_be_squared(unit: float) -> bool:
    return 1e-140 < unit < 1e140


@dataclass(frozen=True)
class ColumnTree:
    """The tree of kernels/models/subsets.py, and the calls of the kernels that walk it."""

    models: tuple[tuple[int, ...], ...]  # the columns of X in each, ascending
    constant: bool

    @cached_property
    def columns(self) -> list[int]:
        """The columns that any model uses."""
        return sorted({column for model in self.models for column in model})

    @cached_property
    def steps(self) -> Ints:
        """A row for each node, depth first: its depth, its column of `_table`, its model or -1, and 1 if inner."""
        root = (0,) if self.constant else ()
        place = {column: at for at, column in enumerate(self.columns, len(root))}
        paths = {root + tuple(map(place.get, model)): at for at, model in enumerate(self.models)}
        inner = {path[:end] for path in paths for end in range(1, len(path))}
        ordered = sorted({*paths, *inner})
        return np.array([(len(path), path[-1], paths.get(path, -1), path in inner) for path in ordered])

    @property
    def coefficient_counts(self) -> Ints:
        return np.array([len(model) + self.constant for model in self.models])

    @property
    def _width(self) -> int:
        return self.constant + len(self.columns) + 1

    @cached_property
    def _depths(self) -> int:
        return int(self.steps[:, subsets.DEPTH].max()) + 1

    def seconds_a_split(self, rows: float) -> float:
        return 1e-10 * self._width * (rows * (self._width + 4) + 10 * len(self.steps))

    def _table(self, data: Dataset) -> tuple[Floats, Floats]:
        """The constant, the columns and y, each in a unit of its own: a power of two, so that no square overflows."""
        table, units = np.ones((len(data.y), self._width)), np.ones(self._width)
        for at, values in enumerate([*(data.X[:, column] for column in self.columns), data.y], self.constant):
            units[at] = binary_unit(max(values.max(), -values.min()))
            np.divide(values, units[at], out=table[:, at])
        return table, units

    def score(self, data: Dataset, splits: Splits, loss: Loss, n_jobs: int | None) -> tuple[Floats, Statuses]:
        """As `Family.score`."""
        table, units = self._table(data)
        values = np.empty((len(splits.test), len(self.models)))
        deficient = np.empty(values.shape, bool)
        seconds = self.seconds_a_split(splits.train.shape[1] + splits.test.shape[1])

        def by_triangles(piece: slice) -> None:
            squares = values[piece]
            arguments = table, *splits.take(piece), self.steps, self.constant, squares, deficient[piece]
            stoppable(max(len(squares), lanes.WIDTH) * seconds, subsets.cross_validate, *arguments)
            squares[squares < polynomial.ROUNDING**2] = 0.0  # so that exact models tie
            values[piece] = np.sqrt(squares) * units[-1] if loss.name == "rmse" else squares * units[-1] ** 2

        def by_predictions(piece: slice) -> None:
            some = splits.take(piece)
            predictions, deficient[piece] = self._predict(table, some)
            values[piece] = loss.on_splits(data, some, predictions * units[-1])

        threads = memory.threads_that_fit(_JOB, 16 * lanes.WIDTH * self._depths * self._width**2, loss.threads(n_jobs))
        if loss.built_in and (loss.name == "rmse" or (loss.name == "mse" and _can_be_squared(units[-1]))):
            run_pieces(by_triangles, len(values), seconds, threads, lanes.WIDTH, splits.at_once)
        else:
            cells = (len(self.models) + self._width) * (splits.test.shape[1] + self._width)
            memory.require(_JOB, 32 * cells)
            most = min(splits.at_once, _PREDICTIONS_AT_ONCE // cells)
            for_loss = 5e-9 * cells
            run_pieces(by_predictions, len(values), max(seconds + for_loss, 1e-3 / (most + 1)), threads, most=most)
        return values, deficient.view(np.uint8)  # True is 1, which is Status.RANK_DEFICIENT

    def predict(self, model: int, data: Dataset, splits: Splits) -> Floats:
        """As `Family.fit_and_predict`."""
        alone = ColumnTree((self.models[model],), self.constant)
        table, units = alone._table(data)
        predictions: Floats = alone._predict(table, splits)[0][:, 0] * units[-1]
        return predictions

    def _predict(self, table: Floats, splits: Splits) -> tuple[Floats, Flags]:
        """(splits, models, test rows), in the table's unit of y, and whether a column added nothing to a model."""
        weights = np.empty((len(splits.test), len(self.models), self._width - 1))
        deficient = np.empty(weights.shape[:2], bool)
        seconds = max(len(weights), lanes.WIDTH) * self.seconds_a_split(splits.train.shape[1])
        stoppable(seconds, subsets.fit_splits, table, *splits[:2], self.steps, self.constant, weights, deficient)
        # With a constant, the kernel measures the other columns from the first training row.
        origins = table[splits.train[:, :1]] * self.constant
        origins[:, :, 0] = 0.0
        tested = table[splits.test]
        predictions = weights @ (tested - origins)[:, :, :-1].transpose(0, 2, 1) + origins[:, :, -1:]
        truth = tested[:, None, :, -1]
        return np.where(np.abs(predictions - truth) < polynomial.ROUNDING, truth, predictions), deficient

    def leave_one_out(self, data: Dataset, sets: int, squared: bool, by_row: bool) -> LeftOut | None:
        """See `LeastSquares`."""
        rows = len(data.y) // sets
        table, units = self._table(data)
        if self._depths * self._width * rows > _MOST_VECTORS or not _can_be_squared(units[-1]):
            return None
        found = LeftOut.empty(sets, len(self.models), rows, by_row)
        arguments = table.reshape(sets, rows, -1), self.steps, self.constant, squared, *found
        stoppable(2e-9 * len(table) * len(self.steps), left_out.of_subsets, *arguments)
        found.losses[:] *= units[-1] ** 2 if squared else units[-1]
        return found
