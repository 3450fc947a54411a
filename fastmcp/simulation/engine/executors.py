"""Runs chunks on threads, or on an executor with only so many in flight."""

import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future
from functools import partial
from typing import Any, TypeVar

from fastmcp._core.threads import for_each_on_threads, thread_count, wait_for

T = TypeVar("T")
R = TypeVar("R")


Runner = Callable[[Callable[[T], R], Iterable[T], Callable[[T, R], None]], None]


def runner(executor: Any, n_jobs: int | None) -> Runner[Any, Any]:
    """A function of (work, chunks, finish) that calls `finish` with each chunk and its result, on any thread."""
    threads = thread_count(n_jobs)
    if executor is None:
        return lambda work, chunks, finish: for_each_on_threads(
            lambda chunk: finish(chunk, work(chunk)), chunks, threads, caller_works=False
        )
    if hasattr(executor, "get_executor"):  # a Dask client
        return partial(_submit, executor.get_executor(pure=False), 4 * max(threads, sum(executor.nthreads().values())))
    if hasattr(executor, "submit"):
        return partial(_submit, executor, 4 * max(threads, getattr(executor, "_max_workers", 1)))
    raise ValueError(f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r}")


def _submit(
    executor: Any, in_flight: int, work: Callable[[T], R], chunks: Iterable[T], finish: Callable[[T, R], None]
) -> None:
    """If a chunk raises, those that have ended are still finished before its exception comes out."""
    waiting, pending = iter(chunks), dict[Future[R], T]()
    try:
        while True:
            pending |= {
                executor.submit(work, chunk): chunk for chunk in itertools.islice(waiting, in_flight - len(pending))
            }
            if not pending:
                return
            done = wait_for(pending, FIRST_COMPLETED)
            if any(future.exception() for future in done):
                done = wait_for(future for future in pending if not future.cancel())
            for future in sorted((each for each in pending if each in done), key=lambda each: bool(each.exception())):
                finish(pending.pop(future), future.result())
    finally:
        for future in pending:
            future.cancel()
