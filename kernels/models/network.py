"""The forward and backward passes of networks with one tanh hidden layer, one network in each float32 lane.

Weights are a flat (parameters,) array of lanes: the hidden layer's rows, then the output layer's, each row
with its bias last. Data come in blocks of POINTS points side by side, which gives every operation that many
independent registers to work on. The loops are short, so they are kept rolled.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.elementary import exp, log, tanh
from ..simd.lanes import WIDTH, convert, fold, full, halves, keep_rolled, view
from ..stopping import stopped

POINTS = 8
BLOCK = POINTS * WIDTH
SUMS = 2 * WIDTH  # even and odd points are summed apart, which fills wide registers and halves the chains of additions


class Layers(NamedTuple):
    """One block's activations, as views of BLOCK lanes."""

    hidden: Array
    outputs: Array


class Samples(NamedTuple):
    """Standardised training data, as views of BLOCK lanes."""

    inputs: Array  # (blocks, inputs)
    targets: Array  # (blocks, outputs)
    point_weights: Array  # (blocks, 1): 1 / points, and 0 for padding


@helper
def new_layers(hidden: int, outputs: int) -> Layers:
    units = view(np.zeros((hidden + outputs, BLOCK), np.float32), BLOCK)
    return Layers(units[:hidden], units[hidden:])


@inline
def _weighted_sum(weights: Array, start: int, values: Array) -> Lanes:
    total = full(values, weights[np.uint64(start + len(values))])
    for i in range(len(values)):
        keep_rolled()
        total += weights[np.uint64(start + i)] * values[i]
    return total


@inline
def forward(weights: Array, inputs: Array, layers: Layers) -> None:
    """Fill the layers with one block's activations."""
    hidden, outputs = layers
    # Each unit's sum is begun ahead of the last one's tanh, so that neither waits on its own latency.
    total = _weighted_sum(weights, 0, inputs)
    for unit in range(len(hidden) - 1):
        keep_rolled()
        following = _weighted_sum(weights, (unit + 1) * (len(inputs) + 1), inputs)
        hidden[unit] = tanh(total)
        total = following
    hidden[len(hidden) - 1] = tanh(total)
    start = len(hidden) * (len(inputs) + 1)
    for unit in range(len(outputs)):
        keep_rolled()
        outputs[unit] = _weighted_sum(weights, start + unit * (len(hidden) + 1), hidden)


@inline
def _squared_error(outputs: Array, targets: Array, point_weight: Lanes, loss: Lanes) -> Lanes:
    """Add the block's loss, and replace the outputs by its derivatives."""
    for unit in range(len(outputs)):
        keep_rolled()
        error = outputs[unit] - targets[unit]
        loss = fold(loss, error * point_weight, error)
        outputs[unit] = (error + error) * point_weight
    return loss


@inline
def _cross_entropy(outputs: Array, targets: Array, point_weight: Lanes, loss: Lanes) -> Lanes:
    """As `_squared_error`, for softmax outputs. A lone output is the log odds against a second one fixed at 0."""
    lone = len(outputs) == 1
    top = full(outputs, 0.0 if lone else -np.inf)
    for unit in range(len(outputs)):
        keep_rolled()
        top = max(top, outputs[unit])
    log_loss = top
    total = exp(convert(-top, np.float64)) if lone else convert(full(top, 0.0), np.float64)
    for unit in range(len(outputs)):
        keep_rolled()
        log_loss -= targets[unit] * outputs[unit]
        odds = exp(convert(max(outputs[unit] - top, -40.0), np.float64))  # the floor keeps denormals out
        outputs[unit] = convert(odds, np.float32)
        total += odds
    for unit in range(len(outputs)):
        keep_rolled()
        outputs[unit] = (outputs[unit] / convert(total, np.float32) - targets[unit]) * point_weight
    return fold(loss, log_loss + convert(log(total), np.float32), point_weight)


@inline
def _add_products(sums: Array, at: int, slope: Lanes, values: Lanes | float) -> None:
    sums[np.uint64(at)] = fold(sums[np.uint64(at)], slope, values)


@inline
def _backward(weights: Array, inputs: Array, layers: Layers, sums: Array) -> None:
    """Add a block's terms of the gradient. The outputs hold the loss's derivatives."""
    hidden, outputs = layers
    row, output_row = len(inputs) + 1, len(hidden) + 1
    start = len(hidden) * row
    for output in range(len(outputs)):
        keep_rolled()
        _add_products(sums, start + output * output_row + len(hidden), outputs[output], 1.0)
    first = outputs[0]
    for unit in range(len(hidden)):
        keep_rolled()
        value = hidden[unit]
        slope = weights[np.uint64(start + unit)] * first
        _add_products(sums, start + unit, first, value)
        for output in range(1, len(outputs)):
            keep_rolled()
            at = start + output * output_row + unit
            slope += weights[np.uint64(at)] * outputs[output]
            _add_products(sums, at, outputs[output], value)
        slope *= 1 - value * value
        for i in range(len(inputs)):
            keep_rolled()
            _add_products(sums, unit * row + i, slope, inputs[i])
        _add_products(sums, unit * row + len(inputs), slope, 1.0)


@inline
def loss_and_gradient(
    weights: Array, samples: Samples, softmax: bool, layers: Layers, sums: Array, stop: Array
) -> Lanes:
    """The mean loss over the points, summed over the outputs. The gradient is the sum of the two halves of `sums`."""
    loss = full(sums, 0.0)
    for i in range(len(sums)):
        sums[i] = loss
    for block in range(len(samples.inputs)):
        if stopped(stop):
            break
        inputs, targets = samples.inputs[block], samples.targets[block]
        point_weight = samples.point_weights[block, 0]
        forward(weights, inputs, layers)
        if softmax:
            loss = _cross_entropy(layers.outputs, targets, point_weight, loss)
        else:
            loss = _squared_error(layers.outputs, targets, point_weight, loss)
        _backward(weights, inputs, layers, sums)
    even, odd = halves(loss)
    return even + odd
