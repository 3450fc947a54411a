"""Divides each scenario of a call into the parts that a store's folders hold, and the rest, which gets new folders."""

import contextlib
import itertools
import json
from collections import defaultdict
from typing import Any

from fastmcp._core import checks
from fastmcp.models.network_trainer import ARITHMETIC
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.description import digest
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.storage.judging import Judge, Verdict
from fastmcp.simulation.engine.storage.matching import FolderIndex
from fastmcp.simulation.engine.storage.outline import Outline
from fastmcp.simulation.engine.storage.store import Store
from fastmcp.simulation.engine.totals import Cells

_MOST_NAMED = 5  # changes in one message


class _Request:
    """One scenario of the call, and how much of it has a folder so far."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.missing = job.scenario._cells.each()
        self.found: list[tuple[Judge, Folder]] = []
        self.outdated: list[tuple[Judge, Folder]] = []
        self.refused: dict[Folder, Verdict] = {}
        self.whole = Judge(job)
        self._judges = {job.scenario._cells: self.whole}

    def judge(self, cells: Cells) -> Judge:
        if cells not in self._judges:
            self._judges[cells] = Judge(self.job.part(cells), self.whole)
        return self._judges[cells]

    def still_wanted(self, cells: Cells) -> Cells:
        """These cells, without the rows and measures that have all their folders."""
        wanted = cells.each() & self.missing
        return cells.among({row for row, _ in wanted}, {measure for _, measure in wanted})

    def rest(self) -> list[Cells]:
        """The cells that no folder holds, as parts. Rows that lack the same measures go together."""
        rows, measures = self.job.scenario._cells
        lacking = defaultdict(list)
        for row in rows:
            lacking[tuple(measure for measure in measures if (row, measure) in self.missing)].append(row)
        return [Cells(tuple(own), measures) for measures, own in lacking.items() if measures]


class Admission:
    """Gives each scenario of a call its folders in a store, or refuses one whose code has changed.

    A folder serves one scenario at most, so that scenarios which look alike keep their own.
    """

    def __init__(self, store: Store, jobs: list[Job]) -> None:
        self._store = store
        # All are read before any code runs, which may count its calls or fill a cache.
        self._requests = [_Request(job) for job in jobs]
        stored = store.folders()
        self._taken = {folder.path.name for folder in stored}
        self._unused = set(stored)
        self._assign(FolderIndex(stored))
        self._refuse_changes()
        # A call that covers the store sets the order of its scenarios. Any other adds its new ones at the end.
        is_whole_store = not any(folder.chunks() for folder in self._unused)
        first_free = 1 + max((folder.record.get("position", -1) for folder in stored), default=-1)
        for request in self._requests:
            own = [folder.record["position"] for _, folder in request.found if "position" in folder.record]
            position = request.job.position
            self._settle(request, position if is_whole_store else min(own, default=first_free + position))

    def parts(self) -> list[list[tuple[Job, Folder]]]:
        """For each scenario, the jobs that it is divided into, with their folders."""
        return [
            [(judge.job.with_sizes_of(folder.record), folder) for judge, folder in each.found]
            for each in self._requests
        ]

    def forget_state(self) -> None:
        """After a run, drop from the records the values that the run itself changed, since those are no settings."""
        for judge, folder in (each for request in self._requests for each in request.found):
            values, state = folder.record.get("values", {}), judge.state()
            if state & values.keys():
                self._update(folder, {"values": {path: value for path, value in values.items() if path not in state}})

    def _assign(self, index: FolderIndex) -> None:
        """Try the folders on the scenarios, starting with the likeliest matches of all."""
        candidates = []
        for request in self._requests:
            for folder, cells in index.sharing(request.job):
                judge = request.judge(cells)
                changes = len(judge.other_sources(folder)) + len(judge.other_values(folder))
                size = len(cells.each())
                unlike = len(request.missing) + len(folder.all_cells.each()) - 2 * size  # cells in only one
                candidates.append(((changes, unlike, -size), request, folder, cells))
        for _, request, folder, shared in sorted(candidates, key=lambda candidate: candidate[0]):
            cells = request.still_wanted(shared)
            if folder in self._unused and not cells.is_empty:
                self._try(request, folder, cells)

    def _try(self, request: _Request, folder: Folder, cells: Cells) -> None:
        judge = request.judge(cells)
        view = folder.restricted(cells) if request.job.scenario._named() else folder
        verdict = judge.verdict(view)
        if verdict.changes and not verdict.outdated:
            request.refused[folder] = verdict
            return
        if verdict.outdated:
            checks.warn(
                f"this release corrects the results of scenario {request.job.position} ({verdict.changes[-1]}), so it "
                f"is run again. The earlier ones stay in {folder.path}"
            )
            request.outdated.append((judge, view))
        else:
            request.found.append((judge, view))
        request.missing -= cells.each()
        self._unused.remove(folder)

    def _refuse_changes(self) -> None:
        """Raise if a folder was turned down and is still wanted. Other code under the same names is often a slip."""
        for request in self._requests:
            for folder, verdict in request.refused.items():
                in_parts = bool(request.job.scenario._named())
                wanted = request.missing & folder.all_cells.each() if in_parts else request.missing
                # A folder without chunks, as left by a function that failed at once, has nothing to protect.
                if wanted and folder in self._unused and folder.chunks():
                    raise self._refusal(folder, request.job, verdict)

    def _settle(self, request: _Request, position: int) -> None:
        """Write down what `Study.load` needs, and give the rest of the scenario its folders."""
        job = request.job
        placement = {"position": position, "counts_failures": job.counts_failures, "key": job.key}
        outline = {"outline": Outline.of(job.scenario).as_json()}
        for judge, folder in request.found:
            own = {} if folder.only else outline | {"cells": judge.job.scenario._cells}
            self._update(folder, placement | own | self._fresh_evidence(judge, folder))
        for judge, folder in request.outdated:
            request.found.append((judge, self._create(judge, placement | outline, folder.path.name)))
        for judge in map(request.judge, request.rest()):
            request.found.append((judge, self._create(judge, placement | outline, None)))

    def _fresh_evidence(self, judge: Judge, folder: Folder) -> dict[str, Any]:
        """Updates of a record's evidence. Chunks are about to be added under today's values, so those are kept."""
        if "traces" not in folder.record:
            return {} if folder.only else judge.evidence()
        return {"values": folder.record["values"] | {path: judge.settings[path] for path in judge.other_values(folder)}}

    def _update(self, folder: Folder, entries: dict[str, Any]) -> None:
        before = json.dumps(folder.record)
        folder.record.update(entries)
        if json.dumps(folder.record) != before:
            with contextlib.suppress(OSError):  # a store that is only read need not be writable
                self._store.write_record(folder.path.name, folder.record, exclusive=False)

    def _create(self, judge: Judge, placement: dict[str, Any], replaces: str | None) -> Folder:
        """A new folder. Its name is the same in every process, so that shards meet, and is numbered if it is taken."""
        job = judge.job
        record = job.sizes | judge.evidence() | placement | {"cells": job.scenario._cells, "replaces": replaces}
        record["networks"] = ARITHMETIC  # no part of the evidence, which older chunks may be given afterwards
        stem = digest([job.description, replaces])
        for name in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(1))):
            if name in self._taken:
                continue
            try:
                folder = self._store.write_record(name, record, exclusive=True)
                break
            except FileExistsError:  # another process was quicker
                folder = self._store.folder(name)
                if folder.record.get("key") == job.key and not judge.verdict(folder).changes:
                    break
        self._taken.add(name)
        return folder

    def _refusal(self, folder: Folder, job: Job, verdict: Verdict) -> ValueError:
        cure = (
            "Undo the change. To keep both, give the new function another name or add the earlier scenario to the "
            f"call; to drop its results, delete {folder.path}"
        )
        if verdict.may_be_state:
            cure += ". If such a value has no effect on the results, remove its entry from scenario.json there"
        return ValueError(
            f"store {self._store.root} holds a different scenario, in {folder.path.name}. Against scenario "
            f"{job.position}, which looks like it: {'; '.join(verdict.changes[-_MOST_NAMED:])}. {cure}"
        )
