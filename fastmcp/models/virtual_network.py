"""Approximate leave-one-out for networks: one Gauss-Newton step from the trained weights, without the row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.dataset import read_new_inputs
from fastmcp.kernels.models import network_training
from fastmcp.models.linear import targets_of
from fastmcp.models.mlp import Networks
from fastmcp.models.network_trainer import answers

CENTRE, SCALE = network_training.CENTRE, network_training.SCALE
MOST_JACOBIAN_CELLS = 10**8
# Training in float32 does not resolve directions whose curvature is under this share of the largest.
_FLAT = 1e-7


def network_left_out(networks: Networks, X: Any, y: Floats) -> NDArray[Any]:
    """`y` holds values, or class indices."""
    (input_units,), (target_units,) = networks._units
    inputs, training = read_new_inputs(X, input_units.shape[1], networks._input_names), networks._training
    targets = targets_of(y, networks.classes if target_units.shape[1] > 1 else None)
    parameters = networks._weights.shape[1]
    checks.count("weights x (rows + weights)", parameters * (targets.size + parameters), most=MOST_JACOBIAN_CELLS)
    inputs, targets = _standardised(inputs, input_units), _standardised(targets, target_units)
    if np.abs(inputs.mean(axis=0)).max() > 1e-3:
        raise ValueError("X must be the rows that the network was trained on")
    outputs = np.full((len(networks._weights), *targets.shape), np.nan)
    for restart in np.flatnonzero(~np.ravel(networks.diverged)):
        fitted, jacobian, is_weight = _linearise(networks._weights[restart], networks.hidden, inputs)
        outputs[restart] = fitted - _pull(
            fitted, jacobian, targets, training.decay * is_weight, training.output == "softmax"
        )
    outputs = (outputs * target_units[SCALE] + target_units[CENTRE]).reshape(np.shape(networks.loss) + targets.shape)
    values = answers(outputs, networks.classes is not None, training.output)
    if networks.classes is None:
        return values
    labels = networks.classes[values.astype(np.intp)]
    return np.where(networks.diverged[..., None], np.array(None), labels) if np.any(networks.diverged) else labels


def _standardised(columns: Floats, units: Floats) -> Floats:
    standardised: Floats = (columns - units[CENTRE]) / np.where(units[SCALE], units[SCALE], np.inf)
    return standardised


def _linearise(weights: Floats, hidden: int, inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """The outputs, their (rows, outputs, parameters) Jacobian, and 1 for each parameter that is not a bias."""
    rows, ones = len(inputs), np.ones((len(inputs), 1))
    below = np.hstack([inputs, ones])
    first, second = np.split(weights, [hidden * below.shape[1]])
    first, second = first.reshape(hidden, -1), second.reshape(-1, hidden + 1)
    units = np.tanh(below @ first.T)
    above = np.hstack([units, ones])
    parts = (
        np.einsum("oh,nh,ni->nohi", second[:, :-1], 1 - units**2, below),
        np.einsum("op,nh->noph", np.eye(len(second)), above),
    )
    jacobian = np.concatenate([part.reshape(rows, len(second), -1) for part in parts], axis=2)
    is_weight = np.concatenate([np.resize(np.r_[np.ones(each.shape[1] - 1), 0], each.size) for each in (first, second)])
    return above @ second.T, jacobian, is_weight


def _pull(outputs: Floats, jacobian: Floats, targets: Floats, decay: Floats, softmax: bool) -> Floats:
    """How far each row drew its own outputs: (I - H W)^-1 H e, with H its block of the hat matrix."""
    identity = np.eye(outputs.shape[1])
    means, curvature = outputs, np.broadcast_to(identity, (len(outputs), *identity.shape))
    if softmax:
        log_odds = np.hstack([outputs, 0 * outputs]) if len(identity) == 1 else outputs
        means = np.exp(outputs - np.logaddexp.reduce(log_odds, axis=1, keepdims=True))
        curvature, decay = means[:, :, None] * (identity - means[:, None]), 2 * decay
    flat = jacobian.reshape(-1, len(decay))
    values, vectors = np.linalg.eigh(flat.T @ (curvature @ jacobian).reshape(flat.shape) + np.diag(decay))
    whitened = jacobian @ (vectors / np.sqrt(np.maximum(values, 0) + _FLAT * values[-1] + 1e-300))
    hat = whitened @ whitened.swapaxes(1, 2)
    pull: Floats = np.linalg.solve(identity - hat @ curvature, hat @ (targets - means)[:, :, None])[:, :, 0]
    return pull
