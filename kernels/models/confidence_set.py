"""The bootstrap of a model confidence set, with a resample in each lane.

A resample is the number of times that it draws each row, so its mean losses are one product with the table.
`deviations` is (models, batches, WIDTH): how far each model's mean loss in each resample lies from its mean loss.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import child, next_bits, open_stream
from ..random.variates import uniform
from ..signatures import (
    Array,
    Flags1,
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    Key,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts1,
)
from ..simd.elementary import log
from ..simd.lanes import WIDTH, convert, full, lane_numbers, lane_sum, view
from ..stopping import stopped

MODELS_AT_ONCE = 4  # whose sums stay in registers; the table is padded to a multiple
_DRAWS = 128  # that each lane makes before they are counted


@helper
def _count_rows(key: int, first: int, places: Array, counts: Array) -> None:
    """Draw rows one by one. Half of a 64-bit draw picks a row, evenly to within rows / 2^32."""
    rows, half = np.uint64(len(counts)), np.uint64(32)
    stream = open_stream(child(key, np.uint64(first) + lane_numbers()))
    lane_places, flat_places, flat_counts = view(places, WIDTH), places.reshape(-1), counts.reshape(-1)
    for start in range(0, len(counts), _DRAWS):
        for draw in range(0, _DRAWS, 2):
            bits, stream = next_bits(stream)
            for at, part in enumerate((bits >> half, bits & np.uint64(0xFFFFFFFF))):
                lane_places[draw + at] = ((part * rows) >> half) * np.uint64(WIDTH) + lane_numbers()
        for i in range(WIDTH * min(_DRAWS, len(counts) - start)):
            flat_counts[flat_places[i]] += np.uint8(1)


@helper
def _count_blocks(key: int, first: int, size: int, stationary: bool, counts: Array) -> None:
    """Draw runs of rows that wrap around: of this size, or of geometric sizes with this mean."""
    rows = len(counts)
    stream = open_stream(child(key, np.uint64(first) + lane_numbers()))
    draws = np.empty((2, WIDTH))
    left = np.full(WIDTH, rows)
    lane_draws = view(draws, WIDTH)
    scale = 1 / math.log1p(-1 / size)
    total = WIDTH * rows
    while total:
        position, stream = uniform(stream)
        survival, stream = uniform(stream)
        lane_draws[0] = position * rows
        lane_draws[1] = log(survival) * scale + 1 if stationary else full(survival, size)
        for slot in range(WIDTH):
            start, length = int(draws[0, slot]), min(int(draws[1, slot]), left[slot])
            left[slot] -= length
            total -= length
            end = start + length
            if end >= rows:
                counts[0, slot] += np.uint8(1)
                end -= rows
            counts[start, slot] += np.uint8(1)  # only the steps are marked, modulo 256, and then summed
            counts[end, slot] -= np.uint8(1)
    steps = view(counts, WIDTH)
    for row in range(1, rows):
        steps[row] += steps[row - 1]


@inline
def _weigh(counts: Array, centred: Array, model: int, batch: int, deviations: Array) -> None:
    """The deviations of MODELS_AT_ONCE models from `model` on, in one batch of resamples."""
    a = b = c = d = full(deviations, 0.0)
    for row in range(len(counts)):
        count = convert(counts[row], np.float64)
        a += count * centred[model, row]
        b += count * centred[model + 1, row]
        c += count * centred[model + 2, row]
        d += count * centred[model + 3, row]
    for at, total in enumerate((a, b, c, d)):
        deviations[model + at, batch] = total / len(counts)


@kernel
def resample(
    centred: Floats2, key: Key, size: int, stationary: bool, start: int, end: int, out: OutFloats3, stop: Flags1
) -> None:
    """Fill batches `start` to `end` - 1 of the deviations, from (models, rows) losses less their means."""
    # Bytes stay in the cache. A count is about Poisson with mean 1, so it never nears 256.
    counts = np.empty((centred.shape[1], WIDTH), np.uint8)
    places = np.empty((_DRAWS, WIDTH), np.uint64)
    for batch in range(start, end):
        counts[:] = 0
        if size == 1:
            _count_rows(key, batch * WIDTH, places, counts)
        else:
            _count_blocks(key, batch * WIDTH, size, stationary, counts)
        for model in range(0, len(centred), MODELS_AT_ONCE):
            if stopped(stop):
                return
            _weigh(view(counts, WIDTH), centred, model, batch, view(out, WIDTH))


@kernel
def pair_squares(deviations: Floats3, start: int, end: int, out: OutFloats2, stop: Flags1) -> None:
    """The sums of the squared differences between models `start` to `end` - 1 and the earlier ones."""
    lanes = view(deviations, WIDTH)
    for model in range(start, end):
        for other in range(model):
            if stopped(stop):
                return
            total = full(lanes, 0.0)
            for batch in range(lanes.shape[1]):
                difference = lanes[model, batch] - lanes[other, batch]
                total += difference * difference
            out[model, other] = out[other, model] = lane_sum(total)


@kernel
def range_order(worse: Ints1, better: Ints1, out: OutInts1) -> None:
    """The positions of the pairs that each eliminate a model. The pairs come in order of falling statistic."""
    is_left = np.ones(len(out) + 1, np.bool_)
    step = 0
    for pair in range(len(worse)):
        if step < len(out) and worse[pair] != better[pair] and is_left[worse[pair]] and is_left[better[pair]]:
            is_left[worse[pair]] = False
            out[step] = pair
            step += 1


@kernel
def largest_pairs(deviations: Floats3, weights: Floats2, start: int, end: int, out: OutFloats3, stop: Flags1) -> None:
    """For models `start` to `end` - 1: in each resample, the largest weighted distance to a later model."""
    lanes, largest = view(deviations, WIDTH), view(out, WIDTH)
    for model in range(start, end):
        for other in range(model + 1, len(lanes)):
            if stopped(stop):
                return
            weight = weights[model, other]
            for batch in range(lanes.shape[1]):
                gap = (lanes[model, batch] - lanes[other, batch]) * weight
                largest[model, batch] = max(largest[model, batch], max(gap, -gap))


@kernel
def squares_about_mean(deviations: Floats3, models: Ints1, mean: OutFloats2, out: OutFloats1) -> None:
    """The mean of these models in each resample, and each one's sum of squares about it."""
    lanes, centre = view(deviations, WIDTH), view(mean, WIDTH)
    mean[:] = 0
    for model in models:
        for batch in range(len(centre)):
            centre[batch] += lanes[model, batch]
    mean /= len(models)
    for at, model in enumerate(models):
        total = full(lanes, 0.0)
        for batch in range(len(centre)):
            difference = lanes[model, batch] - centre[batch]
            total += difference * difference
        out[at] = lane_sum(total)


@kernel
def largest_above_mean(deviations: Floats3, models: Ints1, mean: Floats2, weights: Floats1, out: OutFloats2) -> None:
    """Raise `out` to the largest weighted excess of one of these models over `mean`, in each resample."""
    lanes, centre, largest = view(deviations, WIDTH), view(mean, WIDTH), view(out, WIDTH)
    for at, model in enumerate(models):
        for batch in range(len(centre)):
            largest[batch] = max(largest[batch], (lanes[model, batch] - centre[batch]) * weights[at])
