"""Feature scores against what chance achieves."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmcp._core.checks import Flags, Floats
from fastmcp.features.forward import ForwardSelection
from fastmcp.features.screening import Screening
from fastmcp.features.sensitivity import Stability
from fastmcp.plots._canvas import BLUE, GREY, RED, axes, dots, draw, legend, literal, name_positions, require_kind

_MOST_NAMED = 30


@draw.register(Screening)
def relevance(result: Screening, ax: Axes | None = None) -> Axes:
    """The scores from the highest down, what as many probes would score at each rank, and the threshold."""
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
    """Returns the positions, and the entries for a legend. Many features lie on a logarithmic axis of ranks."""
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
