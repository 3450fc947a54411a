"""Random variates in float64 lanes. Each function returns its draws and the stream after them."""

import math

import numpy as np

from ..jit import inline
from ..signatures import Lanes
from ..simd.elementary import BITS_OF_ONE, log, point_on_circle
from ..simd.lanes import any_lane, full, reinterpret, sqrt, where
from .streams import Stream, next_bits


@inline
def uniform(stream: Stream) -> tuple[Lanes, Stream]:
    """Uniform on the open interval (0, 1)."""
    bits, stream = next_bits(stream)
    one_to_two = reinterpret((bits >> 12) | BITS_OF_ONE, np.float64)
    return one_to_two - (1 - 2.0**-53), stream


@inline
def to_normals(distance: Lanes, angle: Lanes) -> tuple[Lanes, Lanes]:
    """Two independent standard normals from two uniforms, by Box and Muller's transform."""
    radius = sqrt(-2 * log(distance))
    cosine, sine = point_on_circle(angle - 0.5)
    return radius * cosine, radius * sine


@inline
def normal_pair(stream: Stream) -> tuple[Lanes, Lanes, Stream]:
    distance, stream = uniform(stream)
    angle, stream = uniform(stream)
    first, second = to_normals(distance, angle)
    return first, second, stream


@inline
def chi_square(df: float, z: Lanes, stream: Stream) -> Lanes:
    """Chi-square on df >= 1, by Marsaglia and Tsang's rejection method, starting from the normal `z`.

    All lanes draw until the last is accepted, so the stream is of no further use.
    """
    if df < 2:
        return z * z
    scale = df / 2 - 1 / 3
    slope = 1 / math.sqrt(9 * scale)
    draw = full(z, 0.0)
    while True:
        step = z * slope
        cube = (1 + step) * (1 + step) * (1 + step)
        height, stream = uniform(stream)
        # A bound on the log of the acceptance probability, which at large df nearly always spares the logs.
        accepted = (step > -0.5) & (height < 1 - 1.5 * scale * (step * step) * (step * step))
        if any_lane(~accepted):
            accepted |= (cube > 1e-300) & (log(height) < z * z * 0.5 + scale * (1 - cube + log(cube)))
        draw = where(accepted & (draw == 0), 2 * scale * cube, draw)
        if not any_lane(draw == 0):
            return draw
        z, _, stream = normal_pair(stream)
