"""Tables of normals, as `np.random.default_rng(key)` gives them by `standard_normal`.

The method is the ziggurat of Marsaglia and Tsang (2000), on NumPy's 256 layers, which Numba lists.
"""

import math
from typing import Any

import numpy as np
from numba.np.random import _constants as numpys

from ..jit import inline, kernel
from ..signatures import OutFloats3, OutKeys2
from .pcg64 import Stream, next_word, open_stream

# Of each layer: its width over 2^52, how many of those steps lie wholly under the density, and the density at its end.
_STEP, _INSIDE, _DENSITY = numpys.wi_double, numpys.ki_double.astype(np.int64), numpys.fi_double
_TAIL_START, _TAIL_SCALE = numpys.ziggurat_nor_r, numpys.ziggurat_nor_inv_r
_SIGNS = np.array([1.0, -1.0])  # a branch on a fair bit would be mispredicted


@inline
def _next_uniform(stream: Stream) -> tuple[float, Stream]:
    bits, stream = next_word(stream)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53, stream


@inline
def _next_in_tail(stream: Stream) -> tuple[float, Stream]:
    while True:
        first, stream = _next_uniform(stream)
        second, stream = _next_uniform(stream)
        excess = -_TAIL_SCALE * math.log1p(-first)
        if -2 * math.log1p(-second) > excess * excess:
            return _TAIL_START + excess, stream


@inline
def _next_normal(stream: Stream) -> tuple[Any, Stream]:
    while True:
        word, stream = next_word(stream)
        bits = np.int64(word)
        layer, steps = bits & 0xFF, (bits >> 9) & (2**52 - 1)
        x = steps * _STEP[layer] * _SIGNS[(bits >> 8) & 1]
        if steps < _INSIDE[layer]:
            return x, stream
        if layer == 0:
            x, stream = _next_in_tail(stream)
            return x * _SIGNS[(steps >> 8) & 1], stream
        height, stream = _next_uniform(stream)
        if (_DENSITY[layer - 1] - _DENSITY[layer]) * height + _DENSITY[layer] < math.exp(-0.5 * x * x):
            return x, stream


@kernel
def equicorrelated(seeds: OutKeys2, correlation: float, out: OutFloats3) -> None:
    """A table for each row of `seeds`, the `state_words` of a key. Its rows' common terms are drawn after the rest."""
    own, common = math.sqrt(1 - correlation), math.sqrt(correlation)
    tables, rows, columns = out.shape
    for table in range(tables):
        stream = open_stream(seeds[table])
        for row in range(rows):
            for column in range(columns):
                out[table, row, column], stream = _next_normal(stream)
        if not correlation:
            continue
        for row in range(rows):
            shared, stream = _next_normal(stream)
            for column in range(columns):
                out[table, row, column] = out[table, row, column] * own + common * shared
