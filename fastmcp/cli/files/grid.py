"""The cells of a table, parsed by pandas."""

import io
import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core.threads import map_on_threads
from fastmcp.cli.files.lines import Places, folded
from fastmcp.cli.files.numerals import MISSING, is_number, only_mark
from fastmcp.cli.files.outline import Outline

_MISSING_AS_TYPED = sorted({spelling for word in MISSING for spelling in (word, word.upper())} | {"NaN"})
_NO_MARK = "\x01"  # with this for a decimal mark, pandas reads whole numbers and leaves the others as text
_AS_SPLIT = {"skipinitialspace": True, "skip_blank_lines": False}  # so that the rows are those of `Lines`
_COLUMNS_SAMPLED = 200  # for their decimal mark and their levels
_BYTES_IN_A_PIECE = 2**22
_CELLS_AT_ONCE = 2**24  # beyond this pandas' low_memory is worth its time
_MOST_SERIES = 2000  # of all the pieces, since pandas makes each in Python


class Grid:
    """All the columns of a table, as pandas parses them.

    `labelled` names those that will be read as labels, which spares a second parse where they look like numbers.
    """

    mark: str | None  # the decimal mark, if the user or the top rows settle it
    parsed: dict[int, Any]  # each column: as numbers if all are written plainly, with NaN for NA and its like

    def __init__(self, outline: Outline, options: Namespace, labelled: Sequence[str]) -> None:
        self.outline, self._threads = outline, options.threads
        ignored, of_labels = set(map(folded, options.ignore)), set(map(folded, labelled))
        sample = [(folded(name), outline.top_cells(at)) for at, name in enumerate(outline.names[:_COLUMNS_SAMPLED])]
        # An ignored column may hold dates, and the numbers of a workbook say nothing of the text in it.
        shown = {only_mark(cells) for name, cells in sample if not (name in ignored or outline.is_workbook)} - {None}
        self.mark = options.decimal or (next(iter(shown)) if len(shown) == 1 else None)
        categorical = {at for at, (name, cells) in enumerate(sample) if name in of_labels or _are_levels(cells)}
        # Without a word among them, pandas would make numbers of categories such as 01.
        self._added_row = ["end" if at in categorical else "" for at in range(len(outline.names))]
        self.parsed = self._parse(
            decimal=self.mark or ("." if outline.separator == "," and not shown else _NO_MARK),
            dtype=dict.fromkeys(categorical, "category") or None,
            na_values=_MISSING_AS_TYPED,
            keep_default_na=False,
        )
        self._texts: dict[int, Any] = {}

    def as_text(self, position: int) -> Any:
        """A series of the column's cells as the file has them, where pandas may have made 1 of 01, or NaN of NA."""
        import pandas as pd

        parsed = self.parsed[position]
        cells = getattr(parsed.dtype, "categories", parsed)
        if pd.api.types.infer_dtype(cells) == "string" and not parsed.hasnans:
            return parsed
        if position not in self._texts:  # each parse goes through the whole file, so one serves all columns of text
            of_text = [at for at, each in self.parsed.items() if each.dtype.kind not in "iuf"]
            self.parse_as_text(of_text if position in of_text else [position])
        return self._texts[position]

    def parse_as_text(self, positions: Iterable[int]) -> None:
        self._texts.update(self._parse(usecols=list(positions), dtype=str, na_filter=False))

    def _parse(self, **choices: Any) -> dict[int, Any]:
        """A series for each column, by its position. Pieces of the rows are parsed side by side."""
        import pandas as pd

        threads = self._threads
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            choices["float_precision"] = "round_trip"  # by default these stop at 17 digits, and count leading zeros
            threads = 1  # others would wait for the GIL at each number
        rows, size = self.outline.rows, int(self.outline.lines.starts[-1])
        count = min(size // _BYTES_IN_A_PIECE, _MOST_SERIES // len(self.outline.names), len(rows))
        parse = partial(self._parse_rows, **choices)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            pieces = map_on_threads(parse, np.array_split(rows, count or 1), threads)
        return {int(at): _joined([piece[at] for piece in pieces]) for at in pieces[0]}

    def _parse_rows(self, rows: Places, **choices: Any) -> dict[str, Any]:
        import pandas as pd

        lines, table = self.outline.lines, io.BytesIO()
        table.write(f"{lines.separator.join(map(str, range(len(self.outline.names))))}\n".encode())
        table.writelines(lines.text_of(rows))
        table.write(f"{lines.separator.join(self._added_row)}\n".encode())
        table.seek(0)
        is_large = len(rows) * len(self.outline.names) > _CELLS_AT_ONCE
        try:
            frame = pd.read_csv(table, sep=lines.separator, low_memory=is_large, **_AS_SPLIT, **choices)
        except pd.errors.ParserError:
            frame = None
        if frame is None or len(frame) != len(rows) + 1:
            raise ValueError("a stray quotation mark puts a row out of line; remove it, or quote its whole cell")
        return dict(frame.iloc[:-1].items())


def _joined(pieces: list[Any]) -> Any:
    import pandas as pd

    if len(pieces) == 1:
        return pieces[0]
    if pieces[0].dtype == "category":
        return pd.Series(pd.api.types.union_categoricals(pieces))
    return pd.concat(pieces, ignore_index=True)


def _are_levels(cells: list[str]) -> bool:
    labels = set(cells)
    return 2 * len(labels) <= len(cells) and not any(is_number(label) or label.lower() in MISSING for label in labels)
