"""Hands out the chunks that a store lacks, and adds up all of them in their order."""

import itertools
import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fastmcp._core.progress import progress_bar
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.executors import Dispatcher
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.engine.totals import Part, Total

MOST_REPLICATES = 10**12 - 1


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
    """How a study's chunks are cut and where they run."""

    dispatch: Dispatcher[tuple[int, Job, range], Tally]
    shard: tuple[int, int] = (0, 1)
    chunk_size: int | None = None
    shows_progress: bool | None = None
    is_local: bool = True  # whether the jobs run in this process, where their pace is known

    def extend(self, jobs: Sequence[Progress], counts: Sequence[int]) -> None:
        """Bring each job to its count of replicates."""
        queues = [_InOrder(each) for each in jobs]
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
            for number, (each, count) in enumerate(zip(jobs, counts, strict=True)):
                for whole in self._chunks(each, count):
                    chunk = whole[: count - whole.start]
                    queues[number].expect(chunk, is_whole=chunk == whole)
                    if each.folder and (tally := each.folder.load(chunk, each.job.keep, each.job.can_use)):
                        record(number, chunk, tally)
                    else:
                        yield number, each.job, chunk

        remaining = sum(counts) - sum(each.total.end for each in jobs)
        with progress_bar(math.ceil(remaining / self.shard[1]), "replicates", self.shows_progress) as bar:
            self.dispatch(_run_chunk, missing(), finish)

    def _chunks(self, progress: Progress, replicates: int) -> Iterator[range]:
        """This shard's chunks that the job has yet to add. The last may reach past the replicates."""
        job = progress.job
        rest = range(progress.total.end, MOST_REPLICATES + 1)
        index, shards = self.shard
        must_be_fixed = progress.folder or self.chunk_size or not self.is_local or shards > 1
        if job.scenario._longest_block and not must_be_fixed:  # each block is a chunk, and follows the pace
            chunks = job.blocks(rest)
        else:
            chunks = job.chunks(rest.stop, self.chunk_size, rest.start)
        wanted = itertools.takewhile(lambda chunk: chunk.start < replicates, chunks)
        return (chunk for number, chunk in enumerate(wanted, job.position) if number % shards == index)


def _run_chunk(assigned: tuple[int, Job, range]) -> Tally:
    _, job, chunk = assigned
    return job.run(chunk)


class _InOrder:
    """Sums chunks in the order in which they were handed out, whichever finishes first."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._due: deque[tuple[range, bool]] = deque()
        self._early: dict[range, Tally] = {}
        progress.cut_short = None

    def expect(self, chunk: range, is_whole: bool) -> None:
        self._due.append((chunk, is_whole))

    def add(self, chunk: range, tally: Tally) -> None:
        self._early[chunk] = tally
        while self._due and self._due[0][0] in self._early:
            due, is_whole = self._due.popleft()
            if is_whole:
                self._progress.total.add(due, self._early.pop(due))
            else:
                self._progress.cut_short = due, self._early.pop(due)
