"""What all plots share: axes, colours, text that stays text, and the choice of plot for a result."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from fastmcp._core.results import Result, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
BLUE, RED = _COLOURS[:2]
GREY = "#8C8C8C"
DASHES: tuple[Any, ...] = "-", "--", ":", "-."
Z_95 = 1.96  # a study's bands and bars are 95% Monte Carlo intervals

POINTS_AN_INCH = 72

_MOST_TICKS = 30
_ROWS_AN_INCH = 7
_LEAST_FONT = 5.5  # points
_LINE_HEIGHT = 1.25  # font sizes
_LONGEST_TEXT = 60  # characters of a label
_WIDEST_AXIS = 40  # characters of all the labels along x, past which they slant


def styles() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series. No pair comes twice in the first 35."""
    pairs = zip(itertools.cycle(_COLOURS), itertools.cycle("os^Dv"))
    return ({"color": colour, "marker": marker} for colour, marker in pairs)


def height_for(rows: int) -> float:
    """Inches of figure that leave room to name this many rows."""
    return min(max(4.2, 1 + rows / _ROWS_AN_INCH), 30)


def axes(ax: Axes | None, rows: int = 0) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, height_for(rows)), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(label: object) -> str:
    """A user's label, shortened if need be, and escaped so that matplotlib does not read it as a formula."""
    text = printable(label)
    return (text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…").replace("$", r"\$")


def legend(ax: Axes | Figure, entries: Mapping[Any, Any], **options: Any) -> None:
    """A legend, from labels to artists. Its texts are set afterwards, as matplotlib hides those led by "_"."""
    box = ax.legend(list(entries.values()), ["-"] * len(entries), fontsize="small", **options)
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.set_text(literal(label))


def name_positions(ax: Axes, side: str, labels: Iterable[object]) -> None:
    """Put the labels at 0, 1, 2 and so on along "x", or down "y". Of very many, only some are shown."""
    texts, axis = list(map(literal, labels)), ax.xaxis if side == "x" else ax.yaxis
    font_that_fits = ax.bbox.height * POINTS_AN_INCH / ax.figure.dpi / (_LINE_HEIGHT * len(texts))
    all_fit = len(texts) <= _MOST_TICKS if side == "x" else font_that_fits >= _LEAST_FONT
    if all_fit:
        axis.set_ticks(range(len(texts)), texts)
    else:
        axis.set_major_locator(MaxNLocator(10 if side == "x" else "auto", integer=True))
        axis.set_major_formatter(FuncFormatter(lambda at, _: texts[int(at)] if 0 <= at < len(texts) else ""))
    if side == "y":
        ax.set_ylim(len(texts) - 0.5, -0.5)
        ax.tick_params(axis="y", labelsize=min(max(font_that_fits, _LEAST_FONT), rcParams["font.size"]))
        return
    ax.set_xlim(-0.5, len(texts) - 0.5)
    if len(texts) * (1 + max(map(len, texts))) > _WIDEST_AXIS:
        slant_labels(ax)


def slant_labels(ax: Axes) -> None:
    for text in ax.get_xticklabels():
        text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def dots(ax: Axes, labels: Sequence[object] | Any, values: Any, quantity: str) -> Axes:
    ax.plot(np.ravel(values), "o", color=BLUE, markersize=6 if len(labels) <= _MOST_TICKS else 2, clip_on=False)
    name_positions(ax, "x", labels)
    ax.set_ylabel(literal(quantity))
    return ax


def require_kind(result: object, *kinds: type) -> None:
    if not isinstance(result, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"this plot takes a {wanted} result, not a {type(result).__name__}")


def require_one(shape: tuple[int, ...], what: str) -> None:
    if shape:
        raise ValueError(f"a plot shows one {what}, but this is a batch shaped {shape}")


@functools.singledispatch
def draw(result: Result, ax: Axes | None = None) -> Axes:
    """What `result.plot` draws. Unless its type registers a plot: its table's first column of measurements."""
    table = result.to_frame()
    key, measures = next(iter(table)), [name for name in table if np.asarray(table[name]).dtype.kind == "f"]
    if not measures:
        raise ValueError(f"a {type(result).__name__} holds no measurements to plot")
    ax = axes(ax)
    ax.set_xlabel("" if key == measures[0] else literal(key))
    return dots(ax, range(len(table[key])) if key == measures[0] else list(table[key]), table[measures[0]], measures[0])
