"""From a user's `rng` to the 64-bit keys that name the kernels' streams."""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp.kernels.random import streams

Seed: TypeAlias = int | np.integer[Any] | np.random.Generator | np.random.SeedSequence | None
Keys: TypeAlias = NDArray[np.uint64]

_MASK = 2**64 - 1
_GAMMA, _FIRST, _SECOND = int(streams.GOLDEN_GAMMA), int(streams.FIRST_MIXER), int(streams.SECOND_MIXER)


class Purpose(IntEnum):
    """Each use of chance has a stream of its own. The numbers here and below are part of every seeded result."""

    SPLITS = 0
    TRAINING = 1
    REFIT = 2
    DATA = 3
    PROBES = 4
    RACE = 8
    CONFIDENCE_SET = 9
    RESAMPLES = 10
    SCREENING = 11


class ProbePurpose(IntEnum):
    """The streams under the key of `Purpose.PROBES`."""

    VALUES = 0
    START = 1
    ROUNDS = 2


class TablePurpose(IntEnum):
    """The streams under the key of a power study's replicate. They must differ from every `Purpose`."""

    ERRORS = 16
    SUFFICIENT = 17
    BLOCK_EFFECTS = 18
    MOMENTS = 24
    GROUPS = 25  # under replicate 0: a key for each group that has its own distribution
    RESAMPLES = 40  # in place of the `rng` of a procedure that resamples


class RegressionPurpose(IntEnum):
    """The streams under the key of a selection study's replicate. They must differ from every `Purpose`."""

    INPUTS = 16
    ERRORS = 17


class BatchPurpose(IntEnum):
    """The streams of a user's batched function. They lie under its first replicate, beside that replicate's own."""

    DATA = 32
    METHOD = 33
    MEASURE = 34


def key_of(rng: Seed) -> int:
    """The key of a user's `rng`: a seed under 2^64 itself, a Generator's next 64 bits, or for None fresh entropy."""
    if isinstance(rng, (int, np.integer)) and 0 <= int(rng) <= _MASK:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))
    except (TypeError, ValueError):
        raise ValueError(f"rng must be a non-negative integer, a Generator or None, not {rng!r}") from None


def child(key: Any, *path: Any) -> Any:
    """The key at `path` under `key`, as `streams.child` finds it. Takes integers or uint64 arrays."""
    for index in path:
        index = int(index) if isinstance(index, int) else index
        key = (key + ((index + 1) * _GAMMA & _MASK)) & _MASK
        key = (key ^ (key >> 30)) * _FIRST & _MASK
        key = (key ^ (key >> 27)) * _SECOND & _MASK
        key ^= key >> 31
    return key


def children(keys: Keys, purpose: Purpose, count: int) -> Keys:
    """child(key, purpose, i) for every key and every i under `count`: (keys, count)."""
    out = np.empty((len(keys), count), np.uint64)
    streams.children(keys, int(purpose), out)
    return out
