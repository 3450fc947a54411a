"""The smallest n that reaches a power."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.options import with_options
from fastmcp._core.results import Report, Result, Table
from fastmcp.simulation.engine.results.study import Study
from fastmcp.simulation.engine.runner import simulate
from fastmcp.simulation.engine.scenario import Scenario


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Result):
    """The result of `sample_size`.

    Attributes
    ----------
    n
        The smallest size that reaches the goal: one number, or one for each group if their sizes differ.
    power, mcse
        The estimate of the measure at that size, and its Monte Carlo standard error. Among several methods it is the
        lowest.
    study
        A `Study` with a scenario for each size that was tried.
    measure, goal
        The name of the measure, and the value that it had to reach.
    """

    n: Any
    power: float
    mcse: float
    study: Study
    measure: str
    goal: float

    def _table(self) -> Table:
        return self.study._table()

    def _report(self) -> Report:
        goal = f"{self.measure} >= {self.goal:g}"
        return [f"n = {self.n} is the smallest that reaches {goal}: {self.power:.4f} ({self.mcse:.1g})."]


def sample_size(
    scenario: Scenario,
    power: float = 0.8,
    *,
    measure: str = "per_pair",
    method: str | None = None,
    hypothesis: Any = None,
    replicates: int = 100_000,
    max_n: int = 100_000,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
    executor: Any = None,
) -> SampleSize:
    """Find the smallest n at which a scenario reaches a power, by doubling and bisection.

    Unequal sizes keep their proportions. The estimates are Monte Carlo ones, so an n whose power is within their error
    of the goal can fall on either side.

    Parameters
    ----------
    scenario
        The search starts from its own n.
    power, measure
        The goal, and the name of the measure that must reach it.
    method
        The name of a method or a rule. By default all of the scenario's must reach the power.
    hypothesis
        Aims at the rejection of one alone: a pair of groups by their positions, or the name of a contrast or a term.
    replicates
        For each n that is tried.
    max_n
        The largest n to try. With unequal sizes, it bounds the smallest group.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    executor
        As in `simulate`.

    Returns
    -------
    SampleSize
        That `n`, the `power` estimated there with its `mcse`, and the `study` of every n that was tried.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.sample_size(fm.PowerScenario(means=[0, 1], n=5, methods=["t"]), power=0.8, rng=0).n
    17
    """
    if not isinstance(scenario, Scenario):
        raise ValueError(f"sample_size takes one scenario, such as PowerScenario(...), not a {type(scenario).__name__}")
    goal = checks.level("power", power)
    most = checks.count("max_n", max_n, 2)
    seed = seeds.key_of(rng)
    names = scenario.rows if method is None else (checks.one_of(scenario.row_heading, method, scenario.rows),)
    if hypothesis is not None:
        if measure != "per_pair":
            raise ValueError("give measure or hypothesis, not both: the power against one hypothesis is a measure")
        scenario, measure = scenario._aimed_at(hypothesis, names)
    _require_searchable(scenario, measure)
    column = scenario.measures.index(measure)
    rows = [scenario.rows.index(name) for name in names]
    start = np.asarray(scenario._given()["n"])
    least = int(start[start > 0].min())  # an empty cell stays empty
    studies: dict[int, Study] = {}

    def estimate(smallest: int) -> tuple[float, float]:
        """The lowest power among the methods, and its error, where the smallest group has this size."""
        if smallest not in studies:
            sizes = (start * smallest + least - 1) // least  # in proportion, rounded up
            try:
                resized = with_options(scenario, {"n": sizes.tolist()})
            except ValueError:
                if smallest > least:
                    raise
                return 0.0, 0.0  # too few for the procedure
            studies[smallest] = simulate(resized, replicates, rng=seed, n_jobs=n_jobs, executor=executor)
        values, errors = (part[column, rows] for part in studies[smallest]._results[0].measures())
        if np.isnan(values).any():
            cure = "" if np.isnan(values).all() else "; name another with method="
            raise ValueError(
                f"{measure} is undefined for {names[np.isnan(values).argmax()]}, which has nothing to find{cure}"
            )
        return float(values.min()), float(errors[values.argmin()])

    enough = _smallest_reaching(lambda n: estimate(n)[0] >= goal, min(least, most), most)
    if enough is None:
        raise ValueError(f"{measure} is only {estimate(most)[0]:.3g} at max_n = {most:,}")
    tried = [studies[n] for n in sorted(studies)]
    study = Study(tuple(each.scenarios[0] for each in tried), seed, tuple(each._results[0] for each in tried))
    return SampleSize(studies[enough].scenarios[0]._given()["n"], *estimate(enough), study, measure, goal)


def _require_searchable(scenario: Scenario, measure: str) -> None:
    if checks.one_of("measure", measure, scenario.measures) in scenario._error_measures:
        rising = ", ".join(name for name in scenario.measures if name not in scenario._error_measures)
        cure = f"take one of {rising}" if rising else "add a measure of power to the scenario's"
        raise ValueError(f"{measure} measures errors, which a larger n is not meant to raise; {cure}")
    if "n" not in scenario._given():
        raise ValueError(f"a {type(scenario).__name__} has no argument n to search over")


def _smallest_reaching(reaches: Callable[[int], bool], first: int, most: int) -> int | None:
    """Double from `first` until a size reaches the goal, and then bisect. None if even `most` falls short."""
    low, high = 0, first
    while not reaches(high):
        if high == most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        if reaches(middle):
            high = middle
        else:
            low = middle
    return high
