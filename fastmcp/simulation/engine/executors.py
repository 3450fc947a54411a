"""Runs chunks on threads, or on an executor with only so many in flight."""

import contextlib
import itertools
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, TypeVar

from fastmcp._core import checks
from fastmcp._core.interrupts import wait_for
from fastmcp._core.threads import for_each_on_threads, thread_count

T = TypeVar("T")
R = TypeVar("R")

Dispatcher = Callable[[Callable[[T], R], Iterable[T], Callable[[T, R], None]], None]

_IN_FLIGHT = 4  # chunks for each thread
_POLL_SECONDS = 0.25


def dispatcher(executor: Any, n_jobs: int | None) -> Dispatcher[Any, Any]:
    """A function of (work, chunks, finish) that calls `finish` with each chunk and its result, on any thread."""
    threads = thread_count(n_jobs)
    if executor is None:
        return lambda work, chunks, finish: for_each_on_threads(
            lambda chunk: finish(chunk, work(chunk)), chunks, threads, caller_works=False
        )
    if not (hasattr(executor, "get_executor") or hasattr(executor, "submit")):
        raise ValueError(f"executor must be a Dask Client or a concurrent.futures executor, not {executor!r}")
    if n_jobs is not None:
        checks.warn("n_jobs does not limit an executor, whose own workers run the study")
    if hasattr(executor, "get_executor"):  # a Dask client, whose workers may come and go
        submit = executor.get_executor(pure=False).submit
        return partial(_submit, submit, lambda: max(threads, sum(executor.nthreads().values())))
    workers = max(threads, getattr(executor, "_max_workers", 1))
    return partial(_submit, lambda work, chunk: executor.submit(_Call(partial(work, chunk))), lambda: workers)


class _Call:
    """A call that reaches another process even if it holds a lambda, or a function from a notebook."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function

    def __call__(self) -> Any:
        return self.function()

    def __reduce__(self) -> tuple[Any, ...]:
        if hasattr(sys.modules["__main__"], "__file__"):  # by name, a function keeps the globals of its worker
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
                return pickle.loads, (pickle.dumps(self.function),)
        import cloudpickle

        try:
            return pickle.loads, (cloudpickle.dumps(self.function),)
        except (pickle.PicklingError, TypeError) as error:
            raise ValueError(
                f"a scenario cannot be sent to another process ({error}); define its functions at the top level of "
                "a module, or run on threads by leaving out executor="
            ) from None


def _submit(
    submit: Callable[[Callable[[T], R], T], Future[R]],
    count_threads: Callable[[], int],
    work: Callable[[T], R],
    chunks: Iterable[T],
    finish: Callable[[T, R], None],
) -> None:
    """Keep the workers supplied with chunks. If one raises, those that were running are still finished first."""
    waiting = iter(chunks)
    pending: dict[Future[R], T] = {}
    threads, counted_at = count_threads(), time.monotonic()
    try:
        while True:
            if time.monotonic() > counted_at + _POLL_SECONDS:
                threads, counted_at = count_threads(), time.monotonic()
            room = max(_IN_FLIGHT * threads - len(pending), 0)
            pending |= {submit(work, chunk): chunk for chunk in itertools.islice(waiting, room)}
            if not pending:
                return
            done = wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done
            if any(future.exception() for future in done):
                done = wait_for(future for future in pending if not future.cancel())
            ended = [future for future in pending if future in done]
            for future in sorted(ended, key=lambda future: bool(future.exception())):
                finish(pending.pop(future), future.result())
    finally:
        for future in pending:
            future.cancel()
