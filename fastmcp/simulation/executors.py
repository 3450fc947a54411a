"""Runs chunks on this thread, on a pool, or on a cluster, with only so many in flight."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from fastmcp._threads import thread_count

T = TypeVar("T")
R = TypeVar("R")


@contextlib.contextmanager
def workers(executor: Any, n_jobs: int | None) -> Iterator[tuple[Any, int]]:
    """A concurrent.futures executor, or None for this thread, and how many tasks keep it busy."""
    threads = thread_count(n_jobs)
    if hasattr(executor, "get_executor"):  # a Dask client
        yield executor.get_executor(pure=False), 4 * max(threads, sum(executor.nthreads().values()))
    elif hasattr(executor, "submit"):
        yield executor, 4 * max(threads, getattr(executor, "_max_workers", 1))
    elif executor is not None:
        raise ValueError(f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r}")
    elif threads == 1:
        yield None, 1
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield pool, 2 * threads


def as_finished(
    work: Callable[[T], R], tasks: Iterable[T], executor: Any, in_flight: int
) -> Generator[tuple[T, R], None, None]:
    """Each task with its result. If one raises, those that have finished still come out before its exception."""
    if executor is None:
        yield from ((task, work(task)) for task in tasks)
        return
    waiting, pending = iter(tasks), dict[Future[R], T]()
    try:
        while True:
            pending |= {
                executor.submit(work, task): task for task in itertools.islice(waiting, in_flight - len(pending))
            }
            if not pending:
                return
            done = wait(pending, return_when=FIRST_COMPLETED).done
            if any(future.exception() for future in done):
                done = wait([future for future in pending if not future.cancel()]).done
            for future in sorted((each for each in pending if each in done), key=lambda each: bool(each.exception())):
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()
