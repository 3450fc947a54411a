"""Errors of mean 0 and variance 1 under several laws, one replicate in each lane."""

import math

import numpy as np

from .elementary import exp, exp_remainder, log, point_on_circle
from .jit import helper, inline, kernel
from .lanes import WIDTH, full, lane_numbers, sqrt, view, where
from .signatures import Array, Floats1, Key, Lanes, OutFloats2
from .streams import Stream, child, open_stream
from .variates import normal_pair, uniform

NORMAL, T, LOGNORMAL, EXPONENTIAL, UNIFORM, CONTAMINATED = range(6)


@inline
def replicate_streams(key: int, first: int, part: int) -> Stream:
    """The streams of WIDTH replicates from `first` on. Each `part` of a replicate has its own."""
    numbers = lane_numbers()
    return open_stream(child(child(full(numbers, key), numbers + first), full(numbers, part)))


@helper
def fill_normal(stream: Stream, out: Array) -> Stream:
    for i in range(0, len(out), 2):
        first, second, stream = normal_pair(stream)
        out[min(i + 1, len(out) - 1)], out[i] = second, first
    return stream


@inline
def _student(df: float, stream: Stream) -> tuple[Lanes, Stream]:
    """Bailey's (1994) form of Box and Muller's transform, which needs no rejection."""
    distance, stream = uniform(stream)
    angle, stream = uniform(stream)
    x = log(distance) * (-2 / df)
    return sqrt((df - 2) * (x + exp_remainder(x, exp(x)))) * point_on_circle(angle - 0.5)[0], stream


@helper
def fill(law: int, parameters: Array, stream: Stream, out: Array) -> None:
    if law in (NORMAL, LOGNORMAL, CONTAMINATED):
        stream = fill_normal(stream, out)
    if law == EXPONENTIAL:
        for i in range(len(out)):
            draw, stream = uniform(stream)
            out[i] = -1 - log(draw)
    elif law == UNIFORM:
        for i in range(len(out)):
            draw, stream = uniform(stream)
            out[i] = (draw - 0.5) * math.sqrt(12)
    elif law == T:
        for i in range(len(out)):
            out[i], stream = _student(parameters[0], stream)
    elif law == LOGNORMAL:
        sigma = parameters[0]
        factor = 1 / math.sqrt(math.expm1(sigma * sigma))
        for i in range(len(out)):
            x = sigma * out[i] - sigma * sigma / 2
            out[i] = (x + exp_remainder(x, exp(x))) * factor
    elif law == CONTAMINATED:
        share, scale = parameters[0], parameters[1]
        factor = 1 / math.sqrt(1 - share + share * scale * scale)
        for i in range(len(out)):
            draw, stream = uniform(stream)
            out[i] *= where(draw < share, scale * factor, factor)


@kernel
def draw(law: int, parameters: Floats1, key: Key, first: int, part: int, out: OutFloats2) -> None:
    """A row of errors for each replicate from `first` on."""
    errors = np.empty((out.shape[1], WIDTH))
    for start in range(0, len(out), WIDTH):
        fill(law, parameters, replicate_streams(key, first + start, part), view(errors, WIDTH))
        for slot in range(min(WIDTH, len(out) - start)):
            for i in range(len(errors)):
                out[start + slot, i] = errors[i, slot]
