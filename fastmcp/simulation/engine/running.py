"""Hands out the chunks that a store lacks, and adds up all of them in their order."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fastmcp._core.progress import progress_bar
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.executors import Runner
from fastmcp.simulation.engine.folder import Folder
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.engine.totals import Part, Total


class Progress:
    """How far one job has come. A later and longer pass goes on from there."""

    def __init__(self, job: Job, folder: Folder | None = None) -> None:
        self.job, self.folder = job, folder
        self.total = Total(job.scenario._cells, job.scenario._most_items)
        self.cut_short: tuple[range, Tally] | None = None  # the last chunk, which a longer pass runs whole

    def part(self) -> Part:
        total = self.total.copy()
        if self.cut_short:
            total.add(*self.cut_short)
        return total.part(self.job.keep)


@dataclass(frozen=True)
class Run:
    run_all: Runner[tuple[int, Job, range], Tally]
    shard: tuple[int, int] = (0, 1)
    chunk_size: int | None = None
    shows_progress: bool | None = None

    def extend(self, jobs: Sequence[Progress], counts: Sequence[int]) -> None:
        """Bring each job to its count of replicates."""
        queues = [
            _InOrder(each, self._chunks(each, count), self.chunk_size) for each, count in zip(jobs, counts, strict=True)
        ]
        to_do = [self._chunks(each, count) for each, count in zip(jobs, counts, strict=True)]
        recording = threading.Lock()

        def record(number: int, chunk: range, tally: Tally) -> None:
            with recording:
                queues[number].add(chunk, tally)
                bar.update(len(chunk))

        def finish(assigned: tuple[int, Job, range], tally: Tally) -> None:
            number, _, chunk = assigned
            if folder := jobs[number].folder:
                folder.save(chunk, tally)
            record(number, chunk, tally)

        def missing() -> Iterator[tuple[int, Job, range]]:
            for number, each in enumerate(jobs):
                for chunk in to_do[number]:
                    if each.folder and (tally := each.folder.load(chunk, each.job.keep, each.job.can_use)):
                        record(number, chunk, tally)
                    else:
                        yield number, each.job, chunk

        remaining = sum(counts) - sum(each.total.end for each in jobs)
        with progress_bar(math.ceil(remaining / self.shard[1]), "replicates", self.shows_progress) as bar:
            self.run_all(_run_chunk, missing(), finish)

    def _chunks(self, progress: Progress, replicates: int) -> Iterator[range]:
        index, shards = self.shard
        chunks = enumerate(progress.job.chunks(replicates, self.chunk_size, progress.total.end), progress.job.position)
        return (chunk for number, chunk in chunks if number % shards == index)


def _run_chunk(assigned: tuple[int, Job, range]) -> Tally:
    _, job, chunk = assigned
    return job.run(chunk)


class _InOrder:
    """Sums chunks in their own order, whichever finishes first."""

    def __init__(self, progress: Progress, chunks: Iterator[range], chunk_size: int | None) -> None:
        self._progress, self._chunks, self._chunk_size = progress, chunks, chunk_size
        self._due = next(chunks, None)
        self._early: dict[range, Tally] = {}
        progress.cut_short = None

    def add(self, chunk: range, tally: Tally) -> None:
        self._early[chunk] = tally
        while (due := self._due) is not None and due in self._early:
            if len(due) < self._progress.job.chunk_length(due.start, self._chunk_size):
                self._progress.cut_short = due, self._early.pop(due)
            else:
                self._progress.total.add(due, self._early.pop(due))
            self._due = next(self._chunks, None)
