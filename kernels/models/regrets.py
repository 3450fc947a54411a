"""The robust rule's passes over every score. `selection/robust.py` defines the damped scale."""

import numpy as np

from ..jit import inline, kernel, reduction
from ..signatures import Array, Floats3, Ints1, OutFloats2, OutFloats3
from ..simd.elementary import log
from ..simd.lanes import WIDTH, view

_LARGEST = np.finfo(np.float64).max


@inline
def _next_largest(by_split: Array) -> float:
    """The second largest value. Of one or two splits none can be told for wild, so there it is the largest."""
    largest = second = -np.inf
    for value in by_split:
        second = max(second, min(largest, value))
        largest = max(largest, value)
    return second if len(by_split) > 2 else largest


@inline
def _size_and_spread(lowest: Array) -> tuple[float, float]:
    """The mean magnitude and the standard deviation, with the largest value lowered to the next."""
    cap = _next_largest(lowest)
    count = len(lowest)
    mean = size = 0.0
    for value in lowest:
        mean += min(value, cap) / count
        size += abs(min(value, cap)) / count
    unit = max(size, 1e-300)  # so that no square overflows
    squares = 0.0
    for value in lowest:
        squares += ((min(value, cap) - mean) / unit) ** 2
    return size, unit * np.sqrt(squares / count)


@kernel
def damp(scores: Floats3, higher_is_better: bool, rounding: float, out: OutFloats3) -> None:
    """Each score's regret on the damped scale. Both arrays are (tables, models, splits).

    A regret under `rounding` times the scores' size is none.
    """
    tables, models, splits = scores.shape
    half = -0.5 if higher_is_better else 0.5  # halves cannot overflow a difference
    lowest, smallest = np.empty(splits), np.empty(splits)
    padded = np.zeros((models * splits // WIDTH + 1, WIDTH))
    in_lanes = view(padded, WIDTH)
    regrets = padded.ravel()[: models * splits].reshape(models, splits)
    for table in range(tables):
        lowest[:], smallest[:] = _LARGEST, _LARGEST
        for model in range(models):
            for split in range(splits):
                lowest[split] = min(lowest[split], half * scores[table, model, split])
        size, spread = _size_and_spread(lowest)
        for model in range(models):
            for split in range(splits):
                regret = half * scores[table, model, split] - lowest[split]
                counts = regret > rounding * max(abs(lowest[split]), size)
                regrets[model, split] = regret if counts else 0.0
                smallest[split] = min(smallest[split], regret if counts else _LARGEST)
        unit = max(spread, smallest.min())
        for i in range(len(padded)):
            units = min(in_lanes[i] / unit, _LARGEST)
            in_lanes[i] = min(units, 1.0) + log(max(units, 1.0))
        for model in range(models):
            cap = _next_largest(regrets[model]) + 1
            for split in range(splits):
                out[table, model, split] = min(regrets[model, split], cap)


@reduction
def _gap_and_error(own: Array, best: Array) -> tuple[float, float]:
    count = len(own)
    total = squares = 0.0
    for i in range(count):
        total += own[i] - best[i]
    gap = total / count
    for i in range(count):
        squares += (own[i] - best[i] - gap) ** 2
    return gap, np.sqrt(squares / (count * (count - 1)))


@kernel
def paired_gaps(replicates: Floats3, best: Ints1, gaps: OutFloats2, errors: OutFloats2) -> None:
    """Each model's mean difference from its table's best, and the standard error of that."""
    for table in range(len(replicates)):
        for model in range(replicates.shape[1]):
            own, rival = replicates[table, model], replicates[table, best[table]]
            gaps[table, model], errors[table, model] = _gap_and_error(own, rival)
