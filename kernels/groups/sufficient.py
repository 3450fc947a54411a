"""Under normal errors of one variance, the means and the pooled standard deviation are all that need be drawn.

Each stage runs over all TABLES replicates, at the width that fills the registers: a stage that worked on a few
replicates would mostly wait for its own results.
"""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..random.streams import child, open_stream
from ..random.variates import chi_square, to_normals, uniform
from ..signatures import Array, Key, Lanes, OutFloats2
from ..simd.lanes import WIDTH, full, lane, sqrt, view
from .decisions import TABLES

_TWICE = 2 * WIDTH


class Draws(NamedTuple):
    """Views of the same memory at several widths, and the last axes of all are the replicates."""

    normals: Array  # (rows,), TABLES lanes: a standard normal for each group's mean, and one for the variance
    by_halves: Array  # (rows, 2)
    by_quarters: Array  # (rows, 4)
    state: Array  # (6,), TABLES lanes: each replicate's stream, its key, and its place in the block
    state_by_quarters: Array


@helper
def new_draws(groups: int) -> Draws:
    rows = (groups + 4) // 4 * 4
    floats, state = np.empty((rows, TABLES)), np.empty((6, TABLES), np.uint64)
    for table in range(TABLES):
        state[5, table] = table
    return Draws(
        view(floats, TABLES),
        view(floats.reshape(rows, -1, _TWICE), _TWICE),
        view(floats.reshape(rows, -1, WIDTH), WIDTH),
        view(state, TABLES),
        view(state.reshape(6, -1, WIDTH), WIDTH),
    )


@inline
def draw_block(draws: Draws, groups: int, df: float, key: int, first: int, purpose: int) -> Lanes:
    """Fill the normals of the replicates from `first` on. Returns their pooled standard deviations."""
    state, states, halves = draws.state, draws.state_by_quarters, draws.by_halves
    state[4] = child(child(full(state, key), state[5] + first), full(state, purpose))
    for quarter in range(TABLES // WIDTH):
        stream = open_stream(states[4, quarter])
        for row in range(len(halves)):
            draws.by_quarters[row, quarter], stream = uniform(stream)
        states[0, quarter], states[1, quarter], states[2, quarter], states[3, quarter] = stream
    # Rows pair up as in `noise.fill`: of each four, the first with the third and the second with the fourth.
    for step in range(len(halves)):
        low, half = np.uint64(step // 4 * 4 + step // 2 % 2), step % 2
        high = low + np.uint64(2)
        halves[low, half], halves[high, half] = to_normals(halves[low, half], halves[high, half])
    return sqrt(chi_square(df, draws.normals[groups], (state[0], state[1], state[2], state[3])) * (1 / df))


@kernel
def draw(df: float, key: Key, first: int, purpose: int, out: OutFloats2) -> None:
    """For each replicate a standard normal for each group, then the pooled standard deviation."""
    groups = out.shape[1] - 1
    draws = new_draws(groups)
    for start in range(0, len(out), TABLES):
        draws.normals[groups] = draw_block(draws, groups, df, key, first + start, purpose)
        for table in range(min(TABLES, len(out) - start)):
            for i in range(groups + 1):
                out[start + table, i] = lane(draws.normals[i], table)
