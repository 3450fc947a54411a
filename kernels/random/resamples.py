"""Holdout and bootstrap splits, as `np.random.default_rng(key)` gives them by `permuted` and `integers`.

A row of `seeds` holds the `state_words` of a key. Each splits its own data set, and the data sets lie end to end.
"""

from typing import Any

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Ints1, OutInts1, OutKeys2, OutRows2, Rows2
from ..stopping import stopped
from .pcg64 import Stream, next_half, open_stream

_ONE, _HALF, _LOW_BITS, _HALVES = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1), np.uint64(2**32)


@inline
def _next_below(stream: Stream, limit: Any) -> tuple[Any, Stream]:
    """A whole number under `limit`, by Lemire's (2019) method. As in NumPy, a limit of 1 takes no draw."""
    while limit > _ONE:
        bits, stream = next_half(stream)
        fraction = (bits * limit) & _LOW_BITS
        if fraction >= limit or fraction >= (_HALVES - limit) % limit:
            return (bits * limit) >> _HALF, stream
    return np.uint64(0), stream


@inline
def _shuffle(deck: Array, stream: Stream) -> Stream:
    """Fisher and Yates's shuffle. Each draw is masked to the bits that it needs, and rejected if it is too large.

    A rejected draw swaps a card with itself, which spares a mispredicted branch.
    """
    last = np.uint64(len(deck) - 1)
    mask = _LOW_BITS
    while last:
        while mask >> _ONE >= last:
            mask >>= _ONE
        while last > mask >> _ONE:
            bits, stream = next_half(stream)
            other = min(bits & mask, last)
            deck[last], deck[other] = deck[other], deck[last]
            last -= np.uint64(bits & mask <= last)
    return stream


@kernel
def hold_out(
    seeds: OutKeys2, by_stratum: Ints1, ends: Ints1, held: Flags1, train: OutRows2, test: OutRows2, stop: Flags1
) -> None:
    """Shuffle each stratum for each repeat, and test on the places that `held` marks."""
    size, repeats = len(by_stratum), len(train) // len(seeds)
    cards = np.empty(size, np.uint32)
    test_places = np.flatnonzero(held).astype(np.uint32)
    train_places = np.flatnonzero(~held).astype(np.uint32)
    for data_set in range(len(seeds)):
        stream = open_stream(seeds[data_set])
        start = 0
        for end in ends:
            first, last = np.searchsorted(test_places, start), np.searchsorted(test_places, end)
            for split in range(data_set * repeats, (data_set + 1) * repeats):
                if stopped(stop):
                    return
                for i in range(np.uint64(start), np.uint64(end)):
                    cards[i] = by_stratum[i] + data_set * size
                stream = _shuffle(cards[start:end], stream)
                for i in range(np.uint64(first), np.uint64(last)):
                    test[split, i] = cards[test_places[i]]
                for i in range(np.uint64(start - first), np.uint64(end - last)):
                    train[split, i] = cards[train_places[i]]
            start = end


@kernel
def bootstrap(
    seeds: OutKeys2, by_stratum: Ints1, ends: Ints1, train: OutRows2, left_out: OutInts1, stop: Flags1
) -> None:
    """Draw within each stratum, and count the units that were not drawn. A split that leaves none is drawn again."""
    size, repeats = len(by_stratum), len(train) // len(seeds)
    undrawn = np.empty(size, np.uint8)
    for data_set in range(len(seeds)):
        stream = open_stream(seeds[data_set])
        for split in range(data_set * repeats, (data_set + 1) * repeats):
            left_out[split] = 0
            while not left_out[split]:
                if stopped(stop):
                    return
                undrawn[:] = 1
                start = 0
                for end in ends:
                    for i in range(np.uint64(start), np.uint64(end)):
                        offset, stream = _next_below(stream, np.uint64(end - start))
                        place = np.uint64(start) + offset
                        train[split, i] = by_stratum[place] + data_set * size
                        undrawn[place] = 0
                    start = end
                left_out[split] = undrawn.sum()


@kernel
def out_of_bag(train: Rows2, repeats: int, test: OutRows2, stop: Flags1) -> None:
    """The units that each split of `bootstrap` did not draw, in order and padded."""
    size = train.shape[1]
    undrawn, found = np.empty(size, np.uint8), np.empty(size, np.uint32)
    for split in range(len(train)):
        if stopped(stop):
            return
        offset = np.uint64(split // repeats * size)
        undrawn[:] = 1
        for i in range(size):
            undrawn[train[split, i] - offset] = 0
        count = np.uint64(0)
        for unit in range(size):
            found[count] = np.uint64(unit) + offset
            count += undrawn[unit]
        for i in range(test.shape[1]):
            test[split, i] = found[i if i < count else 0]
