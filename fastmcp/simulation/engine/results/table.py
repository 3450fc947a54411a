"""One measure of a study as a paper would print it."""

import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.escaping import escape_latex, escape_markdown
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp.simulation.engine.results import bradley
from fastmcp.simulation.engine.results.factors import BRADLEY, Cell, Factors, Key, text_of

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_LIST = 80  # characters
_LATEX_MARKS = {"": "", bradley.LIBERAL: r"\rlap{$^{*}$}", bradley.CONSERVATIVE: r"\rlap{$^{\dagger}$}"}


@dataclass(frozen=True, eq=False, repr=False)
class StudyTable(Result):
    """The result of `Study.table`. Its arrays are laid out as `to_frame()` is.

    Attributes
    ----------
    measure
        The name of the measure.
    values, mcse
        The unrounded estimates and their Monte Carlo standard errors. An empty cell holds NaN.
    marks
        For each cell "*" if it has too many errors by Bradley's criterion, "†" if too few, and else "".
    note
        The largest Monte Carlo standard error, and what the marks mean.
    """

    measure: str
    values: Floats
    mcse: Floats
    marks: NDArray[np.str_]
    note: str
    _title: str
    _row_names: list[str]
    _row_keys: list[Key]
    _column_names: list[str]
    _column_keys: list[Key]
    _method: str  # the heading of the methods or rules
    _digits: int
    _study: Any

    def to_frame(self) -> "pd.DataFrame":
        """The values, unrounded and without marks.

        Returns
        -------
        DataFrame
            Its index and its columns are the conditions and methods of the table.
        """
        import pandas as pd

        def index(names: list[str], keys: list[Key]) -> Any:
            levels = [
                pd.Index(label_array(level), tupleize_cols=False).infer_objects() for level in zip(*keys, strict=True)
            ]
            if len(names) > 1:
                return pd.MultiIndex.from_arrays(levels, names=names)
            return levels[0].rename(names[0]) if names else [self.measure]

        rows, columns = index(self._row_names, self._row_keys), index(self._column_names, self._column_keys)
        return pd.DataFrame(self.values, rows, columns, copy=True)

    def to_markdown(self) -> str:
        """A pipe table, and the note below it.

        Returns
        -------
        str
            The text of the table.
        """
        from tabulate import tabulate

        headings = map(escape_markdown, [*self._row_names, *self._headings()])
        sides = ["left"] * len(self._row_names) + ["right"] * len(self._column_keys)
        body = self._body(escape_markdown, escape_markdown)
        text = tabulate(body, list(headings), tablefmt="pipe", disable_numparse=True, colalign=sides)
        return f"{text}\n\n{escape_markdown(f'{self._title} {self.note}')}\n"

    def to_latex(self) -> str:
        """A tabular for the package booktabs, and the note below it.

        Returns
        -------
        str
            The text of the table.
        """
        lines = [rf"\begin{{tabular}}{{{'l' * len(self._row_names)}{'r' * len(self._column_keys)}}}", r"\toprule"]
        for depth in range(1, len(self._column_names)):
            lines += self._latex_spans(depth)
        last = self._headings(slice(-1, None))
        lines += [_latex_row(list(map(escape_latex, [*self._row_names, *last]))), r"\midrule"]
        lines += map(_latex_row, self._body(escape_latex, _LATEX_MARKS.__getitem__, minus="$-$"))
        note = escape_latex(f"{self._title} {self.note}")
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", "", rf"{{\footnotesize {note}\par}}", ""])

    def _latex_spans(self, depth: int) -> list[str]:
        """One of the upper rows of headings, and the rules under it."""
        cells, rules, end = [""] * len(self._row_names), [], len(self._row_names)
        for key, same in itertools.groupby(key[:depth] for key in self._column_keys):
            width = len(list(same))
            heading = self._heading(self._column_names[depth - 1], key[-1])
            cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape_latex(heading)}}}")
            rules.append(rf"\cmidrule(lr){{{end + 1}-{end + width}}}")
            end += width
        return [_latex_row(cells), " ".join(rules)]

    def _heading(self, name: str, level: Any) -> str:
        return text_of(level) if name == self._method else f"{name}={text_of(level)}"

    def _headings(self, part: slice = slice(None)) -> list[str]:
        names = self._column_names[part]
        return [", ".join(map(self._heading, names, key[part])) or self.measure for key in self._column_keys]

    def _body(self, label: Callable[[str], str], mark: Callable[[str], str], minus: str = "-") -> list[list[str]]:
        def number(value: float, sign: str) -> str:
            return "" if math.isnan(value) else f"{value:z.{self._digits}f}".replace("-", minus) + mark(sign)

        return [
            [*(label(text_of(level)) for level in key), *map(number, values, marks)]
            for key, values, marks in zip(self._row_keys, self.values.tolist(), self.marks.tolist(), strict=True)
        ]

    def _table(self) -> Table:
        table: dict[str, Any] = {}
        for heading, *column in zip([*self._row_names, *self._headings()], *self._body(str, str), strict=True):
            while heading in table:  # a method may be named like a condition
                heading += "'"
            table[heading] = column
        return table

    def _report(self) -> Report:
        return [self._title, self._table(), self.note]

    def _draw(self, ax: Any, **options: Any) -> Any:
        return self._study.plot(ax, measure=self.measure)


def table_of(
    study: Any,
    measure: str,
    rows: str | Sequence[str] | None,
    columns: str | Sequence[str] | None,
    digits: int,
    limits: str | None,
) -> StudyTable:
    factors = Factors(study, measure)
    digits = checks.count("digits", digits, 0, 17)
    if limits is not None:
        checks.one_of("limits", limits, BRADLEY)
    down, across = factors.read(rows=rows, columns=columns)
    if factors.method not in down + across:
        across.append(factors.method)
    down += factors.others(down + across)
    row_keys, column_keys = factors.keys(down), factors.keys(across)
    checks.count("the number of cells in the table", len(row_keys) * len(column_keys), most=10**7)
    row_of, column_of = ({key: at for at, key in enumerate(keys)} for keys in (row_keys, column_keys))
    places = tuple(np.transpose([(row_of[cell.key(down)], column_of[cell.key(across)]) for cell in factors.cells]))

    def laid_out(entries: list[Any], missing: Any) -> Any:
        array = np.full((len(row_keys), len(column_keys)), missing)
        array[places] = entries
        return array

    values = laid_out([cell.value for cell in factors.cells], np.nan)
    mcse = laid_out([cell.mcse for cell in factors.cells], np.nan)
    marks, sentences = np.full(values.shape, ""), _precision(factors.cells)
    if limits is not None and bradley.applies_to(measure):
        marks = laid_out(bradley.marks_of(study, factors, limits), "")
        sentences += bradley.legend(factors, limits)
    fixed = [f"{name}={_in_brief(level)}" for name, level in factors.fixed().items() if name not in down + across]
    title = f"{measure}, with {', '.join(fixed)}." if fixed else f"{measure}."
    return StudyTable(
        measure,
        values,
        mcse,
        marks,
        note=" ".join(sentences),
        _title=title,
        _row_names=down,
        _row_keys=row_keys,
        _column_names=across,
        _column_keys=column_keys,
        _method=factors.method,
        _digits=digits,
        _study=study,
    )


def _in_brief(level: Any) -> str:
    """A caption has no room for hundreds of subsets, or for a large correlation matrix."""
    text = text_of(level)
    return textwrap.shorten(text, _LONGEST_LIST, placeholder=" ...)") if isinstance(level, tuple) else text


def _precision(cells: list[Cell]) -> list[str]:
    largest = max((cell.mcse for cell in cells if math.isfinite(cell.mcse)), default=None)
    return [] if largest is None else [f"The largest Monte Carlo standard error is {largest:.2g}."]


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
