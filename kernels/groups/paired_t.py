"""Paired t statistics for a study's tables, with a table in each lane. The arrays are those of `decisions.py`."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats2, Lanes, OutFloats3, OutWords1, OutWords2, Rows2
from ..simd.bits import PARTS, to_bits
from ..simd.lanes import WIDTH, full, split, sqrt, where
from ..simd.tiles import new_lanes, read_rows
from .summaries import is_unsafe

_MOST_CANCELLED = 1e5  # of a sum of squares, which then keeps ten digits


@inline
def _moments(first: Array, second: Array) -> tuple[Lanes, Lanes, Lanes]:
    """The mean of the differences, their sum of squares, and where those are unsafe."""
    anchor = first[0] - second[0]
    total = squares = spread = full(first, 0.0)
    for i in range(1, len(first)):
        gap = (first[i] - second[i]) - anchor
        total += gap
        squares += gap * gap
        spread = max(spread, abs(gap))
    shift = total * (1 / len(first))
    about_mean = squares - total * shift
    return anchor + shift, about_mean, is_unsafe(anchor, spread) | (squares > _MOST_CANCELLED * about_mean)


@kernel
def scores(
    values: Floats2,
    blocks: int,
    tested: Rows2,
    two_sided: bool,
    out: OutFloats3,
    rises: OutWords2,
    unsure: OutWords1,
) -> None:
    """Each hypothesis's t, turned so that large values speak against it. `rises` and `unsure` must start as 0."""
    table = new_lanes(values.shape[1])
    by_parts = split(out, WIDTH)
    for step in range(-(-len(values) // WIDTH)):
        word, part = step // PARTS, step % PARTS
        read_rows(values[step * WIDTH : (step + 1) * WIDTH], table)
        for h in range(len(tested)):
            i, j, pair = tested[h, 0], tested[h, 1], tested[h, 2]
            mean, squares, doubt = _moments(table[i * blocks :][:blocks], table[j * blocks :])
            t = mean / sqrt(squares * (1 / (blocks * (blocks - 1))))
            defined = t == t  # not if all differences are 0
            by_parts[word, h, part] = where(defined, abs(t), 0.0) if two_sided else where(defined, t, -np.inf)
            rises[word, pair] |= to_bits(mean > 0 if i < j else mean < 0) << np.uint64(part * WIDTH)
            unsure[word] |= to_bits(doubt) << np.uint64(part * WIDTH)
