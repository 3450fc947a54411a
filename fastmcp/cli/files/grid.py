"""The table of a file, parsed by pandas."""

import io
import re
import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastmcp._core.checks import Ints
from fastmcp.cli.files import outline
from fastmcp.cli.files.lines import MOST_CELLS, Lines, folded
from fastmcp.cli.files.numerals import MISSING, is_number, only_mark
from fastmcp.cli.files.source import read_source
from fastmcp.cli.output import note

_MISSING_AS_TYPED = sorted({spelling for word in MISSING for spelling in (word, word.upper())} | {"NaN"})
_NO_MARK = "\x01"  # with this for a decimal mark, pandas reads whole numbers and leaves the others as text
_COLUMNS_ASKED = 200  # what their top cells say of the decimal mark, and of levels


class Grid:
    """`wanted` are the names of columns that the user gave, and `labelled` are those that will be read as labels.

    With `lone_separator`, the file may hold just the one wanted column. That is then taken for its separator.

    Attributes
    ----------
    names
        One for each column, and empty where the file has none.
    rows
        The rows of `lines` that are data.
    parsed
        Each column as pandas reads it: as numbers if all are written plainly, with NaN for the marks of missing ones.
    mark
        The decimal mark, if the user or the top rows settle it.
    """

    def __init__(
        self, options: Namespace, wanted: Sequence[str], labelled: Sequence[str], lone_separator: str | None
    ) -> None:
        text, separator, self.is_workbook = read_source(options)
        is_lone = lone_separator is not None and len(wanted) == 1 and outline.has_lone_name(text, wanted[0])
        self.separator: str = separator or (is_lone and lone_separator) or outline.find_separator(text)
        self.lines = Lines(text, self.separator)
        header, self.rows = self._header_and_body(options, wanted, is_lone)
        self.top = [row.cells for row in outline.top_rows(self.lines, self.rows)]
        names = self.lines.cells(header)
        if self._lacks_index_name(names):
            names.insert(0, "")
        width = max(len(names), *map(len, self.top), int(self.lines.widths()[self.rows].max()))
        if width * len(self.rows) > MOST_CELLS:
            raise ValueError(
                f"{len(self.rows):,} rows of up to {width:,} cells are past the limit of {MOST_CELLS:,} cells; "
                "pass arrays to the library instead"
            )
        self.names = names + [""] * (width - len(names))
        self._asked = range(min(width, _COLUMNS_ASKED))
        shown = self._marks_at_the_top(options.ignore)
        self.mark: str | None = options.decimal or (shown[0] if len(shown) == 1 else None)
        mark = self.mark or ("." if self.separator == "," and not shown else _NO_MARK)
        of_labels = set(map(folded, labelled))
        self._categorical = [at for at in self._asked if folded(self.names[at]) in of_labels or self._has_levels(at)]
        self.parsed = self._parse(decimal=mark, na_values=_MISSING_AS_TYPED, keep_default_na=False)
        self._texts: dict[int, Any] = {}

    def _header_and_body(self, options: Namespace, wanted: Sequence[str], is_lone: bool) -> tuple[int, Ints]:
        lines = self.lines
        filled, wanted_lines = lines.filled(), ~np.isin(lines.numbers, options.skip)
        rows = np.arange(len(filled), dtype=np.int32)[filled & wanted_lines]
        if not len(rows):
            raise ValueError("the file is empty" if not filled.any() else "--skip leaves no line")
        line = options.header
        if line is not None and line not in lines.numbers[rows]:
            raise ValueError(f"--header is {line}, but that line holds nothing")
        top = outline.top_rows(lines, rows if line is None else rows[lines.numbers[rows] >= line])
        if not is_lone and all(len(row.cells) == 1 for row in top):
            raise ValueError("the file has one column; if no comma, semicolon or tab separates its cells, give --sep")
        line = line or outline.find_header(top, wanted).line
        header = int(np.searchsorted(lines.numbers, np.int32(line)))
        if header > rows[0]:
            note(f"left out what is above the column names in line {line}")
        body = outline.without_footnotes(
            lines, outline.without_repeats(lines, header, rows[np.searchsorted(rows, np.int32(header)) + 1 :])
        )
        if not len(body):
            raise ValueError(f"there are no rows under the column names in line {line}")
        if is_lone and len(blank := lines.numbers[body[0] : body[-1]][(wanted_lines & ~filled)[body[0] : body[-1]]]):
            note(f"left out the empty lines, from line {blank[0]}")  # in one column, they may be missing values
        return header, body

    def _lacks_index_name(self, names: list[str]) -> bool:
        """R's write.table starts each row with its name, and gives those no cell in the header."""
        if any(len(row) != len(names) + 1 for row in self.top) or not any(row[-1] for row in self.top):
            return False
        # Between commas, only R's quotes tell this from one column of unquoted decimal commas.
        is_clear = self.separator != "," or self.lines.raw(self.rows[0]).lstrip().startswith(b'"')
        return is_clear and len(set(self._top_cells(0))) == len(self.top) and self._could_name_rows(0)

    def _could_name_rows(self, position: int) -> bool:
        return all(cell.isdigit() or not is_number(cell) for cell in self._top_cells(position))

    def _has_levels(self, position: int) -> bool:
        labels = set(self._top_cells(position))
        return 2 * len(labels) <= len(self.top) and not any(is_number(x) or x.lower() in MISSING for x in labels)

    def _top_cells(self, position: int) -> list[str]:
        return [row[position] for row in self.top if position < len(row)]

    def _marks_at_the_top(self, ignore: Sequence[str]) -> list[str]:
        """The decimal marks that some column can only be read with. An ignored column may hold dates."""
        ignored = set(map(folded, ignore))
        shown = {only_mark(self._top_cells(at)) for at in self._asked if folded(self.names[at]) not in ignored}
        return [] if self.is_workbook else [mark for mark in shown if mark]

    def index_columns(self) -> int:
        """How many of the first columns are row names, as R and pandas write them and pandas reads them back."""
        count = 0
        for name in self.names:
            is_unnamed = re.fullmatch(r"Unnamed: 0(\.\d+)*", name) or (not name and not count)
            if not (is_unnamed and self._could_name_rows(count)):
                break
            count += 1
        return count

    def cell(self, row: int, position: int) -> str:
        return "".join(self.lines.cells(self.rows[row])[position : position + 1])

    def as_text(self, position: int) -> Any:
        """A series of the column's cells as the file has them, where pandas may have made 1 of 01, or NaN of NA."""
        import pandas as pd

        parsed = self.parsed[position]
        cells = getattr(parsed.dtype, "categories", parsed)
        if pd.api.types.infer_dtype(cells) == "string" and not parsed.iloc[:-1].hasnans:
            return parsed
        if position not in self._texts:  # each parse goes through the whole file, so one serves all columns of text
            of_text = [at for at, each in self.parsed.items() if each.dtype.kind not in "iuf"]
            self.parse_as_text(of_text if position in of_text else [position])
        return self._texts[position]

    def parse_as_text(self, positions: Iterable[int]) -> None:
        self._texts.update(self._parse(usecols=list(positions), dtype=str, na_filter=False))

    def _parse(self, **choices: Any) -> dict[int, Any]:
        """A series for each column, by its position. It holds the rows of data, and one more."""
        import pandas as pd

        table, separator = io.BytesIO(), self.lines.separator
        table.write(f"{separator.join(map(str, range(len(self.names))))}\n".encode())
        table.writelines(self.lines.text_of(self.rows))
        # Without a word among them, pandas would make numbers of categories such as 01.
        table.write(f"{separator.join('end' if at in self._categorical else '' for at in self._asked)}\n".encode())
        table.seek(0)
        choices.setdefault("dtype", dict.fromkeys(self._categorical, "category") or None)
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            choices["float_precision"] = "round_trip"  # by default these stop at 17 digits, and count leading zeros
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(table, sep=separator, skipinitialspace=True, skip_blank_lines=False, **choices)
        if len(frame) != len(self.rows) + 1:
            raise ValueError("the file has an unmatched quotation mark; close it or remove it")
        return {int(position): series for position, series in frame.items()}
