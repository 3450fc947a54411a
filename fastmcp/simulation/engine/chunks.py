"""A scenario's replicates, cut into the chunks that workers run and the store keeps."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.interrupts import check_stop
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.attempts import Attempts, ReplicateError, can_be_counted, error_of
from fastmcp.simulation.engine.batches import batch_of, power_of_2_up_to
from fastmcp.simulation.engine.description import Fields, describe, digest, is_plain
from fastmcp.simulation.engine.scenario import Scenario
from fastmcp.simulation.engine.tally import PairwiseSum, Tally
from fastmcp.simulation.engine.totals import Cells

_MOST_BLOCKS = 64  # in a chunk: long beside a hand-over, and little to lose. Stores depend on it.
_CHUNKS_PER_DOUBLING = 16
_BLOCK_SECONDS = 0.1  # where blocks follow the pace of a user's function


def stream_key(seed: int, scenario: Scenario) -> int:
    """The key of a scenario's draws. It follows from its conditions, and not from its place or its methods."""
    return int(seeds.child(seed, int(digest(describe(scenario.conditions())), 16)))


@cache
def _keep_freed_memory() -> None:
    """Free one large array, so that glibc keeps that much memory. Otherwise each block's arrays are paged in anew."""
    np.empty(2**24, np.uint8)


@dataclass
class _Pace:
    seconds_each: float = math.inf  # in the latest block


@dataclass(frozen=True)
class Job:
    """One scenario of a study, or the part of it that one folder of a store holds, with the way to cut and run it."""

    position: int  # of the scenario in the study
    scenario: Scenario
    key: int
    block_size: int
    least_chunk: int
    in_batches: bool  # whether its blocks grow up to their size, as batches do
    keep: bool = False
    counts_failures: bool = False
    _pace: _Pace = field(default_factory=_Pace, compare=False)

    @classmethod
    def of(
        cls, position: int, scenario: Scenario, seed: int, keep: bool = False, counts_failures: bool = False
    ) -> "Job":
        key = stream_key(seed, scenario)
        return cls(position, scenario, key, *_sizes_of(scenario), keep, counts_failures)

    def part(self, cells: Cells) -> "Job":
        if (scenario := self.scenario._part(cells)) is self.scenario:
            return self
        return Job(self.position, scenario, self.key, *_sizes_of(scenario), self.keep, self.counts_failures)

    @property
    def sizes(self) -> dict[str, Any]:
        """What a store must remember to find its chunks again."""
        return {"block_size": self.block_size, "least_chunk": self.least_chunk, "in_batches": self.in_batches}

    def with_sizes_of(self, record: dict[str, Any]) -> "Job":
        block_size = record["block_size"]
        least_chunk, batches = record.get("least_chunk", block_size), record.get("in_batches", False)
        return replace(self, block_size=block_size, least_chunk=least_chunk, in_batches=batches)

    @cached_property
    def has_outside_code(self) -> bool:
        return not is_plain(self.scenario._code())

    @cached_property
    def description(self) -> dict[str, Any]:
        arguments = {name: describe(value) for name, value in self.scenario._given().items()}
        return Fields({"kind": self.scenario.kind or type(self.scenario).__name__} | arguments, self.scenario)

    def chunks(self, replicates: int, chunk_size: int | None, start: int = 0) -> Iterator[range]:
        """Cut the replicates into chunks. Each but the last has 2^j of them, and starts at a multiple of that."""
        while start < replicates:
            size = self._chunk_length(start, chunk_size)
            yield range(start, min(start + size, replicates))
            start += size

    def _chunk_length(self, start: int, chunk_size: int | None) -> int:
        """By default chunks start small, so that a study shows progress, and grow with the replicates before them."""
        growing = max(start // _CHUNKS_PER_DOUBLING, min(start // 2, self.block_size))
        wanted = max(chunk_size or min(growing, _MOST_BLOCKS * self.block_size), self.least_chunk)
        return max(power_of_2_up_to(wanted), len(batch_of(start, self.block_size)) if self.in_batches else 1)

    def blocks(self, chunk: range) -> Iterator[range]:
        """Cut a chunk into blocks, each only when it is asked for, so that its length can follow the earlier pace."""
        start = chunk.start
        while start < chunk.stop:
            stop = min(self._end_of_block(start), chunk.stop)
            yield range(start, stop)
            start = stop

    def _end_of_block(self, start: int) -> int:
        if not self.in_batches:
            return start + self.block_size
        end = batch_of(start, self.block_size).stop
        if longest := self.scenario._longest_block:
            in_time = power_of_2_up_to(int(_BLOCK_SECONDS / self._pace.seconds_each) or 1)
            aligned = start & -start  # the largest power of 2 that divides it, so the block is a subtree of the sums
            return max(end, start + min(longest, in_time, aligned))
        return end

    @property
    def bytes_kept(self) -> float:
        """The memory that keep=True takes for each replicate."""
        scenario = self.scenario
        return len(scenario.rows) * (8 * len(scenario.measures) + scenario._most_items / 8 + 2) if self.keep else 0

    def can_use(self, stored: Tally) -> bool:
        """Whether a stored chunk has the values that are to be kept, and no failure that should raise."""
        return bool(stored.kept or not self.keep) and (self.counts_failures or not stored.failures)

    def run(self, chunk: range) -> Tally:
        _keep_freed_memory()
        try:
            return PairwiseSum(map(self._run_block, self.blocks(chunk))).total()
        except ReplicateError as error:
            conditions = ", ".join(f"{name}={value}" for name, value in self.scenario.conditions().items())
            raise ReplicateError(f"scenario {self.position} ({conditions}), {error}") from error.__cause__

    def _run_block(self, block: range) -> Tally:
        check_stop()
        began = time.perf_counter()
        try:
            tally = (self.scenario._run_keeping if self.keep else self.scenario.run)(self.key, block)
        except Exception as error:
            tally = self._search(block, error)
        self._pace.seconds_each = (time.perf_counter() - began + 1e-6) / len(block)
        self._require_whole(tally, len(block))
        if tally.failures:
            if not self.counts_failures:
                first = tally.failures.listed[0]
                raise error_of(first.replicate, first.cause or RuntimeError(first.error))
            tally = tally._replace(failures=tally.failures.without_causes())
        return tally if self.keep else tally._replace(kept=None)

    def _search(self, block: range, error: Exception) -> Tally:
        """The block failed as a whole, as when its data did. Find the replicates at fault by running its halves."""
        is_blamed = isinstance(error, ReplicateError)
        cause = error.__cause__ if is_blamed and isinstance(error.__cause__, Exception) else error
        if is_blamed and not (self.counts_failures and can_be_counted(cause)):
            raise error
        if len(block) == 1:
            return self._failed(block, cause)
        half = power_of_2_up_to(len(block) - 1)  # where a tally's tree divides
        tally = self._run_block(block[:half]).then(self._run_block(block[half:]))
        if not tally.failures:
            raise ReplicateError(f"a replicate from {block[0]} to {block[-1]} raised {cause!r}") from cause
        return tally

    def _failed(self, block: range, cause: Exception) -> Tally:
        """The tally of one replicate on which every row failed."""
        scenario, rows = self.scenario, len(self.scenario.rows)
        attempts = Attempts(block, rows)
        for row in range(rows):
            attempts.note(block.start, row, cause)
        picks = np.zeros((1, rows, scenario._most_items), bool)
        samples = np.zeros((1, rows)) if scenario.sampled_measure else None
        return Tally.of(np.zeros((1, len(scenario.measures), rows)), picks, samples, attempts)

    def _require_whole(self, tally: Any, replicates: int) -> None:
        scenario = self.scenario
        shape = replicates, len(scenario.measures), len(scenario.rows)
        if (
            not isinstance(tally, Tally)
            or (tally.replicates, *tally.sums.shape) != shape
            or (self.keep and not tally.kept)
        ):
            raise ValueError(
                f"the run method of {type(scenario).__name__} must return Tally.of(values), "
                f"with values shaped {shape} for the replicates, measures and rows"
            )


def _sizes_of(scenario: Scenario) -> tuple[int, int, bool]:
    """A job's `block_size`, `least_chunk` and `in_batches`. Users' code may be slow, so its chunks can be tiny."""
    if largest := scenario._largest_batch():
        return largest, 1, True
    block_size = scenario._block_size()
    return block_size, 1 if scenario._may_be_slow else block_size, False
