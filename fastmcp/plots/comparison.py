"""Which groups differ: intervals, letters and the critical-difference diagram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastmcp._core.checks import Floats
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.result import Comparison
from fastmcp.inference.hypotheses import AgainstTheBest
from fastmcp.inference.omnibus import TestResult
from fastmcp.plots._canvas import BLUE, GREY, RED, axes, dots, draw, literal, name_positions, require_kind, require_one

_MINUS = "\N{MINUS SIGN}"


@draw.register(Contrasts)
def intervals(result: Comparison | Contrasts, ax: Axes | None = None) -> Axes:
    """The interval of each tested difference or contrast. One that has no bound runs to the edge."""
    require_kind(result, Comparison, Contrasts)
    table: Any
    if isinstance(result, Contrasts):
        require_one(result.pvalue.shape[:-1], "table")
        table = result.to_frame()
        names, centres = result.labels, result.estimate
    else:
        require_one(result.means.shape[:-1], "table")
        if not result.has_intervals:
            other = "plots.letters" if result.hypotheses.tests_all_pairs else "its own plot()"
            raise ValueError(f"{result.method} has no intervals; {other} shows its result")
        family = result.hypotheses
        table = _to_best(result, family) if isinstance(family, AgainstTheBest) else result.to_frame()
        names = _pair_names(table)
        centres = np.asarray(table["difference"])
    ax = axes(ax, len(names))
    ends = np.array([table["ci_low"], table["ci_high"]])
    finite = np.r_[ends[np.isfinite(ends)], centres, 0.0]
    margin = 0.06 * (np.ptp(finite) or 1)
    edges = finite.min() - margin, finite.max() + margin
    low, high = np.clip(ends, *edges)
    for rows, colour, face in (table["reject"], RED, RED), (~table["reject"], GREY, "white"):
        at = np.flatnonzero(rows)
        ax.hlines(at, low[at], high[at], colors=colour)
        ax.plot(centres[at], at, "o", color=colour, markerfacecolor=face, markersize=5)
    ax.axvline(0, color="black", linewidth=0.8)
    name_positions(ax, "y", names)
    ax.set(xlim=edges, xlabel="difference (filled: significant)", title=_title(result))
    return ax


def _pair_names(table: Any) -> tuple[str, ...]:
    return tuple(f"{a} {_MINUS} {b}" for a, b in zip(table["a"], table["b"], strict=True))


def _pvalues(result: Comparison, ax: Axes | None) -> Axes:
    """For some pairs without intervals, which neither letters nor intervals can show."""
    require_one(result.means.shape[:-1], "table")
    table = result.to_frame()
    ax = dots(axes(ax), _pair_names(table), table["pvalue"], "adjusted p-value")
    ax.axhline(result.alpha, color=RED, linewidth=0.8)
    ax.set(ylim=(0, 1), title=_title(result))
    return ax


def _to_best(result: Comparison, family: AgainstTheBest) -> dict[str, Any]:
    """Hsu's method has an interval for every group, the best included."""
    leads = np.where(np.eye(len(result.labels), dtype=bool), np.inf, family.sign * result.difference)
    low, high = result.distance_to_best
    names = {"a": result.labels, "b": ["best other"] * len(low)}
    ends = {"ci_low": low, "ci_high": high, "reject": (low == 0) | (high == 0)}
    return names | ends | {"difference": family.sign * leads.min(axis=1)}


def letters(result: Comparison, ax: Axes | None = None) -> Axes:
    """The means, from the largest down, with their standard errors. Groups that share a letter do not differ."""
    order = _descending(result)
    marks = result.letters  # before a figure is made, since they may be refused
    ax = axes(ax)
    means, errors = result.means[order], result.se[order]
    paired = np.isnan(errors).all()  # such tests know the errors of differences only
    ax.errorbar(range(len(order)), means, None if paired else errors, fmt="o", color=BLUE, capsize=3)
    for at, (group, top) in enumerate(zip(order, means if paired else means + errors, strict=True)):
        text = marks[result.labels[group]]
        ax.annotate(text, (at, top), xytext=(0, 4), textcoords="offset points", ha="center", fontweight="bold")
    name_positions(ax, "x", [result.labels[group] for group in order])
    ax.margins(y=0.12)
    ax.set(ylabel=_quantity(result) + ("" if paired else " ± standard error"), title=_title(result))
    return ax


def critical_difference(result: Comparison, ax: Axes | None = None) -> Axes:
    """Demšar's diagram: the groups along one axis, with a bar across each set of them that do not differ."""
    order = _descending(result)[::-1]
    marks = [result.letters[result.labels[group]] for group in order]
    ax = axes(ax)
    means = result.means[order]
    half = (len(order) + 1) // 2
    sets = (means[[letter in own for own in marks]] for letter in sorted(set("".join(marks)), reverse=True))
    bars = [members for members in sets if len(members) > 1]
    for row, members in enumerate(bars, 1):
        ax.plot(members, np.full(len(members), 0.5 * row), "o-", color=RED, linewidth=3, markersize=5, zorder=3)
    least = _one_critical_difference(result.critical_difference)
    span = max(np.ptp(means), least) or 1.0
    left, right = means[0] - 0.1 * span, means[0] + 1.1 * span
    for at, group in enumerate(order):
        end, row, side = (left, at, "right") if at < half else (right, len(order) - 1 - at, "left")
        depth = 0.5 * len(bars) + 1 + row
        ax.plot([means[at], means[at], end], [0, depth, depth], color="0.25", linewidth=0.9)
        ax.text(end, depth, f" {literal(result.labels[group])} ({means[at]:.3g}) ", ha=side, va="center")
    bottom = 0.5 * len(bars) + half + 1
    if least:
        ax.plot([left, left + least], [bottom, bottom], "|-", color="black", clip_on=False)
        ax.text(left + least, bottom, f"  critical difference {least:.3g}", va="center", fontsize="small")
    ax.set(xlim=(left, right), ylim=(max(bottom + 0.5, 6), 0), yticks=[], xlabel=_quantity(result))
    ax.set_title(_title(result))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    return ax


def _one_critical_difference(by_pair: Floats) -> float:
    """0 unless the same one decides every pair."""
    values = by_pair[np.triu_indices(len(by_pair), 1)]
    return float(values[0]) if np.allclose(values, values[0], atol=0) else 0.0


def _descending(result: Comparison) -> Any:
    require_kind(result, Comparison)
    require_one(result.means.shape[:-1], "table")
    if not result.hypotheses.tests_all_pairs:
        other = "plots.intervals" if result.has_intervals else "its own plot()"
        raise ValueError(f"{result.method} does not test all pairs; {other} shows its result")
    return np.argsort(-result.means, kind="stable")


def _quantity(result: Comparison) -> str:
    return "mean rank (1 is the smallest)" if result.on_ranks else "mean"


def _title(result: Comparison | Contrasts) -> str:
    return f"{literal(result.title)}, alpha = {result.alpha:g}"


@draw.register
def _comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    if not result.hypotheses.tests_all_pairs:
        return intervals(result, ax) if result.has_intervals else _pvalues(result, ax)
    return critical_difference(result, ax) if result.on_ranks else letters(result, ax)


@draw.register
def _test(result: TestResult, ax: Axes | None = None) -> Axes:
    """The p-values; of a large batch, their histogram, which is flat under the null."""
    ax, pvalues = axes(ax), np.ravel(result.pvalue)
    ax.set_title(literal(result.name))
    if len(pvalues) > 50:
        ax.hist(pvalues, bins=20, range=(0, 1), color=BLUE)
        ax.set(xlabel="p-value", ylabel="tests")
        return ax
    dots(ax, range(len(pvalues)) if np.ndim(result.pvalue) else [f"p = {result.pvalue:.3g}"], pvalues, "p-value")
    ax.set_ylim(0, 1)
    return ax
