"""Keeps long kernels, and work on other threads, within reach of Ctrl-C."""

import contextvars
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ALL_COMPLETED, Future, wait
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.1
_LONG_CALL = 0.05  # rough seconds: long beside starting a thread, and leaves room for an estimate that is far too low
_GRACE_SECONDS = 0.5  # for stopped work to end
_NEVER_SET = np.zeros(1, bool)
# For each call that this thread works for, the event that is set if its caller is interrupted.
INTERRUPTS = contextvars.ContextVar[tuple[threading.Event, ...]]("interrupts", default=())


class _Stopped(BaseException):
    """Unwinds a thread whose caller was interrupted. Like KeyboardInterrupt, it passes `except Exception`."""


def check_stop() -> None:
    """Raise if the caller was interrupted. Call it between long steps: Ctrl-C reaches only the main thread."""
    for interrupted in INTERRUPTS.get():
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
