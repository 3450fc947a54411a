"""Gives each scenario of a call its folder in a store, once the stored results are shown to be its own."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from llvmlite import binding

from fastmcp._core import checks
from fastmcp.models.mlp import MLP
from fastmcp.simulation.engine import version_1
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import changed, differences, digest
from fastmcp.simulation.engine.recheck import first_traces, recheck
from fastmcp.simulation.engine.references import References
from fastmcp.simulation.engine.sources import same_source
from fastmcp.simulation.engine.store import Folder, Store

_MOST_NAMED = 5


class _Verdict(NamedTuple):
    changes: list[str]  # none if the folder is the job's
    other_arguments: bool = False
    outdated: bool = False  # the job is the same, but an earlier release measured it wrongly
    may_be_state: bool = False  # only values differ, and no replicate that was run again does

    @property
    def distance(self) -> tuple[bool, int]:
        return self.other_arguments, len(self.changes)


class Admission:
    """Every stored scenario must be among the jobs."""

    def __init__(self, store: Store, jobs: list[Job]) -> None:
        self._store, self._jobs = store, jobs
        # All are read before any code runs, which may count its calls or fill a cache.
        self._references = [_references_of(job) for job in jobs]
        self.folders: dict[int, Folder] = {}
        self._alike: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            self._alike[digest(job.description)].append(job)
        stored = store.folders()
        self._taken = {folder.path.name for folder in stored}
        for folder in stored:
            self._assign(folder)
        for job in jobs:
            if job.position not in self.folders:
                self._create(job)

    def jobs(self) -> list[Job]:
        """With the sizes that their folders were begun with, by which chunks are found."""
        admitted = []
        for job in self._jobs:
            record = self.folders[job.position].record
            least = record.get("least_chunk", record["block_size"])
            admitted.append(replace(job, block_size=record["block_size"], least_chunk=least))
        return admitted

    def forget_state(self) -> None:
        """After a run. A value that the run itself changed is no setting."""
        for job in self._jobs:
            folder, state = self.folders[job.position], self._state(job)
            if state & folder.record.get("values", {}).keys():
                values = {path: value for path, value in folder.record["values"].items() if path not in state}
                self._update(folder, {"values": values})

    def _state(self, job: Job) -> set[str]:
        if not job.has_outside_code:
            return set()
        before, now = self._references[job.position].settings, _references_of(job).settings
        return {path for path, value in before.items() if now.get(path, value) != value}

    def _assign(self, folder: Folder) -> None:
        nearest: tuple[Job, _Verdict] | None = None
        for job in self._candidates(folder):
            verdict = self._judge(folder, job)
            if not verdict.changes:
                return self._accept(folder, job)
            if verdict.outdated:
                return self._replace(folder, job, verdict)
            if nearest is None or verdict.distance < nearest[1].distance:
                nearest = job, verdict
        if folder.chunks():  # an empty one is left by a function that failed at once
            raise self._refusal(folder, nearest)

    def _candidates(self, folder: Folder) -> Iterator[Job]:
        """The jobs that have no folder yet, the likeliest first."""
        alike = self._alike.get(digest(folder.record["scenario"]), [])
        likely = sorted(
            alike, key=lambda job: len([*self._other_sources(folder, job), *self._other_values(folder, job)])
        )
        positions = {job.position for job in alike}
        others = (job for job in self._jobs if job.position not in positions)
        return (job for job in itertools.chain(likely, others) if job.position not in self.folders)

    def _other_sources(self, folder: Folder, job: Job) -> list[str]:
        stored, given = folder.record.get("sources", {}), self._references[job.position].sources
        return [path for path in stored if path in given and not same_source(stored[path], given[path])]

    def _other_values(self, folder: Folder, job: Job) -> dict[str, str]:
        """By path, a sentence on each that differs."""
        references = self._references[job.position]
        stored, given = folder.record.get("values"), references.settings
        left_to_library = references.defaults.intersection(folder.record.get("defaults", []))
        if stored is None:
            stored = version_1.stored_values(folder.record["scenario"], references.values)
        paths = (path for path in stored if path in given and stored[path] != given[path])
        return {path: changed(path, stored[path], given[path]) for path in paths if path not in left_to_library}

    def _judge(self, folder: Folder, job: Job) -> _Verdict:
        record, references = folder.record, self._references[job.position]
        if changes := list(differences(record["scenario"], job.description)):
            return _Verdict(changes, other_arguments=True)
        if changes := [f"{path} has other code" for path in self._other_sources(folder, job)]:
            return _Verdict(changes)
        # A network takes another path to its loss on another processor, so its results prove nothing there.
        moved = MLP in references.kinds and record.get("processor") != binding.get_host_cpu_name()
        data_only = moved and ("traces" in record or not job.has_outside_code)
        as_stored = replace(job, block_size=record["block_size"])
        load = partial(folder.load, quietly=True)
        finding = recheck(as_stored, record.get("traces"), folder.chunks(), load, data_only)
        state = self._state(job)
        changes = [sentence for path, sentence in self._other_values(folder, job).items() if path not in state]
        if finding.change and finding.repeatable:
            outdated = not job.has_outside_code or (finding.same_decisions and "traces" not in record)
            return _Verdict([*changes, finding.change], outdated=outdated)
        if changes and not finding.whole:
            return _Verdict(changes, may_be_state=True)
        if not finding.repeatable:
            checks.warn(
                f"scenario {job.position} gives other results each time, so a change in what it depends on may go "
                f"unseen in {folder.path}. Let its functions draw from their rng, or seed theirs from the data"
            )
        return _Verdict([])

    def _accept(self, folder: Folder, job: Job) -> None:
        """Chunks are about to be added under today's values, so those are the ones to keep."""
        self.folders[job.position] = folder
        if "traces" not in folder.record:
            self._update(folder, self._evidence(job))
        elif others := self._other_values(folder, job):
            given = self._references[job.position].settings
            self._update(folder, {"values": folder.record["values"] | {path: given[path] for path in others}})

    def _update(self, folder: Folder, entries: dict[str, Any]) -> None:
        folder.record |= entries
        with contextlib.suppress(OSError):  # a store that is only read need not be writable
            self._store.write_record(folder.path.name, folder.record, exclusive=False)

    def _evidence(self, job: Job) -> dict[str, Any]:
        """What a later call is checked against."""
        references = self._references[job.position]
        return {
            "scenario": job.description,
            "sources": references.sources,
            "values": references.settings if job.has_outside_code else {},
            "defaults": sorted(references.defaults),
            "traces": first_traces(job) if job.has_outside_code else [],
            "processor": binding.get_host_cpu_name(),
        }

    def _replace(self, folder: Folder, job: Job, verdict: _Verdict) -> None:
        checks.warn(
            f"this release corrects the results of scenario {job.position} ({verdict.changes[-1]}), so it is run "
            f"again. The earlier ones stay in {folder.path}"
        )
        self._create(job, replaces=folder.path.name)

    def _create(self, job: Job, replaces: str | None = None) -> None:
        """The name is the same in every process, so that shards meet. Jobs that look alike count up."""
        record: dict[str, Any] = {"block_size": job.block_size, "least_chunk": job.least_chunk, "replaces": replaces}
        record |= self._evidence(job)
        stem = digest([job.description, replaces])
        for number in itertools.count():
            name = f"{stem}-{number}" if number else stem
            if name in self._taken:
                continue
            try:
                folder = self._store.write_record(name, record, exclusive=True)
            except FileExistsError:  # another process was quicker
                folder = self._store.folder(name)
                if self._judge(folder, job).changes:
                    continue
            self.folders[job.position] = folder
            self._taken.add(name)
            return

    def _refusal(self, folder: Folder, nearest: tuple[Job, _Verdict] | None) -> ValueError:
        cure = f"Undo the change or add that scenario to the call; to drop its results, delete {folder.path}"
        if nearest is None:
            return ValueError(f"store {self._store.root} holds a different scenario, in {folder.path.name}. {cure}")
        job, verdict = nearest
        if verdict.may_be_state:
            cure += ". If such a value has no effect on the results, remove its entry from scenario.json there"
        return ValueError(
            f"store {self._store.root} holds a different scenario, in {folder.path.name}. Against scenario "
            f"{job.position}, the nearest: {'; '.join(verdict.changes[-_MOST_NAMED:])}. {cure}"
        )


def _references_of(job: Job) -> References:
    return References(job.scenario._code())
