"""Runs a rule or a test on a block's score tables, and notes the replicates on which it raises."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp._core.results import frozen, label_array
from fastmcp._core.seeds import BatchPurpose
from fastmcp._core.threads import cached_property
from fastmcp.models.family import Statuses
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import Attempts


class ScoreTables:
    """What a batched rule or test gets: the members of `Scores`, with a leading axis of tables, and `rng`."""

    def __init__(self, tables: Tables, key: int, batch: range, alpha: float | None = None) -> None:
        self._tables, self._key, self._batch = tables, key, batch
        evidence = tables.evidence
        self.values: Floats = frozen(evidence.values.view())  # (tables, models, repeats, folds)
        self.status: Statuses = frozen(evidence.status.view())
        self.loss, self.higher_is_better = evidence.loss, evidence.higher_is_better
        self.n_train, self.n_test = frozen(tables.each_size.view()).T  # (tables,) each
        self.alpha = alpha

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """As an array, which positions can pick from."""
        labels = self._tables.evidence.labels
        return np.array(labels) if all(type(label) is int for label in labels) else label_array(labels)

    @property
    def means(self) -> Floats:
        """(tables, models)."""
        return self._tables.evidence.means

    @property
    def by_repeat(self) -> Floats:
        """(tables, models, repeats), or of a single repeat the folds."""
        return frozen(self._tables.evidence.replicates.view())

    @cached_property
    def rng(self) -> np.random.Generator:
        return batches.batch_rng(self._key, self._batch, BatchPurpose.METHOD)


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
        evidence, sizes = self.tables.evidence, self.tables.each_size.tolist()
        values, status, means = frozen(evidence.values.view()), frozen(evidence.status.view()), evidence.means

        def call(at: int) -> Any:
            return read(_table(evidence, values[at], status[at], means[at], sizes[at]))

        return self.attempts.each(self.row, call)


class _Table(Scores):
    """Its means were found with those of its block. A copy finds its own."""

    @property
    def means(self) -> Floats:
        known: Floats | None = vars(self).get("_means")
        return super().means if known is None else known


def _table(block: Evidence, values: Floats, status: Statuses, means: Floats, sizes: list[float]) -> Scores:
    """Without the constructor, which takes longer than a simple rule does."""
    table = object.__new__(_Table)
    vars(table).update(
        labels=block.labels,
        values=values,
        status=status,
        loss=block.loss,
        higher_is_better=block.higher_is_better,
        n_train=sizes[0],
        n_test=sizes[1],
        complexity=block.complexity,
        _means=means,
    )
    return table
