"""L-BFGS (Liu and Nocedal 1989) on lanes: every lane keeps its own curvature pairs, all in one ring."""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, full, view, where

MEMORY = 12


class Memory(NamedTuple):
    moves: Array  # (MEMORY, parameters)
    changes: Array  # of the gradient, likewise
    inverse_curvatures: Array  # (MEMORY,); 0 makes a lane skip the pair
    multipliers: Array  # (MEMORY,): scratch for the two-loop recursion


@helper
def new_memory(parameters: int) -> Memory:
    pairs = view(np.empty((2 * MEMORY, parameters, WIDTH), np.float32), WIDTH)
    numbers = view(np.empty((2 * MEMORY, WIDTH), np.float32), WIDTH)
    return Memory(pairs[:MEMORY], pairs[MEMORY:], numbers[:MEMORY], numbers[MEMORY:])


@inline
def dot(left: Array, right: Array) -> Lanes:
    # Four sums, since one would wait on its own latency.
    a = b = c = d = full(left, 0.0)
    whole = len(left) & ~3
    for i in range(0, whole, 4):
        a, b = a + left[i] * right[i], b + left[i + 1] * right[i + 1]
        c, d = c + left[i + 2] * right[i + 2], d + left[i + 3] * right[i + 3]
    for i in range(whole, len(left)):
        a += left[i] * right[i]
    return (a + b) + (c + d)


@inline
def _add_multiple(target: Array, factor: Lanes, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@inline
def remember(memory: Memory, count: int, scale: Lanes) -> tuple[Lanes, Lanes]:
    """Take in pair number `count`, already written to its slot. Returns the new scale, and where it is convex."""
    slot = count % MEMORY
    curvature = dot(memory.moves[slot], memory.changes[slot])
    squared_change = dot(memory.changes[slot], memory.changes[slot])
    convex = (curvature > 1e-6 * squared_change) & (squared_change > 1e-24)
    memory.inverse_curvatures[slot] = where(convex, 1 / curvature, 0.0)
    return where(convex, curvature / squared_change, scale), convex


@helper
def descent(memory: Memory, count: int, scale: Lanes, gradient: Array, direction: Array) -> None:
    """The two-loop recursion over the latest of `count` pairs, from `scale` times the identity."""
    for i in range(len(direction)):
        direction[i] = -gradient[i]
    oldest = max(0, count - MEMORY)
    for pair in range(count - 1, oldest - 1, -1):
        slot = pair % MEMORY
        memory.multipliers[slot] = memory.inverse_curvatures[slot] * dot(memory.moves[slot], direction)
        _add_multiple(direction, -memory.multipliers[slot], memory.changes[slot])
    for i in range(len(direction)):
        direction[i] *= scale
    for pair in range(oldest, count):
        slot = pair % MEMORY
        excess = memory.inverse_curvatures[slot] * dot(memory.changes[slot], direction)
        _add_multiple(direction, memory.multipliers[slot] - excess, memory.moves[slot])
