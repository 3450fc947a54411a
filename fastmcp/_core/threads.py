"""Runs serial, GIL-free kernels side by side."""

import contextlib
import contextvars
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from fastmcp._core.interrupts import INTERRUPTS, check_stop, wait_for

T = TypeVar("T")
R = TypeVar("R")


class cached_property(functools.cached_property[T]):  # noqa: TID251
    """A cached property without a lock. Python 3.11's shares one among all instances, so threads would queue."""

    lock = property(lambda _: contextlib.nullcontext(), lambda *_: None)


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as joblib counts: -1 is all usable cores, and -2 all but one.

    None is the number in joblib's `parallel_config`, and without one all usable cores.
    """
    if n_jobs is None:
        n_jobs = _configured_jobs()
    whole = type(n_jobs) is int or isinstance(n_jobs, np.integer) or (isinstance(n_jobs, float) and n_jobs % 1 == 0)
    if not whole or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return max(_usable_cores(affinity, os.environ.get("LOKY_MAX_CPU_COUNT")) + 1 + int(n_jobs), 1)


def _configured_jobs() -> int:
    """The `n_jobs` of joblib's `parallel_config`, or -1."""
    parallel: Any = sys.modules.get("joblib.parallel")
    if not hasattr(parallel, "get_active_backend"):  # nothing is configured before it is wholly imported
        return -1
    # Asking takes microseconds, so first look whether this thread ever configured anything.
    if hasattr(parallel, "_backend") and not vars(parallel._backend):
        return -1
    _, n_jobs = parallel.get_active_backend()
    return -1 if n_jobs is None else int(n_jobs)


@functools.cache
def _usable_cores(*_settings: object) -> int:
    """The cores within a container's quota. Joblib reads files for that, so the answer is cached by the settings."""
    import joblib

    return int(joblib.cpu_count())


def for_each_on_threads(
    work: Callable[[T], object], pieces: Iterable[T], threads: int, caller_works: bool = True
) -> None:
    """Call `work` on each piece. A thread takes the next piece when it is free.

    An exception stops all threads, and that of the earliest piece is raised. With `caller_works` the calling thread
    takes pieces too, which saves starting one. Without it, the caller never misses Ctrl-C, which Python drops if it
    arrives inside a finaliser or a callback from C.
    """
    if threads == 1:
        for piece in pieces:
            check_stop()
            work(piece)
        return
    waiting = enumerate(pieces)
    turn = threading.Lock()
    stopped, interrupted = threading.Event(), threading.Event()
    interrupts = *INTERRUPTS.get(), interrupted
    failures: dict[int, Exception] = {}

    def take_turns() -> None:
        INTERRUPTS.set(interrupts)
        try:
            while not stopped.is_set():
                check_stop()
                with turn:
                    taken = next(waiting, None)
                if taken is None:
                    return
                number, piece = taken
                try:
                    work(piece)
                except Exception as error:
                    failures[number] = error
                    return
        finally:
            stopped.set()

    # A pool for each call: one that outlived it would hang in a forked child.
    with ThreadPoolExecutor(threads) as pool:
        try:
            others = [pool.submit(take_turns) for _ in range(threads - 1 if caller_works else threads)]
            if caller_works:
                contextvars.Context().run(take_turns)  # like the others, without the caller's np.errstate
            wait_for(others)
        finally:
            interrupted.set()  # it matters only if the others are still at work
    for other in others:
        other.result()
    if failures:
        raise failures[min(failures)]


def map_on_threads(work: Callable[[T], R], pieces: Sequence[T], n_jobs: int | None) -> list[R]:
    """`[work(piece) for piece in pieces]`, on threads."""
    threads = max(1, min(thread_count(n_jobs), len(pieces)))
    results: list[Any] = [None] * len(pieces)

    def keep(number: int) -> None:
        results[number] = work(pieces[number])

    for_each_on_threads(keep, range(len(pieces)), threads)
    return results
