"""Random probes, one in each row of `out`. Each depends on the key and its number alone."""

import numpy as np

from ..jit import inline, kernel
from ..random.streams import Stream, child, open_stream
from ..random.variates import normal_pair, uniform
from ..signatures import Array, Floats1, Floats2, Ints1, Key, OutFloats1, OutFloats2, OutFloats3, Rows1
from ..simd.lanes import WIDTH, convert, lane_numbers, view
from .column_moments import down_columns


@inline
def _stream_of(key: int, probe: int) -> Stream:
    return open_stream(child(child(key, np.uint64(probe)), lane_numbers()))


@inline
def _shuffle(source: Array, stream: Stream, draws: Array, places: Array, shuffled: Array) -> None:
    """Fisher and Yates' shuffle from the inside out, which copies as it goes. Lanes draw the places beforehand."""
    choices = convert(lane_numbers(), np.float64) + 1
    for i in range(len(draws)):
        fraction, stream = uniform(stream)
        draws[i] = fraction * choices
        choices += WIDTH
    for i in range(len(source)):
        place = np.uint64(np.int64(places[i]))
        shuffled[i] = shuffled[place]
        shuffled[place] = source[i]


@kernel
def permuted(columns: Floats2, sources: Ints1, key: Key, numbers: Ints1, out: OutFloats2) -> None:
    """Probe `numbers[i]` is a shuffle of the column `sources[i]`."""
    buffer = np.empty((-(-out.shape[1] // WIDTH), WIDTH))
    draws, places = view(buffer, WIDTH), buffer.reshape(-1)
    for probe in range(len(out)):
        _shuffle(columns[sources[probe]], _stream_of(key, numbers[probe]), draws, places, out[probe])


@kernel
def permuted_moments(
    columns: Floats2,
    sources: Ints1,
    key: Key,
    numbers: Ints1,
    rows: Rows1,
    groups: Ints1,
    sizes: Ints1,
    weights: Floats1,
    out: OutFloats3,
    cross: OutFloats1,
) -> None:
    """What `column_moments.py` gives for those probes, which here never leave the cache."""
    buffer = np.empty((-(-len(rows) // WIDTH), WIDTH))
    shuffled = np.empty((WIDTH, len(rows)))
    draws, places = view(buffer, WIDTH), buffer.reshape(-1)
    for start in range(0, len(out), WIDTH):
        end = min(start + WIDTH, len(out))
        for probe in range(start, end):
            _shuffle(columns[sources[probe]], _stream_of(key, numbers[probe]), draws, places, shuffled[probe - start])
        down_columns(shuffled[: end - start], rows, groups, sizes, weights, out[start:end], cross[start:end])


@kernel
def gaussian(key: Key, first: int, out: OutFloats2) -> None:
    """Probes of standard normals, from number `first` on."""
    pairs = -(-out.shape[1] // (2 * WIDTH))
    buffer = np.empty((2 * pairs, WIDTH))
    draws, flat = view(buffer, WIDTH), buffer.reshape(-1)
    for probe in range(len(out)):
        stream = _stream_of(key, first + probe)
        for pair in range(pairs):
            draws[2 * pair], draws[2 * pair + 1], stream = normal_pair(stream)
        for i in range(out.shape[1]):
            out[probe, i] = flat[i]
