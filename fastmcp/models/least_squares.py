"""One least-squares or ridge fit to given terms, and its outputs on rows that are left out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import stoppable
from fastmcp.data.dataset import Dataset
from fastmcp.kernels.models import least_squares
from fastmcp.models.calibration import calibration_folds
from fastmcp.models.units import binary_unit

MOST_TERMS = 5000
JOB = "a model with this many terms on these rows"
SECONDS_A_STEP = 2e-10
_NEARLY_ONE = 1 - 1e-3  # past this leverage, e / (1 - h) would lose over three digits


class Solution(NamedTuple):
    """The weights of one fit, with what leave-one-out and the information criteria need."""

    origin: Floats  # the first training row, from which the others are measured
    weights: Floats  # (1 + terms, outputs), for targets in `unit`
    unit: float  # a power of two near the targets' size, since y / x may be out of a float64's range
    leverages: Floats
    rank: int
    constant: bool

    def at(self, basis: Floats) -> Floats:
        outputs: Floats = (self.weights[0] + (basis - self.origin) @ self.weights[1:]) * self.unit
        return outputs


def solve(basis: Floats, targets: Floats, ridge: float, constant: bool = True) -> Solution:
    """Least squares, as a rule with a constant, plus `ridge` times the sum of the other squared weights."""
    if not constant:  # the kernel then fits through the first row, so a row of zeros goes first
        basis, targets = (np.pad(each, ((1, 0), (0, 0))) for each in (basis, targets))
    (rows, terms), outputs = basis.shape, targets.shape[1]
    require_room(rows, terms, outputs)
    unit = binary_unit(np.abs(targets).max())
    basis, targets = np.ascontiguousarray(basis), np.ascontiguousarray(targets / unit)
    weights, leverages = np.empty((1 + terms, outputs)), np.empty(rows)
    seconds = SECONDS_A_STEP * (rows + 2 * terms) * (terms + 8) * (terms + 8 + 2 * outputs)
    rank = stoppable(seconds, least_squares.fit, basis, targets, ridge, constant, weights, leverages)
    if not checks.all_finite(weights):
        raise ValueError("the fit overflows a float64: rescale X")
    return Solution(basis[0].copy(), weights, unit, leverages if constant else leverages[1:], rank, constant)


def require_room(rows: int, terms: int, outputs: int) -> None:
    """Raise unless memory holds one `solve`: its basis and targets, and the kernel's work space."""
    memory.require(JOB, 16 * (rows + terms) * (1 + terms + outputs))


def left_out_outputs(basis: Floats, targets: Floats, ridge: float, fitted: Floats, constant: bool = True) -> Floats:
    """Each row's outputs had it been left out: y - e / (1 - h), for residuals e and leverages h.

    The few rows with h near 1 are refitted. `fitted` are the model's own outputs, which show that these are its rows.
    """
    whole = solve(basis, targets, ridge, constant)
    outputs = whole.at(basis)
    if outputs.shape != fitted.shape or np.abs(outputs - fitted).max() > _allowance(targets):
        raise ValueError("X and y must be the rows that the model was fitted on, without weights")
    left_out: Floats = targets - (targets - outputs) / (1 - np.minimum(whole.leverages, _NEARLY_ONE))[:, None]
    for row in np.flatnonzero(whole.leverages > _NEARLY_ONE):
        others = np.arange(len(basis)) != row
        refit = solve(basis[others], targets[others], ridge, constant) if others.any() else None
        left_out[row] = refit.at(basis[row]) if refit and refit.rank == whole.rank else np.nan
    return left_out


def held_out(solution: Solution, basis: Floats, data: Dataset, ridge: float) -> tuple[Floats, Floats] | None:
    """What calibrates a classifier: the leave-one-out outputs, or NaN where the leverage is near 1, and the classes.

    The rows of a group would vouch for each other, so with groups the outputs are those of folds.
    """
    if data.classes is None:
        return None
    targets, free = targets_of(data.y, data.classes), 1 - solution.leverages
    if data.groups is not None and np.ptp(data.groups):
        folds, outputs = calibration_folds(data, 0), np.empty(targets.shape)
        for test in folds == np.unique(folds)[:, None]:
            outputs[test] = solve(basis[~test], targets[~test], ridge).at(basis[test])
        return outputs, data.y
    return targets - (targets - solution.at(basis)) / np.where(free > 1 - _NEARLY_ONE, free, np.nan)[:, None], data.y


def _allowance(targets: Floats) -> float:
    """How far two fits to the same rows may differ: loose enough for scikit-learn's iterative solvers."""
    return float(1e-2 * np.ptp(targets) + 1e-9 * np.abs(targets).max())


def targets_of(y: Floats, classes: NDArray[Any] | None) -> Floats:
    """(rows, outputs): y itself, or an indicator for each class."""
    return np.array(y[:, None] if classes is None else y[:, None] == np.arange(len(classes)), np.float64)
