"""One column of a file, as text and as numbers. Each reading is worked out when it is first needed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.cli.files.grid import Grid
from fastmcp.cli.files.numerals import MARKS, is_number, parse

_CELLS_AT_ONCE = 50_000
_LEAST_COUNTED = 5


class Column:
    """The first `rows` cells at this position of the grid. A column without a name goes by its number, from 1."""

    def __init__(self, grid: Grid, position: int, rows: int) -> None:
        self._grid, self.position, self._rows = grid, position, rows
        self.name = grid.outline.names[position] or str(position + 1)
        parsed = grid.parsed[position]
        self.is_plain: bool = parsed.dtype.kind in "iuf"  # pandas has read its numbers
        self._plain: NDArray[np.number] = parsed.to_numpy()[:rows] if self.is_plain else np.empty(0)
        self._readings: dict[str, Floats] = {}

    @cached_property
    def _factorised(self) -> tuple[Ints, Any]:
        """Each row's place among the distinct cells, and a pandas index of those cells before they are tidied."""
        codes, distinct = self._grid.as_text(self.position).iloc[: self._rows].factorize()
        return codes.astype(np.min_scalar_type(-len(distinct))), distinct

    def _batches(self) -> Iterator[list[str]]:
        """The distinct cells, a few at a time, since millions of strings would take much memory."""
        distinct = self._factorised[1]
        for first in range(0, len(distinct), _CELLS_AT_ONCE):
            yield self._grid.outline.lines.tidied(distinct[first : first + _CELLS_AT_ONCE].to_numpy().tolist())

    @property
    def codes(self) -> Ints:
        """Each row's place in `distinct`."""
        return self._factorised[0]

    @cached_property
    def distinct(self) -> list[str]:
        """The cells in the order in which they first appear. Those that differed only in padding recur."""
        return [cell for batch in self._batches() for cell in batch]

    @property
    def cells(self) -> NDArray[np.object_]:
        return np.array(self.distinct, object)[self.codes]

    @cached_property
    def is_text(self) -> bool:
        """Whether it holds no numbers. Of very many distinct cells, such as names, the first tell."""
        if self.is_plain:
            return not np.isfinite(self._plain).any()
        return not any(map(is_number, next(self._batches())))

    @property
    def first_filled(self) -> int | None:
        """The first row that holds anything but a mark of a missing value."""
        rows = np.flatnonzero(~np.isnan(self.reading(".")))
        return int(rows[0]) if len(rows) else None

    @property
    def first_fraction(self) -> int | None:
        """The first row that holds a number other than 0, 1, 2, ..., and so no row's name."""
        if self.is_text:
            return None
        rows = np.flatnonzero(np.abs(self.values) > np.floor(self.values))
        return int(rows[0]) if len(rows) else None

    def reading(self, mark: str) -> Floats:
        """The values under a decimal mark: NaN where one is missing, and infinite where a cell is no number."""
        if self.is_plain:
            return self._plain.astype(np.float64, copy=False)
        if mark not in self._readings:
            self._readings[mark] = np.concatenate([parse(batch, mark) for batch in self._batches()])
        return self._readings[mark][self.codes]

    def faults(self, mark: str) -> int:
        """How many cells are no numbers under this mark."""
        return int(np.isinf(self.reading(mark)).sum())

    @cached_property
    def likeliest_mark(self) -> str:
        usual = self._grid.mark or "."
        return usual if self.is_plain or not self.faults(usual) else min(MARKS, key=self.faults)

    @property
    def values(self) -> Floats:
        """The likeliest reading, to tell what kind of column it is. Only `Sheet.numbers` checks it."""
        return self.reading(self.likeliest_mark)

    def holding(self, characters: str) -> NDArray[np.bool_]:
        """Which cells have any of these, in a column that is not plain."""
        found = np.asarray(self._factorised[1].str.contains(f"[{characters}]"), bool)
        return found[self.codes]

    @property
    def counts_rows(self) -> bool:
        """Whether it is 0, 1, 2, ... or 1, 2, 3, ..., and long enough for that to be no chance."""
        has_repeats = not self.is_plain and len(self._factorised[1]) < self._rows
        if self._rows < _LEAST_COUNTED or has_repeats or self.is_text:
            return False
        values = self.values
        return bool(values[0] in (0, 1) and values[-1] == values[0] + self._rows - 1 and (np.diff(values) == 1).all())
