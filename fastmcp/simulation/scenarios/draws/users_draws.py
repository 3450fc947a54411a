"""Calls of the functions that draw a study's data, a replicate or a batch at a time. Each gives (replicates, size)."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.distributions.classical import t_quantile
from fastmcp.simulation.engine.attempts import MalformedResult, ReplicateError, blaming, error_of
from fastmcp.simulation.engine.batches import drawn_in_batches
from fastmcp.simulation.engine.generators import replicate_rngs

_FEWEST_TRIALS, _TRIAL_VALUES, _TRIAL_SECONDS = 8, 10_000, 0.05
_MEAN_TOLERANCE, _VARIANCE_TOLERANCE = 0.05, 0.1
_LARGEST_SQUARE = 25  # larger ones are capped, which can only lower their mean
_HEAVY_KURTOSIS = 12  # beyond it, a sample often falls short of its variance


def one_by_one(
    name: str, draw: Callable[[np.random.Generator], Floats], key: int, replicates: range, size: int
) -> Floats:
    rows = np.empty((len(replicates), size))
    for position, rng in enumerate(replicate_rngs(key, replicates)):
        check_stop()
        try:  # `blaming` would cost a microsecond
            rows[position] = draw(rng)
        except Exception as error:
            _require_finite(name, rows[:position], replicates)  # the first fault is the one to report
            raise error_of(replicates[position], error) from error
    return _require_finite(name, rows, replicates)


def by_batches(
    name: str, draw: Callable[[np.random.Generator, int], Floats], key: int, replicates: range, largest: int
) -> Floats:
    """The result may be the function's own array, so it must not be written to."""
    with blaming(replicates.start):
        rows = drawn_in_batches(draw, key, replicates, largest)
    return _require_finite(name, rows, replicates)


def real_numbers(name: str, result: Any) -> Floats:
    try:
        return checks.floats(f"the {name}'s result", result)
    except ValueError as error:
        raise MalformedResult(str(error)) from None


def _require_finite(name: str, rows: Floats, replicates: range) -> Floats:
    if not checks.all_finite(rows):
        position = int(np.isfinite(rows).all(axis=1).argmin())
        with blaming(replicates[position]):
            checks.finite_floats(f"the {name}'s result", rows[position])
    return rows


def warn_unless_standard(heading: str, draw: Callable[[range], Floats], size: int, at_once: int) -> None:
    """Tries a sampler on tables of this size. Each counts as one observation, since its errors may be correlated."""
    tables: list[Floats] = []
    deadline = time.perf_counter() + _TRIAL_SECONDS
    while len(tables) < _FEWEST_TRIALS or (len(tables) * size < _TRIAL_VALUES and time.perf_counter() < deadline):
        try:
            tables += list(draw(range(len(tables), len(tables) + at_once))[:, :_TRIAL_VALUES].copy())
        except ReplicateError:  # the study raises it, with its replicate
            return
    errors = np.array(tables)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = errors**2
        is_shifted = _clearly_positive(errors - _MEAN_TOLERANCE) or _clearly_positive(-errors - _MEAN_TOLERANCE)
        too_wide = _clearly_positive(np.minimum(squares, _LARGEST_SQUARE) - (1 + _VARIANCE_TOLERANCE))
        has_light_tails = np.mean(squares**2) <= _HEAVY_KURTOSIS * np.mean(squares) ** 2
        too_narrow = has_light_tails and _clearly_positive(1 - _VARIANCE_TOLERANCE - squares)
        if is_shifted or too_wide or too_narrow:
            checks.warn(
                f"errors must have mean 0 and variance 1, but {heading} gives about {errors.mean():.2g} and "
                f"{errors.var():.2g}; standardise them, and set their scale with sd"
            )


def _clearly_positive(values: Floats) -> bool:
    """Whether the mean is positive, by a t test on the rows' means at a level that chance hardly ever reaches."""
    means = values.mean(axis=1)
    return bool(means.mean() > t_quantile(1e-5, len(means) - 1, sides=1) * means.std(ddof=1) / len(means) ** 0.5)
