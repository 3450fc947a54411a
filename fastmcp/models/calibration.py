"""Probabilities from the outputs of a classifier, fitted to its outputs on rows that were held out.

They are softmax(g(outputs)), with one increasing function g for all classes, so the predicted class is the likeliest.
For softmax outputs g is a multiple: temperature scaling. For linear ones, which fit class indicators by least squares,
it is a non-negative mixture of asinh(output / width). A narrow width is the logarithm with a floor, and takes the
outputs for probabilities already; a wide one is nearly a line, and gives Platt's logistic curve.
"""

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats, Ints
from fastmcp.data.dataset import Dataset

_FOLDS = 8  # as many networks as one pass of the kernel trains
_WIDTHS = np.array([1.0, 0.1, 0.01])
_LEAST_WEIGHT = 1e-3  # keeps g increasing where the outputs tell nothing


def calibration_folds(data: Dataset, key: int) -> Ints:
    """Each row's fold, stratified, and with groups kept whole. KFold would refuse a class with few rows."""
    units = np.arange(len(data.y)) if data.groups is None or not np.ptp(data.groups) else data.groups
    _, first_rows, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(key).random(len(first_rows)), data.y[first_rows]))
    return np.argsort(order)[unit_of_row] % _FOLDS


def _curves(outputs: Floats, output: str) -> Floats:
    """The functions that g mixes, along a new last axis."""
    return np.asarray(np.arcsinh(outputs[..., None] / _WIDTHS) if output == "linear" else outputs[..., None])


def calibrate(outputs: Floats, y: Floats, output: str = "linear") -> Floats:
    """The likeliest weights of g, from (rows, classes) outputs of models that were fitted without those rows."""
    from scipy import optimize

    known = np.isfinite(outputs).all(axis=1)
    curves, members = _curves(outputs[known], output), y[known, None] == np.arange(outputs.shape[1])
    # Platt's targets, by the rule of succession, keep the weights finite where the classes are separated.
    doubt = 1 / (members @ members.sum(axis=0) + 2)[:, None]
    observed = np.einsum("ik,ikw", np.where(members, 1 - doubt, doubt / (outputs.shape[1] - 1)), curves)

    def cross_entropy(weights: Floats) -> tuple[float, Floats]:
        log_odds = np.einsum("ikw,w", curves, weights)
        totals = np.logaddexp.reduce(log_odds, axis=1, keepdims=True)
        return totals.sum() - observed @ weights, np.einsum("ik,ikw", np.exp(log_odds - totals), curves) - observed

    start = np.eye(len(observed))[0]
    bounds = [(_LEAST_WEIGHT, None)] + [(0, None)] * (len(observed) - 1)
    return np.asarray(optimize.minimize(cross_entropy, start, jac=True, method="L-BFGS-B", bounds=bounds).x)


def calibrated(outputs: Floats, weights: Floats, output: str = "linear") -> Floats:
    """The probabilities, (..., classes), under the weights from `calibrate`."""
    return probabilities(np.einsum("...w,w", _curves(outputs, output), weights), outputs)


def probabilities(log_odds: Floats, outputs: Floats) -> Floats:
    """The softmax. Where rounding ties the class of the largest output with another, it gets one last digit more."""
    table = np.asarray(special.softmax(log_odds, axis=-1))
    predicted = outputs.argmax(axis=-1, keepdims=True)
    tied = (table.argmax(axis=-1, keepdims=True) != predicted) & (np.arange(table.shape[-1]) == predicted)
    return np.asarray(np.where(tied, np.nextafter(table.max(axis=-1, keepdims=True), 1), table))
