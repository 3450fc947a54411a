"""A scenario's replicates, cut into the chunks that workers run and the store keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.threads import cached_property, check_stop
from fastmcp.simulation.engine.attempts import ReplicateError, blaming, error_of
from fastmcp.simulation.engine.batches import batch_of, in_batches
from fastmcp.simulation.engine.description import describe, digest, is_plain
from fastmcp.simulation.engine.scenario import Scenario
from fastmcp.simulation.engine.tally import PairwiseSum, Tally

_MOST_BLOCKS = 64  # in a chunk: long beside a hand-over, and little to lose. Stores depend on it.
_CHUNKS_PER_DOUBLING = 16


def stream_key(seed: int, scenario: Scenario) -> int:
    """It depends on what is drawn, and not on a scenario's place in a grid or on what is tested."""
    return int(seeds.child(seed, int(digest(describe(scenario.conditions())), 16)))


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest piece ever freed. With less, each block's arrays are paged in anew."""
    np.empty(2**24, np.uint8)


@dataclass(frozen=True)
class Job:
    """One scenario of a study."""

    position: int
    scenario: Scenario
    key: int
    block_size: int
    least_chunk: int

    @classmethod
    def of(cls, position: int, scenario: Scenario, seed: int) -> "Job":
        """A user's function may be far slower than a block allows for, so its chunks can be smaller than one."""
        block_size = scenario._largest_batch() or scenario._block_size()
        return cls(
            position, scenario, stream_key(seed, scenario), block_size, 1 if scenario._may_be_slow else block_size
        )

    @cached_property
    def in_batches(self) -> bool:
        return self.scenario._largest_batch() is not None

    @cached_property
    def has_outside_code(self) -> bool:
        return not is_plain(self.scenario._code())

    @cached_property
    def description(self) -> dict[str, Any]:
        arguments = {name: describe(value) for name, value in self.scenario._given().items()}
        return {"kind": self.scenario.kind or type(self.scenario).__name__} | arguments

    def chunks(self, replicates: int, chunk_size: int | None) -> Iterator[range]:
        """Each but the last has 2^j replicates, and starts at a multiple of that. By default they start small."""
        start = 0
        while start < replicates:
            growing = max(start // _CHUNKS_PER_DOUBLING, min(start // 2, self.block_size))
            wanted = max(chunk_size or min(growing, _MOST_BLOCKS * self.block_size), self.least_chunk)
            size = max(1 << wanted.bit_length() - 1, len(batch_of(start, self.block_size)) if self.in_batches else 1)
            yield range(start, min(start + size, replicates))
            start += size

    def blocks(self, chunk: range) -> Iterator[range]:
        if self.in_batches:
            return in_batches(chunk, self.block_size)
        return (chunk[start : start + self.block_size] for start in range(0, len(chunk), self.block_size))

    def run(self, chunk: range) -> Tally:
        _keep_freed_memory()
        try:
            return PairwiseSum(map(self._run_block, self.blocks(chunk))).total()
        except ReplicateError as error:
            conditions = ", ".join(f"{name}={value}" for name, value in self.scenario.conditions().items())
            raise ReplicateError(f"scenario {self.position} ({conditions}), {error}") from error.__cause__

    def _run_block(self, block: range) -> Tally:
        check_stop()
        try:
            tally = self.scenario.run(self.key, block)
        except ReplicateError:
            raise
        except Exception as error:
            for replicate in block:  # the block ran as a batch, so find the replicate by running each alone
                with blaming(replicate):
                    self.scenario.run(self.key, range(replicate, replicate + 1))
            raise ReplicateError(f"a replicate from {block[0]} to {block[-1]} raised {error!r}") from error
        self._require_whole(tally, len(block))
        if tally.failures:
            first = tally.failures.listed[0]
            raise error_of(first.replicate, first.cause or RuntimeError(first.error))
        return tally._replace(kept=None)

    def _require_whole(self, tally: Any, replicates: int) -> None:
        scenario = self.scenario
        shape = replicates, len(scenario.measures), len(scenario.rows)
        if not isinstance(tally, Tally) or (tally.replicates, *tally.sums.shape) != shape:
            raise ValueError(
                f"the run method of {type(scenario).__name__} must return Tally.of(values), "
                f"with values shaped {shape} for the replicates, measures and rows"
            )
