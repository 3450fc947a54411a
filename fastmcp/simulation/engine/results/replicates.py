"""A scenario's kept values, as the columns of a frame with a row for each replicate and method."""

from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import label_array
from fastmcp.simulation.engine.scenario import Scenario
from fastmcp.simulation.engine.tally import Kept
from fastmcp.simulation.engine.totals import Part, Results


def replicate_columns(scenario: Scenario, results: Results, with_failures: bool) -> dict[str, Any]:
    """The columns of `Study.results` for one scenario, by replicate. A method that failed has NaN for its measures."""
    kept = {id(part): _require_kept(part) for part in results.parts}
    by_row = []
    for row in scenario.rows:
        part, position = results.of_row(row)
        numbers, own = _numbers_of(part), kept[id(part)]
        columns = {"replicate": numbers, scenario.row_heading: label_array([row]).repeat(len(numbers))}
        for measure in scenario.measures:
            columns[measure] = _values_of(results, kept, row, measure, numbers)
            columns[measure][own.failed[:, position]] = np.nan
        if own.picks.shape[2]:
            picked = columns[scenario._picks_heading] = _picked(scenario, row, own.picks[:, position])
            picked[own.failed[:, position] | np.isnan(part.tally.counts[position]).any()] = None
        by_row.append(columns | ({"failed": own.failed[:, position]} if with_failures else {}))
    names = [name for name in by_row[0] if all(name in columns for columns in by_row)]
    joined = {name: np.concatenate([columns[name] for columns in by_row]) for name in names}
    order = np.argsort(joined["replicate"], kind="stable")
    return {name: column[order] for name, column in joined.items()}


def _values_of(results: Results, kept: dict[int, Kept], row: str, measure: str, numbers: Ints) -> Floats:
    """One measure in these replicates, or NaN. In a loaded store, the part that holds it may have other replicates."""
    column = np.full(len(numbers), np.nan)
    if part := results.part_with([row], measure):
        values = kept[id(part)].values[:, part.cells.measures.index(measure), part.cells.rows.index(row)]
        held = _numbers_of(part)
        column[np.isin(numbers, held)] = values[np.isin(held, numbers)]
    return column


def _require_kept(part: Part) -> Kept:
    if (kept := part.read_kept()) is None:
        raise ValueError("this study did not keep the values of all its replicates; run it with keep=True")
    return kept


def _numbers_of(part: Part) -> Ints:
    return np.concatenate([np.arange(0), *(np.arange(run.start, run.stop) for run in part.replicates)])


def _picked(scenario: Scenario, row: str, picks: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """For each replicate a tuple of items, or the one item where a row picks no more."""
    items = scenario._items_of(row)
    patterns, codes = np.unique(np.ascontiguousarray(picks).view(f"V{picks.shape[1]}"), return_inverse=True)
    flags = np.unpackbits(patterns.view(np.uint8).reshape(-1, picks.shape[1]), axis=1, count=len(items))
    picked: list[Any] = [tuple(items[at] for at in np.flatnonzero(each)) for each in flags]
    if scenario._picks_heading == scenario.item_heading:
        picked = [own[0] if own else None for own in picked]
    labels: np.ndarray[Any, Any] = label_array(picked)[codes.ravel()]
    return labels
