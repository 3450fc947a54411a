"""Feature scores against what chance achieves."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats
from fastmcp.features.forward import ForwardSelection
from fastmcp.features.result import Screening
from fastmcp.features.stability import Stability
from fastmcp.plots._canvas import BLUE, GREY, RED, axes, dots, draw, legend, literal, name_positions, require_kind

_MOST_NAMED = 30
_MOST_AS_SHAPES = 5000  # points. More are drawn as pixels, which keeps a PDF small.
# Where a name may stand, in the order of preference: its offset in points, and its two alignments.
_SIDES = (
    ((4, 0), "left", "center"),
    ((-4, 0), "right", "center"),
    ((0, 3), "center", "bottom"),
    ((0, -3), "center", "top"),
)


@draw.register(Screening)
def relevance(result: Screening, ax: Axes | None = None) -> Axes:
    """The scores from the highest down, what as many probes would score at each rank, and the threshold.

    Parameters
    ----------
    result
        The result of `screen`.
    ax
        The axes to draw on. By default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(result, Screening)
    ax, order = axes(ax), np.argsort(-result.score, kind="stable")
    at, entries = _ranked(ax, [result.features[i] for i in order], result.score[order], result.selected[order])
    if len(null := result.probe_quantiles):
        expected = np.quantile(null, 1 - np.arange(1, len(at) + 1) / (len(at) + 1), method="nearest")
        (entries["probes of the same rank"],) = ax.plot(at, expected, color=BLUE)
    if np.isfinite(result.threshold):
        name = f"threshold at {result.control.upper()} {result.level:g}"
        entries[name] = ax.axhline(result.threshold, color="black", linestyle="--", linewidth=0.8)
    ax.set_ylabel(literal(result.index))
    legend(ax, entries, loc="upper right")
    return ax


def volcano(result: Screening, ax: Axes | None = None, *, x: str = "difference", names: int = 10) -> Axes:
    """Each feature's p-value against its difference, with the selected ones coloured by their direction.

    Parameters
    ----------
    result
        The result of `screen`.
    ax
        The axes to draw on. By default a new figure.
    x
        "difference", in the features' own units, or "effect_size", for features whose units differ.
    names
        The most selected features to name, from the smallest p-value. A name that finds no room is left out.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> from fastmcp import plots
    >>> X, y = np.random.default_rng(0).normal(size=(40, 500)), np.repeat(["control", "treated"], 20)
    >>> plots.volcano(fm.screen(X, y, "t")).get_xlabel()
    'mean of treated less that of control'
    """
    require_kind(result, Screening)
    across = getattr(result, checks.one_of("x", x, ("difference", "effect_size")))
    names = checks.count("names", names, 0)
    with np.errstate(divide="ignore"):
        height = -np.log10(result.pvalue)
    # A perfect feature is off every scale, and stands as a triangle at the edge.
    beyond = np.isinf(across) | np.isinf(height)
    widest, highest = (1.08 * np.abs(each[np.isfinite(each)]).max(initial=0) or 1 for each in (across, height))
    points = np.column_stack([np.clip(across, -widest, widest), np.minimum(height, highest)])

    ax = axes(ax)
    entries = _by_direction(ax, result, points, beyond)
    if result.selected.any():
        threshold = ax.axhline(points[result.selected, 1].min(), color="black", linestyle="--", linewidth=0.8)
        entries[f"{result.control.upper()} {result.level:g}"] = threshold
    is_signed = x == "difference" or result.farthest is None
    ax.set(xlim=(-1.15 * widest if is_signed else 0, 1.15 * widest), ylim=(0, 1.18 * highest))
    ax.set(xlabel=literal(_difference(result) if x == "difference" else result.effect_measure))
    ax.set_ylabel(r"$-\log_{10}\,p$")
    legend(ax, entries, loc="upper center", ncols=len(entries), frameon=False, handletextpad=0.3, columnspacing=1)
    if result.selected.any():
        best = np.lexsort((-result.score, result.pvalue, ~result.selected))[: result.selected.sum()]
        _name_points(ax, [result.features[i] for i in best[:names]], points[best], threshold)
    return ax


def _by_direction(ax: Axes, result: Screening, points: Floats, beyond: Flags) -> dict[str, Any]:
    """Draw a volcano's points, with the selected ones in the colour of their direction. Returns a legend's entries."""
    up, down = ("higher", "lower") if result.classes else ("rises with y", "falls with y")
    entries = {}
    for name, rows, colour, size in [
        ("not selected", ~result.selected & ~np.isnan(result.pvalue), GREY, 2.5 if len(points) > 100 else 4),
        (down, result.selected & (result.direction < 0), BLUE, 4),
        (up, result.selected & (result.direction > 0), RED, 4),
        ("no direction", result.selected & (result.direction == 0), "black", 4),
    ]:
        if rows.any():
            style = {"color": colour, "markeredgewidth": 0, "rasterized": rows.sum() > _MOST_AS_SHAPES}
            (entries[f"{name} ({rows.sum():,})"],) = ax.plot(*points[rows & ~beyond].T, "o", markersize=size, **style)
            if (rows & beyond).any():
                ax.plot(*points[rows & beyond].T, "^", markersize=7, **style)
    return entries


def _difference(result: Screening) -> str:
    if not result.classes:
        return "change for one unit of y"
    other = result.classes[1] if result.farthest is None else "the farthest class"
    return f"mean of {other} less that of {result.reference}"


def _name_points(ax: Axes, names: Sequence[Hashable], points: Floats, threshold: Line2D) -> None:
    """Name the first of the points (points, 2), each on a side where its name stays inside and covers nothing."""
    taken = [threshold.get_window_extent().padded(1)]
    on_screen = ax.transData.transform(points)
    for name, (x, y) in zip(names, points, strict=False):
        for offset, across, up in _SIDES:
            place: dict[str, Any] = {"textcoords": "offset points", "ha": across, "va": up, "fontsize": "x-small"}
            text = ax.annotate(literal(name), (x, y), offset, **place)
            box = text.get_window_extent()
            covers = box.count_overlaps(taken) or box.padded(1).count_contains(on_screen)
            if ax.bbox.x0 < box.x0 < box.x1 < ax.bbox.x1 and not covers:
                taken.append(box)
                break
            text.remove()


@draw.register
def _forward(result: ForwardSelection, ax: Axes | None = None) -> Axes:
    """Up to the stop, and past it as far as the features can still be named."""
    ax, order = axes(ax), result.order[: max(_MOST_NAMED, result.selected.sum() + 1)]
    _, entries = _ranked(ax, [result.features[i] for i in order], result.score[: len(order)], result.selected[order])
    ax.set(xlabel="step" if len(order) > _MOST_NAMED else "", ylabel=f"{result.method} score at its step")
    legend(ax, entries)
    return ax


@draw.register
def _stability(result: Stability, ax: Axes | None = None) -> Axes:
    best = np.argsort(result.rank, kind="stable")[: min(result.top, _MOST_NAMED)]
    ax = dots(axes(ax), [result.features[i] for i in best], result.score[best], result.index)
    bars = ax.errorbar(range(len(best)), result.score[best], result.se[best], fmt="o", color=BLUE, capsize=3)
    (lowest,) = ax.plot(result.lowest[best], "v", color=RED)
    legend(ax, {"score ± standard error": bars, f"lowest in the {result.method}": lowest})
    return ax


def _ranked(ax: Axes, names: Sequence[Hashable], scores: Floats, selected: Flags) -> tuple[Any, dict[str, Any]]:
    """Draw scores in their order, on a logarithmic axis if they are many. Returns their x and a legend's entries."""
    at, entries = np.arange(len(names)), {}
    if len(names) > _MOST_NAMED:
        at += 1
        ax.set(xscale="log", xlabel="rank")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    elif names:
        name_positions(ax, "x", names)
    for name, rows, colour, face in ("selected", selected, RED, RED), ("not selected", ~selected, GREY, "white"):
        (entries[name],) = ax.plot(at[rows], scores[rows], "o", color=colour, markerfacecolor=face, markersize=5)
    for position in at[np.isposinf(scores)]:  # a perfect feature is off every scale
        ax.plot(position, 1, "^", color=RED, clip_on=False, transform=ax.get_xaxis_transform())
    return at, entries
