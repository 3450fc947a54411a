"""Random probes, one in each row of `out`. Numbered from `first`, each depends on the key and its number alone."""

import numpy as np

from .jit import inline, kernel
from .lanes import WIDTH, convert, lane_numbers, view
from .signatures import Floats2, Ints1, Key, OutFloats2
from .streams import Stream, child, open_stream
from .variates import normal_pair, uniform


@inline
def _stream_of(key: int, probe: int) -> Stream:
    return open_stream(child(child(key, np.uint64(probe)), lane_numbers()))


@kernel
def permuted(columns: Floats2, sources: Ints1, key: Key, first: int, out: OutFloats2) -> None:
    """Fisher and Yates' shuffle from the inside out, which copies as it goes. Lanes draw the places beforehand."""
    buffer = np.empty((-(-out.shape[1] // WIDTH), WIDTH))
    draws, places = view(buffer, WIDTH), buffer.reshape(-1)
    for probe in range(len(out)):
        stream, choices = _stream_of(key, first + probe), convert(lane_numbers(), np.float64) + 1
        for i in range(len(draws)):
            share, stream = uniform(stream)
            draws[i], choices = share * choices, choices + WIDTH
        source, shuffled = columns[sources[probe]], out[probe]
        for i in range(len(source)):
            place = np.uint64(np.int64(places[i]))
            shuffled[i] = shuffled[place]
            shuffled[place] = source[i]


@kernel
def gaussian(key: Key, first: int, out: OutFloats2) -> None:
    pairs = -(-out.shape[1] // (2 * WIDTH))
    buffer = np.empty((2 * pairs, WIDTH))
    draws, flat = view(buffer, WIDTH), buffer.reshape(-1)
    for probe in range(len(out)):
        stream = _stream_of(key, first + probe)
        for pair in range(pairs):
            draws[2 * pair], draws[2 * pair + 1], stream = normal_pair(stream)
        for i in range(out.shape[1]):
            out[probe, i] = flat[i]
