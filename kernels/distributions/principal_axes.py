"""A factor of a correlation matrix, along its principal axes.

LAPACK's last bits depend on its threads, and where eigenvalues repeat, those bits choose the axes. These do not.
"""

import math

import numpy as np

from ..jit import helper, kernel, reduction
from ..signatures import Array, Floats2, OutFloats2

_NO_VARIANCE = 4e-9
_ORTHOGONAL = 1e-3  # a cosine. Any rotation is a true factor, so the axes need only be near.
_MOST_SWEEPS = 12


@reduction
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@helper
def _cholesky(correlation: Array, axes: Array) -> int:
    """Fill rows of `axes` with the Cholesky factor, and return their number. It pivots, so it ends at the rank."""
    count = len(correlation)
    left = np.ones(count)  # the variance that the axes so far leave to each statistic
    for rank in range(len(axes)):
        pivot = 0
        for row in range(count):
            pivot = row if left[row] > left[pivot] else pivot
        if left[pivot] < _NO_VARIANCE:
            return rank
        axis = axes[rank]
        scale = 1 / math.sqrt(left[pivot])
        for row in range(count):
            axis[row] = correlation[pivot, row]
        for earlier in range(rank):
            weight = axes[earlier, pivot]
            for row in range(count):
                axis[row] -= weight * axes[earlier, row]
        for row in range(count):
            most = math.sqrt(max(left[row], 0.0))  # only rounding passes it, which a small pivot would magnify
            axis[row] = min(max(axis[row] * scale, -most), most)
            left[row] -= axis[row] * axis[row]
    return len(axes)


@helper
def _make_orthogonal(a: Array, b: Array) -> bool:
    """Apply one of Jacobi's rotations to two axes, unless they are nearly orthogonal. Returns whether it did."""
    of_a, of_b, cross = _dot(a, a), _dot(b, b), _dot(a, b)
    if cross * cross <= _ORTHOGONAL**2 * of_a * of_b:
        return False
    angle = math.atan2(2 * cross, of_a - of_b) / 2
    cosine, sine = math.cos(angle), math.sin(angle)
    for row in range(len(a)):
        a[row], b[row] = cosine * a[row] + sine * b[row], cosine * b[row] - sine * a[row]
    return True


@kernel
def factorise(correlation: Floats2, axes: OutFloats2) -> int:
    """Fill the first rows of `axes`, (most, statistics), and return their number: the rank, or `most` if less."""
    rank = _cholesky(correlation, axes)
    for _ in range(_MOST_SWEEPS):
        rotated = False
        for first in range(rank):
            for second in range(first + 1, rank):
                rotated |= _make_orthogonal(axes[first], axes[second])
        if not rotated:
            break
    return rank
