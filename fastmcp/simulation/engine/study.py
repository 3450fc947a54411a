"""The result of `simulate`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.results import Report, Result, Table
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.chunks import stream_key
from fastmcp.simulation.engine.conditions import Record, condition_columns
from fastmcp.simulation.engine.scenario import Scenario
from fastmcp.simulation.engine.table import StudyTable, table_of
from fastmcp.simulation.engine.tally import Tally

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_QUANTILES = {"q50": 0.5, "q90": 0.9, "q99": 0.99}


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """`to_frame()` has a row for each scenario and method or rule, with an `_mcse` column beside each measure."""

    scenarios: tuple[Scenario, ...]
    seed: int  # as `rng`, it repeats the study
    _tallies: tuple[Tally, ...]

    @property
    def replicates(self) -> tuple[int, ...]:
        """Of each scenario."""
        return tuple(tally.replicates for tally in self._tallies)

    @property
    def conditions(self) -> tuple[Record, ...]:
        """Of each scenario: the columns of `to_frame()` that come before the methods."""
        return tuple(heading for heading, _, _ in self._each())

    def replay(self, replicate: int, scenario: int = 0) -> Any:
        """One replicate's data: a table for `compare`, or the (X, y, rng) of a selection."""
        position = checks.count("scenario", scenario, 0, len(self.scenarios) - 1)
        chosen = self.scenarios[position]
        return chosen.replay(stream_key(self.seed, chosen), checks.count("replicate", replicate, least=0))

    def difference(self, a: str, b: str) -> "pd.DataFrame":
        """Each measure of method or rule `a` less that of `b`, with its paired error, in the scenarios with both."""
        records, known = [], dict.fromkeys(row for scenario in self.scenarios for row in scenario.rows)
        for name in a, b:
            checks.one_of(self.scenarios[0].row_heading, name, known)
        for heading, scenario, tally in self._each():
            if a in scenario.rows and b in scenario.rows:
                estimates = tally.difference(scenario.rows.index(a), scenario.rows.index(b))
                records.append(heading | _estimates(zip(scenario.measures, *estimates, strict=True)))
        if not records:
            raise ValueError(
                f"no scenario holds both {a!r} and {b!r}; a paired difference needs them in one scenario's "
                f"{self.scenarios[0].row_heading}s"
            )
        return _frame(records)

    def breakdown(self) -> "pd.DataFrame":
        """The `rate` at which each method rejects each pair, or each rule chooses each model."""
        records = []
        for heading, scenario, tally in self._each():
            rates, errors = tally.rates()
            for row, item in np.ndindex(rates.shape):
                keys = {scenario.row_heading: scenario.rows[row], scenario.item_heading: scenario.items[item]}
                records.append(heading | keys | _estimates([("rate", rates[row, item], errors[row, item])]))
        return _frame(records)

    def table(
        self,
        measure: str,
        *,
        rows: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        digits: int = 3,
        limits: str | None = "liberal",
    ) -> StudyTable:
        """One measure as a paper's table, which prints, and has `to_frame`, `to_markdown` and `to_latex`.

        Parameters
        ----------
        rows, columns
            Names of conditions, or "method". Unless named, methods go across and the conditions that vary go down.
        digits
            Decimal places.
        limits
            Bradley's "liberal" or "stringent" limits, outside which an error rate or a coverage is marked, or None.

        >>> import fastmcp as fm
        >>> scenario = fm.PowerScenario([0, 0, 0, 0], 10, methods=["tukey", "t"])
        >>> fm.simulate(fm.grid(scenario, n=[10, 20]), 10_000, rng=0).table("fwer").marks.tolist()
        [['', '*'], ['', '*']]
        """
        return table_of(self, measure, rows, columns, digits, limits)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        measure: str | None = None,
        x: str | None = None,
        row: str | Sequence[str] | None = None,
        col: str | Sequence[str] | None = None,
    ) -> Any:
        """Draw a measure against the condition `x`, and return the axes or, of facets, the figure.

        Parameters
        ----------
        measure, x
            By default the study's power, if it has any, against the numeric condition with the most values.
        row, col
            Names of conditions, or "method", whose levels each get a row or a column of panels.

        >>> import fastmcp as fm
        >>> scenarios = fm.grid(fm.PowerScenario([0, 0, 1], 10), n=[10, 20], effect=[0.5, 1, 1.5])
        >>> len(fm.simulate(scenarios, 1000, rng=0).plot(x="effect", col="n").axes)
        2
        """
        return self._draw(ax, measure=measure, x=x, row=row, col=col)

    @cached_property
    def _conditions(self) -> list[Record]:
        return condition_columns(self.scenarios)

    def _each(self) -> Iterator[tuple[Record, Scenario, Tally]]:
        for position, (scenario, tally) in enumerate(zip(self.scenarios, self._tallies, strict=True)):
            yield {"scenario": position, **self._conditions[position], "replicates": tally.replicates}, scenario, tally

    def _table(self) -> Table:
        records = []
        for heading, scenario, tally in self._each():
            columns = list(zip(scenario.measures, *tally.measures(), strict=True))
            if scenario.sampled_measure:
                columns += [(f"{scenario.sampled_measure}_{q}", *tally.quantile(at)) for q, at in _QUANTILES.items()]
            for row, name in enumerate(scenario.rows):
                estimates = _estimates((measure, values[row], errors[row]) for measure, values, errors in columns)
                records.append(heading | {scenario.row_heading: name} | estimates)
        return _columns(records)

    def _report(self) -> Report:
        table, rows = dict(self._table()), {scenario.row_heading for scenario in self.scenarios}
        measures = [name for name in table if f"{name}_mcse" in table]
        estimates = {name: list(map(_with_error, table.pop(name), table.pop(f"{name}_mcse"))) for name in measures}
        shared = {name: column[0] for name, column in table.items() if len(set(column)) == 1 and name not in rows}
        conditions = ", ".join(f"{name}={value}" for name, value in shared.items() if name != "scenario")
        varied = {name: column for name, column in table.items() if name not in shared}
        return [conditions, varied | estimates, "Monte Carlo standard errors are in brackets."]


def _with_error(value: float, error: float) -> str:
    return "" if np.isnan(value) else f"{value:.4g} ({error:.1g})"


def _estimates(triples: Iterable[tuple[str, Any, Any]]) -> Record:
    return {key: number for name, value, error in triples for key, number in [(name, value), (f"{name}_mcse", error)]}


def _columns(records: list[Record]) -> Table:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name, np.nan) for record in records] for name in names}


def _frame(records: list[Record]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(records)
