"""Calls a batched method or measure on several batches at once, where that cannot change its results."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from fastmcp._core.marks import own_batch_size
from fastmcp._core.seeds import BatchPurpose
from fastmcp.simulation.engine.batches import batch_of, batch_rng, in_batches, largest_batch

T = TypeVar("T")
RngMaker = Callable[[], np.random.Generator]

_VALUES_EACH = 1024  # a function that draws is likely to resample, so its batches hold 256 replicates by default


class _NeedsOwnBatch(Exception):
    """Ends a merged call of a function that asks for a generator."""


class MergingCaller:
    """Calls a function on a whole block, which is quicker, until it asks for a generator, which each batch has anew."""

    def __init__(self, function: Any, purpose: BatchPurpose) -> None:
        self._purpose = purpose
        self._merges = not own_batch_size(function)
        self.largest_batch = largest_batch(function, _VALUES_EACH if self._merges else 1)

    def merged(self, call: Callable[[range, RngMaker], T], replicates: range) -> T | None:
        """The result of one call for all the replicates. None if the function draws, has a size, or has raised."""
        if not self._merges or replicates.stop <= batch_of(replicates.start, self.largest_batch).stop:
            return None
        with contextlib.suppress(Exception):
            result = call(replicates, self._refuse_rng)
            return result if self._merges else None  # the function may have caught the refusal
        return None

    def batches(self, replicates: range) -> Iterator[range]:
        return in_batches(replicates, self.largest_batch)

    def rng_maker(self, key: int, batch: range) -> RngMaker:
        def make() -> np.random.Generator:
            self._merges = False
            return batch_rng(key, batch, self._purpose)

        return make

    def _refuse_rng(self) -> np.random.Generator:
        self._merges = False
        raise _NeedsOwnBatch
