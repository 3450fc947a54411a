"""The generators of a block's replicates, for plain functions that draw one replicate at a time.

`default_rng(seed)` spends most of its time in hashing the seed, which a kernel does here for the whole block.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from fastmcp._core import seeds
from fastmcp._core.checks import Floats
from fastmcp.kernels.random import normal_tables, seed_sequence

_WORDS = 4  # of 64 bits, which a PCG64 asks for


def replicate_rngs(key: int, replicates: range) -> Iterator[np.random.Generator]:
    """`Scenario.rng(key, replicate)` for each replicate, several times faster."""
    return default_rngs(_data_keys(key, replicates))


def replicate_normals(key: int, replicates: range, rows: int, columns: int, correlation: float) -> Floats:
    """A table of equicorrelated normals for each replicate, as from its generator, but without holding the GIL."""
    tables = np.empty((len(replicates), rows, columns))
    normal_tables.equicorrelated(_state_words(_data_keys(key, replicates)), correlation, tables)
    return tables


def default_rngs(keys: seeds.Keys) -> Iterator[np.random.Generator]:
    """`default_rng(key)` for each key. Each is a new object, so a user's function may keep it or spawn from it."""
    for key, own in zip(keys.tolist(), _state_words(keys), strict=True):
        yield np.random.Generator(np.random.PCG64(_Hashed(key, own)))


def _data_keys(key: int, replicates: range) -> seeds.Keys:
    numbers = np.arange(replicates.start, replicates.stop, dtype=np.uint64)
    keys: seeds.Keys = seeds.child(key, numbers, seeds.Purpose.DATA)
    return keys


def _state_words(keys: seeds.Keys) -> seeds.Keys:
    words = np.empty((len(keys), _WORDS), np.uint64)
    seed_sequence.state_words(keys, words)
    return words


class _Hashed(ISpawnableSeedSequence):
    """A SeedSequence whose first request is answered already. The real one is made if anything else is asked."""

    _real: np.random.SeedSequence | None = None

    def __init__(self, seed: int, words: seeds.Keys) -> None:
        self._seed = seed
        self._words: seeds.Keys | None = words

    def _sequence(self) -> np.random.SeedSequence:
        self._real = self._real or np.random.SeedSequence(self._seed)
        return self._real

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        words, self._words = self._words, None
        return self._sequence().generate_state(n_words, dtype) if words is None else words

    def spawn(self, n_children: int) -> Any:
        return self._sequence().spawn(n_children)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sequence(), name)

    def __reduce__(self) -> Any:
        return self._sequence().__reduce__()
