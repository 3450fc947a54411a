"""The generators of a block's replicates, for plain functions that draw one replicate at a time.

`default_rng(seed)` spends most of its time in hashing the seed, which a kernel does here for the whole block.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from fastmcp._core import seeds
from fastmcp.kernels.random import seed_sequence

_WORDS = 4  # of 64 bits, which a PCG64 asks for


def replicate_rngs(key: int, replicates: range) -> Iterator[np.random.Generator]:
    """`Scenario.rng(key, replicate)` for each replicate, several times faster."""
    numbers = np.arange(replicates.start, replicates.stop, dtype=np.uint64)
    return default_rngs(seeds.child(key, numbers, seeds.Purpose.DATA))


def default_rngs(keys: seeds.Keys) -> Iterator[np.random.Generator]:
    """`default_rng(key)` for each key. Each is a new object, so a user's function may keep it or spawn from it."""
    words = np.empty((len(keys), _WORDS), np.uint64)
    seed_sequence.state_words(keys, words)
    for key, own in zip(keys.tolist(), words, strict=True):
        yield np.random.Generator(np.random.PCG64(_Hashed(key, own)))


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
