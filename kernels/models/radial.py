"""Gaussian radial basis function networks: k-means places the centres, and least squares weighs them.

Points are laid out input by input, in blocks of WIDTH, so that a distance is a few vector operations.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import next_bits, open_stream
from ..signatures import Array, Flags1, Floats2, Floats3, Ints1, Keys1, Lanes, OutFloats2, OutFloats3, OutInts2, Rows2
from ..simd.elementary import exp
from ..simd.lanes import WIDTH, any_lane, full, view, where
from ..stopping import stopped
from .least_squares import add_terms, gather, prepare, to_predictions
from .network_training import CENTRE, SCALE

_MOST_ROUNDS = 100  # of Lloyd's iteration; it stops once no point changes its centre
_COINCIDENT = 1e-20  # centres within this squared distance count as one


class Clustering(NamedTuple):
    """Standardised points, each with its nearest centre. Padding repeats the first point."""

    points: Array  # (inputs, padded points)
    nearest: Array  # (padded points,), as floats, to share the lanes of the distances
    squares: Array  # (padded points,): the squared distance to it


@helper
def _new_clustering(inputs: int, points: int) -> Clustering:
    lines = np.zeros((inputs + 2, -(-points // WIDTH) * WIDTH))
    return Clustering(lines[:inputs], lines[inputs], lines[inputs + 1])


@helper
def _blocks(line: Array) -> Lanes:
    return view(line.reshape(-1, WIDTH), WIDTH)


@helper
def _point_blocks(clustering: Clustering) -> Lanes:
    return view(clustering.points.reshape(len(clustering.points), -1, WIDTH), WIDTH)


@helper
def _standardise(inputs: Array, rows: Array, units: Array, clustering: Clustering) -> None:
    for column in range(inputs.shape[1]):
        centre, scale = units[CENTRE, column], units[SCALE, column]
        for i in range(clustering.points.shape[1]):
            value = inputs[rows[i if i < len(rows) else 0], column]
            clustering.points[column, i] = (value - centre) / scale if scale else 0.0


@inline
def _squared_distance(points: Array, block: int, centres: Array, centre: int) -> Lanes:
    total = full(points, 0.0)
    for column in range(len(points)):
        gap = points[column, block] - centres[centre, column]
        total += gap * gap
    return total


@helper
def _seed(clustering: Clustering, size: int, key: int, seeds: Array, stop: Array) -> None:
    """k-means++ (Arthur and Vassilvitskii 2007). The first k seeds are a start for k centres, for every k."""
    stream = open_stream(key)
    points, squares = _point_blocks(clustering), _blocks(clustering.squares)
    clustering.squares[:] = 1.0
    for centre in range(len(seeds)):
        if stopped(stop):
            return
        bits, stream = next_bits(stream)
        remaining = np.int64(bits >> np.uint64(11)) * 2.0**-53 * clustering.squares[:size].sum()
        chosen = 0
        while chosen < size - 1 and remaining >= clustering.squares[chosen]:
            remaining -= clustering.squares[chosen]
            chosen += 1
        for column in range(len(points)):
            seeds[centre, column] = clustering.points[column, chosen]
        for block in range(len(squares)):
            square = _squared_distance(points, block, seeds, centre)
            squares[block] = min(squares[block], square) if centre else square


@helper
def _assign(clustering: Clustering, centres: Array, stop: Array) -> bool:
    """Find each point's nearest centre. Returns whether any changed."""
    points, nearest, squares = _point_blocks(clustering), _blocks(clustering.nearest), _blocks(clustering.squares)
    changed = full(points, 0.0) > 0
    for block in range(len(squares)):
        if stopped(stop):
            break
        least, which = full(points, np.inf), full(points, 0.0)
        for centre in range(len(centres)):
            square = _squared_distance(points, block, centres, centre)
            which = where(square < least, float(centre), which)
            least = min(least, square)
        changed |= which != nearest[block]
        nearest[block], squares[block] = which, least
    return bool(any_lane(changed))


@helper
def _lloyd(clustering: Clustering, size: int, seeds: Array, centres: Array, stop: Array) -> None:
    """Lloyd's iteration. A centre without points stays where it is."""
    count, inputs = centres.shape
    sums = np.empty((count, inputs + 1))  # of each centre's points, and then their number
    for centre in range(count):
        for column in range(inputs):
            centres[centre, column] = seeds[centre, column]
    _assign(clustering, centres, stop)
    for _ in range(_MOST_ROUNDS):
        if stopped(stop):  # `nearest` may then name centres of a larger model
            return
        sums[:] = 0.0
        for i in range(size):
            owner = np.uint32(clustering.nearest[i])
            for column in range(inputs):
                sums[owner, column] += clustering.points[column, i]
            sums[owner, inputs] += 1
        for centre in range(count):
            if sums[centre, inputs]:
                for column in range(inputs):
                    centres[centre, column] = sums[centre, column] / sums[centre, inputs]
        if not _assign(clustering, centres, stop):
            break


@helper
def _spacing(clustering: Clustering, size: int, centres: Array, stop: Array) -> float:
    """The root of two mean squared distances: from a point to its centre, and from a centre to the next."""
    total = clustering.squares[:size].sum() / size
    for centre in range(len(centres)):
        if stopped(stop):
            break
        least = np.inf
        for other in range(len(centres)):
            square = 0.0
            for column in range(centres.shape[1]):
                square += (centres[centre, column] - centres[other, column]) ** 2
            least = min(least, square) if square > _COINCIDENT else least
        total += least / len(centres) if least < np.inf else 0.0
    return math.sqrt(total) if total else 1.0


@helper
def _activate(
    clustering: Clustering, size: int, centres: Array, sigma: float, lines: Array, start: int, stop: Array
) -> None:
    """Write each centre's activations along its line, from `start`."""
    points, values = _point_blocks(clustering), _blocks(clustering.squares)
    for centre in range(len(centres)):
        if stopped(stop):
            return
        for block in range(len(values)):
            values[block] = exp(_squared_distance(points, block, centres, centre) * (-0.5 / sigma**2))
        line = lines[centre][start:]
        for i in range(size):
            line[i] = clustering.squares[i]


@kernel
def place(inputs: Floats2, rows: Rows2, units: Floats3, keys: Keys1, centres: OutFloats2, stop: Flags1) -> float:
    """The standardised centres of one network, on the rows of one split. Returns their spacing."""
    size = rows.shape[1]
    clustering = _new_clustering(inputs.shape[1], size)
    _standardise(inputs, rows[0], units[0], clustering)
    _seed(clustering, size, keys[0], centres, stop)
    _lloyd(clustering, size, centres, centres, stop)
    return _spacing(clustering, size, centres, stop)


@kernel
def predict_splits(
    inputs: Floats2,
    targets: Floats2,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    units: Floats3,
    keys: Keys1,
    counts: Ints1,
    width: float,
    ridge: float,
    out: OutFloats3,
    ranks: OutInts2,
    stop: Flags1,
) -> None:
    """Predict each split's test rows with `counts[model]` centres: (splits, models, rows)."""
    most = counts[-1]
    tested = test.shape[1]
    outputs = targets.shape[1]
    training, testing = _new_clustering(inputs.shape[1], train.shape[1]), _new_clustering(inputs.shape[1], tested)
    seeds, all_centres = np.empty((most, inputs.shape[1])), np.empty((most, inputs.shape[1]))
    all_work = np.empty((1 + most + outputs, train.shape[1] + most + tested))
    for split in range(len(train)):
        size = train_sizes[split]
        rows = train[split][:size]
        _standardise(inputs, rows, units[split], training)
        _standardise(inputs, test[split], units[split], testing)
        _seed(training, size, keys[split], seeds, stop)
        for model, count in enumerate(counts):
            centres = all_centres[:count]
            work = all_work[: 1 + count + outputs]
            _lloyd(training, size, seeds, centres, stop)
            sigma = width * _spacing(training, size, centres, stop)
            _activate(training, size, centres, sigma, work[1:], 0, stop)
            _activate(testing, tested, centres, sigma, work[1:], size + count, stop)
            if stopped(stop):
                return
            gather(targets, rows, test[split], count, work[count + 1 :])
            prepare(work, count, size, tested, ridge)
            ranks[split, model] = add_terms(work, count, 0, count + 1, size, tested, stop)
            to_predictions(work[count + 1 :], size + count, targets, rows, test[split], out[split, model])
