"""A scenario's results: the sums of its chunks, for each part of it that was run or stored by itself."""

import copy
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.simulation.engine.quantiles import Quantiles
from fastmcp.simulation.engine.tally import Kept, PairwiseSum, Tally


class Cells(NamedTuple):
    """Some of a scenario's rows with some of its measures."""

    rows: tuple[str, ...]
    measures: tuple[str, ...]

    def each(self) -> set[tuple[str, str]]:
        """Every pair of a row and a measure."""
        return {(row, measure) for row in self.rows for measure in self.measures}

    @property
    def is_empty(self) -> bool:
        return not (self.rows and self.measures)

    def among(self, rows: Container[str], measures: Container[str]) -> "Cells":
        """Those of its rows and measures that are among these, in its own order."""
        return Cells(
            tuple(row for row in self.rows if row in rows),
            tuple(measure for measure in self.measures if measure in measures),
        )


@dataclass(frozen=True)
class Part:
    """Rows and measures that were summed together, so that the errors of their differences are known."""

    cells: Cells
    replicates: tuple[range, ...]  # with gaps between them, as in a shard
    tally: Tally  # without samples and kept values
    quantiles: Floats  # (rows, LEVELS, 2), of the sampled measure
    kept: Kept | Callable[[], Kept | None] | None  # a store's are read only if they are asked for

    def read_kept(self) -> Kept | None:
        return self.kept() if callable(self.kept) else self.kept


class Total:
    """Adds up consecutive chunks. Only kept values make it grow with them."""

    def __init__(self, cells: Cells, items: int) -> None:
        self._cells, self._items = cells, items
        self._sum = PairwiseSum()
        self._quantiles = [Quantiles() for _ in cells.rows]
        self._replicates: list[range] = []
        self._kept: list[Kept] = []

    @property
    def end(self) -> int:
        return self._replicates[-1].stop if self._replicates else 0

    def add(self, chunk: range, tally: Tally) -> None:
        if self._replicates and self.end == chunk.start:
            self._replicates[-1] = range(self._replicates[-1].start, chunk.stop)
        else:
            self._replicates.append(chunk)
        self._sum.add(tally._replace(samples=tally.samples[:0].copy(), kept=None))
        if len(tally.samples):
            for quantiles, samples in zip(self._quantiles, tally.samples.T, strict=True):
                quantiles.add(samples)
        if tally.kept:
            self._kept.append(tally.kept)

    def copy(self) -> "Total":
        twin = copy.copy(self)
        twin._sum = self._sum.copy()
        twin._quantiles = [copy.copy(each) for each in self._quantiles]
        twin._replicates = self._replicates.copy()
        twin._kept = self._kept.copy()
        return twin

    def part(self, keep: bool) -> Part:
        rows = len(self._cells.rows)
        nothing = np.empty((0, len(self._cells.measures), rows)), np.zeros((rows, self._items))
        tally = self._sum.total() if self._sum else Tally.of(*nothing)  # a shard may have no chunk of a scenario
        kept = Kept.joined(self._kept) if self._kept else tally.kept
        quantiles = np.array([each.estimates() for each in self._quantiles])
        return Part(self._cells, tuple(self._replicates), tally._replace(kept=None), quantiles, kept if keep else None)


@dataclass(frozen=True)
class Results:
    """A scenario's results. A cell comes from the first part that holds it, and is NaN if none does."""

    cells: Cells
    parts: Sequence[Part]

    @property
    def replicates(self) -> int:
        return max(part.tally.replicates for part in self.parts)

    def part_with(self, rows: Sequence[str], measure: str | None = None) -> Part | None:
        holding = (part for part in self.parts if set(rows) <= set(part.cells.rows))
        return next((part for part in holding if measure in (None, *part.cells.measures)), None)

    def of_row(self, row: str) -> tuple[Part, int]:
        """The first part that holds it, and its position there."""
        part = self.part_with([row])
        assert part
        return part, part.cells.rows.index(row)

    def measures(self) -> Floats:
        """Estimates and their Monte Carlo standard errors: (2, measures, rows)."""
        estimates = np.full((2, len(self.cells.measures), len(self.cells.rows)), np.nan)
        for part in reversed(self.parts):
            measures = [self.cells.measures.index(measure) for measure in part.cells.measures]
            rows = [self.cells.rows.index(row) for row in part.cells.rows]
            estimates[np.ix_([0, 1], measures, rows)] = part.tally.measures()
        return estimates
