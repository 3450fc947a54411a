"""The penalised loss of networks, as a function of the vectors of `quasi_newton.py`.

A network that is `alone` has a share of its rows in each lane. Its weights are copied to all the lanes, and their
gradients are summed.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, full, halves, keep_rolled, lane, lane_sum, split, view, with_lane
from .network import SUMS, Layers, Samples, loss_and_gradient, new_layers
from .quasi_newton import STRIP, total


class Objective(NamedTuple):
    samples: Samples
    softmax: bool
    alone: bool
    decay: Array  # in strips, like the next two
    point: Array
    gradient: Array
    point_lanes: Array  # the same two, in lanes of WIDTH
    gradient_lanes: Array
    weights: Array  # the arguments of `loss_and_gradient`
    layers: Layers
    sums: Array


@helper
def new_objective(samples: Samples, hidden: int, softmax: bool, alone: bool, numbers: Array) -> Objective:
    """An objective on `numbers`, (3, strips, STRIP), which holds the decay, the point and its gradient."""
    strips = view(numbers, STRIP)
    lanes = split(numbers.reshape(3, numbers[0].size), WIDTH)
    parameters = lanes.shape[1] * (WIDTH if alone else 1)
    weights = view(np.zeros((parameters, WIDTH), np.float32), WIDTH) if alone else lanes[1]
    layers = new_layers(hidden, samples.targets.shape[1])
    sums = view(np.zeros((parameters, SUMS), np.float32), SUMS)
    return Objective(
        samples, softmax, alone, strips[0], strips[1], strips[2], lanes[1], lanes[2], weights, layers, sums
    )


@inline
def _copy_to_all_lanes(point: Array, weights: Array) -> None:
    for i in range(len(point)):
        keep_rolled()
        for slot in range(WIDTH):
            weights[i * WIDTH + slot] = full(weights, lane(point[i], slot))


@inline
def _finish_sums(sums: Array, alone: bool, gradient: Array) -> None:
    for i in range(len(gradient)):
        keep_rolled()
        if alone:
            finished = full(gradient, 0.0)
            for slot in range(WIDTH):
                finished = with_lane(finished, slot, lane_sum(sums[i * WIDTH + slot]))
            gradient[i] = finished
        else:
            even, odd = halves(sums[i])
            gradient[i] = even + odd


@helper
def evaluate(objective: Objective, stop: Array) -> tuple[Lanes, Lanes]:
    """The loss and the penalty at the objective's point. Its gradient becomes that of their sum."""
    point, gradient, alone = objective.point, objective.gradient, objective.alone
    if alone:
        _copy_to_all_lanes(objective.point_lanes, objective.weights)
    loss = loss_and_gradient(
        objective.weights, objective.samples, objective.softmax, objective.layers, objective.sums, stop
    )
    _finish_sums(objective.sums, alone, objective.gradient_lanes)
    penalty = full(point, 0.0)
    for i in range(len(point)):
        keep_rolled()
        half_gradient = objective.decay[i] * point[i]
        gradient[i] += half_gradient + half_gradient
        penalty += half_gradient * point[i]
    return full(point, lane_sum(loss)) if alone else full(point, loss), total(penalty, alone)
