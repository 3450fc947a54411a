"""Leave-one-out predictions from one training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.dataset import class_indices, read_inputs, read_new_inputs, read_targets
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION
from fastmcp.models.linear import LinearFit, solve, targets_of
from fastmcp.models.mlp import Networks
from fastmcp.models.polynomial import PolynomialFit
from fastmcp.models.virtual_network import network_left_out
from fastmcp.models.virtual_svc import svc_left_out

_NEARLY_ONE = 1 - 1e-3  # past this leverage, e / (1 - h) would lose over three digits
_OTHER_DATA = "X and y must be the rows that the model was fitted on, without weights"


def virtual_loo(model: Any, X: Any, y: Any) -> NDArray[Any]:
    """What `model` would predict for each of its training rows X and y, had it been fitted without that row.

    Exact for `polyfit`, the models of Linear and RBF (whose centres stay in place), and scikit-learn's
    LinearRegression and Ridge. Approximate for the networks of `train_mlp` and MLP, by the leverages of their
    Jacobian, and for scikit-learn's SVC, by the span of the support vectors.

    The result is shaped like `model.predict(X)`. Where the other rows do not determine an exact prediction it
    is NaN, or None for a class.

    >>> import fastmcp as fm
    >>> x, y = [0, 1, 2], [0, 1, 4]
    >>> fm.virtual_loo(fm.polyfit(x, y, degree=1), x, y)
    array([-2.,  2.,  2.])
    """
    if isinstance(model, PolynomialFit):
        return _polynomial(model, X, y)
    if isinstance(model, LinearFit):
        basis = model._basis(X)
        targets = targets_of(_read_y(y, len(basis), model.classes), model.classes)
        outputs = _least_squares(basis, targets, model.ridge, model._solution.at(basis))
        answers, unknown = model._answers(outputs), np.isnan(outputs[:, 0])
        return answers if model.classes is None or not unknown.any() else np.where(unknown, np.array(None), answers)
    if isinstance(model, Networks):
        return network_left_out(model, X, _read_y(y, len(read_inputs(X)), model.classes))
    kind = type(model).__name__ if type(model).__module__.startswith("sklearn.") else None
    if kind in ("LinearRegression", "Ridge"):
        return _sklearn_linear(model, X, y)
    if kind == "SVC":
        checks.optional_module("sklearn.utils.validation", "sklearn").check_is_fitted(model)
        inputs = read_new_inputs(X, model.shape_fit_[1], tuple(getattr(model, "feature_names_in_", ())))
        classes = _read_y(y, len(inputs), model.classes_)
        labels: NDArray[Any] = model.classes_[svc_left_out(model, inputs, classes)]
        return labels
    raise ValueError(
        f"there is no virtual leave-one-out for a {type(model).__name__}; it takes a fitted polynomial, linear "
        "model, RBF network, network, LinearRegression, Ridge or SVC. For others, use cv=LeaveOneOut()"
    )


def _read_y(y: Any, rows: int, classes: NDArray[Any] | None) -> Floats:
    values, found = read_targets(y, rows, REGRESSION if classes is None else CLASSIFICATION)
    return values if found is None or classes is None else class_indices("y", found, classes)[values.astype(np.intp)]


def _polynomial(fit: PolynomialFit, X: Any, y: Any) -> Floats:
    shape = fit.residuals.shape
    for name, given, own in ("X", X, fit._x), ("y", y, fit._y):
        values = checks.finite_floats(name, given)
        values = values[:, 0] if values.shape == (*shape, 1) else values
        if values.shape[-1:] != shape[-1:] or (values != own.reshape(shape)).any():
            raise ValueError(f"{name} must be what the polynomial was fitted on")
    return fit._y.reshape(shape) - fit.loo_residuals


def _sklearn_linear(model: Any, X: Any, y: Any) -> Floats:
    fitted = model.predict(X)
    if model.positive or not model.fit_intercept:
        raise ValueError("virtual leave-one-out needs fit_intercept=True and positive=False")
    inputs, ridge = read_inputs(X), float(np.ravel(getattr(model, "alpha", 0.0))[0])
    targets = _read_y(y, len(inputs), None)[:, None]
    return _least_squares(inputs, targets, ridge, fitted.reshape(-1, 1)).reshape(fitted.shape)


def _least_squares(basis: Floats, targets: Floats, ridge: float, fitted: Floats) -> Floats:
    """y - e / (1 - h) for residuals e and leverages h. The few rows with h near 1 are refitted."""
    whole = solve(basis, targets, ridge)
    outputs = whole.at(basis)
    if outputs.shape != fitted.shape or np.abs(outputs - fitted).max() > _allowance(targets):
        raise ValueError(_OTHER_DATA)
    left_out: Floats = targets - (targets - outputs) / (1 - np.minimum(whole.leverages, _NEARLY_ONE))[:, None]
    for row in np.flatnonzero(whole.leverages > _NEARLY_ONE):
        others = np.arange(len(basis)) != row
        refit = solve(basis[others], targets[others], ridge) if others.any() else None
        left_out[row] = refit.at(basis[row]) if refit and refit.rank == whole.rank else np.nan
    return left_out


def _allowance(targets: Floats) -> float:
    """How far two fits to the same rows may differ: loose enough for scikit-learn's iterative solvers."""
    return float(1e-2 * np.ptp(targets) + 1e-9 * np.abs(targets).max())
