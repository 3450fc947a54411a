"""Which groups differ: intervals and letters. The levels of `by` follow each other along the axis of names."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fastmcp._core.checks import Flags, Floats
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.naming import Named
from fastmcp.comparison.result import Comparison
from fastmcp.inference.hypotheses import AgainstTheBest
from fastmcp.inference.omnibus import TestResult, p_statement
from fastmcp.plots._canvas import BLUE, GREY, RED, axes, dots, draw, literal, name_positions, require_kind, require_one
from fastmcp.plots._captions import level_names, quantity_of, response_of, row_names, wrapped_title_of
from fastmcp.plots.diagram import critical_difference

_MINUS = "\N{MINUS SIGN}"
_MOST_NAMED_LEVELS = 30
_WIDEST_LEVELS = 60  # characters of all the levels' names side by side, past which they stand upright
_MOST_DOTTED_PVALUES = 50


class _Rows(NamedTuple):
    """What was tested. Arrays are shaped (levels, hypotheses), with one level if there is no `by`."""

    names: list[str]
    centres: Floats
    low: Floats
    high: Floats
    pvalue: Floats
    reject: Flags


def intervals(result: Comparison | Contrasts, ax: Axes | None = None) -> Axes:
    """The interval of each tested difference or contrast. One that has no bound runs to the edge.

    Parameters
    ----------
    result
        The result of `compare` or `contrasts`, for one table and a method that has intervals.
    ax
        The axes to draw on. By default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(result, Comparison, Contrasts)
    _require_one_table(result, result.means if isinstance(result, Comparison) else result.estimate)
    if isinstance(result, Comparison) and not result.has_intervals:
        other = "plots.letters" if result.hypotheses.tests_all_pairs else "its own plot()"
        raise ValueError(f"{result.method} has no intervals; {other} shows its result")
    if isinstance(result, Contrasts) and not result.has_intervals:
        raise ValueError("the method of these contrasts has no intervals; their own plot() shows the result")
    rows = _rows(result)
    centres, ends = rows.centres.ravel(), np.array([rows.low.ravel(), rows.high.ravel()])
    null = result.null if isinstance(result, Contrasts) else np.zeros(1)
    ax = axes(ax, len(centres))
    shown = np.r_[ends.ravel(), centres, null]
    finite = shown[np.isfinite(shown)]
    margin = 0.06 * (np.ptp(finite) or 1)
    edges = finite.min() - margin, finite.max() + margin
    low, high = np.clip(ends, *edges)
    for flags, colour, face in (rows.reject, RED, RED), (~rows.reject, GREY, "white"):
        at = np.flatnonzero(flags.ravel() & ~np.isnan(centres))
        ax.hlines(at, low[at], high[at], colors=colour)
        ax.plot(centres[at], at, "o", color=colour, markerfacecolor=face, markersize=5)
    if np.ptp(null):
        at = np.arange(len(centres))
        ax.vlines(np.resize(null, len(at)), at - 0.4, at + 0.4, color="black", linewidth=0.8)
    else:
        ax.axvline(null[0], color="black", linewidth=0.8)
    _name_rows(ax, "y", rows.names, result)
    quantity = "contrast" if isinstance(result, Contrasts) and result.response is not None else "difference"
    ax.set(xlim=edges, xlabel=f"{quantity}{response_of(result, 'in')} (filled: significant)")
    ax.set_title(wrapped_title_of(result))
    return ax


def _pvalues(result: Comparison | Contrasts, ax: Axes | None) -> Axes:
    """The adjusted p-values, for a result that neither letters nor intervals can show."""
    _require_one_table(result, result.means if isinstance(result, Comparison) else result.estimate)
    rows = _rows(result)
    ax = dots(axes(ax), rows.names, rows.pvalue, "")
    ax.axhline(result.alpha, color=RED, linewidth=0.8)
    _separate_levels(ax, "x", len(rows.names), result)
    ax.set(ylim=(0, 1), ylabel=f"adjusted p-value{response_of(result, 'for')}", title=wrapped_title_of(result))
    return ax


def _rows(result: Comparison | Contrasts) -> _Rows:
    names: Any
    if isinstance(result, Contrasts):
        names, columns = result.labels, [result.estimate, result.ci_low, result.ci_high, result.pvalue, result.reject]
    elif isinstance(family := result.hypotheses, AgainstTheBest):
        names, columns = [f"{label} {_MINUS} best other" for label in result.labels], _to_best(result, family)
    else:
        first, second = family.first, family.second
        names = [f"{result.labels[a]} {_MINUS} {result.labels[b]}" for a, b in zip(first, second, strict=True)]
        matrices = result.difference, result.ci_low, result.ci_high, result.pvalue, result.reject
        columns = [matrix[..., first, second] for matrix in matrices]
    centres, *others = (np.atleast_2d(column) for column in columns)
    return _Rows(row_names([names] * len(centres), ~np.isnan(centres)), centres, *others)


def _to_best(result: Comparison, family: AgainstTheBest) -> list[Any]:
    """The arrays of `_Rows` for Hsu's method, which has an interval for every group, the best included."""
    leads = np.where(np.eye(len(result.labels), dtype=bool), np.nan, family.sign * result.difference)
    low, high = result.distance_to_best
    return [
        family.sign * np.fmin.reduce(leads, axis=-1),
        low,
        high,
        np.full_like(low, np.nan),
        (low == 0) | (high == 0),
    ]


def letters(result: Comparison, ax: Axes | None = None) -> Axes:
    """The means, from the largest down, with their standard errors. Groups that share a letter do not differ.

    Letters compare groups only within a level of `by`.

    Parameters
    ----------
    result
        The result of `compare`, for one table.
    ax
        The axes to draw on. By default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(result, Comparison)
    _require_one_table(result, result.means)
    if not result.hypotheses.tests_all_pairs:
        other = "plots.intervals" if result.has_intervals else "its own plot()"
        raise ValueError(f"{result.method} does not test all pairs; {other} shows its result")
    sign = 1 if result.on_ranks and result.higher_is_better else -1
    order = np.argsort(np.atleast_2d(sign * result.means), kind="stable")
    # Letters may be refused, so they come before a figure is made.
    columns = result.means, result.se, np.stack(list(result.letters.values()), axis=-1)
    means, errors, marks = (np.take_along_axis(np.atleast_2d(column), order, 1).ravel() for column in columns)
    ax = axes(ax)
    has_errors = not np.isnan(errors).all()  # paired tests know only those of differences
    ax.errorbar(range(len(means)), means, errors if has_errors else None, fmt="o", color=BLUE, capsize=3)
    for at, (text, top) in enumerate(zip(marks.tolist(), means + errors if has_errors else means, strict=True)):
        if text:
            ax.annotate(text, (at, top), xytext=(0, 4), textcoords="offset points", ha="center", fontweight="bold")
    labels = [[result.labels[group] for group in row] for row in order]
    _name_rows(ax, "x", row_names(labels, ~np.isnan(means)), result)
    ax.margins(y=0.12)
    ax.set(ylabel=quantity_of(result) + (" ± standard error" if has_errors else ""), title=wrapped_title_of(result))
    return ax


def _require_one_table(result: Named, by_group: Floats) -> None:
    require_one(by_group.shape[: -2 if result.by else -1], "table")


def _name_rows(ax: Axes, side: str, names: list[str], result: Named) -> None:
    name_positions(ax, side, names)
    _separate_levels(ax, side, len(names), result)


def _separate_levels(ax: Axes, side: str, rows: int, result: Named) -> None:
    """Dotted lines between the levels of `by`, and their names on the far side of the plot."""
    if not result.by:
        return
    edges = np.linspace(0, rows, len(result.levels) + 1) - 0.5
    for edge in edges[1:-1]:
        (ax.axvline if side == "x" else ax.axhline)(edge, color=GREY, linewidth=0.5, linestyle=":")
    far = ax.secondary_xaxis("top") if side == "x" else ax.secondary_yaxis("right")
    names, step = level_names(result), math.ceil(len(result.levels) / _MOST_NAMED_LEVELS)
    longest = max(len(line) for name in names for line in name.splitlines())
    is_crowded = side == "x" and len(names) * longest > _WIDEST_LEVELS
    far.set_ticks(((edges[:-1] + edges[1:]) / 2)[::step], names[::step], rotation=90 if is_crowded else 0)
    far.tick_params(length=0)
    far.spines[:].set_visible(False)


@draw.register
def _estimates(result: Estimates, ax: Axes | None = None) -> Axes:
    _require_one_table(result, result.values)
    values, table = np.atleast_2d(result.values), result.to_frame()
    ax, at = axes(ax, values.size), np.arange(values.size)
    ax.hlines(at, table["ci_low"], table["ci_high"], colors=BLUE)
    ax.plot(values.ravel(), at, "o", color=BLUE, markersize=5)
    _name_rows(ax, "y", row_names([result.labels] * len(values), ~np.isnan(values)), result)
    ax.set_xlabel(f"estimate{response_of(result, 'of')}, with its 95% interval")
    return ax


@draw.register
def _contrasts(result: Contrasts, ax: Axes | None = None) -> Axes:
    return intervals(result, ax) if result.has_intervals else _pvalues(result, ax)


@draw.register
def _comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    if result.on_ranks:
        return critical_difference(result, ax)
    if not result.hypotheses.tests_all_pairs:
        return intervals(result, ax) if result.has_intervals else _pvalues(result, ax)
    return letters(result, ax)


@draw.register
def _test(result: TestResult, ax: Axes | None = None) -> Axes:
    """The p-values; of a large batch, their histogram, which is flat under the null."""
    ax, pvalues = axes(ax), np.ravel(result.pvalue)
    ax.set_title(literal(result.name))
    if len(pvalues) > _MOST_DOTTED_PVALUES:
        ax.hist(pvalues, bins=20, range=(0, 1), color=BLUE)
        ax.set(xlabel="p-value", ylabel="tests")
        return ax
    names = result.to_frame().get("group", range(len(pvalues)))
    dots(ax, list(names) if np.ndim(result.pvalue) else [p_statement(result.pvalue, 3)], pvalues, "p-value")
    ax.set_ylim(0, 1)
    return ax
