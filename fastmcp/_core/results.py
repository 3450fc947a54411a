"""What all results share: they are frozen, print as tables, and convert to frames and plots."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

A = TypeVar("A")
Table: TypeAlias = Mapping[str, Sequence[Any] | np.ndarray[Any, Any]]  # heading: column
Report: TypeAlias = list[str | Table]  # lines of text and tables, in the order they print

MOST_PRINTED_ROWS = 200
LEAST_PRINTED_PVALUE = 1e-300  # near the end of the floats, where a p-value underflows to 0
_PVALUE_HEADINGS = "pvalue", "adjusted_pvalue", "qvalue"


class FirstRows(dict[str, Any]):
    """The printed rows of a table that has `rows` in all, for when the others would be slow to work out."""

    def __init__(self, table: Table, rows: int) -> None:
        super().__init__(table)
        self.rows = rows


class Figure(str):
    """A number that is already formatted as text, and is aligned to the right like other numbers."""


def frozen(array: A) -> A:
    """The same array, made read-only. Give it only arrays that the caller does not hold."""
    if isinstance(array, np.ndarray):
        array.setflags(write=False)
    return array


def label_array(labels: Sequence[Any]) -> np.ndarray[Any, Any]:
    """Labels in a flat object array. Unlike `np.array`, it leaves tuples and mixed types as they are."""
    return np.fromiter(labels, object, len(labels))


class Labelled(dict[Any, Any]):
    """A dict that cannot be changed, and unlike a mappingproxy can be pickled."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("results are read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Labelled, (dict(self),)


class Result(ABC):
    """The base of every result. Subclass it as `@dataclass(frozen=True, eq=False, repr=False)`."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: frozen(value) for name, value in state.items()})

    @abstractmethod
    def _table(self) -> Table:
        """The columns of `to_frame`."""

    def _report(self) -> Report:
        """The lines and tables that are printed."""
        return [self._table()]

    def to_frame(self) -> "pd.DataFrame":
        """The result as a tidy pandas frame."""
        import pandas as pd

        return pd.DataFrame(dict(self._table())).infer_objects()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the result on `ax`, or on a new figure, and return the axes. Needs the `plot` extra."""
        axes: Axes = self._draw(ax)
        return axes

    def _draw(self, ax: "Axes | None", **options: Any) -> Any:
        from fastmcp.plots._canvas import draw

        return draw(self, ax, **options)

    def __repr__(self) -> str:
        parts = self._report()
        lines = [printable(part) if isinstance(part, str) else f"\n{_render(part, 'simple')}\n" for part in parts]
        return "\n".join(lines).replace("\n\n\n", "\n\n").strip("\n")

    def _repr_html_(self) -> str:
        parts = self._report()
        return "\n".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else _render(part, "html") for part in parts
        )


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a label cannot steer a terminal."""
    return "".join(
        repr(character)[1:-1] if character < " " or "\x7f" <= character <= "\x9f" else character
        for character in str(text)
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.5g}" if isinstance(value, float | np.floating) else printable(value)


def with_bounds(heading: str, column: Any) -> Any:
    """The column as it is printed. In one of p-values, a bound stands for those that may have underflowed."""
    if heading not in _PVALUE_HEADINGS:
        return column
    bound = Figure(f"< {LEAST_PRINTED_PVALUE:g}")
    return [bound if isinstance(p, float) and p < LEAST_PRINTED_PVALUE else p for p in column]


def _render(table: Table, style: str) -> str:
    from tabulate import tabulate

    shown = [with_bounds(heading, column[:MOST_PRINTED_ROWS]) for heading, column in table.items()]
    rows = [[_cell(value) for value in row] for row in zip(*shown, strict=True)]
    sides = [
        "right" if all(isinstance(x, float | np.floating | Figure) for x in column) else "left" for column in shown
    ]
    headings = [printable(heading) for heading in table]
    text = tabulate(rows, headings, tablefmt=style, disable_numparse=True, colalign=sides if rows else None)
    hidden = (table.rows if isinstance(table, FirstRows) else len(next(iter(table.values())))) - len(rows)
    return f"{text}\n... {hidden:,} more rows in to_frame()" if hidden else text
