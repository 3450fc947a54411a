"""Under normal errors, the groups' means and variances can be drawn without the observations.

The outputs are in lanes, (words, rows, WORD): each group's mean error, the pooled standard deviation, and each group's
variance over the pooled one. Each stage runs over several registers' worth of replicates: a stage that worked on
fewer would mostly wait for its own results.
"""

import math

import numpy as np

from ..jit import inline, kernel
from ..random.noise import TWO_ROWS, padded_rows
from ..random.streams import child, open_stream
from ..random.variates import chi_square, normal_pair, to_normals, uniform
from ..signatures import Floats1, Key, Lanes, OutFloats3
from ..simd.bits import HALF_WORD, WORD
from ..simd.lanes import WIDTH, full, join, lane_numbers, split, sqrt, view


@inline
def _places() -> Lanes:
    """0, 1, ..., HALF_WORD - 1."""
    twice = join(lane_numbers(), lane_numbers() + WIDTH)
    return join(twice, twice + TWO_ROWS)


@kernel
def draw_pooled(
    sizes: Floats1, df: float, key: Key, first: int, purpose: int, means: OutFloats3, sd: OutFloats3
) -> None:
    """Draw the means and the pooled sd of replicates from `first` on, for errors of variance 1 in every group."""
    k = len(sizes)
    rows = padded_rows(k + 1)  # a normal for each mean, and one for the variance
    floats = np.empty((rows, HALF_WORD))
    integers = np.empty((5, HALF_WORD), np.uint64)
    standard_errors = np.empty(k)
    for group in range(k):
        standard_errors[group] = math.sqrt(1 / sizes[group])
    normals, by_two, by_one = view(floats, HALF_WORD), split(floats, TWO_ROWS), split(floats, WIDTH)
    # The four words of each replicate's stream, and then its key.
    state, states = view(integers, HALF_WORD), split(integers, WIDTH)
    out_means = split(means, HALF_WORD)
    out_sd = split(sd, HALF_WORD)
    places = _places()
    for half in range(2 * len(sd)):
        state[4] = child(child(full(state, key), places + (first + half * HALF_WORD)), full(state, purpose))
        for part in range(HALF_WORD // WIDTH):
            stream = open_stream(states[4, part])
            for row in range(rows):
                by_one[row, part], stream = uniform(stream)
            states[0, part], states[1, part], states[2, part], states[3, part] = stream
        # Rows pair up as in `noise.fill`: of each four, the first with the third and the second with the fourth.
        for step in range(rows):
            low = np.uint64(step // 4 * 4 + step // 2 % 2)
            part = step % 2
            high = low + np.uint64(2)
            by_two[low, part], by_two[high, part] = to_normals(by_two[low, part], by_two[high, part])
        squares = chi_square(df, normals[k], (state[0], state[1], state[2], state[3]))
        out_sd[half // 2, 0, half % 2] = sqrt(squares * (1 / df))
        for group in range(k):
            out_means[half // 2, group, half % 2] = standard_errors[group] * normals[group]


@kernel
def draw_separate(
    sizes: Floats1,
    sds: Floats1,
    key: Key,
    first: int,
    purpose: int,
    means: OutFloats3,
    sd: OutFloats3,
    variances: OutFloats3,
) -> None:
    """Draw each group's mean and variance. Each group has a stream of its own, since `chi_square` spends one."""
    k = len(sizes)
    parts = WORD // HALF_WORD
    df = sizes.sum() - k
    places = _places()
    out_means, out_sd = split(means, HALF_WORD), split(sd, HALF_WORD)
    out_variances = split(variances, HALF_WORD)
    for step in range(parts * len(sd)):
        word, part = step // parts, step % parts
        keys = child(child(full(places, key), places + (first + step * HALF_WORD)), full(places, purpose))
        pooled = full(out_sd, 0.0)
        for group in range(k):
            for_mean, for_variance, stream = normal_pair(open_stream(child(keys, full(keys, group))))
            own_df = sizes[group] - 1
            squares = full(pooled, 0.0)
            if own_df:
                squares = chi_square(own_df, for_variance, stream) * sds[group] ** 2
            out_means[word, group, part] = for_mean * (sds[group] / math.sqrt(sizes[group]))
            out_variances[word, group, part] = squares * (1 / own_df)
            pooled += squares
        out_sd[word, 0, part] = sqrt(pooled * (1 / df))
        precision = df / pooled
        for group in range(k):
            out_variances[word, group, part] *= precision
