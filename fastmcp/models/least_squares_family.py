"""The scoring that the families of least-squares models share."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.pieces import run_pieces
from fastmcp._core.seeds import Keys
from fastmcp._core.wording import counted
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.models.family import (
    Family,
    Status,
    Statuses,
    bypasses_fit,
    require_few_classes,
    scores_predictions,
)
from fastmcp.models.least_squares import JOB, SECONDS_A_STEP
from fastmcp.models.units import require_usable_spread


class LeastSquaresFamily(Family):
    """Models whose label is their number of terms, and whose kernel predicts the test rows of many splits."""

    ridge: float

    @abstractmethod
    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        """Fill `out`, (splits, models, test rows), and `ranks`, (splits, models)."""

    @abstractmethod
    def _steps_a_row(self, data: Dataset) -> int:
        """Roughly how many operations all the models spend on one row."""

    @property
    def _most_terms(self) -> int:
        return cast(int, self.labels[-1])

    def _predictions(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints) -> tuple[Floats, Ints]:
        out, ranks = np.empty((len(keys), len(counts), splits.test.shape[1])), np.empty((len(keys), len(counts)), int)
        self._predict(data, splits, keys, counts, out, ranks)
        return out, ranks

    def _seconds_a_split(self, data: Dataset, splits: Splits) -> float:
        terms = self._most_terms
        rows = splits.train.shape[1] + terms + splits.test.shape[1]
        return float(SECONDS_A_STEP * rows * (self._steps_a_row(data) + 2 * (terms + 8) * _outputs(data)))

    def check(self, data: Dataset, fewest_rows: int) -> None:
        require_few_classes(data)
        if data.classes is None:
            require_usable_spread("y", data.y)

    def _require_rows(self, needed: int, fewest_rows: int) -> None:
        if fewest_rows < needed:
            raise ValueError(
                f"too few points for {counted(self._most_terms, self.complexity)}: "
                f"the model needs {needed}, but a training set has only {fewest_rows}"
            )

    @scores_predictions
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return self._score_counts(np.array(self.labels), data, splits, loss, keys, n_jobs)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        if loss.needs_model:
            return super().score_some(models, data, splits, loss, keys, n_jobs)
        return self._score_counts(np.array(self.labels)[models], data, splits, loss, keys, n_jobs)

    def _score_counts(
        self, counts: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        values, status = np.empty((len(keys), len(counts))), np.empty((len(keys), len(counts)), np.uint8)

        def work(piece: slice) -> None:
            predictions, ranks = self._predictions(data, splits.take(piece), keys[piece], counts)
            finite = np.isfinite(predictions).all(axis=2)
            predictions[~finite] = 0.0
            values[piece] = np.where(finite, loss.on_splits(data, splits.take(piece), predictions), np.nan)
            # Beside its terms, a model has the constant.
            status[piece] = np.where(ranks > counts, Status.OK, Status.RANK_DEFICIENT)

        terms, tested = int(counts[-1]), splits.test.shape[1]
        work_space = 8 * (splits.train.shape[1] + terms + tested) * (1 + terms + 2 * _outputs(data))
        threads = memory.threads_that_fit(JOB, work_space + 32 * len(counts) * tested, loss.threads(n_jobs))
        run_pieces(work, len(keys), self._seconds_a_split(data, splits), threads, most=splits.at_once)
        return values, status

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        return data.decoded(self._predictions(data, splits, keys, np.array([self.labels[model]]))[0][:, 0])


def _outputs(data: Dataset) -> int:
    return 1 if data.classes is None else len(data.classes)
