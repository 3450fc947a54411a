"""The trimmed means and Winsorized variances of a study's tables, with a table in each lane, as in `summaries.py`."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats2, Ints1, Lanes, OutFloats3, OutWords1
from ..simd.bits import PARTS, to_bits
from ..simd.lanes import WIDTH, full, split, sqrt
from ..simd.sorting import RUN, sort, sorting_network
from ..simd.tiles import new_lanes, read_rows
from .summaries import is_blurred, is_unsafe


@inline
def _moments(kept: Array, cut: int) -> tuple[Lanes, Lanes, Lanes]:
    """The median of ordered values, their mean's shift from it, and the sum of squares with `cut` more at each end.

    A mean lies within one standard deviation of the median, so one pass keeps the digits.
    """
    median = kept[len(kept) // 2]
    total = squares = full(kept, 0.0)
    for i in range(len(kept)):
        gap = kept[i] - median
        total += gap
        squares += gap * gap
    low, high = kept[0] - median, kept[-1] - median
    winsorized = total + cut * (low + high)
    squares += cut * (low * low + high * high) - winsorized * winsorized * (1 / (len(kept) + 2 * cut))
    return median, total * (1 / len(kept)), squares


@kernel
def summarise(
    values: Floats2,
    sizes: Ints1,
    cuts: Ints1,
    centred: OutFloats3,
    variances: OutFloats3,
    sd: OutFloats3,
    unsure: OutWords1,
) -> None:
    """Each table's trimmed means less the first, its Winsorized variances, and the pooled sd.

    The `variances` are on the kept sizes, and over the pooled one.
    """
    k = len(sizes)
    runs = -(-sizes // RUN)
    networks = [sorting_network(count) for count in runs]
    table, ordered = new_lanes(values.shape[1]), new_lanes(runs.max() * RUN)
    anchors, shifts, squares = new_lanes(k), new_lanes(k), new_lanes(k)
    out_centred, out_sd = split(centred, WIDTH), split(sd, WIDTH)
    out_variances = split(variances, WIDTH)
    df = sizes - 2 * cuts - 1
    unsure[:] = 0
    for step in range(PARTS * len(sd)):
        word, part = step // PARTS, step % PARTS
        if step * WIDTH < len(values):  # spare lanes repeat the last that were read
            read_rows(values[step * WIDTH : (step + 1) * WIDTH], table)
        start = 0
        within = full(table, 0.0)
        doubt = full(table, 0.0) != 0
        for group in range(k):
            size, cut = sizes[group], cuts[group]
            for i in range(runs[group] * RUN):
                ordered[i] = table[start + i] if i < size else full(table, np.inf)
            sort(ordered[: runs[group] * RUN], networks[group])
            anchors[group], shifts[group], squares[group] = _moments(ordered[cut : size - cut], cut)
            out_centred[word, group, part] = (anchors[group] - anchors[0]) + (shifts[group] - shifts[0])
            doubt |= is_unsafe(anchors[group], ordered[size - cut - 1] - ordered[cut])
            start += size
            within += squares[group]
        pooled = within * (1 / df.sum())
        out_sd[word, 0, part] = sqrt(pooled)
        precision = 1 / max(pooled, 1e-300)
        for group in range(k):
            out_variances[word, group, part] = squares[group] * precision * (1 / df[group])
        doubt |= is_blurred(anchors, out_centred[word, :, part], squares)
        unsure[word] |= to_bits(doubt) << np.uint64(part * WIDTH)
