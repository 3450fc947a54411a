"""Random bits without global state, for scalars and lanes alike.

A key names a stream. Child keys come from SplitMix64 (Steele, Lea and Flood 2014), so that any replicate
can be generated directly; the stream of a key is xoshiro256++ (Blackman and Vigna 2021).
"""

from typing import TypeAlias

import numpy as np

from ..jit import inline, kernel
from ..signatures import Keys1, Lanes, OutKeys2

Stream: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]

# Numba turns a mix of uint64 and int64 into float64, so every constant is unsigned.
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MIXER = np.uint64(0x94D049BB133111EB)


@inline
def child(key: Lanes, index: Lanes) -> Lanes:
    """Output number `index` of SplitMix64 seeded with `key`. Both are uint64."""
    z = key + index * GOLDEN_GAMMA + GOLDEN_GAMMA
    z = (z ^ (z >> np.uint64(30))) * FIRST_MIXER
    z = (z ^ (z >> np.uint64(27))) * SECOND_MIXER
    return z ^ (z >> np.uint64(31))


@kernel
def children(keys: Keys1, purpose: int, out: OutKeys2) -> None:
    """A row for each key: the first children of its child number `purpose`."""
    for row in range(len(keys)):
        parent = child(keys[row], np.uint64(purpose))
        for index in range(out.shape[1]):
            out[row, index] = child(parent, np.uint64(index))


@inline
def open_stream(key: Lanes) -> Stream:
    return (child(key, np.uint64(0)), child(key, np.uint64(1)), child(key, np.uint64(2)), child(key, np.uint64(3)))


@inline
def _rotate(x: Lanes, places: int) -> Lanes:
    return (x << np.uint64(places)) | (x >> np.uint64(64 - places))


@inline
def next_bits(stream: Stream) -> tuple[Lanes, Stream]:
    """64 random bits, and the stream after them."""
    a, b, c, d = stream
    c_mixed, d_mixed = c ^ a, d ^ b
    after = (a ^ d_mixed, b ^ c_mixed, c_mixed ^ (b << np.uint64(17)), _rotate(d_mixed, 45))
    return _rotate(a + d, 23) + a, after


@inline
def next_below(stream: Stream, limit: int) -> tuple[np.uint64, Stream]:
    """A whole number under `limit` < 2^32, from a scalar stream: the top of the product of `limit` and 64 bits."""
    bits, stream = next_bits(stream)
    half = np.uint64(32)
    factor = np.uint64(limit)
    carry = ((bits & np.uint64(0xFFFFFFFF)) * factor) >> half
    return ((bits >> half) * factor + carry) >> half, stream
