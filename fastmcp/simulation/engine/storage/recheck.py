"""Runs stored replicates again, to see whether a scenario still does what it did."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmcp.simulation.engine.attempts import ReplicateError, blaming
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import digest
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.engine.values import weighted_sums

Trace = dict[str, list[Any]]  # of one replicate: its "data", and each kind of output

_TRACED, _TRACE_SECONDS = 4, 0.2  # a store keeps the traces of the first few replicates
_SECONDS = 0.7  # in which the stored replicates of a scenario with outside code are run again
_FIRST_VALUES = 8
_TOLERANCE = 1e-6  # far above what another processor or a library's upgrade does to the same computation
_RETRIES = 2


class Finding(NamedTuple):
    change: str = ""  # what came out otherwise, if anything did
    whole: bool = False  # whether every stored replicate was run
    repeatable: bool = True  # if not, two runs in a row differ, so the change proves nothing
    same_decisions: bool = False  # the change is in the measures alone


def first_traces(job: Job) -> list[Trace]:
    """Summaries of the data and the outputs of the first few replicates, for a later `recheck`."""
    traces: list[Trace] = []
    deadline = time.perf_counter() + _TRACE_SECONDS
    while len(traces) < _TRACED and time.perf_counter() < deadline:
        try:
            traces.append(_trace(job, len(traces)))
        except ReplicateError:  # the study raises it, if it gets so far
            break
    return traces


def recheck(
    job: Job,
    traces: list[Trace] | None,
    chunks: Sequence[range],
    load: Callable[[range], Tally | None],
    data_only: bool,
) -> Finding:
    """Compare the traces, which version 1 lacks, and then the chunks from the shortest up while time lasts."""
    deadline = time.perf_counter() + _SECONDS
    try:
        finding = _recheck_traces(job, traces or [], data_only)
        if finding.change or data_only:
            return finding
        # Without traces one chunk must do, and the few replicates at the end of a study would show too little.
        ordered = sorted(chunks, key=lambda chunk: (traces is None and len(chunk) < job.block_size, len(chunk)))
        return _recheck_chunks(job, ordered, load, deadline, at_least_one=traces is None)
    except ReplicateError as error:
        return Finding(f"stored replicates now fail: {error}")


def _recheck_traces(job: Job, traces: list[Trace], data_only: bool) -> Finding:
    for replicate, stored in enumerate(traces):
        again = _trace(job, replicate)
        names = ["data"] if data_only else [name for name in again if name in stored]
        for name in names:
            if not _agree(stored[name], again[name]):
                repeatable = all(_agree(again[name], _trace(job, replicate).get(name, [])) for _ in range(_RETRIES))
                return Finding(f"replicate {replicate} has other {name}", repeatable=repeatable)
    return Finding()


def _recheck_chunks(
    job: Job, chunks: Sequence[range], load: Callable[[range], Tally | None], deadline: float, at_least_one: bool
) -> Finding:
    for chunk in chunks if job.has_outside_code else chunks[:1]:
        if (stored := load(chunk)) is None:
            continue
        if time.perf_counter() > deadline and not at_least_one:
            return Finding()
        # Sums can be compared only for a whole chunk, but samples one by one.
        again = _run_until(job, chunk, math.inf if at_least_one and not len(stored.samples) else deadline)
        done = chunk[: again.replicates]
        agrees = _same_tallies(stored, again) if done == chunk else _close(stored.samples[: len(done)], again.samples)
        if not agrees:
            repeatable = all(_same_tallies(again, job.run(done)) for _ in range(_RETRIES))
            same_decisions = bool(stored.counts.size) and _same_tallies(stored, again, ("counts", "samples"))
            change = f"replicates {done[0]} to {done[-1]} have other results"
            return Finding(change, repeatable=repeatable, same_decisions=same_decisions)
        if done != chunk:
            return Finding()
        at_least_one = False
    return Finding(whole=job.has_outside_code)


def _run_until(job: Job, chunk: range, deadline: float) -> Tally:
    """As much of the chunk as there is time for, in steps that double."""
    start = time.perf_counter()
    tally = job.run(chunk[:1] if job.has_outside_code and not job.in_batches else next(job.blocks(chunk)))
    while tally.replicates < len(chunk) and 2 * time.perf_counter() - start < deadline:
        tally = tally.then(job.run(chunk[tally.replicates : 2 * tally.replicates]))
    return tally


def _same_tallies(one: Tally, other: Tally, fields: Sequence[str] = ("sums", "products", "counts", "samples")) -> bool:
    return all(_close(getattr(one, name), getattr(other, name)) for name in (*fields, "failed"))


def _close(one: Any, other: Any) -> bool:
    return np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=_TOLERANCE, atol=0, equal_nan=True)


def _trace(job: Job, replicate: int) -> Trace:
    with blaming(replicate):
        return {name: _summary(value) for name, value in job.scenario._trace(job.key, replicate).items()}


def _summary(value: Any) -> list[Any]:
    """A few numbers and digests that follow all of the value."""
    value = list(value.values()) if isinstance(value, dict) else value
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return [entry for item in value for entry in _summary(item)]
    array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
    if array.dtype.kind not in "biuf":
        scalars = [item for item in array.ravel().tolist() if np.isscalar(item)]
        numbers = [item for item in scalars if isinstance(item, int | float)]
        return [digest([item for item in scalars if isinstance(item, str)]), *(_summary(numbers) if numbers else [])]
    if not array.size:
        return []
    entries = [array.size, *array.ravel()[:_FIRST_VALUES].astype(np.float64).tolist(), *weighted_sums(array)]
    return [entry if np.isfinite(entry) else str(entry) for entry in entries]


def _agree(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(
        a == b if isinstance(a, str) or isinstance(b, str) else math.isclose(a, b, rel_tol=_TOLERANCE)
        for a, b in zip(one, other, strict=True)
    )
