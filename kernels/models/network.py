"""The forward and backward passes of networks with one tanh hidden layer, one network in each float32 lane.

Weights are a flat (parameters,) array of lanes: the hidden layer's rows, then the output layer's, each row
with its bias last. Data come in blocks of POINTS points side by side, which gives every operation that many
independent registers to work on.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.elementary import exp, log, tanh
from ..simd.lanes import WIDTH, convert, fold, full, view
from ..stopping import stopped

POINTS = 8
BLOCK = POINTS * WIDTH


class Layers(NamedTuple):
    """One block's activations, as views of BLOCK lanes."""

    hidden: Array
    outputs: Array


class Samples(NamedTuple):
    """Standardised training data, as views of BLOCK lanes."""

    inputs: Array  # (blocks, inputs)
    targets: Array  # (blocks, outputs)
    point_weights: Array  # (blocks,): 1 / points, and 0 for padding


@helper
def new_layers(hidden: int, outputs: int) -> Layers:
    units = view(np.empty((hidden + outputs, BLOCK), np.float32), BLOCK)
    return Layers(units[:hidden], units[hidden:])


@inline
def _weighted_sum(weights: Array, start: int, values: Array) -> Lanes:
    total = full(values, weights[np.uint64(start + len(values))])
    for i in range(len(values)):
        total += weights[np.uint64(start + i)] * values[i]
    return total


@inline
def forward(weights: Array, inputs: Array, layers: Layers) -> None:
    hidden, outputs = layers
    for unit in range(len(hidden)):
        hidden[unit] = tanh(_weighted_sum(weights, unit * (len(inputs) + 1), inputs))
    start = len(hidden) * (len(inputs) + 1)
    for unit in range(len(outputs)):
        outputs[unit] = _weighted_sum(weights, start + unit * (len(hidden) + 1), hidden)


@inline
def _squared_error(outputs: Array, targets: Array, point_weight: Lanes, loss: Lanes) -> Lanes:
    """Add the block's loss, and replace the outputs by its derivatives."""
    for unit in range(len(outputs)):
        error = outputs[unit] - targets[unit]
        loss = fold(loss, error * point_weight, error)
        outputs[unit] = (error + error) * point_weight
    return loss


@helper
def _cross_entropy(outputs: Array, targets: Array, point_weight: Lanes, loss: Lanes) -> Lanes:
    """The same for softmax outputs. A lone output is the log odds against a second one fixed at 0."""
    lone = len(outputs) == 1
    top = full(outputs, 0.0 if lone else -np.inf)
    for unit in range(len(outputs)):
        top = max(top, outputs[unit])
    log_loss = top
    total = exp(convert(-top, np.float64)) if lone else convert(full(top, 0.0), np.float64)
    for unit in range(len(outputs)):
        log_loss -= targets[unit] * outputs[unit]
        odds = exp(convert(max(outputs[unit] - top, -40.0), np.float64))  # the floor keeps denormals out
        outputs[unit] = convert(odds, np.float32)
        total += odds
    for unit in range(len(outputs)):
        outputs[unit] = (outputs[unit] / convert(total, np.float32) - targets[unit]) * point_weight
    return fold(loss, log_loss + convert(log(total), np.float32), point_weight)


@inline
def _add_row_gradient(gradient: Array, start: int, slope: Lanes, values: Array) -> None:
    for i in range(len(values)):
        gradient[np.uint64(start + i)] = fold(gradient[np.uint64(start + i)], slope, values[i])
    bias = np.uint64(start + len(values))
    gradient[bias] = fold(gradient[bias], slope, 1.0)


@helper
def loss_and_gradient(
    weights: Array, samples: Samples, softmax: bool, layers: Layers, gradient: Array, stop: Array
) -> Lanes:
    """The mean loss over the points, summed over the outputs."""
    hidden, outputs = layers
    loss = full(weights, 0.0)
    for i in range(len(gradient)):
        gradient[i] = loss
    row, output_row = samples.inputs.shape[1] + 1, len(hidden) + 1
    start = len(hidden) * row
    for block in range(len(samples.inputs)):
        if stopped(stop):
            break
        inputs, targets = samples.inputs[block], samples.targets[block]
        point_weight = samples.point_weights[block]
        forward(weights, inputs, layers)
        if softmax:
            loss = _cross_entropy(outputs, targets, point_weight, loss)
        else:
            loss = _squared_error(outputs, targets, point_weight, loss)
        for output in range(len(outputs)):
            _add_row_gradient(gradient, start + output * output_row, outputs[output], hidden)
        for unit in range(len(hidden)):
            slope = weights[np.uint64(start + unit)] * outputs[0]
            for output in range(1, len(outputs)):
                slope += weights[np.uint64(start + output * output_row + unit)] * outputs[output]
            _add_row_gradient(gradient, unit * row, slope * (1 - hidden[unit] * hidden[unit]), inputs)
    return loss
