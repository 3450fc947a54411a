"""Trained networks with one tanh hidden layer."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import seeds
from fastmcp._core.checks import Floats
from fastmcp._core.results import Report, Result, Table
from fastmcp._core.threads import cached_property
from fastmcp._core.wording import counted
from fastmcp.data.dataset import Dataset, Splits, read_known_targets, read_new_inputs
from fastmcp.data.pairing import paired
from fastmcp.kernels.models import network_training
from fastmcp.models.calibration import calibrate, calibrated, calibration_folds, probabilities
from fastmcp.models.family import WithClasses, available_if
from fastmcp.models.least_squares import targets_of
from fastmcp.models.network_trainer import Trainer, Training, answers, apply, threshold
from fastmcp.models.virtual_network import left_out_outputs


def _by_class(outputs: Floats, output: str) -> Floats:
    """An output for every class. A network for two classes has only that of the second."""
    if outputs.shape[-1] > 1:
        return outputs
    return np.concatenate([1 - outputs if output == "linear" else np.zeros_like(outputs), outputs], axis=-1)


def _decisions(outputs: Floats, output: str) -> Floats:
    return outputs if outputs.shape[-1] > 1 else outputs[..., 0] - threshold(output)


def _softmax(outputs: Floats) -> Floats:
    log_odds = _by_class(outputs, "softmax")
    return probabilities(log_odds, log_odds)


@dataclass(frozen=True, eq=False)
class KnownOutputs:
    """What a loss gets in place of a softmax network whose outputs on the test rows are already computed."""

    outputs: Floats

    def predict_proba(self, X: Any) -> Floats:
        return _softmax(self.outputs)

    def decision_function(self, X: Any) -> Floats:
        return _decisions(self.outputs, "softmax")


@dataclass(frozen=True, eq=False)
class Calibration:
    """The calibration that all restarts share. It trains networks, so it waits until probabilities are asked for."""

    data: Dataset
    hidden: int
    training: Training
    key: int

    @classmethod
    def of(cls, data: Dataset, hidden: int, training: Training, key: int) -> "Calibration":
        """Copies X, which the user may change later. The key's child 0 is free, since starts use the child `hidden`."""
        return cls(replace(data, X=data.X.copy()), hidden, training, seeds.child(key, 0))

    @cached_property
    def weights(self) -> Floats:
        """The weights of the calibration, fitted to the outputs on the test rows of every fold."""
        fold_of_row = calibration_folds(self.data, self.key)
        folds = np.unique(fold_of_row)
        pairs = [(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)) for fold in folds]
        trainer, tests = Trainer(self.data, Splits.of_pairs(pairs), self.training), [test for _, test in pairs]
        keys = seeds.child(self.key, folds.astype(np.uint64))
        weights, outcomes = trainer.train(self.hidden, folds, keys, np.full(len(folds), self.training.decay))
        outputs = _by_class(trainer.test(self.hidden, folds, weights), self.training.output)
        outputs[np.isnan(outcomes[:, network_training.LOSS])] = np.nan
        held_out = np.vstack([each[: len(own)] for each, own in zip(outputs, tests, strict=True)])
        return calibrate(held_out, self.data.y[np.concatenate(tests)], self.training.output)


@dataclass(frozen=True, eq=False, repr=False)
class Networks(Result, WithClasses):
    """Trained networks, one for each restart. `best()` is a single one, and its results lack that axis.

    Attributes
    ----------
    hidden
        The number of hidden units.
    classes
        The classes, in the order of the outputs, or None for a regression.
    loss
        Each restart's loss on the training rows: the mean squared error in y's units, or the mean cross-entropy.
    iterations
        The number of gradients that each restart evaluated.
    """

    hidden: int
    classes: NDArray[Any] | None
    loss: Any
    iterations: Any
    _standard_loss: Floats  # (restarts,): `loss` itself may overflow or underflow
    _weights: Floats  # (restarts, parameters), as in kernels/models/network.py
    _units: tuple[Floats, Floats]
    _training: Training
    _input_names: tuple[Hashable, ...] | None
    _calibration: Calibration | None  # None for a plain softmax, and for regression

    @property
    def diverged(self) -> Any:
        """Which restarts diverged. Their loss and their outputs are NaN."""
        return np.isnan(self.loss)

    def best(self) -> "Networks":
        """The restart with the lowest training loss.

        Returns
        -------
        Networks
            That one network. Its results lack the axis of restarts.
        """
        if np.all(self.diverged):
            raise ArithmeticError(f"every restart with {counted(self.hidden, 'hidden units')} diverged")
        return self._restart(int(np.nanargmin(self._standard_loss)))

    def _restart(self, at: int) -> "Networks":
        loss, iterations = np.ravel(self.loss)[at], np.ravel(self.iterations)[at]
        return replace(
            self,
            loss=loss,
            iterations=iterations,
            _standard_loss=self._standard_loss[[at]],
            _weights=self._weights[[at]],
        )

    def outputs(self, X: Any) -> Floats:
        """The linear outputs, or the log odds.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (restarts, rows, outputs). Two classes have one output, for the second class.
        """
        inputs = read_new_inputs(X, self._units[0].shape[2], self._input_names)
        rows, splits = np.arange(len(inputs), dtype=np.uint32)[None], np.zeros(len(self._weights), np.int64)
        outputs = apply(inputs, rows, self._units, splits, self.hidden, self._weights)
        outputs[np.ravel(self.diverged)] = np.nan
        return outputs.reshape(np.shape(self.loss) + outputs.shape[1:])

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict values in y's units, or classes.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (restarts, rows). A diverged restart gives NaN, or None.
        """
        return self._answers(self.outputs(X))

    @available_if(lambda self: self.classes is not None)
    def decision_function(self, X: Any) -> Floats:
        """The output for each class.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (restarts, rows, classes). For two classes it is (restarts, rows), and above 0 for the second.
        """
        return _decisions(self.outputs(X), self._training.output)

    @available_if(lambda self: self.classes is not None)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. Linear and tuned networks are calibrated first.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (restarts, rows, classes), in the order of `classes`.
        """
        if self._calibration is None:
            return _softmax(self.outputs(X))
        output = self._training.output
        return calibrated(_by_class(self.outputs(X), output), self._calibration.weights, output)

    def leave_one_out(self, X: Any, y: Any) -> NDArray[Any]:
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
        X, y = paired(X=X, y=y)
        input_units, target_units = self._units
        inputs = read_new_inputs(X, input_units.shape[2], self._input_names)
        indicated = self.classes if target_units.shape[2] > 1 else None  # two classes have one output
        targets = targets_of(read_known_targets(y, len(inputs), self.classes), indicated)
        weights = np.where(np.reshape(self.diverged, (-1, 1)), np.nan, self._weights)
        outputs = left_out_outputs(weights, self.hidden, self._training, self._units, inputs, targets)
        return self._answers(outputs.reshape(np.shape(self.loss) + targets.shape))

    def _answers(self, outputs: Floats) -> NDArray[Any]:
        values = answers(outputs, self.classes is not None, self._training.output)
        if self.classes is None:
            return values
        labels = self.classes[values.astype(np.intp)]
        return np.where(self.diverged[..., None], np.array(None), labels) if np.any(self.diverged) else labels

    def _table(self) -> Table:
        columns = {name: np.ravel(getattr(self, name)) for name in ("loss", "iterations", "diverged")}
        return {"restart": np.arange(len(self._weights))} | columns

    def _report(self) -> Report:
        decay = f", decay {self._training.decay:g}" if self._training.decay else ""
        noun, units = "Network" if len(self._weights) == 1 else "Networks", counted(self.hidden, "tanh units")
        return [f"{noun} with {units}{decay} and {self._training.output} output", self._table()]
