"""The words with which NumPy's SeedSequence starts a PCG64, for many 64-bit seeds at once.

The hash is O'Neill's (2015) seed_seq_fe. NumPy promises never to change what a seed gives.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Keys1, OutKeys2

_POOL = 4
_LOW = 0xFFFFFFFF  # the arithmetic is on 32 bits
_START_IN, _STEP_IN = 0x43B0D7E5, 0x931E8875
_START_OUT, _STEP_OUT = 0x8B51F9DD, 0x58F38DED
_MIX_OWN, _MIX_OTHER = 0xCA01F9DD, 0x4973F715


@inline
def _fold(word: int) -> int:
    word &= _LOW
    return word ^ (word >> 16)


@inline
def _hash(word: int, multiplier: int, step: int) -> tuple[int, int]:
    """The hash, and the multiplier for the next."""
    following = multiplier * step & _LOW
    return _fold((word ^ multiplier) * following), following


@kernel
def state_words(seeds: Keys1, out: OutKeys2) -> None:
    """Each row is SeedSequence(seed).generate_state(4, np.uint64)."""
    pool = np.empty(_POOL, np.int64)
    for row, seed in enumerate(seeds.view(np.int64)):
        multiplier = _START_IN
        for i in range(_POOL):
            pool[i], multiplier = _hash((seed >> 32 * i) & _LOW if i < 2 else 0, multiplier, _STEP_IN)
        for source in range(_POOL):
            for target in range(_POOL):
                if source != target:
                    hashed, multiplier = _hash(pool[source], multiplier, _STEP_IN)
                    pool[target] = _fold(_MIX_OWN * pool[target] - _MIX_OTHER * hashed)
        multiplier = _START_OUT
        for i in range(out.shape[1]):
            low, multiplier = _hash(pool[2 * i % _POOL], multiplier, _STEP_OUT)
            high, multiplier = _hash(pool[(2 * i + 1) % _POOL], multiplier, _STEP_OUT)
            out[row, i] = high << 32 | low
