"""A study of many scenarios, as a grid of small panels."""

import math
import numbers
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fastmcp._core.results import printable
from fastmcp.plots._canvas import DASHES, GREY, Z_95, legend, literal, slant_labels, styles
from fastmcp.simulation.engine.results.factors import BRADLEY, Cell, Factors, Key, alpha_of, is_error_rate, text_of

_PANEL_WIDTH, _PANEL_HEIGHT = 2.2, 1.7  # inches
_LEAST_WIDTH, _LEAST_HEIGHT = 6.0, 3.2  # of all the panels
_MOST_PANELS = 200
_MOST_IN_A_LINE = 6  # panels
_LETTERS_AN_INCH = 13
_MOST_LINES = 4  # of a condition in a title
_BAND = "0.92"


def facets(factors: Factors, x: str, rows: list[str], columns: list[str]) -> Figure:
    """Draw panels with a colour for each method. A further condition gets dashes or, with many levels, more panels."""
    from matplotlib import pyplot

    rows, columns, dashed = _placed(factors, x, rows, columns)
    places, shape, is_wrapped = _arranged(factors, rows, columns)
    along = _Along(factors, x)
    width = max(_PANEL_WIDTH, _LEAST_WIDTH / shape[1], 0 if along.is_numeric else 0.2 * len(along.places))
    height = max(_PANEL_HEIGHT, _LEAST_HEIGHT / shape[0])
    size = width * shape[1] + 1, height * shape[0] + 1.3 + (0.2 * len(rows + columns) * shape[0] if is_wrapped else 0)
    figure, panels = pyplot.subplots(
        *shape, figsize=size, sharex=True, sharey=True, squeeze=False, layout="constrained"
    )
    looks = dict(zip(factors.keys([factors.method]), styles(), strict=False))
    dashes = dict(zip(factors.keys(dashed), DASHES, strict=False))
    by_place = defaultdict(list)
    for cell in factors.cells:
        by_place[places[cell.key(rows + columns)]].append(cell)
    has_band = False
    for place, cells in by_place.items():
        _draw_lines(panels[place], cells, factors.method, dashed, along, looks, dashes)
        has_band |= _draw_level(panels[place], cells, factors.measure)
    for key, (row, column) in places.items():
        if is_wrapped:
            panels[row, column].set_title(_title(rows + columns, key, width), fontsize="small")
        else:
            _name_margins(
                panels[0, column], _title(columns, key[len(rows) :], width), panels[row, -1], _title(rows, key, height)
            )
    _finish_panels(panels, along, len(places) if is_wrapped else panels.size, width)
    figure.supxlabel(literal(x), fontsize="medium")
    figure.supylabel(f"{literal(factors.measure)} (95% intervals)", fontsize="medium")
    entries: dict[str, Any] = {}
    if factors.method not in [x, *rows, *columns]:
        drawn = {cell.levels[factors.method] for cell in factors.cells if not math.isnan(cell.value)}
        entries |= {name: Line2D([], [], markersize=4, **look) for (name,), look in looks.items() if name in drawn}
    if dashed:
        entries |= {", ".join(_pairs(dashed, key)): Line2D([], [], color=GREY, ls=dash) for key, dash in dashes.items()}
    if has_band:
        entries["Bradley's liberal limits"] = Patch(color=_BAND)
    if entries:
        _legend_above(figure, entries)
    return figure


def _legend_above(figure: Figure, entries: dict[str, Any]) -> None:
    """A legend in one line if that fits, and otherwise in columns."""
    width = figure.get_figwidth()
    inches = [0.6 + len(literal(name)) / _LETTERS_AN_INCH for name in entries]
    across = len(entries) if sum(inches) < width else max(1, int(width / max(inches)))
    legend(figure, entries, loc="outside upper center", ncols=across, frameon=False)


def _placed(factors: Factors, x: str, rows: list[str], columns: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The conditions that vary down the panels, across them, and by dash."""
    rows, columns = list(rows), list(columns)
    dashed = factors.others([x, *rows, *columns])
    while factors.count(dashed) > len(DASHES):
        # A panel shows its nominal level only if it has one alpha.
        name = max(dashed, key=lambda name: (name == "alpha" and _has_level(factors.measure), factors.count([name])))
        dashed.remove(name)
        (rows if factors.count(rows) <= 1.5 * factors.count(columns) else columns).append(name)
    return rows, columns, dashed


def _arranged(
    factors: Factors, rows: list[str], columns: list[str]
) -> tuple[dict[Key, tuple[int, int]], tuple[int, int], bool]:
    """Each panel's place, the shape of the grid, and whether the panels run on like text, each with its own title."""
    keys = factors.keys(rows + columns)
    if len(keys) > _MOST_PANELS:
        raise ValueError(
            f"{', '.join(rows + columns)} make {len(keys):,} panels, past the limit of {_MOST_PANELS}; "
            "take a condition with more levels as x, or use study.table"
        )
    down, across = ({key: at for at, key in enumerate(factors.keys(names))} for names in (rows, columns))
    is_one_long_line = min(len(down), len(across)) == 1 and len(keys) > _MOST_IN_A_LINE
    if is_one_long_line or len(down) * len(across) > min(2 * len(keys), _MOST_PANELS):
        length = math.ceil(len(keys) ** 0.5)
        return {key: divmod(at, length) for at, key in enumerate(keys)}, (math.ceil(len(keys) / length), length), True
    return {key: (down[key[: len(rows)]], across[key[len(rows) :]]) for key in keys}, (len(down), len(across)), False


class _Along:
    """The condition on the horizontal axis. Levels that are no numbers stand at 0, 1, 2 and so on."""

    def __init__(self, factors: Factors, name: str) -> None:
        self.name = name
        levels = [level for (level,) in factors.keys([name])]
        self.is_numeric = all(isinstance(level, numbers.Real) and not isinstance(level, bool) for level in levels)
        self.places = {level: level if self.is_numeric else at for at, level in enumerate(levels)}

    def place(self, cell: Cell) -> Any:
        return self.places[cell.levels.get(self.name)]

    def mark(self, ax: Axes, letters: float) -> bool:
        """Set the scale and the ticks of an axis with room for so many letters. True if their texts must slant."""
        places, texts = list(self.places.values()), [literal(text_of(level)) for level in self.places]
        longest = 1 + max(map(len, texts))
        if not self.is_numeric:
            ax.set_xticks(places, texts)
            ax.set_xlim(-0.5, len(places) - 0.5)
            return len(texts) * longest > letters
        spread = np.sort(places)
        if len(places) > 2 and spread[0] > 0 and _least_gap(np.log(spread)) > 2 * _least_gap(spread):
            ax.set_xscale("log")  # as for sizes that double
            ax.minorticks_off()
            spread = np.log(spread)
        if len(places) == 1 or _least_gap(spread) * letters > longest:
            ax.set_xticks(places, texts)
        return False


def _least_gap(ascending: Any) -> float:
    """The smallest gap between neighbours, as a proportion of the range."""
    return float(np.diff(ascending).min() / np.ptp(ascending))


def _draw_lines(
    ax: Axes,
    cells: list[Cell],
    method: str,
    dashed: list[str],
    along: _Along,
    looks: dict[Key, dict[str, Any]],
    dashes: dict[Key, Any],
) -> None:
    lines = defaultdict(list)
    for cell in sorted(cells, key=along.place):
        lines[cell.key([method]), cell.key(dashed)].append((along.place(cell), cell.value, Z_95 * cell.mcse))
    for (name, setting), points in lines.items():
        at, value, half_width = np.transpose(points)
        look = looks[name]
        with np.errstate(invalid="ignore"):  # an infinite risk
            ax.vlines(at, value - half_width, value + half_width, color=look["color"], linewidth=0.8)
        ax.plot(at, value, linestyle=dashes[setting], linewidth=1.1, markersize=3, **look)


def _has_level(measure: str) -> bool:
    return is_error_rate(measure) or measure == "coverage"


def _draw_level(ax: Axes, cells: list[Cell], measure: str) -> bool:
    """Draw the nominal level within Bradley's limits if the panel has just one, and return whether it has."""
    alpha, *others = {alpha_of(cell.levels) for cell in cells}
    if alpha is None or others or not _has_level(measure):
        return False
    level, low, high = (1 - f * alpha if measure == "coverage" else f * alpha for f in (1, *BRADLEY["liberal"]))
    ax.axhspan(low, high, color=_BAND, linewidth=0, zorder=0)
    ax.axhline(level, color=GREY, linewidth=0.8, zorder=0.5)
    return True


def _name_margins(top: Axes, above: str, last: Axes, beside: str) -> None:
    top.set_title(above, fontsize="small")
    last.yaxis.set_label_position("right")
    last.set_ylabel(beside, fontsize="small", rotation=270, verticalalignment="bottom")


def _finish_panels(panels: Any, along: _Along, used: int, width: float) -> None:
    first = panels[0, 0]
    first.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    is_crowded = along.mark(first, width * _LETTERS_AN_INCH)
    for position, ax in enumerate(panels.flat):
        ax.spines[["top", "right"]].set_visible(False)
        is_lowest = position + panels.shape[1] >= used
        ax.tick_params(labelsize="small", labelbottom=is_lowest)
        if is_crowded and is_lowest:
            slant_labels(ax)
    for ax in panels.flat[used:]:
        ax.remove()


def _pairs(names: Sequence[str], key: Key) -> list[str]:
    return [f"{name} = {text_of(level)}" for name, level in zip(names, key, strict=False)]


def _title(names: Sequence[str], key: Key, inches: float) -> str:
    letters = int(inches * _LETTERS_AN_INCH) - 2
    wrapped = (
        textwrap.fill(printable(pair), letters, max_lines=_MOST_LINES, placeholder="…") for pair in _pairs(names, key)
    )
    return "\n".join(wrapped).replace("$", r"\$")
