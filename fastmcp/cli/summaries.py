"""The rows of totals, means and their like that people put under a table."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastmcp.cli.numerals import MARKS, is_number, parse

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


def _label(row: Cells) -> str:
    return next(filter(None, row))


def _kind(row: Cells) -> str:
    return next((kind for kind in _STATISTICS if re.fullmatch(f"({kind})[.:]?", _label(row), re.IGNORECASE)), "")


def _sums_up(last: Cells, rows: Sequence[Cells]) -> bool:
    for column, cell in enumerate(last):
        cells = [row[column] for row in rows if column < len(row) and is_number(row[column])]
        for mark in MARKS:
            if len(cells) < 2 or not (stated := parse(cell, mark)):
                continue
            decimals = re.search(rf"[{mark}](\d+)$", cell)
            rounding = max(0.01 * abs(stated), 0.5 * 0.1 ** len(decimals[1]) if decimals else 0)
            values = np.array([parse(each, mark) or 0 for each in cells])
            if any(abs(value - stated) <= rounding for value in _STATISTICS[_kind(last)](values)):
                return True
    return False
