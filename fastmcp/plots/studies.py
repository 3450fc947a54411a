"""The estimates of a Monte Carlo study, with their errors."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fastmcp._core import checks
from fastmcp.plots._canvas import DASHES, GREY, Z_95, axes, draw, legend, literal, name_positions, require_kind, styles
from fastmcp.plots.facets import facets
from fastmcp.simulation.engine.results.factors import Factors, alpha_of
from fastmcp.simulation.engine.results.study import Study
from fastmcp.simulation.sample_size import SampleSize

_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def main_measures(study: Study) -> list[str]:
    """The names of the study's measure of finding the truth and of its measure of error, as far as it has those."""
    frame = study.to_frame()
    defined = [name for name in frame if f"{name}_mcse" in frame and frame[name].notna().any()]
    finding = [name for name in defined if name in ("per_pair", "power", "correct")]
    erring = [name for name in defined if name in ("fwer", "fdr", "excess_risk_q50")]
    return finding[:1] + erring[:1] or defined[:1]


def curves(study: Study, ax: Axes | None = None, *, measure: str | None = None, x: str | None = None) -> Axes:
    """One measure against the condition `x`: a colour for each method or rule, and a dash for each other setting.

    Parameters
    ----------
    study
        The result of `simulate`.
    ax
        The axes to draw on. By default a new figure.
    measure
        The name of the measure. By default it is the study's power, if it has any.
    x
        The name of the condition. By default it is the numeric one with the most values.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(study, Study)
    frame = study.to_frame()
    measures = [name for name in frame if f"{name}_mcse" in frame]
    measure = checks.one_of("measure", measure or main_measures(study)[0], measures)
    headings = study.conditions
    x, others = _axes_of(headings, x)
    settings = [", ".join(f"{name} = {heading.get(name)}" for name in others) for heading in headings]
    places = [heading.get(x) for heading in headings]
    is_numeric = x != "scenario" and all(type(place) in (int, float) for place in places)
    dashes = dict(zip(dict.fromkeys(settings), DASHES, strict=False))
    if len(set(settings)) > len(dashes) or not is_numeric:
        return _side_by_side(axes(ax), study, frame, measure, [x, *others])
    ax, entries = axes(ax), {}
    frame["x"], frame["setting"] = np.array(places)[frame["scenario"]], np.array(settings)[frame["scenario"]]
    for (name, rows), style in zip(frame.groupby(_row_names(study), sort=False), styles(), strict=False):
        for setting, line in rows.sort_values("x").groupby("setting"):
            at, value = line["x"], line[measure]
            half_width = Z_95 * line[f"{measure}_mcse"]
            ax.fill_between(at, value - half_width, value + half_width, color=style["color"], alpha=0.2, linewidth=0)
            ax.plot(at, value, linestyle=dashes[setting], markersize=4, **style)
        entries[name] = Line2D([], [], markersize=4, **style)
    entries |= {setting: Line2D([], [], color=GREY, linestyle=dash) for setting, dash in dashes.items() if setting}
    ax.set_xlabel(literal(x))
    legend(ax, entries, **_BESIDE)
    return _finished(ax, study, measure)


def _axes_of(headings: Sequence[dict[str, Any]], x: str | None) -> tuple[str, list[str]]:
    """The condition along the axis, and the others that it takes to tell the scenarios apart."""
    names = [name for name in dict.fromkeys(itertools.chain(*headings)) if name not in ("scenario", "replicates")]

    def distinct(*some: str) -> int:
        return len({tuple(heading.get(name) for name in some) for heading in headings})

    def merit(name: str) -> tuple[bool, bool, int, bool]:
        return distinct(name) > 1, type(headings[0].get(name)) in (int, float), distinct(name), name == "n"

    default = max(names, key=merit) if len(headings) > 1 else "scenario"
    taken = [checks.one_of("x", x, names) if x else default]
    for name in [*names, "scenario"]:
        if distinct(*taken, name) > distinct(*taken):
            taken.append(name)
    return taken[0], taken[1:]


def _row_names(study: Study) -> Any:
    return np.array([name for scenario in study.scenarios for name in scenario.rows], object)


def _side_by_side(ax: Axes, study: Study, frame: Any, measure: str, conditions: list[str]) -> Axes:
    """Points with error bars, in a cluster for each scenario, where the scenarios lie along no numeric axis."""
    by_name, entries = frame.groupby(_row_names(study), sort=False), {}
    alone = len(study.scenarios) == 1
    for number, ((name, rows), style) in enumerate(zip(by_name, styles(), strict=False)):
        at = [number] if alone else rows["scenario"] + 0.6 * ((number + 0.5) / len(by_name) - 0.5)
        entries[name] = ax.errorbar(at, rows[measure], Z_95 * rows[f"{measure}_mcse"], linestyle="", **style)
    places = [", ".join(str(heading.get(name)) for name in conditions) for heading in study.conditions]
    name_positions(ax, "x", entries if alone else places)
    if not alone:
        ax.set_xlabel(literal(", ".join(conditions)))
        legend(ax, entries, **_BESIDE)
    return _finished(ax, study, measure)


def _finished(ax: Axes, study: Study, measure: str) -> Axes:
    alphas = set(filter(None, map(alpha_of, study.conditions)))
    if measure in ("fwer", "fdr") and len(alphas) == 1:
        ax.axhline(alphas.pop(), color="black", linewidth=0.8, zorder=0)
    ax.set_ylabel(f"{literal(measure)} (95% intervals)")
    return ax


def choices(study: Study, ax: Axes | None = None, *, scenario: int = 0) -> Axes:
    """How often each rule chooses each model, in one scenario.

    Parameters
    ----------
    study
        A study of a `SelectionScenario`.
    ax
        The axes to draw on. By default a new figure.
    scenario
        The position of the scenario in the study.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(study, Study)
    position = checks.count("scenario", scenario, 0, len(study.scenarios) - 1)
    chosen = study.scenarios[position]
    if not chosen.items:
        raise ValueError(f"a {type(chosen).__name__} counts no choices; plots.curves shows its measures")
    counted = study.breakdown().query(f"scenario == {position}")
    rates, errors = (counted[name].to_numpy().reshape(len(chosen.rows), -1) for name in ("rate", "rate_mcse"))
    ax = axes(ax)
    width = 0.8 / len(rates)
    entries = {}
    for row, (name, style) in enumerate(zip(chosen.rows, styles(), strict=False)):
        at = np.arange(rates.shape[1]) - 0.4 + (row + 0.5) * width
        entries[name] = ax.bar(at, rates[row], width, yerr=Z_95 * errors[row], color=style["color"], ecolor="0.25")
    name_positions(ax, "x", chosen.items)
    ax.set(xlabel=chosen.item_heading, ylabel="proportion of the replicates")
    legend(ax, entries, title=chosen.row_heading)
    return ax


@draw.register
def _study(
    result: Study,
    ax: Axes | None = None,
    *,
    measure: str | None = None,
    x: Any = None,
    row: Any = None,
    col: Any = None,
) -> Any:
    if x is None and row is None and col is None:
        one_selection = len(result.scenarios) == 1 and result.scenarios[0].kind == "selection"
        return choices(result, ax) if one_selection and measure is None else curves(result, ax, measure=measure)
    factors = Factors(result, measure or main_measures(result)[0])
    _, rows, columns = factors.read(x=x if x is None else [x], row=row, col=col)
    if not (rows or columns) and x in factors.conditions and (ax is not None or _fits_one_panel(result, factors, x)):
        return curves(result, ax, measure=measure, x=x)
    if ax is not None:
        raise ValueError("facets take a figure of their own, so leave out ax")
    return facets(factors, x or _default_x(result, factors, rows + columns), rows, columns)


def _fits_one_panel(study: Study, factors: Factors, x: str) -> bool:
    """Whether `curves` has a dash for each setting of the other conditions."""
    return factors.count(_axes_of(study.conditions, x)[1]) == factors.count(factors.others([x])) <= len(DASHES)


def _default_x(study: Study, factors: Factors, named: list[str]) -> str:
    free = factors.others(named)
    if not set(free) - {"scenario"}:
        return "scenario" if free or factors.method in named else factors.method
    return _axes_of([{name: heading.get(name) for name in free} for heading in study.conditions], None)[0]


@draw.register
def _sample_size(result: SampleSize, ax: Axes | None = None) -> Axes:
    ax = curves(result.study, ax, measure=result.measure, x="n")
    ax.axhline(result.power, color=GREY, linewidth=0.8, zorder=0)
    ax.set_title(f"n = {result.n} reaches {result.measure} >= {result.goal:g}")
    return ax
