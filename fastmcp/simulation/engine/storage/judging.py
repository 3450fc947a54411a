"""Whether the results in a folder are those that a job would give."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from llvmlite import binding

from fastmcp._core import checks
from fastmcp.models.network_trainer import ARITHMETIC, Trainer
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import changed
from fastmcp.simulation.engine.references import References
from fastmcp.simulation.engine.scenario import NAMED_ARGUMENTS
from fastmcp.simulation.engine.sources import same_source
from fastmcp.simulation.engine.storage import version_1
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.storage.recheck import Finding, first_traces, recheck

_LISTS_OF_NAMES = {f"{argument}.keys()" for argument in NAMED_ARGUMENTS}  # a folder may hold more than a call


class Verdict(NamedTuple):
    changes: list[str]  # none if the folder is the job's
    outdated: bool = False  # the job is the same, but an earlier release measured it wrongly
    may_be_state: bool = False  # only values differ, and no replicate that was run again does


class Judge:
    """Compares a job with folders that have its plain arguments. Make it before any of the job's code runs."""

    def __init__(self, job: Job, whole: "Judge | None" = None) -> None:
        """For a part of a scenario, the values that were read of the `whole` hold, as they were read earlier."""
        self.job = job
        self._references = References(job.scenario._code())
        earlier = whole.settings if whole else {}
        settings = self._references.settings
        self.settings: dict[str, Any] = {
            path: earlier.get(path, value) for path, value in settings.items() if path not in _LISTS_OF_NAMES
        }

    def state(self) -> set[str]:
        """The values that running the job has changed, such as a counter. They are no settings."""
        if not self.job.has_outside_code:
            return set()
        now = References(self.job.scenario._code()).settings
        return {path for path, value in self.settings.items() if now.get(path, value) != value}

    def other_sources(self, folder: Folder) -> list[str]:
        """The paths of the functions whose source differs from the stored one."""
        stored, given = folder.record.get("sources", {}), self._references.sources
        return [path for path in stored if path in given and not same_source(stored[path], given[path])]

    def other_values(self, folder: Folder) -> dict[str, str]:
        """A sentence on each value that differs from the stored one, by its path."""
        stored, given = folder.record.get("values"), self.settings
        left_to_library = self._references.defaults.intersection(folder.record.get("defaults", []))
        if stored is None:
            stored = version_1.stored_values(folder.record["scenario"], self._references.values)
        paths = (path for path in stored if path in given and stored[path] != given[path])
        return {path: changed(path, stored[path], given[path]) for path in paths if path not in left_to_library}

    def _run_again(self, folder: Folder) -> Finding:
        job, record = self.job, folder.record
        as_stored = replace(job.with_sizes_of(record), keep=False, counts_failures=True)
        load = partial(folder.load, if_damaged="")
        compare = partial(recheck, as_stored, record.get("traces"), folder.chunks(), load)
        trainings = Trainer.calls
        finding = compare(data_only=False)
        rounds_alike = record.get("processor") == binding.get_host_cpu_name() and record.get("networks") == ARITHMETIC
        if not finding.change or rounds_alike or Trainer.calls == trainings:
            return finding
        # With other rounding a network takes another path to its loss, so its results prove nothing.
        if job.has_outside_code and "traces" not in record:
            checks.warn(
                f"scenario {job.position} trains networks, whose stored results cannot be compared with this "
                f"release's, so a change in its functions may go unseen in {folder.path}"
            )
        return compare(data_only=True)

    def verdict(self, folder: Folder) -> Verdict:
        job, record = self.job, folder.record
        if changes := [f"{path} has other code" for path in self.other_sources(folder)]:
            return Verdict(changes)
        finding = self._run_again(folder)
        state = self.state()
        changes = [sentence for path, sentence in self.other_values(folder).items() if path not in state]
        if finding.change and finding.repeatable:
            outdated = not job.has_outside_code or (finding.same_decisions and "traces" not in record)
            return Verdict([*changes, finding.change], outdated=outdated)
        if changes and not finding.whole:
            return Verdict(changes, may_be_state=True)
        if not finding.repeatable:
            checks.warn(
                f"scenario {job.position} gives other results each time, so a change in what it depends on may go "
                f"unseen in {folder.path}. Let its functions draw from their rng, or seed theirs from the data"
            )
        return Verdict([])

    def evidence(self) -> dict[str, Any]:
        """What a later call is checked against."""
        job = self.job
        return {
            "scenario": job.description,
            "sources": self._references.sources,
            "values": self.settings if job.has_outside_code else {},
            "defaults": sorted(self._references.defaults),
            "traces": first_traces(job) if job.has_outside_code else [],
            "processor": binding.get_host_cpu_name(),
        }
