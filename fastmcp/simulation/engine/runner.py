"""Runs a study."""

import itertools
import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.options import require_own_defaults
from fastmcp._core.progress import progress_bar
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.conditions import require_distinct_columns
from fastmcp.simulation.engine.executors import Runner, runner
from fastmcp.simulation.engine.resuming import Admission
from fastmcp.simulation.engine.scenario import MOST_SCENARIOS, Scenario
from fastmcp.simulation.engine.store import Folder, Store
from fastmcp.simulation.engine.study import Study
from fastmcp.simulation.engine.tally import PairwiseSum, Tally

MOST_REPLICATES = 10**12 - 1
_PILOT = 100  # replicates before a standard error is believed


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
) -> Study:
    """Run one scenario or many. The same seed gives the same bits however the work is divided.

    Parameters
    ----------
    replicates
        For each scenario. With `target_mcse`, the most to run.
    target_mcse
        Run until no proportion has a larger Monte Carlo standard error, or give a target for each named measure.
    executor
        A Dask `Client` or any `concurrent.futures` executor, in place of `n_jobs` threads.
    store
        A folder for finished chunks. The same call resumes from it, and more replicates or scenarios extend it.
    shard
        (i, n): run only the i-th of n shards, from 0. Once all are in one store, the call without it joins them.
    chunk_size
        Roughly the replicates that a worker takes at once, and that one stored file holds. By default up to a few
        seconds' worth.
    progress
        Whether to show a bar. By default it shows on a terminal or in a notebook.

    >>> import fastmcp as fm
    >>> study = fm.simulate(fm.PowerScenario(means=[0, 0, 0], n=10), target_mcse=0.001, rng=0)
    >>> print(f"{study.to_frame().fwer[0]:.2f}")
    0.05
    """
    listed = _read_scenarios(scenarios)
    if replicates is None and target_mcse is None:
        raise ValueError("give replicates, target_mcse or both")
    most = MOST_REPLICATES if replicates is None else checks.count("replicates", replicates, most=MOST_REPLICATES)
    targets = None if target_mcse is None else [_read_targets(target_mcse, scenario) for scenario in listed]
    shard = _read_shard(shard, rng, target_mcse)
    chunk_size = None if chunk_size is None else checks.count("chunk_size", chunk_size)
    if executor is None:
        n_jobs = memory.threads_that_fit("one replicate", max(each._bytes_each() for each in listed), n_jobs)
    run_all = runner(executor, n_jobs)
    kept = None if store is None else Store(store, rng)
    seed = kept.seed if kept else seeds.key_of(rng)
    jobs = [Job.of(position, scenario, seed) for position, scenario in enumerate(listed)]
    admission = Admission(kept, jobs) if kept else None
    jobs = admission.jobs() if admission else jobs
    run = _Run(run_all, admission.folders if admission else {}, shard, chunk_size, progress, remember=bool(targets))
    try:
        tallies = run.tallies(jobs, [most] * len(jobs)) if targets is None else _to_targets(run, jobs, targets, most)
    finally:
        if admission:
            admission.forget_state()
    return Study(tuple(listed), seed, tuple(tallies))


@dataclass
class _Run:
    run_all: Runner[tuple[Job, range], Tally]
    folders: dict[int, Folder]  # by position; none without a store
    shard: tuple[int, int]
    chunk_size: int | None
    progress: bool | None
    remember: bool  # chunks, for a later and longer pass
    _remembered: dict[tuple[int, range], Tally] = field(default_factory=dict)

    def _chunks(self, job: Job, replicates: int) -> Iterator[range]:
        index, shards = self.shard
        chunks = enumerate(job.chunks(replicates, self.chunk_size), job.position)
        return (chunk for number, chunk in chunks if number % shards == index)

    def tallies(self, jobs: list[Job], counts: list[int]) -> list[Tally]:
        totals = {job.position: _InOrder(self._chunks(job, count)) for job, count in zip(jobs, counts, strict=True)}

        def record(job: Job, chunk: range, tally: Tally) -> None:
            with recording:
                totals[job.position].add(chunk, tally)
                bar.update(len(chunk))
                if self.remember:
                    self._remembered[job.position, chunk] = tally

        def finish(assigned: tuple[Job, range], tally: Tally) -> None:
            job, chunk = assigned
            if self.folders:
                self.folders[job.position].save(chunk, tally)
            record(job, chunk, tally)

        def missing() -> Iterator[tuple[Job, range]]:
            for job, count in zip(jobs, counts, strict=True):
                for chunk in self._chunks(job, count):
                    tally = self._remembered.get((job.position, chunk))
                    if tally is None and self.folders:
                        tally = self.folders[job.position].load(chunk)
                    if tally:
                        record(job, chunk, tally)
                    else:
                        yield job, chunk

        recording = threading.Lock()
        with progress_bar(math.ceil(sum(counts) / self.shard[1]), "replicates", self.progress) as bar:
            self.run_all(_run_chunk, missing(), finish)
        return [
            totals[job.position].sum.total() if totals[job.position].sum else _nothing(job.scenario) for job in jobs
        ]


def _run_chunk(assigned: tuple[Job, range]) -> Tally:
    job, chunk = assigned
    return job.run(chunk)


class _InOrder:
    """Sums chunks in their own order, whichever finishes first."""

    def __init__(self, chunks: Iterator[range]) -> None:
        self.sum, self._chunks, self._due = PairwiseSum(), chunks, next(chunks, None)
        self._early: dict[range | None, Tally] = {}

    def add(self, chunk: range, tally: Tally) -> None:
        self._early[chunk] = tally
        while self._due in self._early:
            self.sum.add(self._early.pop(self._due))
            self._due = next(self._chunks, None)


def _nothing(scenario: Scenario) -> Tally:
    """The tally of a scenario that has no chunk in this shard."""
    rows = len(scenario.rows)
    return Tally.of(np.empty((0, len(scenario.measures), rows)), np.zeros((rows, len(scenario.items))))


def _to_targets(run: _Run, jobs: list[Job], targets: list[checks.Floats], most: int) -> list[Tally]:
    """Extend each scenario to what its errors so far call for. An event not yet seen may have any rate under 1/n."""
    counts = {job.position: min(most, max(_PILOT, math.ceil(1 / targets[job.position].min()))) for job in jobs}
    tallies: dict[int, Tally] = {}
    while counts:
        tallies.update(zip(counts, run.tallies([jobs[i] for i in counts], list(counts.values())), strict=True))
        for position, count in list(counts.items()):
            ratios = tallies[position].measures()[1] / targets[position][:, None]
            excess = np.max(ratios, initial=0, where=np.isfinite(ratios))
            if excess <= 1 or count == most:
                del counts[position]
            else:
                counts[position] = min(most, math.ceil(count * min(1.02 * excess**2, 100)))
    return [tallies[job.position] for job in jobs]


def _read_scenarios(scenarios: Any) -> list[Scenario]:
    several = isinstance(scenarios, Iterable) and not isinstance(scenarios, Scenario)
    listed = list(itertools.islice(scenarios, MOST_SCENARIOS + 1)) if several else [scenarios]
    checks.count("the number of scenarios", len(listed), most=MOST_SCENARIOS)
    for position, scenario in enumerate(listed):
        if not isinstance(scenario, Scenario):
            raise ValueError(f"scenario {position} must be one such as PowerScenario(...), not {scenario!r}")
        require_own_defaults(scenario)
        require_distinct_columns(scenario)
    return listed


def _read_targets(target: float | Mapping[str, float], scenario: Scenario) -> checks.Floats:
    """A target for each measure."""
    proportions = (measure for measure in scenario.measures if measure != scenario.sampled_measure)
    named = target if isinstance(target, Mapping) and target else dict.fromkeys(proportions, target)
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
