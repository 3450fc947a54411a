"""How `compare` prints, saves and draws its findings, for one column of values or several."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastmcp._core.results import Report, Result, Table
from fastmcp.cli.findings import Findings, OfModel
from fastmcp.cli.output import panels, show
from fastmcp.cli.saving import save, stacked
from fastmcp.comparison.result import Comparison

_EACH_APART = "Each column of values is a family of its own: nothing is adjusted for their number."


@dataclass(frozen=True, eq=False, repr=False)
class _Printed(Result):
    parts: Report

    def _table(self) -> Table:
        return next(part for part in self.parts if not isinstance(part, str))

    def _report(self) -> Report:
        return self.parts


def present(options: Namespace, found: Mapping[str | None, Findings]) -> None:
    """`found` has the findings for each column of values, by its name."""
    diagram = _diagram(_results(found)) if options.diagram else None  # first, as it may be refused
    report = _report(found) if options.out or not options.json else []
    show(options, _Printed(report), _fields(found) if options.json else {})
    if options.out:
        save(options, _tables(found), report)
    if options.plot:
        _plot(options.plot, found)
    if diagram:
        diagram.savefig(options.diagram, dpi=300)


def _results(found: Mapping[str | None, Findings]) -> list[Any]:
    return [each.result for each in found.values()]


def _report(found: Mapping[str | None, Findings]) -> Report:
    if len(found) == 1:
        return next(iter(found.values())).report()
    return [*(part for value, each in found.items() for part in [f"For {value!r}:", *each.report(), ""]), _EACH_APART]


def _fields(found: Mapping[str | None, Findings]) -> dict[str, Any]:
    if len(found) == 1:
        return next(iter(found.values())).fields()
    return {"values": [{"value": value} | each.fields() for value, each in found.items()], "notes": [_EACH_APART]}


def _tables(found: Mapping[str | None, Findings]) -> dict[str, Table]:
    tables = {value: each.tables() for value, each in found.items()}
    first = next(iter(tables.values()))
    if len(found) == 1:
        return first
    return {name: stacked({value: own[name] for value, own in tables.items()}, "value") for name in first}


def _diagram(results: list[Any]) -> Any:
    """A figure with the critical-difference diagram of each result, one under the other."""
    from matplotlib.figure import Figure

    from fastmcp.plots.diagram import critical_difference, figure_of

    figures = list(map(figure_of, results))
    if len(figures) == 1:
        return figures[0]
    widths, heights = zip(*(figure.get_size_inches() for figure in figures), strict=True)
    figure = Figure((max(widths), sum(heights)), layout="constrained")
    for result, ax in zip(results, figure.subplots(len(results), height_ratios=heights), strict=True):
        critical_difference(result, ax)
    return figure


def _plot(path: Path, found: Mapping[str | None, Findings]) -> None:
    """A row of panels for each column of values."""
    from fastmcp import plots
    from fastmcp.plots._canvas import height_for

    first, results = next(iter(found.values())), _results(found)
    if isinstance(first, OfModel):
        with panels(path, 1) as (ax,):
            first.result.plot(ax)
        return
    comparison = first.result if isinstance(first.result, Comparison) else None
    if comparison and comparison.on_ranks:
        _diagram(results).savefig(path, dpi=150)
        return
    with_pairs = bool(comparison and comparison.has_intervals and comparison.hypotheses.tests_all_pairs)
    k, levels, columns = len(first.result.labels), len(first.result.levels) or 1, 2 if with_pairs else 1
    height = height_for(levels * (k * (k - 1) // 2 if with_pairs else k))
    with panels(path, columns, len(results), height) as axes:
        for row, result in enumerate(results):
            result.plot(axes[row * columns])
            if with_pairs:
                plots.intervals(result, axes[row * columns + 1])
