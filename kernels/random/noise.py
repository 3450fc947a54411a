"""Errors under several distributions, of mean 0 and variance 1 where those exist, one replicate in each lane.

A buffer is filled with uniforms and then transformed, two rows at a time: on one row alone, the long chain
of a logarithm would leave the core idle.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Floats1, Key, Lanes, OutFloats2
from ..simd.elementary import exp, exp_remainder, log, point_on_circle
from ..simd.lanes import WIDTH, full, lane_numbers, split, sqrt, where
from ..simd.tiles import write_rows
from .streams import Stream, child, open_stream
from .variates import to_normals, uniform

NORMAL, T, LOGNORMAL, EXPONENTIAL, UNIFORM, CONTAMINATED, G_AND_H, CUBIC = range(8)

TWO_ROWS = 2 * WIDTH


@inline
def replicate_streams(key: int, first: int, purpose: int) -> Stream:
    """The streams of WIDTH replicates from `first` on. Each `purpose` of a replicate has its own."""
    numbers = lane_numbers()
    return open_stream(child(child(full(numbers, key), numbers + first), full(numbers, purpose)))


@inline
def padded_rows(count: int) -> int:
    """The rows of a buffer for `count` errors. Normals are made from two pairs of rows at a time."""
    return -(-count // 4) * 4


@helper
def new_buffer(count: int) -> tuple[Array, Array]:
    """Room for `count` errors, as the two views that `fill` takes: lanes of one row each, and of two."""
    room = np.empty(padded_rows(count) * WIDTH)
    return split(room, WIDTH), split(room, TWO_ROWS)


@inline
def _expm1(x: Lanes) -> Lanes:
    return x + exp_remainder(x, exp(x))


@helper
def fill(distribution: int, parameters: Array, stream: Stream, rows: Array, pairs: Array) -> None:
    """Fill a buffer with errors from a distribution. `rows` and `pairs` are its two views, as from `new_buffer`."""
    for i in range(len(rows)):
        rows[i], stream = uniform(stream)
    if distribution in (NORMAL, LOGNORMAL, CONTAMINATED, G_AND_H, CUBIC):
        for i in range(0, len(pairs), 2):
            pairs[i], pairs[i + 1] = to_normals(pairs[i], pairs[i + 1])
    if distribution == EXPONENTIAL:
        for i in range(len(pairs)):
            pairs[i] = -1 - log(pairs[i])
    elif distribution == UNIFORM:
        for i in range(len(pairs)):
            pairs[i] = (pairs[i] - 0.5) * math.sqrt(12)
    elif distribution == T:  # Bailey's (1994) form of Box and Muller's transform, which needs no rejection
        df = parameters[0]
        squared_scale = df - 2 if df > 2 else df
        for i in range(len(pairs)):
            pairs[i] = sqrt(squared_scale * _expm1(log(pairs[i]) * (-2 / df)))
        for i in range(len(rows)):
            angle, stream = uniform(stream)
            rows[i] *= point_on_circle(angle - 0.5)[0]
    elif distribution == LOGNORMAL:
        sigma = parameters[0]
        factor = 1 / math.sqrt(math.expm1(sigma * sigma))
        for i in range(len(pairs)):
            pairs[i] = _expm1(sigma * pairs[i] - sigma * sigma / 2) * factor
    elif distribution == CONTAMINATED:
        proportion, scale = parameters[0], parameters[1]
        factor = 1 / math.sqrt(1 - proportion + proportion * scale * scale)
        for i in range(len(rows)):
            draw, stream = uniform(stream)
            rows[i] *= where(draw < proportion, scale * factor, factor)
    elif distribution == G_AND_H:
        g, h, centre, scale = parameters[0], parameters[1], parameters[2], parameters[3]
        for i in range(len(pairs)):
            z = pairs[i]
            pairs[i] = _expm1(g * z) * exp(z * z * (h / 2)) * (1 / (g * scale)) - centre / scale
    elif distribution == CUBIC:
        for i in range(len(pairs)):
            z = pairs[i]
            pairs[i] = ((parameters[3] * z + parameters[2]) * z + parameters[1]) * z + parameters[0]


@kernel
def draw(distribution: int, parameters: Floats1, key: Key, first: int, purpose: int, out: OutFloats2) -> None:
    """A row of errors for each replicate from `first` on."""
    errors, pairs = new_buffer(out.shape[1])
    for start in range(0, len(out), WIDTH):
        fill(distribution, parameters, replicate_streams(key, first + start, purpose), errors, pairs)
        write_rows(errors, out[start : start + WIDTH])
