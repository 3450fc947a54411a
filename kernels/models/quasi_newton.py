"""L-BFGS (Liu and Nocedal 1989) on lanes: every problem keeps its own curvature pairs, all in one ring.

A vector is cut into strips of STRIP numbers. These are four parameters of each of WIDTH problems, or consecutive
parameters of a problem that is `alone`. A scalar is a strip too, with each problem's value in all its places.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, full, halves, keep_rolled, lane_sum, view, where

MEMORY = 12  # curvature pairs
STRIP = 4 * WIDTH
# A pair with less curvature per squared change, or a smaller squared change, says nothing in single precision.
_LEAST_CURVATURE, _LEAST_CHANGE = 1e-6, 1e-24


class Memory(NamedTuple):
    moves: Array  # (MEMORY, strips)
    changes: Array  # of the gradient, likewise
    inverse_curvatures: Array  # (MEMORY,); 0 makes a problem skip the pair
    multipliers: Array  # (MEMORY,): scratch for the two-loop recursion


@helper
def new_memory(strips: int) -> Memory:
    pairs = view(np.zeros((2 * MEMORY, strips, STRIP), np.float32), STRIP)
    numbers = view(np.zeros((2, MEMORY, STRIP), np.float32), STRIP)
    return Memory(pairs[:MEMORY], pairs[MEMORY:], numbers[0], numbers[1])


@inline
def total(sums: Lanes, alone: bool) -> Lanes:
    """Each problem's sum over its places in a strip."""
    low, high = halves(sums)
    first, second = halves(low + high)
    return full(sums, lane_sum(first + second)) if alone else full(sums, first + second)


@inline
def dot(left: Array, right: Array, alone: bool) -> Lanes:
    sums = full(left, 0.0)
    for i in range(len(left)):
        keep_rolled()
        sums += left[i] * right[i]
    return total(sums, alone)


@inline
def _add_then_dot(target: Array, factor: Lanes, source: Array, other: Array, alone: bool) -> Lanes:
    """Add a multiple of `source` to `target`, and in the same pass take the result's product with `other`."""
    sums = full(target, 0.0)
    for i in range(len(target)):
        keep_rolled()
        target[i] += factor * source[i]
        sums += target[i] * other[i]
    return total(sums, alone)


@inline
def remember(memory: Memory, count: int, scale: Lanes, alone: bool) -> tuple[Lanes, Lanes]:
    """Take in pair number `count`, already written to its slot. Returns the new scale, and where it is convex."""
    slot = count % MEMORY
    curvature = dot(memory.moves[slot], memory.changes[slot], alone)
    squared_change = dot(memory.changes[slot], memory.changes[slot], alone)
    convex = (curvature > _LEAST_CURVATURE * squared_change) & (squared_change > _LEAST_CHANGE)
    memory.inverse_curvatures[slot] = where(convex, 1 / curvature, 0.0)
    return where(convex, curvature / squared_change, scale), convex


@inline
def descent(memory: Memory, count: int, scale: Lanes, gradient: Array, direction: Array, alone: bool) -> Lanes:
    """The two-loop recursion over the latest of `count` pairs, from `scale` times the identity.

    Returns the slope along the direction. Each pass over the direction takes the product that the next step needs.
    """
    moves, changes, inverse_curvatures, multipliers = memory
    for i in range(len(direction)):
        keep_rolled()
        direction[i] = -gradient[i]
    oldest, newest = max(0, count - MEMORY), count - 1
    product = dot(direction, moves[newest % MEMORY] if count else gradient, alone)
    for pair in range(newest, oldest - 1, -1):
        slot = pair % MEMORY
        multipliers[slot] = inverse_curvatures[slot] * product
        following = moves[(pair - 1) % MEMORY] if pair > oldest else changes[slot]
        product = _add_then_dot(direction, -multipliers[slot], changes[slot], following, alone)
    for i in range(len(direction)):
        keep_rolled()
        direction[i] *= scale
    product *= scale
    for pair in range(oldest, count):
        slot = pair % MEMORY
        factor = multipliers[slot] - inverse_curvatures[slot] * product
        following = changes[(pair + 1) % MEMORY] if pair < newest else gradient
        product = _add_then_dot(direction, factor, moves[slot], following, alone)
    return product
