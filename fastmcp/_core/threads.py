"""Runs serial, GIL-free kernels side by side, and within reach of Ctrl-C."""

import contextlib
import contextvars
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ALL_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Rough seconds of work in one piece: enough to pay for a hand-over, and short enough for Ctrl-C.
_SHORTEST_PIECE, _LONGEST_PIECE = 5e-4, 0.1
_POLL_SECONDS = 0.1
_LONG_CALL = 0.05  # rough seconds: long beside starting a thread, and leaves room for an estimate that is far too low
_GRACE_SECONDS = 0.5  # for stopped work to end
_NEVER_SET = np.zeros(1, bool)
# For each call that this thread works for, the event that is set if its caller is interrupted.
_INTERRUPTS = contextvars.ContextVar[tuple[threading.Event, ...]]("interrupts", default=())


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


class _Stopped(BaseException):
    """Unwinds a thread whose caller was interrupted. Like KeyboardInterrupt, it passes `except Exception`."""


def check_stop() -> None:
    """Raise if the caller was interrupted. Call it between long steps: Ctrl-C reaches only the main thread."""
    for interrupted in _INTERRUPTS.get():
        if interrupted.is_set():
            raise _Stopped


def wait_for(futures: Iterable[Future[T]], return_when: str = ALL_COMPLETED) -> set[Future[T]]:
    """Wait as `concurrent.futures.wait` does, and return those that are done.

    It polls, since on Windows a wait without a timeout is deaf to Ctrl-C.
    """
    futures = list(futures)
    while True:
        done, pending = wait(futures, _POLL_SECONDS, return_when)
        if not pending or (done and return_when != ALL_COMPLETED):
            return done
        check_stop()


def stoppable(seconds: float, kernel: Callable[..., R], *args: Any) -> R:
    """`kernel(*args, stop)`, which may take about `seconds`. Ctrl-C sets `stop[0]`; see kernels/stopping.py.

    Python sees Ctrl-C only between its own instructions, so a long call gets a thread while this one waits.
    """
    check_stop()
    if seconds < _LONG_CALL:
        return kernel(*args, _NEVER_SET)
    stop = np.zeros(1, bool)
    outcome = Future[R]()

    def run() -> None:
        try:
            outcome.set_result(kernel(*args, stop))
        except BaseException as error:
            outcome.set_exception(error)

    # The context holds np.errstate. The thread is no daemon, since OpenBLAS hangs if the process exits under it.
    worker = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=False)
    try:
        worker.start()
        wait_for([outcome])
    finally:
        stop[0] = True
        if worker.is_alive():
            worker.join(_GRACE_SECONDS)
    return outcome.result()


def abandonable(seconds: float, work: Callable[..., R], *args: Any) -> R:
    """`work(*args)`, one step that releases the GIL but cannot stop, as in LAPACK. Ctrl-C leaves it to end alone."""
    return stoppable(seconds, lambda _: work(*args))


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
    interrupts = *_INTERRUPTS.get(), interrupted
    failures: dict[int, Exception] = {}

    def take_turns() -> None:
        _INTERRUPTS.set(interrupts)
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


def slices(items: int, length: int) -> list[slice]:
    return [slice(start, min(start + length, items)) for start in range(0, items, length)]


def cut_into_pieces(
    items: int, seconds_each: float, n_jobs: int | None, multiple: int = 1, jobs: int = 1, most: float = math.inf
) -> list[slice]:
    """Consecutive slices of range(items), each a multiple of `multiple` long but for the last.

    `jobs` is how many such ranges share the threads, and `most` about the longest that a slice may be. The last slices
    are short, so that the threads end together.
    """
    threads = thread_count(n_jobs)
    shortest = _SHORTEST_PIECE * (10 if threads == 1 else 1)  # alone, pieces only keep temporary arrays small
    pieces = []
    start = 0
    while start < items:
        # One round of the threads takes half of what is left, but from 1/64 to 1/8 of the whole.
        in_a_round = max(min(items / 8, (items - start) / 2), items / 64)
        wanted = items / 16 if threads == 1 else in_a_round / threads
        seconds = min(max(jobs * wanted * seconds_each, shortest), _LONGEST_PIECE)
        length = multiple * (1 + int(min(seconds / max(seconds_each, 1e-12), most) / multiple))
        pieces.append(slice(start, min(start + length, items)))
        start += length
    return pieces


def run_pieces(
    work: Callable[[slice], R],
    items: int,
    seconds_each: float,
    n_jobs: int | None,
    multiple: int = 1,
    most: float = math.inf,
) -> list[R]:
    """Call `work` on slices that cover range(items). Small jobs stay on the calling thread."""
    if items * seconds_each < _SHORTEST_PIECE:
        check_stop()
        return [work(slice(0, items))]
    return map_on_threads(work, cut_into_pieces(items, seconds_each, n_jobs, multiple, most=most), n_jobs)
