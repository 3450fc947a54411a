"""Trains and applies many small networks, WIDTH at a time. Each network belongs to one split of the data.

No lane's arithmetic depends on its neighbours, so a network has the same bits in any batch.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import open_stream
from ..random.variates import uniform
from ..signatures import Array, Floats2, Floats3, Ints1, Keys1, Lanes, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, any_lane, convert, full, lane, sqrt, view, where
from .network import BLOCK, POINTS, Layers, Samples, forward, loss_and_gradient, new_layers
from .quasi_newton import MEMORY, Memory, descent, dot, new_memory, remember

CENTRE, SCALE = range(2)  # the rows of a split's units
LOSS, ITERATIONS = range(2)  # the columns of a network's outcome

_PATIENCE = 10  # iterations between looks at the stopping rule
_LONGEST_MOVE = 4.0
# Starting weights spread the units' bends over the standardised inputs, and keep the outputs small.
_BIAS_REACH, _INPUT_REACH, _OUTPUT_REACH = 1.5, 1.7, 0.5


@kernel
def measure_units(columns: Floats2, rows: Rows2, sizes: Ints1, units: OutFloats3) -> None:
    """The mean and standard deviation of each column on each split's rows: (splits, 2, columns)."""
    for split in range(len(rows)):
        for column in range(columns.shape[1]):
            origin, shift, reach, squares = columns[rows[split, 0], column], 0.0, 0.0, 0.0
            for row in rows[split, : sizes[split]]:
                shift += (columns[row, column] - origin) / sizes[split]
                reach = max(reach, abs(columns[row, column] - origin))
            for row in rows[split, : sizes[split]]:
                squares += ((columns[row, column] - origin - shift) / reach) ** 2
            units[split, CENTRE, column] = origin + shift
            units[split, SCALE, column] = reach * math.sqrt(squares / sizes[split]) if reach else 0.0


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
    stream, first_layer = open_stream(keys), hidden * (inputs + 1)
    for i in range(len(weights)):
        if i < first_layer:
            is_bias = i % (inputs + 1) == inputs
            reach = _BIAS_REACH if is_bias else _INPUT_REACH / math.sqrt(inputs)
        else:
            is_bias = (i - first_layer) % (hidden + 1) == hidden
            reach = 0.0 if is_bias else _OUTPUT_REACH / math.sqrt(hidden)
        draw, stream = uniform(stream)
        weights[i], is_weight[i] = convert((2 * draw - 1) * reach, np.float32), full(weights, not is_bias)


@inline
def _add_penalty(weights: Array, decay: Array, gradient: Array) -> Lanes:
    penalty = full(weights, 0.0)
    for i in range(len(weights)):
        pull = decay[i] * weights[i]
        gradient[i] += pull + pull
        penalty += pull * weights[i]
    return penalty


@helper
def _minimise(
    vectors: Array, samples: Samples, softmax: bool, max_iter: int, tol: float, layers: Layers, memory: Memory
) -> tuple[Lanes, Lanes]:
    """Train the weights in vectors[0], under the decay in vectors[1]. Returns the loss and the iterations.

    Each iteration costs one gradient. There is no inner line search, which would hold up the other lanes:
    a lane whose trial fails stays where it is, learns the curvature from the trial, and shortens its step.
    """
    weights, decay, gradient, trial, trial_gradient, direction = (
        vectors[0], vectors[1], vectors[2], vectors[3], vectors[4], vectors[5]
    )  # fmt: skip
    loss = loss_and_gradient(weights, samples, softmax, layers, gradient)
    objective = earlier = loss + _add_penalty(weights, decay, gradient)
    step, scale, iterations, active = full(loss, 1.0), full(loss, 0.3), full(loss, 0.0), objective < np.inf
    for count in range(max_iter):
        descent(memory, count, scale, gradient, direction)
        step = min(step, _LONGEST_MOVE / sqrt(dot(direction, direction)))
        promised = step * dot(direction, gradient)
        active &= promised < 0
        moves, changes = memory.moves[count % MEMORY], memory.changes[count % MEMORY]
        for i in range(len(weights)):
            moves[i] = where(active, step * direction[i], 0.0)
            trial[i] = weights[i] + moves[i]
        trial_loss = loss_and_gradient(trial, samples, softmax, layers, trial_gradient)
        gain = trial_loss + _add_penalty(trial, decay, trial_gradient) - objective
        accepted = active & (gain <= 1e-4 * promised)
        for i in range(len(weights)):
            changes[i] = trial_gradient[i] - gradient[i]
            weights[i] = where(accepted, trial[i], weights[i])
            gradient[i] = where(accepted, trial_gradient[i], gradient[i])
        scale, convex = remember(memory, count, scale)
        to_minimum = min(max(full(step, 0.1), 0.5 * promised / (promised - gain)), 0.5)  # of a parabola
        step = where(accepted, where(convex, 1.0, 2 * step), where(convex, 2 * to_minimum, to_minimum) * step)
        loss, objective = where(accepted, trial_loss, loss), where(accepted, objective + gain, objective)
        iterations = where(active, iterations + 1, iterations)
        if count % _PATIENCE == _PATIENCE - 1:
            active, earlier = active & (earlier - objective > tol * objective), objective
        if not any_lane(active):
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
    decay: float,
    max_iter: int,
    tol: float,
    weights: OutFloats2,
    outcomes: OutFloats2,
) -> None:
    """Train network i on the rows of split `splits[i]`, from the start that `keys[i]` names."""
    blocks, parameters = -(-rows.shape[1] // POINTS), weights.shape[1]
    lane_inputs = np.empty((blocks, inputs.shape[1], BLOCK), np.float32)
    lane_targets = np.empty((blocks, targets.shape[1], BLOCK), np.float32)
    shares, lane_keys = np.empty((blocks, BLOCK), np.float32), np.empty((1, WIDTH), np.uint64)
    samples = Samples(view(lane_inputs, BLOCK), view(lane_targets, BLOCK), view(shares, BLOCK))
    vectors = view(np.empty((6, parameters, WIDTH), np.float32), WIDTH)
    layers, memory = new_layers(hidden, targets.shape[1]), new_memory(parameters)
    for first in range(0, len(keys), WIDTH):
        for slot in range(WIDTH):
            network = min(first + slot, len(keys) - 1)
            split, lane_keys[0, slot] = splits[network], keys[network]
            _gather(inputs, rows[split][: sizes[split]], input_units[split], slot, lane_inputs)
            _gather(targets, rows[split][: sizes[split]], target_units[split], slot, lane_targets)
            for i in range(blocks * POINTS):
                shares[i // POINTS, i % POINTS * WIDTH + slot] = (i < sizes[split]) / sizes[split]
        _initialise(view(lane_keys, WIDTH)[0], inputs.shape[1], hidden, vectors[0], vectors[1])
        for i in range(parameters):
            vectors[1, i] *= decay * view(shares[0].reshape(POINTS, WIDTH), WIDTH)[0]
        loss, iterations = _minimise(vectors, samples, softmax, max_iter, tol, layers, memory)
        for slot in range(min(WIDTH, len(keys) - first)):
            outcomes[first + slot, LOSS], outcomes[first + slot, ITERATIONS] = (
                lane(loss, slot),
                lane(iterations, slot),
            )
            for i in range(parameters):
                weights[first + slot, i] = lane(vectors[0, i], slot)


@kernel
def predict(
    inputs: Floats2, rows: Rows2, input_units: Floats3, splits: Ints1, hidden: int, weights: Floats2, out: OutFloats3
) -> None:
    """The standardised outputs of network i on the rows of split `splits[i]`: (networks, rows, outputs)."""
    points, outputs = out.shape[1:]
    lane_inputs = np.empty((-(-points // POINTS), inputs.shape[1], BLOCK), np.float32)
    lane_weights, layers = np.empty((weights.shape[1], WIDTH), np.float32), new_layers(hidden, outputs)
    for first in range(0, len(weights), WIDTH):
        for slot in range(WIDTH):
            network = min(first + slot, len(weights) - 1)
            _gather(inputs, rows[splits[network]], input_units[splits[network]], slot, lane_inputs)
            for i in range(weights.shape[1]):
                lane_weights[i, slot] = weights[network, i]
        for block in range(len(lane_inputs)):
            forward(view(lane_weights, WIDTH), view(lane_inputs, BLOCK)[block], layers)
            for output in range(outputs):
                for point in range(min(POINTS, points - block * POINTS)):
                    for slot in range(min(WIDTH, len(weights) - first)):
                        value = lane(layers.outputs[output], point * WIDTH + slot)
                        out[first + slot, block * POINTS + point, output] = value
