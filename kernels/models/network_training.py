"""Trains and applies networks. Each network belongs to one split of the data.

Small networks go WIDTH at a time, one in each lane. A large one is trained `alone`: the lanes share its rows in the
gradient, and its parameters in L-BFGS. Either way its arithmetic depends on no other network, so it has the same bits
whichever others are trained with it.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import open_stream
from ..random.variates import uniform
from ..signatures import Array, Flags1, Floats1, Floats2, Floats3, Ints1, Keys1, Lanes, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, any_lane, full, keep_rolled, lane, sqrt, view, where
from ..simd.tiles import load
from ..stopping import stopped
from .network import BLOCK, POINTS, Samples, forward, new_layers
from .network_objective import Objective, evaluate, new_objective
from .quasi_newton import MEMORY, STRIP, Memory, descent, dot, new_memory, remember

CENTRE, SCALE = range(2)  # the rows of a split's units of measurement
LOSS, ITERATIONS = range(2)  # the columns of a network's outcome

_PATIENCE = 10  # iterations between looks at the stopping rule
_STEP_LIMIT = 4.0  # on the length of a move
_FIRST_SCALE = 0.3  # of the inverse Hessian, until a pair gives its own
_ARMIJO = 1e-4  # the part of its predicted decrease that a step must achieve
# Starting weights spread the units' bends over the standardised inputs, and keep the outputs small.
_BIAS_HALF_WIDTH, _INPUT_HALF_WIDTH, _OUTPUT_HALF_WIDTH = 1.5, 1.7, 0.5


@kernel
def measure_units(columns: Floats2, rows: Rows2, sizes: Ints1, units: OutFloats3, stop: Flags1) -> None:
    """The mean and standard deviation of each column on each split's rows: (splits, 2, columns)."""
    for split in range(len(rows)):
        for column in range(columns.shape[1]):
            if stopped(stop):
                return
            origin = columns[rows[split, 0], column]
            shift, largest, squares = 0.0, 0.0, 0.0
            for row in rows[split, : sizes[split]]:
                shift += (columns[row, column] - origin) / sizes[split]
                largest = max(largest, abs(columns[row, column] - origin))
            for row in rows[split, : sizes[split]]:
                squares += ((columns[row, column] - origin - shift) / largest) ** 2
            units[split, CENTRE, column] = origin + shift
            units[split, SCALE, column] = largest * math.sqrt(squares / sizes[split]) if largest else 0.0


@helper
def _gather(columns: Array, rows: Array, units: Array, slot: int, blocks: Array) -> None:
    """Standardise `rows` into one lane of (blocks, columns, BLOCK). Constant columns and padding are 0."""
    for block in range(len(blocks)):
        for column in range(columns.shape[1]):
            centre, scale = units[CENTRE, column], units[SCALE, column]
            factor = 1 / scale if scale else 0.0
            for point in range(POINTS):
                i = block * POINTS + point
                value = (columns[rows[i], column] - centre) * factor if i < len(rows) else 0.0
                blocks[block, column, point * WIDTH + slot] = value


@inline
def _weigh_points(rows: int, size: int, slot: int, point_weights: Array) -> None:
    """Give the first `rows` points of one lane the weight 1 / size, and its padding none."""
    for i in range(len(point_weights) * POINTS):
        point_weights[i // POINTS, 0, i % POINTS * WIDTH + slot] = 1 / size if i < rows else 0.0


@inline
def _initialise(keys: Lanes, inputs: int, hidden: int, decays: Array, weights: Array, decay: Array) -> None:
    """Draw uniform starting weights, and give a network's decay to all but its biases: (parameters, networks)."""
    stream = open_stream(keys)
    first_layer = hidden * (inputs + 1)
    for i in range(len(weights)):
        if i < first_layer:
            is_bias = i % (inputs + 1) == inputs
            half_width = _BIAS_HALF_WIDTH if is_bias else _INPUT_HALF_WIDTH / math.sqrt(inputs)
        else:
            is_bias = (i - first_layer) % (hidden + 1) == hidden
            half_width = 0.0 if is_bias else _OUTPUT_HALF_WIDTH / math.sqrt(hidden)
        draw, stream = uniform(stream)
        for slot in range(weights.shape[1]):
            keep_rolled()
            weights[i, slot] = (2 * lane(draw, slot) - 1) * half_width
            decay[i, slot] = 0.0 if is_bias else decays[slot]


@inline
def _minimise(
    objective: Objective, max_iter: int, tol: float, vectors: Array, memory: Memory, stop: Array
) -> tuple[Lanes, Lanes]:
    """Move the objective's point towards a minimum, with three `vectors` for scratch. Returns the loss and iterations.

    Each iteration costs one gradient. There is no inner line search, which would hold up the other lanes:
    a network whose trial fails stays where it is, learns the curvature from the trial, and shortens its step.
    """
    weights, gradient, direction = vectors[0], vectors[1], vectors[2]
    trial, trial_gradient, alone = objective.point, objective.gradient, objective.alone
    loss, penalty = evaluate(objective, stop)
    for i in range(len(weights)):
        keep_rolled()
        weights[i], gradient[i] = trial[i], trial_gradient[i]
    value = earlier = loss + penalty
    step = full(loss, 1.0)
    scale = full(loss, _FIRST_SCALE)
    iterations = full(loss, 0.0)
    active = value < np.inf
    for count in range(max_iter):
        slope = descent(memory, count, scale, gradient, direction, alone)
        step = min(step, _STEP_LIMIT / sqrt(dot(direction, direction, alone)))
        predicted = step * slope
        active &= predicted < 0
        moves, changes = memory.moves[count % MEMORY], memory.changes[count % MEMORY]
        for i in range(len(weights)):
            keep_rolled()
            moves[i] = where(active, step * direction[i], 0.0)
            trial[i] = weights[i] + moves[i]
        trial_loss, penalty = evaluate(objective, stop)
        change = trial_loss + penalty - value
        accepted = active & (change <= _ARMIJO * predicted)
        for i in range(len(weights)):
            keep_rolled()
            changes[i] = trial_gradient[i] - gradient[i]
            weights[i] = where(accepted, trial[i], weights[i])
            gradient[i] = where(accepted, trial_gradient[i], gradient[i])
        scale, convex = remember(memory, count, scale, alone)
        to_minimum = min(max(full(step, 0.1), 0.5 * predicted / (predicted - change)), 0.5)  # of a parabola
        after_success = where(convex, 1.0, 2 * step)
        after_failure = where(convex, 2 * to_minimum, to_minimum) * step
        step = where(accepted, after_success, after_failure)
        loss = where(accepted, trial_loss, loss)
        value = where(accepted, value + change, value)
        iterations = where(active, iterations + 1, iterations)
        if count % _PATIENCE == _PATIENCE - 1:
            active &= earlier - value > tol * value
            earlier = value
        if not any_lane(active) or stopped(stop):
            break
    for i in range(len(weights)):
        keep_rolled()
        trial[i] = weights[i]
    return where(value < np.inf, loss, np.nan), iterations


@kernel
def train(
    inputs: Floats2,
    targets: Floats2,
    rows: Rows2,
    sizes: Ints1,
    input_units: Floats3,
    target_units: Floats3,
    splits: Ints1,
    keys: Keys1,
    hidden: int,
    alone: bool,
    softmax: bool,
    decays: Floats1,
    max_iter: int,
    tol: float,
    weights: OutFloats2,
    outcomes: OutFloats2,
    stop: Flags1,
) -> None:
    """Train network i on the rows of split `splits[i]`, with `decays[i]`, from the start that `keys[i]` names.

    With `alone` they go one by one, and each lane takes a share of the rows.
    """
    at_once, lanes_each = (1, WIDTH) if alone else (WIDTH, 1)
    parameters = weights.shape[1]
    blocks = -(-rows.shape[1] // (POINTS * lanes_each))
    strips = -(-parameters * at_once // STRIP)
    lane_inputs = np.zeros((blocks, inputs.shape[1], BLOCK), np.float32)
    lane_targets = np.zeros((blocks, targets.shape[1], BLOCK), np.float32)
    point_weights = np.zeros((blocks, 1, BLOCK), np.float32)
    lane_keys, lane_decays = np.empty(WIDTH, np.uint64), np.empty(WIDTH)
    gathered = np.full(WIDTH, -1)  # the split whose rows each lane holds
    samples = Samples(view(lane_inputs, BLOCK), view(lane_targets, BLOCK), view(point_weights, BLOCK))
    numbers = np.zeros((3, strips, STRIP), np.float32)
    objective = new_objective(samples, hidden, softmax, alone, numbers)
    by_network = numbers.reshape(3, strips * STRIP // at_once, at_once)
    decay, point = by_network[0, :parameters], by_network[1, :parameters]
    vectors = view(np.zeros((3, strips, STRIP), np.float32), STRIP)
    memory = new_memory(strips)
    for first in range(0, len(keys), at_once):
        for slot in range(WIDTH):
            network = min(first + slot // lanes_each, len(keys) - 1)
            split = splits[network]
            lane_keys[slot] = keys[network]
            lane_decays[slot] = decays[network] / sizes[split]
            if gathered[slot] != split:
                gathered[slot] = split
                rows_each = -(-sizes[split] // lanes_each)
                start = slot % lanes_each * rows_each
                own = rows[split][start : min(start + rows_each, sizes[split])]
                _gather(inputs, own, input_units[split], slot, lane_inputs)
                _gather(targets, own, target_units[split], slot, lane_targets)
                _weigh_points(len(own), sizes[split], slot, point_weights)
        _initialise(load(lane_keys, 0, WIDTH), inputs.shape[1], hidden, lane_decays, point, decay)
        loss, iterations = _minimise(objective, max_iter, tol, vectors, memory, stop)
        if stopped(stop):
            return
        for slot in range(min(at_once, len(keys) - first)):
            outcomes[first + slot, LOSS] = lane(loss, slot)
            outcomes[first + slot, ITERATIONS] = lane(iterations, slot)
            for i in range(parameters):
                weights[first + slot, i] = point[i, slot]


@kernel
def predict(
    inputs: Floats2,
    rows: Rows2,
    input_units: Floats3,
    splits: Ints1,
    hidden: int,
    weights: Floats2,
    out: OutFloats3,
    stop: Flags1,
) -> None:
    """The standardised outputs of network i on the rows of split `splits[i]`: (networks, rows, outputs)."""
    points, outputs = out.shape[1:]
    lane_inputs = np.zeros((-(-points // POINTS), inputs.shape[1], BLOCK), np.float32)
    lane_weights = np.zeros((weights.shape[1], WIDTH), np.float32)
    layers = new_layers(hidden, outputs)
    gathered = np.full(WIDTH, -1)
    for first in range(0, len(weights), WIDTH):
        count = min(WIDTH, len(weights) - first)
        for slot in range(count):
            split = splits[first + slot]
            if gathered[slot] != split:
                gathered[slot] = split
                _gather(inputs, rows[split], input_units[split], slot, lane_inputs)
            for i in range(weights.shape[1]):
                lane_weights[i, slot] = weights[first + slot, i]
        for block in range(len(lane_inputs)):
            if stopped(stop):
                return
            forward(view(lane_weights, WIDTH), view(lane_inputs, BLOCK)[block], layers)
            for output in range(outputs):
                for point in range(min(POINTS, points - block * POINTS)):
                    for slot in range(count):
                        value = lane(layers.outputs[output], point * WIDTH + slot)
                        out[first + slot, block * POINTS + point, output] = value
