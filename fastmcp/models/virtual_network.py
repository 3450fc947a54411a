"""Approximate leave-one-out for networks: one Gauss-Newton step from the trained weights, without the row."""

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import abandonable
from fastmcp.kernels.models import network_training
from fastmcp.models.network_trainer import Training
from fastmcp.models.units import standardised

CENTRE, SCALE = network_training.CENTRE, network_training.SCALE
MOST_JACOBIAN_CELLS = 10**8
# Training in float32 does not resolve directions whose curvature is under this proportion of the largest.
_FLAT = 1e-7
_OFF_CENTRE = 1e-3  # once standardised, the training rows have a mean of 0


def left_out_outputs(
    weights: Floats, hidden: int, training: Training, units: tuple[Floats, Floats], inputs: Floats, targets: Floats
) -> Floats:
    """Each row's outputs had it been left out: (restarts, rows, outputs). Restarts with NaN weights give NaN."""
    (input_units,), (target_units,) = units
    parameters = weights.shape[1]
    checks.count("weights x (rows + weights)", parameters * (targets.size + parameters), most=MOST_JACOBIAN_CELLS)
    needed = 32 * parameters * targets.size + 48 * parameters**2 + 24 * len(weights) * targets.size
    memory.require("virtual leave-one-out for these networks", needed)
    inputs, targets = standardised(inputs, input_units), standardised(targets, target_units)
    if np.abs(inputs.mean(axis=0)).max() > _OFF_CENTRE:
        raise ValueError("X must be the rows that the network was trained on")
    if training.output == "linear" and np.abs(targets.mean(axis=0)).max() > _OFF_CENTRE:
        raise ValueError("y must be what the network was trained on")
    outputs = np.full((len(weights), *targets.shape), np.nan)
    for restart in np.flatnonzero(~np.isnan(weights).any(axis=1)):
        fitted, jacobian, is_weight = _linearise(weights[restart], hidden, inputs)
        decay = training.decay * is_weight
        outputs[restart] = fitted - _pull(fitted, jacobian, targets, decay, training.output == "softmax")
    scaled: Floats = outputs * target_units[SCALE] + target_units[CENTRE]
    return scaled


def _linearise(weights: Floats, hidden: int, inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """The outputs, their (rows, outputs, parameters) Jacobian, and 1 for each parameter that is not a bias."""
    rows = len(inputs)
    ones = np.ones((rows, 1))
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
        log_odds = np.hstack([outputs, np.zeros_like(outputs)]) if len(identity) == 1 else outputs
        means = np.exp(outputs - np.logaddexp.reduce(log_odds, axis=1, keepdims=True))
        curvature = means[:, :, None] * (identity - means[:, None])
        decay = 2 * decay  # the squared error's curvature carries this factor already
    flat = jacobian.reshape(-1, len(decay))
    seconds = 1e-9 * len(decay) ** 2 * (len(flat) + len(decay))
    hessian = abandonable(seconds, lambda: flat.T @ (curvature @ jacobian).reshape(flat.shape) + np.diag(decay))
    values, vectors = abandonable(seconds, np.linalg.eigh, hessian)
    vectors /= np.sqrt(np.maximum(values, 0) + _FLAT * values[-1] + 1e-300)
    whitened = abandonable(seconds, np.matmul, flat, vectors).reshape(jacobian.shape)

    def solve_rows() -> Floats:
        hat = whitened @ whitened.swapaxes(1, 2)
        pull: Floats = np.linalg.solve(identity - hat @ curvature, hat @ (targets - means)[:, :, None])[:, :, 0]
        return pull

    return abandonable(seconds, solve_rows)
