"""The result of `simulate`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.results import Report, Result, Table
from fastmcp._core.threads import cached_property
from fastmcp.simulation.engine.chunks import Job, stream_key
from fastmcp.simulation.engine.quantiles import LEVELS
from fastmcp.simulation.engine.results.conditions import Record, condition_columns
from fastmcp.simulation.engine.results.differences import paired_difference
from fastmcp.simulation.engine.results.replicates import replicate_columns
from fastmcp.simulation.engine.results.table import StudyTable, table_of
from fastmcp.simulation.engine.scenario import Scenario
from fastmcp.simulation.engine.storage.loading import load_store
from fastmcp.simulation.engine.tally import warn_of_lost_errors
from fastmcp.simulation.engine.totals import Part, Results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The result of `simulate`.

    `to_frame()` has a row for each scenario and method or rule, with an `_mcse` column beside each measure.

    Attributes
    ----------
    scenarios
        The scenarios that were run.
    seed
        Given as `rng`, it repeats the study.
    """

    scenarios: tuple[Scenario, ...]
    seed: int
    _results: tuple[Results, ...]
    _counts_failures: bool = False

    @classmethod
    def load(cls, store: str | os.PathLike[str]) -> "Study":
        """All the results in a store's folder. It needs none of the code that made them, and writes nothing.

        The study's scenarios have their names and conditions, but cannot be run or replayed.

        Parameters
        ----------
        store
            The folder that `simulate` was given as its `store`.

        Returns
        -------
        Study
            The stored results.

        Examples
        --------
        >>> import tempfile
        >>> import fastmcp as fm
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = fm.simulate(fm.PowerScenario([0, 0, 1], 10), 1000, rng=0, store=folder)
        ...     fm.Study.load(folder).to_frame().equals(study.to_frame())
        True
        """
        return cls(*load_store(store))

    @property
    def replicates(self) -> tuple[int, ...]:
        """The number of replicates of each scenario."""
        return tuple(results.replicates for results in self._results)

    @property
    def conditions(self) -> tuple[Record, ...]:
        """For each scenario, a dict of the columns of `to_frame()` that come before the methods."""
        return tuple(heading for heading, _, _ in self._each())

    def replay(self, replicate: int, scenario: int = 0) -> Any:
        """Draw one replicate's data again.

        Parameters
        ----------
        replicate
            Its number, from 0.
        scenario
            The position of its scenario in the study.

        Returns
        -------
        object
            A table for `compare`, or the (X, y, rng) of a selection.
        """
        position = checks.count("scenario", scenario, 0, len(self.scenarios) - 1)
        chosen = self.scenarios[position]
        return chosen.replay(stream_key(self.seed, chosen), checks.count("replicate", replicate, least=0))

    def difference(self, a: str, b: str) -> "pd.DataFrame":
        """Each measure of method or rule `a` less that of `b`, with its paired error, in the scenarios with both.

        Replicates in which either failed are left out. If a store holds the two from separate calls and without
        kept values, they are run once more together.

        Parameters
        ----------
        a, b
            The names of two methods or rules.

        Returns
        -------
        DataFrame
            The differences, with their Monte Carlo standard errors.
        """
        records = []
        known = dict.fromkeys(row for scenario in self.scenarios for row in scenario.rows)
        for name in a, b:
            checks.one_of(self.scenarios[0].row_heading, name, known)
        for heading, scenario, results in self._each():
            if a in scenario.rows and b in scenario.rows:
                job = Job.of(heading["scenario"], scenario, self.seed, counts_failures=self._counts_failures)
                estimates = paired_difference(job, results, a, b)
                records.append(heading | _estimates(zip(scenario.measures, *estimates, strict=True)))
        if not records:
            raise ValueError(
                f"no scenario holds both {a!r} and {b!r}; a paired difference needs them in one scenario's "
                f"{self.scenarios[0].row_heading}s"
            )
        return _frame(records)

    def breakdown(self) -> "pd.DataFrame":
        """The `rate` at which each method rejects each hypothesis, or each rule chooses each model.

        Returns
        -------
        DataFrame
            A row for each scenario, method or rule, and hypothesis or model, with `rate` and `rate_mcse`.
        """
        records = []
        for heading, scenario, part, row in self._each_row():
            rates, errors = (each[row] for each in part.tally.rates())
            for item, rate, error in zip(scenario._items_of(part.cells.rows[row]), rates, errors, strict=False):
                records.append(heading | {scenario.item_heading: item} | _estimates([("rate", rate, error)]))
        return _frame(records)

    def results(self) -> "pd.DataFrame":
        """A row for each replicate and method or rule, with its measures and what it picked. It needs `keep=True`.

        Returns
        -------
        DataFrame
            One row for each replicate and method or rule.

        Examples
        --------
        >>> import fastmcp as fm
        >>> study = fm.simulate(fm.PowerScenario([0, 0, 9], 10), 100, rng=0, keep=True)
        >>> study.results().loc[0, ["replicate", "method", "per_pair", "rejected"]].to_dict()
        {'replicate': 0, 'method': 'tukey', 'per_pair': 1.0, 'rejected': ((0, 2), (1, 2))}
        """
        import pandas as pd

        own = [
            pd.DataFrame(replicate_columns(scenario, results, self._counts_failures))
            for _, scenario, results in self._each()
        ]
        conditions = _frame(list(self.conditions)).drop(columns="replicates")
        repeated = conditions.iloc[np.repeat(np.arange(len(own)), list(map(len, own)))].reset_index(drop=True)
        return pd.concat([repeated, pd.concat(own, ignore_index=True).infer_objects()], axis=1)

    def failures(self) -> "pd.DataFrame":
        """Under `on_error="count"`: the first 1,000 replicates on which each method or rule raised, with the error.

        Returns
        -------
        DataFrame
            A row for each failure.
        """
        records = []
        for heading, _, part, row in self._each_row():
            for failure in part.tally.failures.listed if part.tally.failures else ():
                if failure.row == row:
                    records.append(heading | {"replicate": failure.replicate, "error": failure.error})
        names = [*next(self._each_row())[0], "replicate", "error"]
        return (_frame(records) if records else _frame([]).reindex(columns=names)).drop(columns="replicates")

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
        measure
            The name of the measure, such as "fwer".
        rows, columns
            Names of conditions, or "method". Unless named, methods go across and the conditions that vary go down.
        digits
            Decimal places.
        limits
            Bradley's "liberal" or "stringent" limits, outside which an error rate or a coverage is marked, or None.

        Returns
        -------
        StudyTable
            The values, with their Monte Carlo standard errors and marks.

        Examples
        --------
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
        ax
            The axes to draw on. By default a new figure.
        measure, x
            By default the study's power, if it has any, against the numeric condition with the most values.
        row, col
            Names of conditions, or "method", whose levels each get a row or a column of panels.

        Returns
        -------
        Axes or Figure
            The axes or, with `row` or `col`, the figure.

        Examples
        --------
        >>> import fastmcp as fm
        >>> scenarios = fm.grid(fm.PowerScenario([0, 0, 1], 10), n=[10, 20], effect=[0.5, 1, 1.5])
        >>> len(fm.simulate(scenarios, 1000, rng=0).plot(x="effect", col="n").axes)
        2
        """
        return self._draw(ax, measure=measure, x=x, row=row, col=col)

    @cached_property
    def _conditions(self) -> list[Record]:
        return condition_columns(self.scenarios)

    def _each(self) -> Iterator[tuple[Record, Scenario, Results]]:
        for position, (scenario, results) in enumerate(zip(self.scenarios, self._results, strict=True)):
            heading = {"scenario": position, **self._conditions[position], "replicates": results.replicates}
            yield heading, scenario, results

    def _each_row(self) -> Iterator[tuple[Record, Scenario, Part, int]]:
        """Each method or rule of each scenario, with the part that holds it and its position there."""
        for heading, scenario, results in self._each():
            for name in scenario.rows:
                part, row = results.of_row(name)
                yield heading | {"replicates": part.tally.replicates, scenario.row_heading: name}, scenario, part, row

    def _warn_if_all_failed(self) -> None:
        if not self._counts_failures:
            return
        for heading, scenario, part, row in self._each_row():
            if part.tally.failures and part.tally.failed[row] == part.tally.replicates:
                error = next(failure.error for failure in part.tally.failures.listed if failure.row == row)
                name = heading[scenario.row_heading]
                checks.warn(f"{name} failed on every replicate of scenario {heading['scenario']}, first with {error}")
                return

    def _table(self) -> Table:
        records = []
        measured = [results.measures() for results in self._results]
        for heading, scenario, part, row in self._each_row():
            values, errors = measured[heading["scenario"]][:, :, scenario.rows.index(part.cells.rows[row])]
            if part.tally.replicates - part.tally.failed[row] > 1:
                warn_of_lost_errors(scenario.measures, values, errors, part.cells.rows[row])
            estimates = list(zip(scenario.measures, values, errors, strict=True))
            if scenario.sampled_measure:
                names = (f"{scenario.sampled_measure}_{level}" for level in LEVELS)
                estimates += zip(names, *part.quantiles[row].T, strict=True)
            failures = {"failures": int(part.tally.failed[row])} if self._counts_failures else {}
            records.append(heading | failures | _estimates(estimates))
        return _columns(records)

    def _report(self) -> Report:
        table = dict(self._table())
        rows = {scenario.row_heading for scenario in self.scenarios}
        measures = [name for name in table if f"{name}_mcse" in table]
        estimates = {name: list(map(_with_error, table.pop(name), table.pop(f"{name}_mcse"))) for name in measures}
        shared = {name: column[0] for name, column in table.items() if len(set(column)) == 1 and name not in rows}
        conditions = ", ".join(f"{name}={value}" for name, value in shared.items() if name != "scenario")
        varied = {name: column for name, column in table.items() if name not in shared}
        notes = ["Monte Carlo standard errors are in brackets."]
        if any(table.get("failures", ())):
            notes.append("Replicates that failed are left out of the measures; failures() lists them.")
        return [conditions, varied | estimates, *notes]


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
