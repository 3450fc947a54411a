"""The data sets of consecutive replicates, and a user's function that generates them."""

import bisect
import itertools
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, seeds
from fastmcp._core.interrupts import check_stop
from fastmcp._core.marks import is_batched
from fastmcp._core.seeds import BatchPurpose, Purpose
from fastmcp.data.pairing import paired
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import MalformedResult, ReplicateError, blaming, error_of
from fastmcp.simulation.engine.generators import default_rngs

T = TypeVar("T")

_TRIALS = range(0, 32, 4)  # replicates from several batches


class Replicate(NamedTuple):
    """With `rng=rng` and the scenario's options, `select_model`, `evaluate` or `screen` repeats what the study did."""

    X: Any
    y: Any
    rng: int


class Drawn(NamedTuple):
    """X and y are arrays that lead with the replicates, or else lists that hold one replicate's data of any kind."""

    replicates: range
    X: Any
    y: Any

    @property
    def in_arrays(self) -> bool:
        return isinstance(self.X, np.ndarray)

    def take(self, some: range) -> "Drawn":
        """The data of the replicates that are also in `some`."""
        own = range(max(some.start, self.replicates.start), min(some.stop, self.replicates.stop))
        at = batches.positions(own, self.replicates)
        return Drawn(own, self.X[at], self.y[at])

    def singly(self) -> Iterator["Drawn"]:
        return (self.take(range(replicate, replicate + 1)) for replicate in self.replicates)


def parts_of(drawn: list[Drawn], replicates: range) -> list[Drawn]:
    """The data of these replicates, cut from a list of consecutive parts."""
    first = bisect.bisect_right(drawn, replicates.start, key=lambda part: part.replicates.stop)
    last = bisect.bisect_left(drawn, replicates.stop, key=lambda part: part.replicates.start)
    return [part.take(replicates) for part in drawn[first:last]]


def first_drawn(replay: Callable[[int, int], T]) -> T:
    """A data set to try a scenario on. A function that fails now and then is for the study to raise or to count."""
    causes = []
    for replicate in _TRIALS:
        try:
            return replay(0, replicate)
        except ReplicateError as error:
            causes.append(error.__cause__ or error)
    raise causes[0]


def keys_of(key: int, replicates: range) -> seeds.Keys:
    """The `rng` of each replicate."""
    keys: seeds.Keys = seeds.child(key, np.arange(replicates.start, replicates.stop, dtype=np.uint64))
    return keys


@dataclass(frozen=True)
class Generated:
    """Data sets from a function of (rng, n), or a batched one of (rng, count, n). Test sets have their own streams."""

    function: Callable[..., tuple[Any, Any]]
    n: int
    values_a_row: int  # as far as is known beforehand. It sets the size of a batch, and so what is drawn.
    for_tests: bool = False
    side_by_side: bool = False  # whether batches' X is stored row by row across the replicates, as screening reads it

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"generator must be a function of (rng, n), not {self.function!r}")

    def conditions(self) -> dict[str, Any]:
        return {"generator": getattr(self.function, "__name__", "generator"), "n": self.n}

    def largest_batch(self) -> int | None:
        if not is_batched(self.function):
            return None
        return batches.largest_batch(self.function, self.n * self.values_a_row)

    def replay(self, key: int, replicate: int) -> tuple[Any, Any]:
        (drawn,) = self.draw(key, range(replicate, replicate + 1))
        return drawn.X[0], drawn.y[0]

    def draw(self, key: int, replicates: range) -> list[Drawn]:
        if largest := self.largest_batch():
            return [self._in_batches(key, replicates, largest)]
        keys = keys_of(key, replicates)
        rngs = default_rngs(seeds.child(keys, 0, Purpose.DATA) if self.for_tests else seeds.child(keys, Purpose.DATA))
        pairs = []
        for replicate, rng in zip(replicates, rngs, strict=True):
            check_stop()
            try:  # `blaming` would cost a microsecond
                X, y = _as_pair(self.function(rng, self.n))
                in_arrays = type(X) is np.ndarray and type(y) is np.ndarray
                pairs.append((X.copy(), y.copy()) if in_arrays else paired(X=X, y=y))  # it may fill one array anew
            except Exception as error:
                raise error_of(replicate, error) from error
        return list(_in_runs(replicates.start, pairs))

    def _in_batches(self, key: int, replicates: range, largest: int) -> Drawn:
        """Each batch is drawn whole, so that a replay finds the same, and is copied before the next is drawn."""
        X = np.empty(0)
        y: list[Any] = []
        for some in batches.in_batches(replicates, largest):
            part = self._batch(key, batches.batch_of(some.start, largest)).take(some)
            if not y:
                X = self._empty_like(part.X, len(replicates))
            if (part.X.shape[1:], part.X.dtype) != (X.shape[1:], X.dtype):
                raise error_of(some.start, MalformedResult("a batched generator must give X one width and type always"))
            X[batches.positions(some, replicates)] = part.X
            y.append(part.y.copy())
        return Drawn(replicates, X, np.concatenate(y))

    def _empty_like(self, X: NDArray[Any], count: int) -> NDArray[Any]:
        n, *inputs = X.shape[1:]
        if self.side_by_side:
            return np.empty((n, count, *inputs), X.dtype).swapaxes(0, 1)
        return np.empty((count, n, *inputs), X.dtype)

    def _batch(self, key: int, batch: range) -> Drawn:
        rng = batches.batch_rng(key, batch, BatchPurpose.MEASURE if self.for_tests else BatchPurpose.DATA)
        with blaming(batch.start):
            X, y = (np.asarray(checks.masks_as_nan(each)) for each in _as_pair(self.function(rng, len(batch), self.n)))
            shape = len(batch), self.n
            if X.shape[:2] != shape or X.ndim > 3 or y.shape not in (shape, shape[1:]):
                raise MalformedResult(
                    f"a batched generator of (rng, count, n) must return X shaped (count, n) or (count, n, inputs) and "
                    f"y shaped (count, n) or (n,), here with {shape}, but gave {X.shape} and {y.shape}"
                )
        return Drawn(batch, X, np.broadcast_to(y, shape))


def _as_pair(result: Any) -> tuple[Any, Any]:
    try:
        X, y = result
    except (TypeError, ValueError):
        raise MalformedResult(f"the generator must return X and y, not {reprlib.repr(result)}") from None
    return X, y


def _form(pair: Any) -> Any:
    """A key that is equal for data sets that can be stacked, and None for those that cannot be."""
    X, y = pair
    if type(X) is np.ndarray and type(y) is np.ndarray and X.ndim and X.shape[:1] == y.shape:
        return X.shape, X.dtype, y.dtype
    return None


def _in_runs(start: int, pairs: list[Any]) -> Iterator[Drawn]:
    """Stacks each run of data sets that have one form."""
    for form, run in itertools.groupby(pairs, _form):
        X, y = zip(*run, strict=True)
        replicates = range(start, start + len(y))
        if form:
            yield Drawn(replicates, np.array(X), np.array(y))
        else:
            yield from Drawn(replicates, X, y).singly()
        start = replicates.stop
