"""Under normal errors, the groups' means and variances can be drawn without the observations.

The outputs are in lanes, (words, rows, WORD): each group's mean error, the pooled standard deviation, and each group's
variance over the pooled one. Each stage runs over several registers' worth of replicates: a stage that worked on
fewer would mostly wait for its own results.
"""

import math

import numpy as np

from ..jit import kernel
from ..random.streams import child, open_stream
from ..random.variates import chi_square, normal_pair, to_normals, uniform
from ..signatures import Floats1, Key, OutFloats3
from ..simd.bits import WORD
from ..simd.lanes import WIDTH, full, sqrt, view
from ..simd.tiles import aligned

_TWICE, _HALF = 2 * WIDTH, WORD // 2


@kernel
def draw_pooled(
    sizes: Floats1, df: float, key: Key, first: int, purpose: int, means: OutFloats3, sd: OutFloats3
) -> None:
    """For errors of variance 1 in every group."""
    k = len(sizes)
    rows, standard_errors = (k + 4) // 4 * 4, np.sqrt(1 / sizes)  # a normal for each mean, and one for the variance
    floats, integers = aligned(rows * _HALF).reshape(rows, _HALF), aligned(5 * _HALF).view(np.uint64).reshape(5, _HALF)
    normals, state = view(floats, _HALF), view(integers, _HALF)
    by_two, by_one = view(floats.reshape(rows, -1, _TWICE), _TWICE), view(floats.reshape(rows, -1, WIDTH), WIDTH)
    states, places = (
        view(integers.reshape(5, -1, WIDTH), WIDTH),
        view(np.arange(_HALF).astype(np.uint64).reshape(1, -1), _HALF)[0],
    )
    out_means, out_sd = view(means.reshape(-1, k, 2, _HALF), _HALF), view(sd.reshape(-1, _HALF), _HALF)
    for half in range(len(out_sd)):
        state[4] = child(child(full(state, key), places + (first + half * _HALF)), full(state, purpose))
        for part in range(_HALF // WIDTH):
            stream = open_stream(states[4, part])
            for row in range(rows):
                by_one[row, part], stream = uniform(stream)
            states[0, part], states[1, part], states[2, part], states[3, part] = stream
        # Rows pair up as in `noise.fill`: of each four, the first with the third and the second with the fourth.
        for step in range(rows):
            low, part = np.uint64(step // 4 * 4 + step // 2 % 2), step % 2
            high = low + np.uint64(2)
            by_two[low, part], by_two[high, part] = to_normals(by_two[low, part], by_two[high, part])
        out_sd[half] = sqrt(chi_square(df, normals[k], (state[0], state[1], state[2], state[3])) * (1 / df))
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
    """Each group has a stream of its own, since `chi_square` spends one."""
    k, parts = len(sizes), WORD // _HALF
    df, places = sizes.sum() - k, view(np.arange(_HALF).astype(np.uint64).reshape(1, -1), _HALF)[0]
    out_means, out_sd = view(means.reshape(-1, k, parts, _HALF), _HALF), view(sd.reshape(-1, _HALF), _HALF)
    out_variances = view(variances.reshape(-1, k, parts, _HALF), _HALF)
    for step in range(len(out_sd)):
        word, part = step // parts, step % parts
        keys = child(child(full(places, key), places + (first + step * _HALF)), full(places, purpose))
        pooled = full(out_sd, 0.0)
        for group in range(k):
            for_mean, for_variance, stream = normal_pair(open_stream(child(keys, full(keys, group))))
            own_df, squares = sizes[group] - 1, full(pooled, 0.0)
            if own_df:
                squares = chi_square(own_df, for_variance, stream) * sds[group] ** 2
            out_means[word, group, part] = for_mean * (sds[group] / math.sqrt(sizes[group]))
            out_variances[word, group, part] = squares * (1 / own_df)
            pooled += squares
        out_sd[step], precision = sqrt(pooled * (1 / df)), df / pooled
        for group in range(k):
            out_variances[word, group, part] *= precision
