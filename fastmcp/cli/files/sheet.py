"""A file's columns, by name, as numbers or labels. Every message gives the line, the cause and the remedy."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.grid import Grid
from fastmcp.cli.files.lines import Places, folded
from fastmcp.cli.files.numerals import MARKS, MISSING, only_mark, parse
from fastmcp.cli.files.outline import Outline
from fastmcp.cli.files.summaries import rows_of_data
from fastmcp.cli.output import listed, note
from fastmcp.kernels import jit

_MOST_SKIPPED = 3  # with more faulty cells, leaving out their lines is no cure


class Sheet:
    """The table in a file. The arguments are those of `Outline` and `Grid`, but None may stand among the `wanted`."""

    @jit.without_garbage_collection()  # which would go through thousands of columns again and again
    def __init__(
        self, options: Namespace, *wanted: str | None, labelled: Sequence[str] = (), lone_separator: str | None = None
    ) -> None:
        self._options = options
        asked = [name for name in wanted if name is not None]
        self.outline = outline = Outline(options, asked, lone_separator)
        self.grid = grid = Grid(outline, options, labelled)
        columns = [Column(grid, position, len(outline.rows)) for position in range(len(outline.names))]
        rows = rows_of_data(outline, columns)
        if rows < len(outline.rows):
            columns = [Column(grid, column.position, rows) for column in columns]
        self._rows, self._indices = rows, outline.index_columns()
        self._columns = [each for each in columns if outline.names[each.position] or each.first_filled is not None]
        for column in self._columns:
            self._require_name(column, [*asked, *options.ignore, *(getattr(options, "x", None) or ())])
        self._has_noted_thousands = False
        self._ignored = {column for name in options.ignore for column in self._named(name)}

    def _require_name(self, column: Column, asked: list[str]) -> None:
        """A cell under no name is mostly the sign of a shifted row, unless it is the name of its row."""
        if self.outline.names[column.position] or column.name in asked:
            return
        row = column.first_fraction if column.position < self._indices else column.first_filled
        if row is not None:
            raise ValueError(
                f"line {self.lines[row]} has {self.cell(column, row)[:40]!r} in column {column.name}, "
                f"which has no name; name the column, quote cells that hold {self.outline.separator!r}, "
                f"give --header or --sep, or --ignore {column.name}"
            )

    @cached_property
    def lines(self) -> Places:
        """The line of the file for each row."""
        return self.outline.lines.numbers[self.outline.rows[: self._rows]]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self._columns]

    def cell(self, column: Column, row: int) -> str:
        return "".join(self.outline.lines.cells(self.outline.rows[row])[column.position : column.position + 1])

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        by_name: dict[str, list[Column]] = {}
        for column in self._columns:
            by_name.setdefault(folded(column.name), []).append(column)
        return by_name

    def _named(self, name: str) -> list[Column]:
        alike = self._by_name.get(folded(name))
        if not alike:
            raise ValueError(f"there is no column {name!r}; the columns are {listed(self.names)}")
        return [column for column in alike if self.outline.names[column.position] == name] or alike

    def column(self, name: str) -> Column:
        """Case and padding do not count, unless they alone tell two columns apart."""
        found = self._named(name)
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}; rename all but one")
        return found[0]

    def others(self, *taken: Column | None) -> list[Column]:
        """The columns that are neither taken, nor ignored, nor row names."""
        left = [column for column in self._columns if column not in self._ignored and column not in taken]
        for column in left[: self._indices]:
            if column.position < self._indices:
                _note_row_names(column, self.outline.top_cells(column.position))
        columns = [column for column in left if column.position >= self._indices]
        for name, count in Counter(column.name for column in columns).items():
            if count > 1:
                raise ValueError(f"{count} columns are named {name!r}; rename all but one, or --ignore them")
        return columns

    def numbers(self, column: Column, *cures: str) -> Floats:
        """NaN where a value is missing. `cures` are further things to try if a cell is no number."""
        mark = self._options.decimal or column.likeliest_mark
        values = column.reading(mark)
        if np.isinf(values).any():
            raise ValueError(self._why_no_numbers(column, np.flatnonzero(np.isinf(values)), cures))
        if column.is_plain:
            return values
        self._require_one_unit(column, values)
        settled = mark if mark == self.grid.mark else self._unsettled_mark(column)
        self._note_thousands(column, settled)
        return values if settled == mark else column.reading(settled)

    def _note_thousands(self, column: Column, mark: str) -> None:
        """Says, once, that only other columns make 1234 of 1.234. They may hold no numbers but lists, such as 1,2."""
        if self._options.decimal or self._has_noted_thousands or only_mark(self.outline.top_cells(column.position)):
            return
        grouping = "," if mark == "." else "."
        grouped = column.holding(grouping)
        if grouped.any() and not column.faults(grouping):
            row = int(grouped.argmax())
            read_as = f"{self._place(column, row)} is read as {column.reading(mark)[row]:.15g}"
            note(f"{read_as}, since other columns have the decimal mark {mark!r}; --decimal names the mark")
            self._has_noted_thousands = True

    def _require_one_unit(self, column: Column, values: Floats) -> None:
        """Among percentages, a bare 7 could be 7% or 700%."""
        in_percent = column.holding("%\N{FULLWIDTH PERCENT SIGN}")
        if in_percent.any() and (bare := ~in_percent & (np.abs(values) > 0)).any():
            row = int(bare.argmax())
            raise ValueError(
                f"{self._place(column, row)} lacks the % of line {self.lines[in_percent.argmax()]}; "
                f"write them alike, or leave it out with --skip {self.lines[row]}"
            )

    def _why_no_numbers(self, column: Column, faulty: Places, cures: Sequence[str]) -> str:
        row, cell = int(faulty[0]), self.cell(column, int(faulty[0]))
        if column.is_text:
            cause = f"column {column.name!r} holds text such as {cell[:40]!r} in line {self.lines[row]}, and no numbers"
            return f"{cause}; {_either('name another column', *cures)}"
        has_value = any(np.isfinite(parse([cell], mark)) for mark in MARKS)
        fault = "has another decimal mark than expected" if has_value else "is not a number"
        if len(faulty) > _MOST_SKIPPED:
            return (
                f"{self._place(column, row)} {fault}, like {len(faulty) - 1:,} more; {_either('correct them', *cures)}"
            )
        skip = f"leave it out with --skip {','.join(map(str, self.lines[faulty]))}"
        return f"{self._place(column, row)} {fault}; {_either('correct it', *cures, skip)}"

    def _unsettled_mark(self, column: Column) -> str:
        """The decimal mark of a column that the top rows leave open. It refuses 1.234 if that could be 1234."""
        has_points, has_commas = column.holding("."), column.holding(",")
        if self.outline.is_workbook and has_points.any() and has_commas.any():  # its true numbers have points
            place = self._place(column, int(has_commas.argmax()))
            raise ValueError(f"{place} is stored as text; give --decimal . or --decimal ,")
        with_point, with_comma = map(column.reading, MARKS)
        if any(map(column.faults, MARKS)) or np.array_equal(with_point, with_comma, equal_nan=True):
            return column.likeliest_mark
        if len(self._marks_in_use) == 1:
            return self._marks_in_use[0]
        if self.outline.separator == "," and not has_commas.any():
            return "."
        row = int(np.nanargmax(np.abs(with_point - with_comma)))
        either = f"{with_point[row]:.15g} or {with_comma[row]:.15g}"
        raise ValueError(f"{self._place(column, row)} could be {either}; give --decimal . or --decimal ,")

    @cached_property
    def _marks_in_use(self) -> list[str]:
        """The decimal marks that some column can only be read with, anywhere in the file."""
        if self.outline.is_workbook:  # its true numbers say nothing of those that are stored as text
            return []
        columns = [column for column in self._columns if not (column in self._ignored or column.is_text)]
        valid = ([mark for mark in MARKS if not column.faults(mark)] for column in columns)
        return list({marks[0] for marks in valid if len(marks) == 1})

    def labels(self, column: Column, missing: frozenset[str] = frozenset({""})) -> Any:
        """The text as it is, in a pandas Categorical, without the cells that are `missing`."""
        import pandas as pd

        counts: Counter[str] = Counter()
        for label, count in zip(column.distinct, np.bincount(column.codes).tolist(), strict=True):
            if label.lower() not in missing:
                counts[label] += count
        commonest: dict[str, str] = {}
        read_as = {}
        for label, _ in counts.most_common():
            usual = label if self._options.spellings == "keep" else commonest.setdefault(_normalised(label), label)
            read_as[label] = usual
            if usual != label and self._options.spellings is None:
                place = self._place(column, int(np.argmax(column.codes == column.distinct.index(label))))
                raise ValueError(f"{place} may stand for {usual!r}; give --spellings merge or --spellings keep")
        if marks := [label for label in read_as if label.lower() in MISSING]:
            note(f"column {column.name!r} has {listed(marks)}, read as a label; only an empty cell is a missing one")
        return pd.Categorical(np.array(list(map(read_as.get, column.distinct)), object))[column.codes]

    def _place(self, column: Column, row: int) -> str:
        return f"{self.cell(column, row)[:40]!r} in line {self.lines[row]}, column {column.name!r},"


def _either(*cures: str) -> str:
    return f"{', '.join(cures[:-1])}, or {cures[-1]}" if len(cures) > 1 else cures[0]


def _note_row_names(column: Column, cells: list[str]) -> None:
    number = column.position + 1
    if column.is_text and len(set(cells)) < len(cells):
        note(f"warning: left out the unnamed column {number}, whose labels recur; to use it, call it {column.name}")
    else:
        note(f"left out the unnamed column {number}, as row names")


def _normalised(label: str) -> str:
    """What "Ill", "ILL" and "ill." have in common, or "1" and "1.0"."""
    return re.sub(r"\.0*$", "", folded(label))
