"""The bits of `np.random.default_rng(key)`: PCG64 (O'Neill 2014), opened from the `state_words` of the key.

Seeded results are defined by that stream, and a study cannot afford a NumPy generator for each data set.
"""

from typing import Any, TypeAlias

import numpy as np

from ..jit import inline
from ..signatures import Array

# The high and low words of the state and of the increment, and the unread half of a draw or else _EMPTY.
Stream: TypeAlias = tuple[Any, Any, Any, Any, Any]

_ONE, _HALF, _LOW_BITS, _EMPTY = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1), np.uint64(2**32)
_MULTIPLIER_HIGH, _MULTIPLIER_LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


@inline
def _high_product(a: Any, b: Any) -> Any:
    """The high word of the 128-bit product."""
    middle = (a >> _HALF) * (b & _LOW_BITS) + (((a & _LOW_BITS) * (b & _LOW_BITS)) >> _HALF)
    other = (a & _LOW_BITS) * (b >> _HALF) + (middle & _LOW_BITS)
    return (a >> _HALF) * (b >> _HALF) + (middle >> _HALF) + (other >> _HALF)


@inline
def _add(high: Any, low: Any, other_high: Any, other_low: Any) -> tuple[Any, Any]:
    return high + other_high + np.uint64(low + other_low < low), low + other_low


@inline
def _advance(high: Any, low: Any, step_high: Any, step_low: Any) -> tuple[Any, Any]:
    high = high * _MULTIPLIER_LOW + low * _MULTIPLIER_HIGH + _high_product(low, _MULTIPLIER_LOW)
    return _add(high, low * _MULTIPLIER_LOW, step_high, step_low)


@inline
def open_stream(words: Array) -> Stream:
    step_high, step_low = (words[2] << _ONE) | (words[3] >> np.uint64(63)), (words[3] << _ONE) | _ONE
    high, low = _add(words[0], words[1], step_high, step_low)
    high, low = _advance(high, low, step_high, step_low)
    return high, low, step_high, step_low, _EMPTY


@inline
def next_word(stream: Stream) -> tuple[Any, Stream]:
    high, low, step_high, step_low, unread = stream
    high, low = _advance(high, low, step_high, step_low)
    turn = high >> np.uint64(58)
    bits = ((high ^ low) >> turn) | ((high ^ low) << (-turn & np.uint64(63)))
    return bits, (high, low, step_high, step_low, unread)


@inline
def next_half(stream: Stream) -> tuple[Any, Stream]:
    """32 random bits, and the stream after them. A word's low half comes first."""
    high, low, step_high, step_low, unread = stream
    if unread != _EMPTY:
        return unread, (high, low, step_high, step_low, _EMPTY)
    bits, (high, low, _, _, _) = next_word(stream)
    return bits & _LOW_BITS, (high, low, step_high, step_low, bits >> _HALF)
