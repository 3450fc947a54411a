"""Runs a study."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.options import require_own_defaults
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.executors import dispatcher
from fastmcp.simulation.engine.results.conditions import require_distinct_columns
from fastmcp.simulation.engine.results.study import Study
from fastmcp.simulation.engine.scenario import MOST_SCENARIOS, Scenario
from fastmcp.simulation.engine.scheduling import MOST_REPLICATES, Progress, Run
from fastmcp.simulation.engine.storage.outline import WITHOUT_CODE
from fastmcp.simulation.engine.storage.resuming import Admission
from fastmcp.simulation.engine.storage.store import Store
from fastmcp.simulation.engine.totals import Results

_PILOT = 100  # replicates before a standard error is believed
_MARGIN, _MOST_GROWTH = 1.02, 100  # factors on the replicates that a target seems to need, and on those run so far


def simulate(
    scenarios: Scenario | Iterable[Scenario],
    replicates: int | None = None,
    *,
    target_mcse: float | Mapping[str, float] | None = None,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
    executor: Any = None,
    store: str | os.PathLike[str] | None = None,
    shard: tuple[int, int] | None = None,
    chunk_size: int | None = None,
    progress: bool | None = None,
    keep: bool = False,
    on_error: str = "raise",
) -> Study:
    """Run one scenario or many. The same seed gives the same bits however the work is divided.

    Parameters
    ----------
    scenarios
        One scenario or several, such as those of `grid`.
    replicates
        For each scenario. With `target_mcse`, the most to run.
    target_mcse
        Run until no proportion has a larger Monte Carlo standard error, or give a target for each named measure.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.
    executor
        A Dask `Client` or any `concurrent.futures` executor, in place of `n_jobs` threads.
    store
        A folder for finished chunks. A call reads what is there of its scenarios, methods, measures and replicates,
        and computes the rest. `Study.load` opens it without their code.
    shard
        (i, n): run only the i-th of n shards, from 0. Once all are in one store, the call without it joins them.
    chunk_size
        Roughly the replicates that a worker takes at once, and that one stored file holds. By default up to a few
        seconds' worth.
    progress
        Whether to show a bar. By default it shows on a terminal or in a notebook.
    keep
        Whether to keep each replicate's values, for `Study.results`.
    on_error
        "raise", or "count" to leave the replicates on which a method or a rule raises out of its measures.
        `Study.failures` lists them.

    Returns
    -------
    Study
        Each measure of each scenario and method, with its Monte Carlo standard error.

    References
    ----------
    Morris, White and Crowther (2019), Using simulation studies to evaluate statistical methods, Statistics in Medicine
    38, 2074-2102.

    Examples
    --------
    >>> import fastmcp as fm
    >>> study = fm.simulate(fm.PowerScenario(means=[0, 0, 0], n=10), target_mcse=0.001, rng=0)
    >>> print(f"{study.to_frame().fwer[0]:.2f}")
    0.05
    """
    counts_failures = checks.one_of("on_error", on_error, ("raise", "count")) == "count"
    keep = checks.flag("keep", keep, lenient=True)
    progress = None if progress is None else checks.flag("progress", progress, lenient=True)
    listed = _read_scenarios(scenarios)
    for scenario in listed:
        _require_free_columns(scenario, keep, counts_failures)
    if replicates is None and target_mcse is None:
        raise ValueError("give replicates, target_mcse or both")
    most = MOST_REPLICATES if replicates is None else checks.count("replicates", replicates, most=MOST_REPLICATES)
    targets = None if target_mcse is None else [_read_targets(target_mcse, scenario) for scenario in listed]
    shard = _read_shard(shard, rng, target_mcse)
    chunk_size = None if chunk_size is None else checks.count("chunk_size", chunk_size)
    if executor is None:
        n_jobs = memory.threads_that_fit("one replicate", max(each._bytes_each() for each in listed), n_jobs)
    dispatch = dispatcher(executor, n_jobs)
    opened = None if store is None else Store.for_writing(store, rng)
    seed = opened.seed if opened else seeds.key_of(rng)
    jobs = [Job.of(position, scenario, seed, keep, counts_failures) for position, scenario in enumerate(listed)]
    admission = Admission(opened, jobs) if opened else None
    if admission:
        parts = [[Progress(job, folder) for job, folder in own] for own in admission.parts()]
    else:
        parts = [[Progress(job)] for job in jobs]
    run = Run(dispatch, shard, chunk_size, progress, is_local=executor is None)
    try:
        if targets is None:
            _extend(run, parts, dict.fromkeys(range(len(jobs)), most))
        else:
            _to_targets(run, parts, listed, targets, most)
    finally:
        if admission:
            admission.forget_state()
    study = Study(tuple(listed), seed, tuple(map(_results, listed, parts)), counts_failures)
    study._warn_if_all_failed()
    return study


def _to_targets(
    run: Run, parts: list[list[Progress]], scenarios: list[Scenario], targets: list[checks.Floats], most: int
) -> None:
    """Extend each scenario to what its errors so far call for. An event not yet seen may have any rate under 1/n."""
    counts = {position: min(most, max(_PILOT, math.ceil(1 / own.min()))) for position, own in enumerate(targets)}
    while counts:
        _extend(run, parts, counts)
        for position, count in list(counts.items()):
            ratios = _results(scenarios[position], parts[position]).measures()[1] / targets[position][:, None]
            excess = np.max(ratios, initial=0, where=np.isfinite(ratios))
            if excess <= 1 or count == most:
                del counts[position]
            else:
                counts[position] = min(most, math.ceil(count * min(_MARGIN * excess**2, _MOST_GROWTH)))


def _extend(run: Run, parts: list[list[Progress]], counts: dict[int, int]) -> None:
    jobs = [each for position in counts for each in parts[position]]
    kept = (counts[each.job.position] * each.job.bytes_kept for each in jobs)
    memory.require("keep=True", 2 * sum(kept) / run.shard[1])  # the chunks, and then all of them joined
    run.extend(jobs, [counts[each.job.position] for each in jobs])


def _results(scenario: Scenario, parts: list[Progress]) -> Results:
    return Results(scenario._cells, [each.part() for each in parts])


def _read_scenarios(scenarios: Any) -> list[Scenario]:
    several = isinstance(scenarios, Iterable) and not isinstance(scenarios, Scenario)
    listed = list(itertools.islice(scenarios, MOST_SCENARIOS + 1)) if several else [scenarios]
    checks.count("the number of scenarios", len(listed), most=MOST_SCENARIOS)
    for position, scenario in enumerate(listed):
        if not isinstance(scenario, Scenario):
            raise ValueError(f"scenario {position} must be one such as PowerScenario(...), not {scenario!r}")
        if not scenario._runs:
            raise ValueError(WITHOUT_CODE)
        require_own_defaults(scenario)
        require_distinct_columns(scenario)
    return listed


def _require_free_columns(scenario: Scenario, keep: bool, counts_failures: bool) -> None:
    """Refuse a measure that has the name of a column which these options add."""
    added = ["replicate", scenario._picks_heading] if keep else []
    if counts_failures:
        added += ["failures", "failed"] if keep else ["failures"]
    for name in scenario.measures:
        if name in added:
            raise ValueError(f"keep or on_error would give the study two columns named {name!r}; rename the measure")


def _read_targets(target: float | Mapping[str, float], scenario: Scenario) -> checks.Floats:
    """A target for each measure."""
    named = target if isinstance(target, Mapping) and target else dict.fromkeys(scenario._proportions, target)
    if not named:
        raise ValueError("one target_mcse is for proportions, and no measure is one; give a target for each by name")
    targets = np.full(len(scenario.measures), np.inf)
    for measure, value in named.items():
        if checks.non_negative("target_mcse", value) < MOST_REPLICATES**-0.5:
            raise ValueError(f"target_mcse must be over 1e-6, not {value!r}")
        targets[scenario.measures.index(checks.one_of("measure", measure, scenario.measures))] = value
    return targets


def _read_shard(shard: Any, rng: seeds.Seed, target_mcse: Any) -> tuple[int, int]:
    if shard is None:
        return 0, 1
    if np.shape(shard) != (2,):
        raise ValueError(f"shard must be a pair (i, n), not {shard!r}")
    index, shards = checks.count("shard[0]", shard[0], least=0), checks.count("shard[1]", shard[1])
    if index >= shards:
        raise ValueError(f"shards are numbered from 0 to {shards - 1}, so there is no shard {index}")
    if rng is None or target_mcse is not None:
        raise ValueError("shards cannot agree on a seed or on when to stop: give rng and replicates, not target_mcse")
    return index, shards
