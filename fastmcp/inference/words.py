"""Batches of tables as the deciding kernels take them: in words of 64, with a lane or a bit for each table."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.inference.means import PooledMeans
from fastmcp.kernels.groups import packing
from fastmcp.kernels.simd import bits

Bits: TypeAlias = NDArray[np.uint64]  # (words, columns), or (words,). Those past the last table mean nothing.

WORD = bits.WORD
_LINE = 8  # floats in a line of the cache
_FURTHEST = 1e4  # standard errors between means, past which their rounding could change a decision


def words_for(tables: int) -> int:
    return -(-tables // WORD)


def pack(flags: Flags) -> Bits:
    """Turn flags, (tables, columns), into bits."""
    if flags.flags.f_contiguous and len(flags) % WORD == 0:  # as NumPy leaves the columns that an index picks
        return np.packbits(flags.T, axis=1, bitorder="little").view(np.uint64).T.copy()
    packed = np.empty((words_for(len(flags)), flags.shape[1]), np.uint64)
    packing.pack(np.ascontiguousarray(flags), packed)
    return packed


def unpack(packed: Bits, tables: int) -> Flags:
    flags = np.empty((tables, packed.shape[1]), bool)
    packing.unpack(packed, np.arange(packed.shape[1], dtype=np.uint32), flags)
    return flags


def positions(packed: Bits, tables: int) -> Ints:
    """The tables whose bit is set in a (words,) array."""
    return np.flatnonzero(np.unpackbits(packed.view(np.uint8), count=tables, bitorder="little"))


def overwrite(packed: Bits, tables: Ints, flags: Flags) -> None:
    """Give some tables other bits, from a row of flags for each."""
    words, places = tables // WORD, (tables % WORD).astype(np.uint64)[:, None]
    np.bitwise_xor.at(packed, words, ((packed[words] >> places & np.uint64(1)) ^ flags) << places)


def empty_lanes(words: int, columns: int) -> Floats:
    """An empty (words, columns, WORD) array. It starts a cache line, since a vector across two costs two loads."""
    room = np.empty(words * columns * WORD + _LINE)
    start = -room.ctypes.data // room.itemsize % _LINE
    return room[start : start - _LINE].reshape(words, columns, WORD)


def to_columns(lanes: Floats, tables: int) -> Floats:
    """Lanes as (tables, columns) in Fortran's order, in which NumPy is far quicker across a few columns."""
    return lanes.transpose(1, 0, 2).copy().reshape(lanes.shape[1], -1)[:, :tables].T


def to_rows(lanes: Floats, tables: int) -> Floats:
    rows = np.empty((tables, lanes.shape[1]))
    packing.to_rows(lanes, rows)
    return rows


def to_lanes(rows: Floats) -> Floats:
    """From (tables, columns) to (words, columns, WORD)."""
    lanes = empty_lanes(words_for(len(rows)), rows.shape[1])
    packing.to_lanes(np.ascontiguousarray(rows), lanes)
    return lanes


class Standardised(NamedTuple):
    """Estimates in pooled standard deviations, from any origin."""

    means: Floats  # (words, groups, WORD)
    rises: Bits  # for each of `all_pairs`, whether its first is the larger
    unsure: Bits  # (words,): tables that have lost too many digits to be decided from these

    @classmethod
    def of(cls, centres: Floats, shifts: Floats, sd: Floats, furthest: float = math.inf) -> "Standardised":
        """From each group's centre, its shifts from that in lanes, and the lanes of `sd`, (words, 1, WORD)."""
        words, k, _ = shifts.shape
        out = cls(empty_lanes(words, k), np.empty((words, k * (k - 1) // 2), np.uint64), np.empty(words, np.uint64))
        packing.standardise(centres, shifts, sd, furthest, *out)
        return out

    @classmethod
    def of_centred(cls, centred: Floats, sd: Floats, sizes: Floats) -> "Standardised":
        """From the lanes of observed means, less the first."""
        return cls.of(np.zeros(centred.shape[1]), centred, sd, _FURTHEST / math.sqrt(sizes.max()))

    @classmethod
    def of_pooled(cls, means: PooledMeans) -> "Standardised":
        centred = empty_lanes(words_for(means.tables), means.k)
        packing.centre(means.summary.moments, centred)
        return cls.of_centred(centred, to_lanes(means.sd), means.sizes)
