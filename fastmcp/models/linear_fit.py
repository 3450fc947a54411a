"""A fitted model that is linear in its weights. Splines, RBF networks and subsets extend it with their own terms."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp._core.results import Report, Result, Table
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import read_known_targets, read_new_inputs
from fastmcp.data.pairing import paired
from fastmcp.models.calibration import calibrate, calibrated
from fastmcp.models.family import (
    Status,
    WithClasses,
    available_if,
)
from fastmcp.models.least_squares import Solution, left_out_outputs, targets_of
from fastmcp.models.units import warning_of_lost_coefficients


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Result, WithClasses):
    """A constant plus a weighted sum of the first inputs. Classes have one such sum each, and the largest wins.

    Attributes
    ----------
    classes
        The classes, in the order of the outputs, or None for a regression.
    ridge
        The penalty on the squared weights.
    """

    classes: NDArray[Any] | None
    ridge: float
    _solution: Solution
    _inputs: int
    _input_names: tuple[Hashable, ...] | None
    _held_out: tuple[Floats, Floats] | None = field(default=None, kw_only=True)  # what calibrates a classifier

    @property
    def coefficients(self) -> Floats:
        """The constant and then the weights: (1 + terms,), or (1 + terms, classes)."""
        origin, weights, unit, *_ = self._solution
        coefficients = np.vstack([weights[0] - origin @ weights[1:], weights[1:]])
        with warning_of_lost_coefficients():
            coefficients *= unit
        return coefficients[:, 0] if self.classes is None else coefficients

    @property
    def _status(self) -> Status:
        terms = len(self._solution.origin) + self._solution.constant
        return Status.OK if self._solution.rank == terms else Status.RANK_DEFICIENT

    @property
    def _fitted_df(self) -> float:
        """The number of coefficients that an information criterion charges for: the trace of the hat matrix."""
        return float(self._solution.leverages.sum()) if self.ridge else self._solution.rank

    @available_if(lambda self: self.classes is not None)
    def decision_function(self, X: Any) -> Floats:
        """The fitted indicator of each class.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (rows, classes). For two classes it is (rows,): the second less the first.
        """
        outputs = self._solution.at(self._basis(X))
        return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs

    @available_if(lambda self: self.classes is not None)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: the outputs, calibrated on their leave-one-out values.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (rows, classes), in the order of `classes`.
        """
        return calibrated(self._solution.at(self._basis(X)), self._calibration)

    @cached_property
    def _calibration(self) -> Floats:
        assert self._held_out
        return calibrate(*self._held_out)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a value or a class for each row.

        Parameters
        ----------
        X
            The inputs, with the columns that the model was fitted to.

        Returns
        -------
        ndarray
            Shaped (rows,).
        """
        return self._answers(self._solution.at(self._basis(X)))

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
        basis = self._basis(X)
        targets = targets_of(read_known_targets(y, len(basis), self.classes), self.classes)
        outputs = left_out_outputs(basis, targets, self.ridge, self._solution.at(basis), self._solution.constant)
        answers, unknown = self._answers(outputs), np.isnan(outputs[:, 0])
        return answers if self.classes is None or not unknown.any() else np.where(unknown, np.array(None), answers)

    def _basis(self, X: Any) -> Floats:
        return read_new_inputs(X, self._inputs, self._input_names)[:, : len(self._solution.origin)]

    def _answers(self, outputs: Floats) -> NDArray[Any]:
        return outputs[:, 0] if self.classes is None else self.classes[outputs.argmax(axis=1)]

    def _terms(self) -> list[Hashable]:
        return list(self._input_names or (f"x{i}" for i in range(self._inputs)))[: len(self._solution.origin)]

    def _table(self) -> Table:
        names = ["coefficient"] if self.classes is None else [f"class {label}" for label in self.classes]
        columns = self.coefficients.reshape(-1, len(names)).T
        return {"term": ["constant", *self._terms()], **dict(zip(names, columns, strict=True))}

    def _report(self) -> Report:
        return [f"Linear model with ridge {self.ridge:g}" if self.ridge else "Linear model", self._table()]
