"""Users' functions that take many replicates at once, and the batches that they get.

A NumPy generator cannot be dealt out among replicates, so a batch has one of its own. Which replicates form a batch
therefore follows from their numbers alone, and never from a clock, the threads or the chunks.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.marks import BATCH_SIZE, own_batch_size

_ANY_SIZE = 0
# These three are part of every seeded result of a batched function.
_FIRST_BATCH, _LARGEST_BATCH = 8, 4096
_VALUES_IN_A_BATCH = 2**18


def batched(function: Callable[..., Any] | None = None, /, *, size: int | None = None) -> Any:
    """Mark a study's method, sampler, generator, rule or measure as one that takes a batch of replicates.

    Parameters
    ----------
    function
        Written in NumPy, or compiled by Numba. docs/study-methods.md says what each kind receives and returns.
    size
        The most replicates in a batch, for a function that needs much memory. By default batches grow from 8
        replicates to some thousands. What a function draws from its generator depends on the size.

    Returns
    -------
    callable
        The marked function or, without `function`, a decorator that marks one.

    Examples
    --------
    >>> import fastmcp as fm
    >>> @fm.batched
    ... def laplace(rng, shape):
    ...     return rng.laplace(0, 0.5**0.5, shape)
    >>> print(f"{fm.simulate(fm.PowerScenario([0, 0, 0], 20, errors=laplace), 10**5, rng=0).to_frame().fwer[0]:.2f}")
    0.05
    """
    most = _ANY_SIZE if size is None else checks.count("size", size)
    if function is None:
        return functools.partial(batched, size=size)
    if not callable(function):
        raise ValueError(f"batched takes a function, not {function!r}")

    # A function, unlike an instance, reaches another process by its name or by its code, as the user's own would.
    @functools.wraps(function, updated=())
    def marked(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    if not hasattr(function, "__name__"):
        marked.__name__ = getattr(getattr(function, "func", None), "__name__", type(function).__name__)
    setattr(marked, BATCH_SIZE, most)
    return marked


def largest_batch(function: Any, values_each: int) -> int:
    """The most replicates that a function gets at once, if each holds `values_each` values. It is a power of 2."""
    most = min(own_batch_size(function) or _LARGEST_BATCH, _LARGEST_BATCH, _VALUES_IN_A_BATCH // values_each)
    return power_of_2_up_to(max(most, 1))


def power_of_2_up_to(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def batch_of(replicate: int, largest: int) -> range:
    """The batch that holds a replicate.

    Batches grow with the work already done, so that a slow function shows progress and loses little to a kill.
    """
    size = min(power_of_2_up_to(max(replicate // 2, _FIRST_BATCH)), largest)
    start = replicate - replicate % size
    return range(start, start + size)


def in_batches(replicates: range, largest: int) -> Iterator[range]:
    """The replicates, cut where a batch ends."""
    start = replicates.start
    while start < replicates.stop:
        stop = min(batch_of(start, largest).stop, replicates.stop)
        yield range(start, stop)
        start = stop


def batch_rng(key: int, batch: range, purpose: seeds.BatchPurpose) -> np.random.Generator:
    return np.random.default_rng(seeds.child(key, batch.start, purpose))


def drawn_in_batches(
    draw: Callable[[np.random.Generator, int], np.ndarray[Any, Any]],
    key: int,
    replicates: range,
    largest: int,
    purpose: seeds.BatchPurpose = seeds.BatchPurpose.DATA,
) -> np.ndarray[Any, Any]:
    """The rows of `draw(rng, count)` for these replicates. Each batch is drawn whole, so `replay` finds the same."""
    rows = []
    for some in in_batches(replicates, largest):
        batch = batch_of(some.start, largest)
        rows.append(draw(batch_rng(key, batch, purpose), len(batch))[positions(some, batch)])
    return rows[0] if len(rows) == 1 else np.concatenate(rows)


def positions(some: range, among: range) -> slice:
    """Where some consecutive replicates lie among others."""
    return slice(some.start - among.start, some.stop - among.start)
