"""Runs serial, GIL-free kernels side by side."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastmcp import _checks

T = TypeVar("T")
R = TypeVar("R")

# Rough seconds of work in one piece: enough to pay for a hand-over, and short enough for Ctrl-C.
_SHORTEST_PIECE, _LONGEST_PIECE = 5e-4, 0.1


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs`, where None and -1 stand for all the cores that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _checks.count("n_jobs", n_jobs)


def run_tasks(work: Callable[[T], R], tasks: Sequence[T], n_jobs: int | None) -> list[R]:
    """`[work(task) for task in tasks]`, on threads."""
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return [work(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    numbers, stopped = itertools.count(), threading.Event()

    def take_turns() -> None:
        # The caller works too. Waking it to collect each result would take time from the workers.
        try:
            while not stopped.is_set() and (number := next(numbers)) < len(tasks):
                results[number] = work(tasks[number])
        except BaseException:
            stopped.set()
            raise

    # A pool for each call: one that outlived it would hang in a forked child.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(take_turns) for _ in range(threads - 1)]
        take_turns()
    for other in others:
        other.result()
    return results


def pieces(items: int, seconds_each: float, n_jobs: int | None, multiple: int = 1, jobs: int = 1) -> list[slice]:
    """Consecutive slices of range(items), each a multiple of `multiple` long but for the last.

    `jobs` is how many such ranges share the threads.
    """
    share = jobs * items * seconds_each / (16 * thread_count(n_jobs))
    seconds = min(max(share, _SHORTEST_PIECE), _LONGEST_PIECE)
    length = multiple * (1 + int(seconds / max(seconds_each * multiple, 1e-12)))
    return [slice(start, min(start + length, items)) for start in range(0, items, length)]


def run_pieces(
    work: Callable[[slice], R], items: int, seconds_each: float, n_jobs: int | None, multiple: int = 1
) -> list[R]:
    """Call `work` on slices that cover range(items). Small jobs stay on the calling thread."""
    if items * seconds_each < _SHORTEST_PIECE:
        return [work(slice(0, items))]
    return run_tasks(work, pieces(items, seconds_each, n_jobs, multiple), n_jobs)
