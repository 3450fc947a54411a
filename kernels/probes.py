"""Random probes, one in each row of `out`. A probe depends on its key and its source alone."""

import numpy as np

from .jit import kernel
from .lanes import WIDTH, lane_numbers, view
from .signatures import Floats2, Ints1, Keys1, OutFloats2
from .streams import child, next_bits, open_stream
from .variates import normal_pair

_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


@kernel
def permuted(columns: Floats2, sources: Ints1, keys: Keys1, out: OutFloats2) -> None:
    """Fisher and Yates' shuffle from the inside out, which copies as it goes."""
    for probe in range(len(out)):
        source, shuffled, stream = columns[sources[probe]], out[probe], open_stream(keys[probe])
        for i in range(len(source)):
            bits, stream = next_bits(stream)
            # The top word of bits * (i + 1), in two halves.
            choices = np.uint64(i + 1)
            other = ((bits >> _HALF) * choices + ((bits & _LOW_HALF) * choices >> _HALF)) >> _HALF
            shuffled[i] = shuffled[other]
            shuffled[other] = source[i]


@kernel
def gaussian(keys: Keys1, out: OutFloats2) -> None:
    pairs = -(-out.shape[1] // (2 * WIDTH))
    buffer = np.empty((2 * pairs, WIDTH))
    draws, flat = view(buffer, WIDTH), buffer.reshape(-1)
    for probe in range(len(out)):
        stream = open_stream(child(keys[probe], lane_numbers()))
        for pair in range(pairs):
            draws[2 * pair], draws[2 * pair + 1], stream = normal_pair(stream)
        for i in range(out.shape[1]):
            out[probe, i] = flat[i]
