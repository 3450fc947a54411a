"""Finds the separator and the column names, from the top lines of a file."""

import csv
import io
import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fastmcp.cli.files.lines import Lines, Places, folded, tidied
from fastmcp.cli.files.numerals import MISSING, is_number

_TOP_ROWS, _TOP_BYTES = 100, 10**6


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def holds_numbers(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def is_remark(self) -> bool:
        return self.width == 1 and not self.holds_numbers


def find_separator(text: bytes) -> str:
    """The one that sets most of the text free as numbers: the wrong one cuts "1,5;2,5" through them."""

    def numeric_content(separator: str) -> tuple[int, int]:
        rows = [row[:_TOP_ROWS] for row in csv.reader(top, delimiter=separator, skipinitialspace=True) if len(row) > 1]
        return sum(len(cell) for row in rows for cell in tidied(row) if is_number(cell)), len(rows)

    top = _top_lines(text)
    return max("\t;,", key=numeric_content)


def has_lone_name(text: bytes, name: str) -> bool:
    """Whether the name has a line to itself and shares none, as in a file of one column."""
    rows = ([folded(cell.strip('" ')) for cell in re.split("[\t;,]", line)] for line in _top_lines(text))
    return {len(row) for row in rows if folded(name) in row} == {1}


def _top_lines(text: bytes) -> list[str]:
    lines = io.StringIO(text[: csv.field_size_limit()].decode(errors="ignore"))
    return list(itertools.islice(filter(str.strip, lines), _TOP_ROWS))


def top_rows(lines: Lines, rows: Places) -> list[Row]:
    """The first hundred, or a few if they are very long."""
    starts = lines.starts[rows[:_TOP_ROWS]]
    count = min(len(starts), np.count_nonzero(starts < starts[:1] + _TOP_BYTES) + 3)
    return [row_at(lines, row) for row in rows[:count]]


def row_at(lines: Lines, row: int) -> Row:
    return Row(int(lines.numbers[row]), lines.cells(row))


def find_header(top: list[Row], wanted: Collection[str]) -> Row:
    """`wanted` are names that the user gave. They tell the column names from whatever lies above them."""

    def is_under_names(row: Row) -> bool:
        """Then it is data, even if it holds a label that the user took for a column."""
        return row.holds_numbers and any(_could_head(above, row) for above in top if above.line < row.line)

    def has_wanted(row: Row) -> bool:
        return set(map(folded, wanted)) <= {folded(cell or str(number)) for number, cell in enumerate(row.cells, 1)}

    if naming := [row for row in top if wanted and not is_under_names(row) and has_wanted(row)]:
        return max(naming, key=lambda row: row.width)
    start = next((at for at in range(len(top) - 1) if _both_data(top[at], top[at + 1])), len(top))
    # A title or an export's details are narrower than the table, or stand apart from it.
    above = [at for at in range(start) if top[at].width > 1]
    adjoining = [top[at] for at in above if top[above[-1]].line - top[at].line == above[-1] - at]
    widest = [row for row in adjoining if row.width == max(each.width for each in adjoining)]
    if start == len(top):
        return (widest or top)[0]
    if len(widest) > 1:
        first, second = widest[0].line, widest[1].line
        raise ValueError(f"lines {first} and {second} could both be the column names; leave one out with --skip")
    if widest and widest[0].width >= top[start].width - 1:
        return widest[0]
    if not top[start].cells[0] and top[start + 1].cells[0]:  # numbers for names, after an unnamed index
        return top[start]
    if start and _could_head(top[start - 1], top[start]):
        return top[start - 1]
    line = top[start].line
    raise ValueError(
        f"the numbers in line {line} have no full row of names above them; "
        f"add one or, if they are the names, give --header {line}"
    )


def _could_head(names: Row, row: Row) -> bool:
    """One name may be lacking, for an index. A lone name is a title, unless it follows that gap."""
    is_of_series = len(names.cells) == len(row.cells) == 2 and not names.cells[0]
    return is_of_series or names.width >= max(2, row.width - 1)


def _both_data(row: Row, below: Row) -> bool:
    pairs = zip(row.cells, below.cells, strict=False)
    return any(all(is_number(cell) or (cell and cell.lower() in MISSING) for cell in pair) for pair in pairs)
