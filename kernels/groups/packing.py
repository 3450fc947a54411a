"""Between arrays with a row for each table, and words of 64 tables: in lanes, or as bits."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import (
    Array,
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
from ..simd.lanes import convert, full, keep_rolled, view
from ..simd.tiles import load, store
from .moments import above_first


@inline
def _pack_columns(flat: Array, start: int, stride: int, words: Array) -> None:
    """Pack WORD rows of WORD columns into a word for each column. Eight rows at a time go into one of its bytes."""
    packed = full(words, 0)
    for first in range(0, WORD, 8):
        octet = load(flat, start + first * stride, WORD) & 1
        for place in range(1, 8):
            octet |= (load(flat, start + (first + place) * stride, WORD) & 1) << place
        packed |= convert(octet, np.uint64) << first
    words[0] = packed


@kernel
def pack(flags: Flags2, out: OutWords2) -> None:
    """Flags, (tables, columns), as bits: (words, columns)."""
    columns = flags.shape[1]
    flat = flags.view(np.uint8).reshape(-1)
    words = np.empty((1, WORD), np.uint64)
    padded = np.zeros(WORD * (columns + 1), np.uint8)
    for word in range(len(out)):
        rest = flat[word * WORD * columns :]
        near_end = len(rest) < len(padded)  # then whole vectors would read past it
        if near_end:
            for at in range(len(padded)):
                padded[at] = rest[at] if at < len(rest) else 0
        for start in range(0, columns, WORD):
            if near_end:
                _pack_columns(padded, start, columns, view(words, WORD))
            else:
                _pack_columns(rest, start, columns, view(words, WORD))
            for column in range(start, min(start + WORD, columns)):
                out[word, column] = words[0, column - start]


@kernel
def unpack(bits: Words2, columns: Rows1, out: OutFlags2) -> None:
    """These columns of the bits as flags, (tables, columns). A column past the last gives False."""
    width = len(columns)
    flat = out.view(np.uint8).reshape(-1)
    octets = np.zeros((8, -(-width // WORD) * WORD), np.uint8)
    by_vectors = view(octets.reshape(8, -1, WORD), WORD)
    for word in range(len(bits)):
        for at, column in enumerate(columns):
            own = bits[word, column] if column < bits.shape[1] else np.uint64(0)
            for octet in range(8):
                octets[octet, at] = own >> np.uint64(8 * octet)
        for table in range(word * WORD, min((word + 1) * WORD, len(out))):
            start, octet, place = table * width, table // 8 % 8, table % 8
            if start + octets.shape[1] <= len(flat):  # whole vectors, whose excess the next table overwrites
                for at in range(by_vectors.shape[1]):
                    store(flat, start + at * WORD, (by_vectors[octet, at] >> place) & 1)
            else:
                for at in range(width):
                    flat[start + at] = (octets[octet, at] >> place) & 1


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
            source = min(word * WORD + table, len(moments) - 1)
            for group in range(moments.shape[2]):
                out[word, group, table] = above_first(moments, source, group)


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
        own = view(means[word], WORD)
        out = rises[word]
        pair = np.uint64(0)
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
