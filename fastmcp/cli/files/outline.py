"""Which rows of a file are its table. What is left out gets a note."""

import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from fastmcp.cli.files.header import find_header, find_separator, has_lone_name, row_at, top_rows
from fastmcp.cli.files.lines import MOST_CELLS, Lines, Places
from fastmcp.cli.files.numerals import is_number
from fastmcp.cli.files.source import read_source
from fastmcp.cli.output import note


class Outline:
    """The separator, the column names and the rows of data of a file.

    `wanted` are the names of columns that the user gave. With `lone_separator`, the file may hold just the one wanted
    column. It then shows no separator of its own, and gets this one.
    """

    names: list[str]  # one for each column, and empty where the file has none
    rows: Places  # those of `lines` that are data
    top: list[list[str]]  # the cells of the first of them

    def __init__(self, options: Namespace, wanted: Sequence[str], lone_separator: str | None = None) -> None:
        text, separator, self.is_workbook = read_source(options)
        is_lone = lone_separator is not None and len(wanted) == 1 and has_lone_name(text, wanted[0])
        self.separator: str = separator or (is_lone and lone_separator) or find_separator(text)
        self.lines = Lines(text, self.separator)
        header, self.rows = self._header_and_body(options, wanted, is_lone)
        self.top = [row.cells for row in top_rows(self.lines, self.rows)]
        names = self.lines.cells(header)
        widths = self.lines.widths()[self.rows]
        if self._lacks_index_name(len(names), widths):
            names.insert(0, "")
        width = max(len(names), *map(len, self.top), int(widths.max()))
        if width * len(self.rows) > MOST_CELLS:
            raise ValueError(f"{len(self.rows):,} rows of up to {width:,} cells are past the limit of {MOST_CELLS:,}")
        self.names = names + [""] * (width - len(names))

    def top_cells(self, position: int) -> list[str]:
        return [row[position] for row in self.top if position < len(row)]

    def index_columns(self) -> int:
        """How many of the first columns are row names, as R and pandas write them and pandas reads them back."""
        for position, name in enumerate(self.names):
            is_unnamed = re.fullmatch(r"Unnamed: 0(\.\d+)*", name) or (not name and not position)
            if not (is_unnamed and self._could_name_rows(position)):
                return position
        return len(self.names)

    def _lacks_index_name(self, names: int, widths: Places) -> bool:
        """R's write.table starts each row with its name, and gives those no cell in the header."""
        if any(len(row) != names + 1 for row in self.top) or not any(row[-1] for row in self.top):
            return False
        if any(len(self.lines.cells(row)) <= names for row in self.rows[widths <= names]):
            return False
        # Between commas, only R's quotes tell this from one column of unquoted decimal commas.
        is_clear = self.separator != "," or self.lines.raw(self.rows[0]).lstrip().startswith(b'"')
        return is_clear and len(set(self.top_cells(0))) == len(self.top) and self._could_name_rows(0)

    def _could_name_rows(self, position: int) -> bool:
        return all(cell.isdigit() or not is_number(cell) for cell in self.top_cells(position))

    def _header_and_body(self, options: Namespace, wanted: Sequence[str], is_lone: bool) -> tuple[int, Places]:
        lines = self.lines
        filled, unskipped = lines.filled(), ~np.isin(lines.numbers, options.skip)
        rows = np.arange(len(filled), dtype=np.int32)[filled & unskipped]
        line = options.header
        if not len(rows):
            raise ValueError("--skip leaves no line" if filled.any() else "the file is empty")
        if line is not None and line not in lines.numbers[rows]:
            raise ValueError(f"--header is {line}, but that line holds nothing")
        top = top_rows(lines, rows if line is None else rows[lines.numbers[rows] >= line])
        if not is_lone and all(len(row.cells) == 1 for row in top):
            if self.is_workbook:
                raise ValueError("the sheet has one column; give each variable its own, or name another --sheet")
            raise ValueError("the file has one column; if no comma, semicolon or tab separates its cells, give --sep")
        line = line or find_header(top, wanted).line
        header = int(np.argmax(lines.numbers == line))
        if header > rows[0]:
            note(f"left out what is above the column names in line {line}")
        body = _without_footnotes(lines, _without_repeats(lines, header, rows[np.count_nonzero(rows <= header) :]))
        if not len(body):
            raise ValueError(f"there are no rows under the column names in line {line}")
        within = slice(body[0], body[-1])
        if is_lone and len(blank := lines.numbers[within][(unskipped & ~filled)[within]]):
            note(f"left out the empty lines, from line {blank[0]}")  # in one column, they may be missing values
        return header, body


def _without_repeats(lines: Lines, header: int, body: Places) -> Places:
    """Files that were joined end to end repeat their column names."""
    names, gap = row_at(lines, header), rb' \t"%s' % re.escape(lines.separator.encode())
    first_words = re.findall(rb"[^%s\n]+" % gap, lines.raw(header))[:8]
    if names.holds_numbers or not first_words:
        return body
    alike = lines.matching((rb"[%s]+" % gap).join(map(re.escape, first_words)))
    repeats = [row for row in alike[alike > header] if lines.cells(row) == names.cells]
    return body[~np.isin(body, repeats)] if repeats else body


def _without_footnotes(lines: Lines, body: Places) -> Places:
    """A lone label right under the data is a row whose values are missing; a footnote stands apart."""

    def is_set_apart(at: int) -> bool:
        row = row_at(lines, body[at])
        return row.line > lines.numbers[body[at - 1]] + 1 or "".join(row.cells).startswith(("#", "`"))

    end = len(body)
    while end and row_at(lines, body[end - 1]).is_remark:
        end -= 1
    for at in range(end or len(body), len(body)):
        if is_set_apart(at):
            note(f"left out the text under the table, from line {lines.numbers[body[at]]}")
            return body[:at]
    return body
