"""Runs a rule or a test on a block's score tables, and notes the replicates on which it raises."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastmcp._core.checks import Floats
from fastmcp._core.results import frozen
from fastmcp._core.seeds import BatchPurpose
from fastmcp.models.family import Statuses
from fastmcp.selection.batched import ScoreTables
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import Attempts


def for_batched(tables: Tables, key: int, batch: range, alpha: float | None = None) -> ScoreTables:
    return ScoreTables(
        tables.evidence, tables.sizes, partial(batches.batch_rng, key, batch, BatchPurpose.METHOD), alpha
    )


@dataclass(frozen=True)
class Reading:
    """One row of a study at work on the tables of consecutive replicates."""

    tables: Tables
    replicates: range
    row: int
    attempts: Attempts  # of these replicates

    def together(self, read: Callable[[Tables, range], Any], largest: int | None = None) -> Iterator[tuple[slice, Any]]:
        """`read` gets all the tables or, for a batched function, each of its own batches."""
        parts = [self.replicates] if largest is None else batches.in_batches(self.replicates, largest)

        def call(some: range) -> Any:
            return read(self.tables.take(batches.positions(some, self.replicates)), some)

        return self.attempts.batches(self.row, call, parts)

    def singly(self, read: Callable[[Scores], Any]) -> Iterator[tuple[int, Any]]:
        """`read` gets one table at a time."""
        evidence, sizes = self.tables.evidence, self.tables.each_size.tolist()
        values, status, means = frozen(evidence.values.view()), frozen(evidence.status.view()), evidence.means

        def call(at: int) -> Any:
            return read(_table(evidence, values[at], status[at], means[at], sizes[at]))

        return self.attempts.each(self.row, call)


def _table(block: Evidence, values: Floats, status: Statuses, means: Floats, sizes: list[float]) -> Scores:
    """One table as Scores. It skips the constructor, which takes longer than a simple rule does."""
    table = object.__new__(Scores)
    vars(table).update(
        labels=block.labels,
        values=values,
        status=status,
        loss=block.loss,
        higher_is_better=block.higher_is_better,
        n_train=sizes[0],
        n_test=sizes[1],
        complexity=block.complexity,
        means=means,
    )
    return table
