"""The moments of a study's tables that were drawn elsewhere, with a table in each lane.

It serves ordinary numbers, and marks a table as `unsure` where only the care of `moments.py` will do.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats2, Lanes, OutFloats3, OutWords1
from ..simd.bits import PARTS, to_bits
from ..simd.lanes import WIDTH, any_lane, full, split, sqrt
from ..simd.tiles import new_lanes, read_rows

_SMALLEST, _LARGEST = 1e-100, 1e100  # spreads whose squares, and the ratios of those, are safe
_BLUR = 1e-6  # of a mean's distance from the first: a smaller spread or gap has lost too many digits to it


@inline
def is_unsafe(anchor: Lanes, spread: Lanes) -> Lanes:
    """Where values this far from 0, or this spread out, could overflow or underflow a sum of squares."""
    return ~(spread + abs(anchor) < _LARGEST) | ((spread > 0) & (spread < _SMALLEST))


@inline
def _moments(table: Array, sizes: Array, anchors: Array, shifts: Array, squares: Array) -> Lanes:
    """Each group's first value, its mean's shift from that, and its sum of squares. Returns where they are unsafe."""
    start = 0
    unsafe = full(table, 0.0) != 0
    for group in range(len(sizes)):
        sample = table[start : start + int(sizes[group])]
        anchor = sample[0]
        total = spread = own = full(table, 0.0)
        for i in range(1, len(sample)):
            total += sample[i] - anchor
            spread += abs(sample[i] - anchor)
        shift = total / len(sample)
        for i in range(len(sample)):
            residual = (sample[i] - anchor) - shift
            own += residual * residual
        anchors[group], shifts[group], squares[group] = anchor, shift, own
        unsafe |= is_unsafe(anchor, spread)
        start += len(sample)
    return unsafe


@inline
def _remove_blocks(table: Array, k: int) -> None:
    """Take each block's mean from its values."""
    n = len(table) // k
    for block in range(n):
        own = table[block::n]
        first = own[0]
        total = full(table, 0.0)
        for group in range(k):
            total += own[group] - first
        effect = total / k
        for group in range(k):
            own[group] = (own[group] - first) - effect


@inline
def is_blurred(anchors: Array, centred: Array, squares: Array) -> Lanes:
    """Where measuring the means from the first hides a group's own error, or the gap between two constant groups."""
    blurred = full(anchors, 0.0) != 0
    for i in range(len(anchors)):
        blur = _BLUR * abs(centred[i])
        constant = squares[i] == 0
        blurred |= ~constant & (squares[i] < blur * blur)
        if not any_lane(constant):
            continue
        for j in range(i):
            gap = abs(anchors[i] - anchors[j])
            blurred |= constant & (squares[j] == 0) & (gap > 0) & (gap < max(blur, _SMALLEST))
    return blurred


@kernel
def summarise(
    values: Floats2,
    sizes: Floats1,
    blocked: bool,
    df: float,
    means: OutFloats3,
    variances: OutFloats3,
    centred: OutFloats3,
    sd: OutFloats3,
    unsure: OutWords1,
) -> None:
    """Each table's means, variances and pooled sd, in words as in `decisions.py`.

    `centred` holds the means less the first.
    """
    k = len(sizes)
    table, anchors, shifts, squares = new_lanes(values.shape[1]), new_lanes(k), new_lanes(k), new_lanes(k)
    out_means, out_sd = split(means, WIDTH), split(sd, WIDTH)
    out_variances = split(variances, WIDTH)
    out_centred = split(centred, WIDTH)
    doubt = full(table, 0.0) != 0
    unsure[:] = 0
    for step in range(PARTS * len(sd)):
        word, part = step // PARTS, step % PARTS
        if step * WIDTH < len(values):  # spare lanes repeat the last that were read
            read_rows(values[step * WIDTH : (step + 1) * WIDTH], table)
            doubt = _moments(table, sizes, anchors, shifts, squares)
        for group in range(k):
            out_means[word, group, part] = anchors[group] + shifts[group]
            out_variances[word, group, part] = squares[group] * (1 / (sizes[group] - 1))
        if blocked and step * WIDTH < len(values):
            _remove_blocks(table, k)
            doubt |= _moments(table, sizes, anchors, shifts, squares)
        within = full(table, 0.0)
        for group in range(k):
            out_centred[word, group, part] = (anchors[group] - anchors[0]) + (shifts[group] - shifts[0])
            within += squares[group]
        if not blocked:
            doubt |= is_blurred(anchors, out_centred[word, :, part], squares)
        out_sd[word, 0, part] = sqrt(within * (1 / df))
        unsure[word] |= to_bits(doubt) << np.uint64(part * WIDTH)
