"""How far predictions are from the truth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION


@dataclass(frozen=True)
class Loss:
    """A built-in `function` works along the last axis, on class indices. A user's gets one split's labels."""

    name: str
    function: Callable[[Any, Any], Any]
    task: str | None = None

    @property
    def built_in(self) -> bool:
        return self.task is not None

    def threads(self, n_jobs: int | None) -> int | None:
        """A user's function holds the GIL, so threads would only get in each other's way."""
        return n_jobs if self.built_in else 1

    def on_splits(self, data: Dataset, splits: Splits, predictions: Floats) -> Floats:
        """From (splits, models, padded test rows) to (splits, models)."""
        losses = np.empty(predictions.shape[:2])
        for size in np.unique(splits.test_sizes):
            alike = splits.test_sizes == size
            truth, predicted = data.y[splits.test[alike, None, :size]], predictions[alike, :, :size]
            if self.built_in:
                with np.errstate(over="ignore", invalid="ignore"):  # such a fit is reported as failed
                    losses[alike] = self.function(truth, predicted)
            else:
                splits_alike = zip(data.decoded(truth[:, 0]), data.decoded(predicted), strict=True)
                losses[alike] = [[self._one_number(y, each) for each in by_model] for y, by_model in splits_alike]
        return losses

    def _one_number(self, truth: Any, predicted: Any) -> float:
        value = self.function(truth, predicted)
        if np.ndim(value) or value is None:
            raise ValueError(f"the loss {self.name} must return one number, not {value!r}")
        return float(value)


def _rmse(truth: Floats, predicted: Floats) -> Any:
    return norm(predicted - truth)[..., 0] / np.sqrt(truth.shape[-1])


def _mse(truth: Floats, predicted: Floats) -> Any:
    return np.square(predicted - truth).mean(axis=-1)


def _mae(truth: Floats, predicted: Floats) -> Any:
    return np.abs(predicted - truth).mean(axis=-1)


def _error(truth: Floats, predicted: Floats) -> Any:
    return np.not_equal(predicted, truth).mean(axis=-1)


def _balanced_error(truth: Floats, predicted: Floats) -> Any:
    """The mean error rate of the classes that the test rows hold."""
    total, present = np.zeros(predicted.shape[:-1]), np.zeros(truth.shape[:-1])
    for label in np.unique(truth):
        members = np.count_nonzero(truth == label, axis=-1)
        total += np.count_nonzero((truth == label) & (predicted != label), axis=-1) / np.maximum(members, 1)
        present += members > 0
    return total / present


LOSSES = {
    loss.name: loss
    for loss in [
        Loss("rmse", _rmse, REGRESSION),
        Loss("mse", _mse, REGRESSION),
        Loss("mae", _mae, REGRESSION),
        Loss("error", _error, CLASSIFICATION),
        Loss("balanced-error", _balanced_error, CLASSIFICATION),
    ]
}
DEFAULT_LOSS = {REGRESSION: LOSSES["rmse"], CLASSIFICATION: LOSSES["error"]}


def read_loss(loss: str | Callable[[Any, Any], float]) -> Loss:
    if callable(loss):
        return Loss(getattr(loss, "__name__", "loss"), loss)
    return checks.lookup("loss", loss, LOSSES)
