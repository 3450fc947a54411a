"""Trains and applies many small networks, WIDTH at a time. Each network belongs to one split of the data.

No lane's arithmetic depends on its neighbours, so a network has the same bits whichever others are trained with it.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import open_stream
from ..random.variates import uniform
from ..signatures import Array, Flags1, Floats1, Floats2, Floats3, Ints1, Keys1, Lanes, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, any_lane, convert, full, lane, sqrt, view, where
from ..stopping import stopped
from .network import BLOCK, POINTS, Layers, Samples, forward, loss_and_gradient, new_layers
from .quasi_newton import MEMORY, Memory, descent, dot, new_memory, remember

CENTRE, SCALE = range(2)  # the rows of a split's units of measurement
LOSS, ITERATIONS = range(2)  # the columns of a network's outcome

_PATIENCE = 10  # iterations between looks at the stopping rule
_STEP_LIMIT = 4.0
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
    for column in range(columns.shape[1]):
        centre, scale = units[CENTRE, column], units[SCALE, column]
        factor = 1 / scale if scale else 0.0
        for block in range(len(blocks)):
            for point in range(POINTS):
                i = block * POINTS + point
                value = (columns[rows[i], column] - centre) * factor if i < len(rows) else 0.0
                blocks[block, column, point * WIDTH + slot] = value


@helper
def _initialise(keys: Lanes, inputs: int, hidden: int, weights: Array, is_weight: Array) -> None:
    """Draw uniform starting weights, and mark with 1 those that are not biases."""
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
        weights[i] = convert((2 * draw - 1) * half_width, np.float32)
        is_weight[i] = full(weights, not is_bias)


@inline
def _add_penalty(weights: Array, decay: Array, gradient: Array) -> Lanes:
    penalty = full(weights, 0.0)
    for i in range(len(weights)):
        half_gradient = decay[i] * weights[i]
        gradient[i] += half_gradient + half_gradient
        penalty += half_gradient * weights[i]
    return penalty


@helper
def _minimise(
    vectors: Array,
    samples: Samples,
    softmax: bool,
    max_iter: int,
    tol: float,
    layers: Layers,
    memory: Memory,
    stop: Array,
) -> tuple[Lanes, Lanes]:
    """Train the weights in vectors[0], under the decay in vectors[1]. Returns the loss and the iterations.

    Each iteration costs one gradient. There is no inner line search, which would hold up the other lanes:
    a lane whose trial fails stays where it is, learns the curvature from the trial, and shortens its step.
    """
    weights, decay, gradient, trial, trial_gradient, direction = (
        vectors[0], vectors[1], vectors[2], vectors[3], vectors[4], vectors[5]
    )  # fmt: skip
    loss = loss_and_gradient(weights, samples, softmax, layers, gradient, stop)
    objective = earlier = loss + _add_penalty(weights, decay, gradient)
    step = full(loss, 1.0)
    scale = full(loss, 0.3)
    iterations = full(loss, 0.0)
    active = objective < np.inf
    for count in range(max_iter):
        descent(memory, count, scale, gradient, direction)
        step = min(step, _STEP_LIMIT / sqrt(dot(direction, direction)))
        predicted = step * dot(direction, gradient)
        active &= predicted < 0
        moves, changes = memory.moves[count % MEMORY], memory.changes[count % MEMORY]
        for i in range(len(weights)):
            moves[i] = where(active, step * direction[i], 0.0)
            trial[i] = weights[i] + moves[i]
        trial_loss = loss_and_gradient(trial, samples, softmax, layers, trial_gradient, stop)
        change = trial_loss + _add_penalty(trial, decay, trial_gradient) - objective
        accepted = active & (change <= 1e-4 * predicted)
        for i in range(len(weights)):
            changes[i] = trial_gradient[i] - gradient[i]
            weights[i] = where(accepted, trial[i], weights[i])
            gradient[i] = where(accepted, trial_gradient[i], gradient[i])
        scale, convex = remember(memory, count, scale)
        to_minimum = min(max(full(step, 0.1), 0.5 * predicted / (predicted - change)), 0.5)  # of a parabola
        step = where(accepted, where(convex, 1.0, 2 * step), where(convex, 2 * to_minimum, to_minimum) * step)
        loss = where(accepted, trial_loss, loss)
        objective = where(accepted, objective + change, objective)
        iterations = where(active, iterations + 1, iterations)
        if count % _PATIENCE == _PATIENCE - 1:
            active &= earlier - objective > tol * objective
            earlier = objective
        if not any_lane(active) or stopped(stop):
            break
    return where(objective < np.inf, loss, np.nan), iterations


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
    softmax: bool,
    decays: Floats1,
    max_iter: int,
    tol: float,
    weights: OutFloats2,
    outcomes: OutFloats2,
    stop: Flags1,
) -> None:
    """Train network i on the rows of split `splits[i]`, with `decays[i]`, from the start that `keys[i]` names."""
    blocks = -(-rows.shape[1] // POINTS)
    parameters = weights.shape[1]
    lane_inputs = np.empty((blocks, inputs.shape[1], BLOCK), np.float32)
    lane_targets = np.empty((blocks, targets.shape[1], BLOCK), np.float32)
    point_weights = np.empty((blocks, BLOCK), np.float32)
    lane_keys = np.empty((1, WIDTH), np.uint64)
    lane_decays = np.empty((1, WIDTH), np.float32)
    samples = Samples(view(lane_inputs, BLOCK), view(lane_targets, BLOCK), view(point_weights, BLOCK))
    vectors = view(np.empty((6, parameters, WIDTH), np.float32), WIDTH)
    layers = new_layers(hidden, targets.shape[1])
    memory = new_memory(parameters)
    for first in range(0, len(keys), WIDTH):
        for slot in range(WIDTH):
            network = min(first + slot, len(keys) - 1)
            split = splits[network]
            lane_keys[0, slot] = keys[network]
            lane_decays[0, slot] = decays[network]
            _gather(inputs, rows[split][: sizes[split]], input_units[split], slot, lane_inputs)
            _gather(targets, rows[split][: sizes[split]], target_units[split], slot, lane_targets)
            for i in range(blocks * POINTS):
                point_weights[i // POINTS, i % POINTS * WIDTH + slot] = (i < sizes[split]) / sizes[split]
        _initialise(view(lane_keys, WIDTH)[0], inputs.shape[1], hidden, vectors[0], vectors[1])
        for i in range(parameters):
            vectors[1, i] *= view(lane_decays, WIDTH)[0] * view(point_weights[0].reshape(POINTS, WIDTH), WIDTH)[0]
        loss, iterations = _minimise(vectors, samples, softmax, max_iter, tol, layers, memory, stop)
        if stopped(stop):
            return
        for slot in range(min(WIDTH, len(keys) - first)):
            outcomes[first + slot, LOSS] = lane(loss, slot)
            outcomes[first + slot, ITERATIONS] = lane(iterations, slot)
            for i in range(parameters):
                weights[first + slot, i] = lane(vectors[0, i], slot)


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
    lane_inputs = np.empty((-(-points // POINTS), inputs.shape[1], BLOCK), np.float32)
    lane_weights = np.empty((weights.shape[1], WIDTH), np.float32)
    layers = new_layers(hidden, outputs)
    for first in range(0, len(weights), WIDTH):
        for slot in range(WIDTH):
            network = min(first + slot, len(weights) - 1)
            _gather(inputs, rows[splits[network]], input_units[splits[network]], slot, lane_inputs)
            for i in range(weights.shape[1]):
                lane_weights[i, slot] = weights[network, i]
        for block in range(len(lane_inputs)):
            if stopped(stop):
                return
            forward(view(lane_weights, WIDTH), view(lane_inputs, BLOCK)[block], layers)
            for output in range(outputs):
                for point in range(min(POINTS, points - block * POINTS)):
                    for slot in range(min(WIDTH, len(weights) - first)):
                        value = lane(layers.outputs[output], point * WIDTH + slot)
                        out[first + slot, block * POINTS + point, output] = value
