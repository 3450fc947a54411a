"""The rows of totals, means and their like that people put under a table."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmcp.cli.numerals import MARKS, is_number, parse, parse_plain

Cells = list[str]

_TOTAL = r"(grand )?totals?|sum|all|overall|mean|average|avg"
_STATISTICS: dict[str, Callable[[Any], list[Any]]] = {
    _TOTAL: lambda v: [v.sum(), v.mean()],
    r"s\.?d|std?\.? ?dev|std|standard deviation": lambda v: [v.std(), v.std(ddof=1)],
    r"sem?|standard error": lambda v: [v.std(ddof=1) / np.sqrt(len(v))],
    r"var(iance)?": lambda v: [v.var(), v.var(ddof=1)],
    r"median": lambda v: [np.median(v)],
    r"min(imum)?": lambda v: [v.min()],
    r"max(imum)?": lambda v: [v.max()],
    r"n|count": lambda v: [len(v)],
}
_COLUMNS_TRIED = 8
_LONG_ODDS = 1000


def summary_rows(rows: Sequence[Cells]) -> tuple[int, int]:
    """How many of the last rows are summaries, and how many more are only named like one.

    A summary is what its name says, of the rows above. One of them must be a total or a mean.
    """
    named = 0
    while named < min(len(rows) - 2, len(_STATISTICS) + 1) and _kind(rows[-1 - named]):
        if any(_label(rows[-1 - named]) in row for row in rows[: -1 - named]):  # a group of that name
            break
        named += 1
    for count in range(named, 0, -1):
        data, foot = rows[:-count], rows[-count:]
        if _TOTAL in map(_kind, foot) and all(_sums_up(row, data) for row in foot):
            return count, 0
    return 0, named if named and _TOTAL in map(_kind, rows[-named:]) else 0


def unnamed_summary(rows: Sequence[Cells]) -> tuple[bool, bool]:
    """Whether a last row without a name is surely the total of those above, and whether it may be a total or a mean.

    Data can add up too, as doubling doses do. So a sure total also lacks a label that all other rows have.
    """
    if len(rows) < 4:
        return False, False
    last = rows[-1]
    tried = itertools.islice((column for column, cell in enumerate(last) if is_number(cell)), _COLUMNS_TRIED)
    columns = ([row[column] for row in rows if column < len(row) and row[column]] for column in tried)
    odds = [_odds(cells) for cells in columns if not _counts_rows(cells)]
    totals, means = [total for total, _ in odds], [mean for _, mean in odds]
    lacks_label = any(
        not any(last[column : column + 1]) and all(any(row[column : column + 1]) for row in rows[:-1])
        for column, cell in enumerate(rows[0])
        if not is_number(cell)
    )
    unnamed = all(is_number(cell) for cell in last if cell)
    sure = unnamed and math.prod(totals) >= _LONG_ODDS and lacks_label
    all_add_up = len(totals) > 1 and all(totals) and max(totals) > 1
    return sure, all_add_up or max([math.prod(means), *totals]) >= _LONG_ODDS


def _counts_rows(cells: Cells) -> bool:
    if len(cells) <= 3:
        return False
    first = 0 if cells[0] == "0" else 1
    return all(cell == str(n) for n, cell in enumerate(cells, first))


def _odds(cells: Cells) -> tuple[float, float]:
    """Rough odds against chance making the last cell the total of the others, and their mean.

    They are 0 where the cell is no such thing, and 1 where it is but that proves nothing.
    """
    values = parse_plain(cells, None)
    if values is None:
        readings = ([parse(cell, mark) for cell in cells] for mark in MARKS)
        values = np.array(next((each for each in readings if None not in each), [np.nan]))
    stated = float(values[-1])
    above = values[:-1][~np.isnan(values[:-1])]
    if np.count_nonzero(above) < 3:
        return float(stated == sum(above.tolist())), 0
    places = max(len(f"{value:.12g}".partition(".")[2]) for value in (stated, *above[:20]))
    unit = 0.1**places
    tolerance = unit / 2 * (math.sqrt(len(above)) if places else 1)  # the cells may have been rounded after the sum
    with np.errstate(all="ignore"):
        total, sd = float(above.sum()), float(above.std())
    total_odds = max(1, abs(stated) / (2 * tolerance), sd / (2 * tolerance)) if abs(total - stated) <= tolerance else 0
    mean_odds = max(1, sd / unit) if abs(total / len(above) - stated) <= unit / 2 else 0
    return total_odds, mean_odds


def _label(row: Cells) -> str:
    return next(filter(None, row))


def _kind(row: Cells) -> str:
    return next((kind for kind in _STATISTICS if re.fullmatch(f"({kind})[.:]?", _label(row), re.IGNORECASE)), "")


def _sums_up(last: Cells, rows: Sequence[Cells]) -> bool:
    for column, cell in enumerate(last):
        cells = [row[column] for row in rows if column < len(row) and is_number(row[column])]
        for mark in MARKS:
            stated = parse(cell, mark)
            if len(cells) < 2 or not stated:
                continue
            decimals = re.search(rf"[{mark}](\d+)$", cell)
            rounding = max(0.01 * abs(stated), 0.5 * 0.1 ** len(decimals[1]) if decimals else 0)
            values = np.array([parse(each, mark) or 0 for each in cells])
            if any(abs(value - stated) <= rounding for value in _STATISTICS[_kind(last)](values)):
                return True
    return False
