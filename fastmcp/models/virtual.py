"""Leave-one-out predictions from one training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.dataset import read_inputs, read_known_targets, read_new_inputs
from fastmcp.data.pairing import paired
from fastmcp.models.least_squares import left_out_outputs
from fastmcp.models.virtual_svc import svc_left_out


def virtual_loo(model: Any, X: Any, y: Any) -> NDArray[Any]:
    """What `model` would predict for each of its training rows X and y, had it been fitted without that row.

    Exact for polynomials, the models of Linear, Spline and RBF (whose knots and centres stay in place), and
    scikit-learn's LinearRegression and Ridge. Approximate for the networks of `train_mlp` and MLP, by the leverages of
    their Jacobian, and for scikit-learn's SVC, by the span of the support vectors. Any other model may have a method
    `leave_one_out(X, y)` that gives the result.

    Parameters
    ----------
    model
        A fitted model.
    X, y
        The data that it was fitted to.

    Returns
    -------
    ndarray
        Shaped like `model.predict(X)`. Where the other rows do not determine an exact prediction it is NaN, or None for
        a class.

    References
    ----------
    Vapnik and Chapelle (2000), Bounds on error expectation for support vector machines, Neural Computation 12,
    2013-2036.

    Examples
    --------
    >>> import fastmcp as fm
    >>> x, y = [0, 1, 2], [0, 1, 4]
    >>> fm.virtual_loo(fm.polyfit(x, y, degree=1), x, y)
    array([-2.,  2.,  2.])
    """
    if hasattr(model, "leave_one_out"):
        return np.asarray(model.leave_one_out(X, y))
    X, y = paired(X=X, y=y)
    kind = type(model).__name__ if type(model).__module__.startswith("sklearn.") else None
    if kind in ("LinearRegression", "Ridge"):
        return _sklearn_linear(model, X, y)
    if kind == "SVC":
        checks.optional_module("sklearn.utils.validation", "sklearn").check_is_fitted(model)
        inputs = read_new_inputs(X, model.shape_fit_[1], tuple(getattr(model, "feature_names_in_", ())))
        classes = read_known_targets(y, len(inputs), model.classes_)
        labels: NDArray[Any] = model.classes_[svc_left_out(model, inputs, classes)]
        return labels
    raise ValueError(
        f"there is no virtual leave-one-out for a {type(model).__name__}; it takes a fitted polynomial, spline, "
        "linear model, RBF network, network, LinearRegression, Ridge or SVC. For others, use cv=LeaveOneOut()"
    )


def _sklearn_linear(model: Any, X: Any, y: Any) -> Floats:
    fitted = model.predict(X)
    if model.positive or not model.fit_intercept:
        raise ValueError("virtual leave-one-out needs fit_intercept=True and positive=False")
    inputs = read_inputs(X)
    ridge = float(np.ravel(getattr(model, "alpha", 0.0))[0])
    targets = read_known_targets(y, len(inputs), None)[:, None]
    return left_out_outputs(inputs, targets, ridge, fitted.reshape(-1, 1)).reshape(fitted.shape)
