"""Between arrays with a row for each table, and words of 64 tables: in lanes, or as bits."""

import numpy as np

from ..jit import kernel
from ..signatures import (
    Flags2,
    Floats1,
    Floats2,
    Floats3,
    OutFlags2,
    OutFloats2,
    OutFloats3,
    OutWords1,
    OutWords2,
    Rows1,
    Words2,
)
from ..simd.bits import WORD, to_bits
from ..simd.lanes import keep_rolled, view
from .moments import ANCHOR, SHIFT


@kernel
def pack(flags: Flags2, out: OutWords2) -> None:
    """From (tables, columns) to (words, columns)."""
    for word in range(len(out)):
        some, words = flags[word * WORD : (word + 1) * WORD], out[word]
        words[:] = 0
        for table in range(len(some)):
            for column in range(len(words)):
                words[column] |= np.uint64(some[table, column]) << np.uint64(table)


@kernel
def unpack(bits: Words2, columns: Rows1, out: OutFlags2) -> None:
    """These columns of the bits, as (tables, columns). One past the last is False."""
    words = np.empty(len(columns), np.uint64)
    for word in range(len(bits)):
        some = out[word * WORD : (word + 1) * WORD]
        for at, column in enumerate(columns):
            words[at] = bits[word, column] if column < bits.shape[1] else np.uint64(0)
        for table in range(len(some)):
            for at in range(len(words)):
                some[table, at] = (words[at] >> np.uint64(table)) & np.uint64(1)


@kernel
def to_lanes(rows: Floats2, out: OutFloats3) -> None:
    """From (tables, columns) to (words, columns, WORD). The last table fills the spare lanes."""
    for word in range(len(out)):
        for table in range(WORD):
            row = rows[min(word * WORD + table, len(rows) - 1)]
            for column in range(len(row)):
                out[word, column, table] = row[column]


@kernel
def to_rows(lanes: Floats3, out: OutFloats2) -> None:
    """The inverse of `to_lanes`."""
    for word in range(len(lanes)):
        some = out[word * WORD : (word + 1) * WORD]
        for column in range(out.shape[1]):
            for table in range(len(some)):
                some[table, column] = lanes[word, column, table]


@kernel
def centre(moments: Floats3, out: OutFloats3) -> None:
    """The means of `moments.py` in lanes, less each table's first."""
    for word in range(len(out)):
        for table in range(WORD):
            own = moments[min(word * WORD + table, len(moments) - 1)]
            for i in range(own.shape[1]):
                out[word, i, table] = (own[ANCHOR, i] - own[ANCHOR, 0]) + (own[SHIFT, i] - own[SHIFT, 0])


@kernel
def standardise(
    centres: Floats1,
    shifts: Floats3,
    sds: Floats3,
    furthest: float,
    means: OutFloats3,
    rises: OutWords2,
    far: OutWords1,
) -> None:
    """`means` is (centres + shifts) / sds, and `rises` says of each pair whether its first is the larger.

    A table is `far` if one of them is over `furthest` from 0.
    """
    k = len(centres)
    for word in range(len(means)):
        own, out, pair = view(means[word], WORD), rises[word], np.uint64(0)
        precision = 1 / max(view(sds, WORD)[word, 0], 1e-308)  # equal constants stay equal
        largest = precision * 0.0
        for i in range(k):
            own[i] = (centres[i] + view(shifts, WORD)[word, i]) * precision
            largest = max(largest, abs(own[i]))
        far[word] = to_bits(largest > furthest)
        for i in range(k):
            mean = own[i]
            for j in range(np.uint64(i + 1), np.uint64(k)):
                keep_rolled()
                out[pair] = to_bits(mean > own[j])
                pair += np.uint64(1)
