"""How far predictions are from the truth."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import norm
from fastmcp.data.dataset import Dataset, Splits, class_indices
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION

PREDICT, PROBABILITIES, DECISIONS = "predict", "predict_proba", "decision_function"
_ROUNDING = 64 * 2.0**-52  # of a typical |y|


class LacksResponse(ValueError):
    """A model does not give what the loss needs."""


@dataclass(frozen=True)
class Loss:
    """The loss that a family's `score` applies: by `on_splits` to predictions, or by `of_model` to a fitted model.

    A built-in `function` works along the last axis, on class indices. A user's gets one split's labels. If `methods`
    asks for more than predictions, a built-in one gets a split's (rows,) indices and (rows, classes).

    Attributes
    ----------
    needs_model
        Whether predictions are not enough, so that it takes `of_model`.
    """

    name: str
    function: Callable[..., Any]
    task: str | None = None
    usual_task: str | None = None  # of a user's function, where nothing else settles it
    methods: tuple[str, ...] = (PREDICT,)  # the first of these that a fitted model has feeds the function
    higher_is_better: bool = False
    needs_every_class: bool = False  # in each test set

    @property
    def built_in(self) -> bool:
        return self.task is not None

    @property
    def needs_model(self) -> bool:
        """Whether predictions are not enough, so that it takes `of_model` and not `on_splits`."""
        return self.methods != (PREDICT,)

    def for_splits(self, data: Dataset, splits: Splits) -> "Loss":
        """The loss to use on a whole design, some of whose test sets may lack a class."""
        if not self.needs_every_class or data.classes is None:
            return self
        if self.function is _auc and len(data.classes) == 2 and DECISIONS not in self.methods:
            # Decision values rank the rows as probabilities do, but are never rounded to a tie at 0 or 1.
            return replace(self, methods=(DECISIONS, PROBABILITIES)).for_splits(data, splits)
        tested = (data.y[test].astype(np.intp) for _, test in splits.pairs())
        counts = np.array([np.bincount(classes, minlength=len(data.classes)) for classes in tested])
        if counts.all():
            return self
        totals = counts.sum(axis=0)
        if self.function is _balanced_error and totals.all():
            return replace(self, function=partial(_weighted_errors, len(counts) / (len(totals) * totals)))
        split, absent = np.argwhere(counts == 0)[0] if totals.all() else (0, totals.argmin())
        self._report_misfit(
            f"the loss {self.name} needs every class, but the test rows of split {split} lack "
            f"{data.classes.tolist()[absent]!r}; use stratified folds such as KFold"
            + (", or loss='balanced-error'" if totals.all() else "")
        )
        return self

    def _report_misfit(self, message: str) -> None:
        """Report that the loss does not suit the splits."""
        raise ValueError(message)

    def threads(self, n_jobs: int | None) -> int | None:
        """The `n_jobs` to score with. A user's function holds the GIL, so it gets one thread."""
        return n_jobs if self.built_in else 1

    def on_splits(self, data: Dataset, splits: Splits, predictions: Floats) -> Floats:
        """The losses, (splits, models), of predictions shaped (splits, models, padded test rows)."""
        if self.needs_model:
            raise LacksResponse(f"the loss {self.name} needs more than predictions: give `of_model` each fitted model")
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

    def of_model(self, model: Any, test: Dataset) -> float:
        """The loss of a fitted model on the rows of `test`."""
        return self.of_response(test, self.response(model, test))

    def response(self, model: Any, test: Dataset) -> Floats:
        """What the loss needs of a model: predictions in the form of `test.y`, or a score for each row and class."""
        if test.classes is None:
            values = test.encoded(model.predict(test.X))
            if self.methods == (PROBABILITIES,) and ((values < 0) | (values > 1)).any():
                raise LacksResponse(f"the loss {self.name} needs probabilities, which a regression does not give")
            return values
        method = next((method for method in self.methods if hasattr(model, method)), None)
        if method is None:
            raise LacksResponse(
                f"the loss {self.name} needs {' or '.join(self.methods)}, which the fitted {type(model).__name__} "
                "lacks. The built-in families and most of scikit-learn's classifiers give probabilities"
            )
        answer = getattr(model, method)(test.X)
        if method == PREDICT:
            return test.encoded(answer)
        return _by_class(method, np.asarray(answer, np.float64), getattr(model, "classes_", test.classes), test)

    def of_response(self, test: Dataset, response: Floats) -> float:
        """The loss on the rows of `test`, from what `response` gave."""
        if not self.built_in:
            return self._one_number(test.decoded(test.y), test.decoded(response))
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.function(test.y, response))

    def _one_number(self, truth: Any, predicted: Any, **options: Any) -> float:
        check_stop()
        # The function gets copies, since it may work in place, and the next model is scored on the same truth.
        return self._number(self.function(truth.copy(), predicted.copy(), **options))

    def _number(self, value: Any) -> float:
        if isinstance(value, float):  # a cheap loss would feel the checks below
            return float(value)
        if not np.ndim(value):
            with contextlib.suppress(TypeError, ValueError):
                return float(value)
        raise ValueError(f"the loss {self.name} must return one number, not {value!r}")


def without_rounding(predictions: Floats, train: Dataset, test: Dataset) -> Floats:
    """Replace predictions by the truth where a model is right to rounding on every test row, so exact models tie."""
    if test.classes is not None:
        return predictions
    sizes = np.abs(train.y)
    worst = np.abs(predictions - test.y).max(axis=-1, keepdims=True)
    if worst.min() > _ROUNDING * sizes.max():  # as is usual, and it spares the median
        return predictions
    return np.where(worst <= _ROUNDING * np.median(sizes), test.y, predictions)


def _by_class(method: str, answer: Floats, fitted_classes: Any, test: Dataset) -> Floats:
    """A model's scores with a column for each class of the data. A class that training lacked has probability 0."""
    assert test.classes is not None
    if method == DECISIONS and answer.ndim == 1:  # of the second class against the first
        answer = np.column_stack([-answer, answer])
    shape = len(test.y), len(fitted_classes if method == PROBABILITIES else test.classes)
    if answer.shape != shape:
        raise LacksResponse(f"{method} must give a value for each row and class, {shape}, but gave {answer.shape}")
    table = np.zeros((len(test.y), len(test.classes)))
    table[:, class_indices("classes_", np.asarray(fitted_classes), test.classes).astype(np.intp)] = answer
    return table


def _rmse(truth: Floats, predicted: Floats) -> Any:
    return norm(predicted - truth)[..., 0] / np.sqrt(truth.shape[-1])


def _mse(truth: Floats, predicted: Floats) -> Any:
    means = np.square(predicted - truth).mean(axis=-1)
    if means.min(initial=1.0) < 1e-300 and 0 < np.abs(truth).max() < 1e-140:
        raise ValueError("the squared errors of so small a y underflow a float64; rescale y, or use loss='rmse'")
    return means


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


def _weighted_errors(weights: Floats, truth: Floats, predicted: Floats) -> Any:
    """The errors, weighted by class so that their mean over the splits is the balanced error of all test rows."""
    return (weights[truth.astype(np.intp)] * (predicted != truth)).sum(axis=-1)


def _log_loss(truth: Floats, probabilities: Floats) -> Any:
    """The log loss, with scikit-learn's floor under the probabilities: a class that training lacked costs finitely."""
    return -np.log(np.maximum(probabilities[np.arange(len(truth)), truth.astype(np.intp)], 2.0**-52)).mean()


def _brier(truth: Floats, probabilities: Floats) -> Any:
    """The Brier score: summed over the classes or, as is usual for two, that of one class."""
    classes = probabilities.shape[1]
    total = np.square(probabilities - (truth[:, None] == np.arange(classes))).sum(axis=1).mean()
    return total / 2 if classes == 2 else total


def _auc(truth: Floats, scores: Floats) -> Any:
    """The area under the ROC curve of the second class or, of more than two, the mean of each against the rest."""
    if np.isnan(scores).any():
        return np.nan
    areas = []
    classes = scores.shape[1]
    for label in [1] if classes == 2 else range(classes):
        members, others = np.sort(scores[truth == label, label]), np.sort(scores[truth != label, label])
        beaten = np.searchsorted(others, members, "left") + np.searchsorted(others, members, "right")  # ties count half
        areas.append(beaten.mean() / (2 * len(others)))
    return np.mean(areas)


LOSSES = {
    loss.name: loss
    for loss in [
        Loss("rmse", _rmse, REGRESSION),
        Loss("mse", _mse, REGRESSION),
        Loss("mae", _mae, REGRESSION),
        Loss("error", _error, CLASSIFICATION),
        Loss("balanced-error", _balanced_error, CLASSIFICATION, needs_every_class=True),
        Loss("log-loss", _log_loss, CLASSIFICATION, methods=(PROBABILITIES,)),
        Loss("brier", _brier, CLASSIFICATION, methods=(PROBABILITIES,)),
        Loss("auc", _auc, CLASSIFICATION, methods=(PROBABILITIES,), higher_is_better=True, needs_every_class=True),
    ]
}
DEFAULT_LOSS = {REGRESSION: LOSSES["rmse"], CLASSIFICATION: LOSSES["error"]}
