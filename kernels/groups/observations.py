"""Draws the observations of one-way or blocked tables, a replicate in each lane: whole, or for their moments alone.

Moments are laid out as in `sufficient.py`.
"""

import numpy as np

from ..jit import inline, kernel
from ..random.noise import NORMAL, fill, new_buffer, replicate_streams
from ..signatures import Array, Floats1, Floats3, Key, Lanes, OutFloats2, OutFloats3
from ..simd.bits import PARTS
from ..simd.lanes import WIDTH, full, split, sqrt
from ..simd.tiles import new_lanes, write_rows


@inline
def _moments(errors: Array, sizes: Array, sds: Array, means: Array, squares: Array) -> Lanes:
    """Each group's mean and sum of squares about it, for `errors` times `sds`. Returns the sum of those."""
    start = 0
    within = full(errors, 0.0)
    for group in range(len(sizes)):
        sample, sd = errors[start : start + np.int64(sizes[group])], sds[group]
        anchor = sample[0]
        total = own = full(errors, 0.0)
        for i in range(1, len(sample)):
            gap = sample[i] - anchor
            total += gap
            own += gap * gap
        shift = total * (1 / len(sample))
        means[group], squares[group] = (anchor + shift) * sd, max(own - total * shift, 0.0) * (sd * sd)
        within += squares[group]
        start += len(sample)
    return within


@inline
def _block_effects(errors: Array, sds: Array, means: Array, effects: Array) -> Lanes:
    """The mean residual of each block. Returns the sum of squares that they explain."""
    k, n = len(means), len(effects)
    explained = full(errors, 0.0)
    for block in range(n):
        total = full(errors, 0.0)
        for group in range(k):
            total += errors[group * n + block] * sds[group] - means[group]
        effects[block] = total * (1 / k)
        explained += total * effects[block]
    return explained


@kernel
def draw_moments(
    sizes: Floats1,
    sds: Floats1,
    observations: int,
    blocks: int,
    df: float,
    distribution: int,
    parameters: Floats1,
    key: Key,
    first: int,
    count: int,
    purpose: int,
    means: OutFloats3,
    sd: OutFloats3,
    variances: OutFloats3,
) -> None:
    """Draw the moments of `count` replicates. `blocks` is 0 for independent groups, and `variances` may be empty."""
    k = len(sizes)
    errors, two_rows = new_buffer(observations)
    own_means, squares, effects = new_lanes(k), new_lanes(k), new_lanes(blocks)
    out_means, out_sd = split(means, WIDTH), split(sd, WIDTH)
    out_variances = split(variances, WIDTH)
    pooled = full(errors, 1.0)
    for step in range(PARTS * len(sd)):
        word, part = step // PARTS, step % PARTS
        if step * WIDTH < count:  # spare lanes repeat the last that were drawn
            fill(distribution, parameters, replicate_streams(key, first + step * WIDTH, purpose), errors, two_rows)
            within = _moments(errors, sizes, sds, own_means, squares)
            pooled = max(within - _block_effects(errors, sds, own_means, effects), 1e-300) * (1 / df)
        out_sd[word, 0, part] = sqrt(pooled)
        for group in range(k):
            out_means[word, group, part] = own_means[group]
        if len(variances):
            precision = 1 / pooled
            for group in range(k):
                out_variances[word, group, part] = squares[group] * precision * (1 / (sizes[group] - 1))


@inline
def _condition(errors: Array, sizes: Array, own_means: Array, effects: Array, means: Array, factors: Array) -> None:
    """Move each group to its entry in `means`, and stretch its residuals by its factor."""
    start = 0
    for group in range(len(sizes)):
        sample, own_mean = errors[start : start + np.int64(sizes[group])], own_means[group]
        mean, factor = means[group], factors[group]
        if len(effects):
            for i in range(len(sample)):
                sample[i] = mean + effects[i] + (sample[i] - own_mean - effects[i]) * factor
        else:
            for i in range(len(sample)):
                sample[i] = mean + (sample[i] - own_mean) * factor
        start += len(sample)


@kernel
def draw_tables(
    centres: Floats1,
    sizes: Floats1,
    sds: Floats1,
    blocks: int,
    block_sd: float,
    df: float,
    distribution: int,
    parameters: Floats1,
    key: Key,
    first: int,
    purpose: int,
    block_purpose: int,
    means: Floats3,
    sd: Floats3,
    variances: Floats3,
    out: OutFloats2,
) -> None:
    """A row for each replicate: `centres` plus `sds` times the errors, plus normal block effects.

    Normal errors of variance 1 keep their distribution when they are given moments that were drawn before. So they
    get the `means` and the pooled `sd`, and the `variances` too, as far as these have any words.
    """
    k = len(sizes)
    ones = np.ones(len(sizes))
    errors, two_rows = new_buffer(out.shape[1])
    effects, two_blocks = new_buffer(blocks)
    own_means, squares, factors = new_lanes(k), new_lanes(k), new_lanes(k)
    given_means = split(means, WIDTH)
    given_sd = split(sd, WIDTH)
    given_variances = split(variances, WIDTH)
    for step in range(-(-len(out) // WIDTH)):
        word, part, replicate = step // PARTS, step % PARTS, first + step * WIDTH
        fill(distribution, parameters, replicate_streams(key, replicate, purpose), errors, two_rows)
        if len(means):
            within = _moments(errors, sizes, ones, own_means, squares)
            residual = within - _block_effects(errors, ones, own_means, effects[:blocks])
            wanted_sd = given_sd[word, 0, part]
            factor = wanted_sd / sqrt(residual * (1 / df))
            for group in range(k):
                if len(variances) and sizes[group] > 1:
                    factor = wanted_sd * sqrt(given_variances[word, group, part] * (sizes[group] - 1) / squares[group])
                factors[group] = factor
            _condition(errors, sizes, own_means, effects[:blocks], given_means[word, :, part], factors)
        if blocks:
            fill(NORMAL, parameters, replicate_streams(key, replicate, block_purpose), effects, two_blocks)
        start = 0
        for group in range(k):
            sample = errors[start : start + np.int64(sizes[group])]
            for i in range(len(sample)):
                sample[i] = centres[group] + sds[group] * sample[i]
            for i in range(blocks):
                sample[i] += block_sd * effects[i]
            start += len(sample)
        write_rows(errors, out[step * WIDTH : (step + 1) * WIDTH])
