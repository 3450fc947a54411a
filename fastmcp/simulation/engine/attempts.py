"""Calls of users' code that may raise. Whether a failure ends the study or is counted, the engine decides."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from fastmcp._core.interrupts import check_stop
from fastmcp.simulation.engine.batches import positions

T = TypeVar("T")

_LONGEST_MESSAGE = 300


class ReplicateError(RuntimeError):
    """Something raised while a replicate ran."""


class MalformedResult(ValueError):
    """A function returned the wrong kind of thing. That is a fault of its code, so it is never counted as a failure."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position  # of the first replicate at fault, among those that the function was given


class Failure(NamedTuple):
    """An exception that one method or rule raised on one replicate."""

    replicate: int
    row: int
    error: str
    cause: Exception | None = None  # only until the engine has seen it: it holds frames, and may not pickle


def can_be_counted(error: Exception) -> bool:
    """Whether on_error="count" applies. A malformed result or a lack of memory says nothing about one replicate."""
    return not isinstance(error, MalformedResult | MemoryError)


def error_of(replicate: int, cause: BaseException) -> ReplicateError:
    error = ReplicateError(f"replicate {replicate} raised {described(cause)}")
    error.__cause__ = cause
    return error


def described(error: BaseException) -> str:
    return f"{'ValueError' if isinstance(error, MalformedResult) else type(error).__name__}: {error}"


@contextlib.contextmanager
def blaming(replicate: int) -> Iterator[None]:
    """Wrap the calls of a user's function in this, so that an exception names the replicate."""
    check_stop()
    try:
        yield
    except ReplicateError:
        raise
    except Exception as error:
        raise error_of(replicate, error) from error


class Attempts:
    """The failures among a block's replicates, for each row: a method or a rule. `Tally.of` leaves them out."""

    def __init__(self, replicates: range, rows: int) -> None:
        self.replicates = replicates
        self.failed = np.zeros((len(replicates), rows), bool)
        self.failures: list[Failure] = []

    def note(self, replicate: int, row: int, cause: Exception) -> None:
        if not can_be_counted(cause):
            raise error_of(replicate, cause) from cause
        if not self.failed[replicate - self.replicates.start, row]:
            self.failed[replicate - self.replicates.start, row] = True
            self.failures.append(Failure(replicate, row, described(cause)[:_LONGEST_MESSAGE], cause))

    def each(self, row: int, call: Callable[[int], T]) -> Iterator[tuple[int, T]]:
        """Yield each position in the block with `call(position)`. Where that raises, note a failure instead."""
        for position, replicate in enumerate(self.replicates):
            check_stop()
            try:
                result = call(position)
            except Exception as error:
                self.note(replicate, row, error)
            else:
                yield position, result

    def batches(self, row: int, call: Callable[[range], T], batches: Iterable[range]) -> Iterator[tuple[slice, T]]:
        """Yield each batch's positions in the block with `call(batch)`.

        A batch that raises is halved, to find the replicates at fault. If neither half is at fault, as when the
        function fails by chance, all of the batch counts as failed.
        """
        for batch in batches:
            check_stop()
            try:
                result = call(batch)
            except Exception as error:
                yield from self._search(row, call, batch, error)
            else:
                yield positions(batch, self.replicates), result

    def _search(self, row: int, call: Callable[[range], T], batch: range, error: Exception) -> list[tuple[slice, T]]:
        if len(batch) > 1 and can_be_counted(error):
            found = list(self.batches(row, call, [batch[: len(batch) // 2], batch[len(batch) // 2 :]]))
            if self.failed[positions(batch, self.replicates), row].any():
                return found
        for replicate in batch:
            self.note(replicate, row, error)
        return []
