"""The rows of totals, means and their like that people put under a table."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.header import row_at
from fastmcp.cli.files.numerals import is_number
from fastmcp.cli.files.outline import Outline
from fastmcp.cli.output import note

Statistic = Callable[[Floats], Any]

_SUM, _MEAN = np.sum, np.mean
_TOTAL = r"(grand )?totals?|sum"
# A row's name: each thing that it can mean, as the statistics of which every column must show one.
_TOTALS: dict[str, list[list[Statistic]]] = {
    _TOTAL: [[_SUM, _MEAN, len]],
    r"all|overall|mean|average|avg": [[_SUM], [_MEAN]],
}
_MEANINGS: dict[str, list[list[Statistic]]] = _TOTALS | {
    r"s\.?d|std?\.? ?dev|std|standard deviation": [[np.std], [lambda values: values.std(ddof=1)]],
    r"sem?|standard error": [[lambda values: values.std(ddof=1) / math.sqrt(len(values))]],
    r"var(iance)?": [[np.var], [lambda values: values.var(ddof=1)]],
    r"median": [[np.median]],
    r"min(imum)?": [[np.min]],
    r"max(imum)?": [[np.max]],
    r"n|count": [[len]],
}
_COLUMNS_TRIED = 8  # of a row without a name
_LONG_ODDS = 1000


def rows_of_data(outline: Outline, columns: Sequence[Column]) -> int:
    """How many rows come before the summaries. A note tells of each summary, and of each row that may be one."""
    rows = len(outline.rows)
    lines = outline.lines.numbers[outline.rows[-len(_MEANINGS) :]].tolist()
    last = [outline.lines.cells(row) for row in outline.rows[-len(_MEANINGS) :][-max(rows - 2, 1) :]]
    named = 0
    while named < min(len(last), rows - 2) and _is_named_as_summary(last[-1 - named], columns):
        named += 1
    with np.errstate(all="ignore"):
        summaries = next((count for count in range(named, 0, -1) if _are_summaries(last[-count:], columns)), 0)
        if not summaries and rows > 3 and not any(_kind(row) in _TOTALS for row in last[len(last) - named :]):
            summaries = int(_is_unnamed_total(last[-1], lines[-1], columns))
    _warn_of_names(outline, rows - summaries, columns)
    for line in lines[len(lines) - summaries :]:
        note(f"left out line {line}, which sums up the rows above it")
    return rows - summaries


def _warn_of_names(outline: Outline, kept: int, columns: Sequence[Column]) -> None:
    """Tells of rows that are read as data although they are named as summaries, at either end of the table."""
    ends = [row_at(outline.lines, row) for row in np.union1d(outline.rows[:1], outline.rows[:kept][-len(_MEANINGS) :])]
    if not any(_kind(cells) in _TOTALS and _is_named_as_summary(cells, columns) for _, cells in ends):
        return
    for line, cells in ends:
        if _is_named_as_summary(cells, columns):
            called = f"line {line} is called {_label(cells)!r}"
            note(f"warning: {called}, but is read as data; if it is none, --skip {line}")


def _label(row: list[str]) -> str:
    return next(filter(None, row), "")


def _kind(row: list[str]) -> str:
    return next((kind for kind in _MEANINGS if re.fullmatch(f"({kind})[.:]?", _label(row), re.IGNORECASE)), "")


def _is_named_as_summary(row: list[str], columns: Sequence[Column]) -> bool:
    """A name that recurs is that of a group."""
    return bool(_kind(row)) and not _recurs(_label(row), columns[row.index(_label(row))])


def _are_summaries(foot: list[list[str]], columns: Sequence[Column]) -> bool:
    """Each row must be what its name says in every column of numbers, and one must be a total or a mean."""
    for at, row in enumerate(foot):
        numbers = [(column, cell) for column, cell in zip(columns, row, strict=False) if is_number(cell)]
        cells = [_Stated(column, cell, len(foot) - at, len(foot)) for column, cell in numbers]
        if _label(row).lower() == "all" and _has_levels(row, columns):  # a treatment, such as all the nutrients
            return False
        meanings = _MEANINGS[_kind(row)]
        if not (any(_agree(cells, each) for each in meanings) or (_kind(row) == _TOTAL and _are_sums_and_rates(cells))):
            return False
    return any(_kind(row) in _TOTALS for row in foot)


def _has_levels(row: list[str], columns: Sequence[Column]) -> bool:
    words = [(column, cell) for column, cell in zip(columns, row, strict=False) if cell and not is_number(cell)]
    return any(_recurs(cell, column) for column, cell in words)


def _recurs(cell: str, column: Column) -> bool:
    is_cell = np.array(column.distinct, object) == cell
    return bool(is_cell[column.codes].sum() > 1)


def _agree(cells: list["_Stated"], statistics: list[Statistic]) -> bool:
    is_possible = all(any(map(cell.could_be, statistics)) for cell in cells if len(cell.above))
    return is_possible and any(cell.is_closely(statistic) for cell in cells for statistic in statistics)


def _are_sums_and_rates(cells: list["_Stated"]) -> bool:
    """An overall rate is a weighted mean, so it can only be checked to lie among the others. The sums must be sure."""
    checked = [cell for cell in cells if len(cell.above)]
    is_possible = all(cell.could_be(_SUM) or cell.above.min() <= cell.value <= cell.above.max() for cell in checked)
    odds = [cell.odds(_SUM) or 1 for cell in checked if cell.value % 10]  # round doses add up by design
    return is_possible and math.prod(odds) >= _LONG_ODDS


def _is_unnamed_total(row: list[str], line: int, columns: Sequence[Column]) -> bool:
    """Data can add up too, as doubling doses do. So a sure total also lacks a label that all other rows have."""
    padded = list(zip(columns, row + [""] * len(columns), strict=False))
    numbers = [(column, cell) for column, cell in padded if is_number(cell)][:_COLUMNS_TRIED]
    cells = [_Stated(column, cell, 1, 1) for column, cell in numbers if not column.counts_rows]
    totals, means = [cell.odds(_SUM) for cell in cells], [cell.odds(_MEAN) for cell in cells]
    if math.prod(totals) >= _LONG_ODDS and all(is_number(cell) for cell in row if cell):
        unlabelled = (column for column, cell in padded if not cell and column.is_text)
        if any(column.cells[:-1].all() for column in unlabelled):
            return True
    all_add_up = len(totals) > 1 and all(totals) and max(totals) > 1
    if all_add_up or max([math.prod(means), *totals]) >= _LONG_ODDS:
        note(f"line {line} could sum up the rows above it, but is read as data; if it is none, --skip {line}")
    return False


class _Stated:
    """A number in the row `from_end` of a column, and the numbers above the last `foot` rows."""

    def __init__(self, column: Column, cell: str, from_end: int, foot: int) -> None:
        values = column.values
        self.value, above = float(values[-from_end]), values[:-foot]
        if not np.isfinite(above).all():
            above = above[:0] if np.isinf(above).any() else above[~np.isnan(above)]  # text leaves nothing to check
        self.above = above
        self.unit = _last_place(cell, column.likeliest_mark)
        self.units_above = [_last_place(f"{x:.12g}", ".") for x in above[:20]] or [1]

    def _gap(self, statistic: Statistic) -> float:
        """NaN if there are too few numbers for the statistic."""
        least = 1 if statistic is _SUM else 2
        return float(abs(statistic(self.above) - self.value)) if len(self.above) >= least else math.nan

    def could_be(self, statistic: Statistic) -> bool:
        """Whether rounding explains the gap: its own, or that of the cells after they were summed up."""
        of_cells = float(np.mean(self.units_above)) * (math.sqrt(len(self.above)) if statistic is _SUM else 0.5)
        return self._gap(statistic) <= self.unit / 2 + of_cells

    def is_closely(self, statistic: Statistic) -> bool:
        """A small whole number rounds too much to be evidence, and zero is none."""
        tolerance = max(0.01 * abs(self.value), self.unit / 2 if self.unit < 1 else 0)
        return bool(self.value) and len(self.above) > 1 and self._gap(statistic) <= tolerance

    def odds(self, statistic: Statistic) -> float:
        """Rough odds against chance making it the sum or the mean: 0 if it is not, and 1 if that proves nothing."""
        unit = max(min(self.unit, *self.units_above), 1e-12 * abs(self.value))
        width = unit * (math.sqrt(len(self.above)) if statistic is _SUM and unit < 1 else 1)
        if not self._gap(statistic) <= width / 2:
            return 0
        spread = max(self.above.std(), abs(self.value) if statistic is _SUM else 0)
        return max(1, float(spread / width)) if np.count_nonzero(self.above) > 2 else 1


def _last_place(number: str, mark: str) -> float:
    """The unit of the last digit, such as 0.01 for 1.25, 1.250e1 and 7%."""
    decimals, exponent = re.search(rf"[{mark}](\d*)", number), re.search(r"[eE]([-+]?\d{1,3})", number)
    places = (len(decimals[1]) if decimals else 0) + (2 if "%" in number else 0)
    return float(f"1e{(int(exponent[1]) if exponent else 0) - places}")
