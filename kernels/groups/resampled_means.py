"""Max-t on differences of means: Welch's and Yuen's t by the bootstrap, and the pooled t by permutation.

`first`, `second` and `rounding` are (tables, hypotheses). A difference within its `rounding` is 0, so a resample
without variance has t = 0 if its means agree, and an infinite t if not. See exceedances.py for the later arguments.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Floats1, Floats2, Ints1, Keys1, Lanes, OutFloats2, OutInts2, Rows2
from ..simd.lanes import WIDTH, full, where
from ..simd.tiles import new_lanes, store
from ..stopping import stopped
from .exceedances import count, is_settled
from .resamples import arrange, count_draws, draw_with_replacement, shuffle, streams_from, work_space


@inline
def _sums(sample: Array) -> tuple[Lanes, Lanes]:
    """The sum of the distances from the first value, and that of their squares. Equal values give exactly 0."""
    anchor = sample[0]
    zero = full(sample, 0.0)
    total = squares = other_total = other_squares = zero
    for at in range(np.uint64(len(sample) % 2), np.uint64(len(sample)), np.uint64(2)):
        one, other = sample[at] - anchor, sample[at + np.uint64(1)] - anchor
        total += one
        squares += one * one
        other_total += other
        other_squares += other * other
    return total + other_total, squares + other_squares


@inline
def _winsorized_sums(ordered: Array, draws: Array, cut: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The lowest value that trimming keeps, and from it the sum of those kept and the `_sums` of the Winsorized ones.

    `draws` has how often each of the `ordered` values was drawn, which spares a sort. It is set to 0 again.
    """
    zero = full(draws, 0.0)
    first = float(cut)
    last = float(len(ordered) - cut)
    below = low = high = total = squares = zero
    for at in range(np.uint64(len(ordered))):
        low, high = where(below <= first, ordered[at], low), where(below < last, ordered[at], high)
        through, distance = below + draws[at], ordered[at] - low
        kept = max(min(through, last) - max(below, first), 0.0) * distance
        total += kept
        squares += kept * distance
        below, draws[at] = through, zero
    return low, total, total + cut * (high - low), squares + cut * (high - low) * (high - low)


@inline
def _studentise(means: Array, variances: Array, first: Array, second: Array, rounding: Array, out: Array) -> None:
    """Each hypothesis's t |t|, from the groups' means and the variances of those."""
    for at in range(len(out)):
        difference = means[first[at]] - means[second[at]]
        square = difference * abs(difference) / (variances[first[at]] + variances[second[at]])
        out[at] = where(abs(difference) > rounding[at], square, 0.0)


@kernel
def bootstrap(
    centred: Floats2,
    ends: Ints1,
    trimmed: Ints1,
    first: Rows2,
    second: Rows2,
    rounding: Floats2,
    keys: Keys1,
    start: int,
    end: int,
    thresholds: Floats2,
    two_sided: bool,
    step_down: bool,
    most: int,
    counts: OutInts2,
    maxima: OutFloats2,
    stop: Flags1,
) -> None:
    """Count the exceedances of a bootstrap that draws from each group alone.

    Unless `trimmed` is empty, each group's values are in order, and it loses that many from each end.
    """
    k = len(ends)
    per_value, per_kept, per_kept_and_df = np.empty((3, k))
    longest = 0
    for group in range(k):
        size = ends[group] - (ends[group - 1] if group else 0)
        kept = size - 2 * trimmed[group] if len(trimmed) else size
        longest = max(longest, size)
        per_value[group], per_kept[group], per_kept_and_df[group] = 1 / size, 1 / kept, 1 / (kept * (kept - 1))
    picks, drawn, sample = work_space(longest)
    drawn[:] = 0.0
    means, variances, statistics = new_lanes(k), new_lanes(k), new_lanes(counts.shape[1])
    for table in range(len(centred)):
        for resample in range(start, end, WIDTH):
            if stopped(stop) or is_settled(counts[table], end - resample, most):
                break
            stream = streams_from(keys[table], resample)
            begin = 0
            for group in range(k):
                values = centred[table, begin : ends[group]]
                if len(trimmed):
                    stream = count_draws(len(values), stream, picks, drawn)
                    anchor, kept_total, total, squares = _winsorized_sums(values, sample, trimmed[group])
                else:
                    stream = draw_with_replacement(values, stream, picks, drawn)
                    total, squares = _sums(sample[: len(values)])
                    anchor = sample[0]
                    kept_total = total
                means[group] = anchor + kept_total * per_kept[group]
                variances[group] = (squares - total * total * per_value[group]) * per_kept_and_df[group]
                begin = ends[group]
            _studentise(means, variances, first[table], second[table], rounding[table], statistics)
            largest = count(statistics, end - resample, thresholds[table], two_sided, step_down, counts[table])
            if len(maxima):
                store(maxima[table], resample, largest)


@kernel
def permute(
    values: Floats2,
    ends: Ints1,
    blocks: int,
    arrangements: int,
    known_variances: Floats1,
    first: Rows2,
    second: Rows2,
    rounding: Floats2,
    keys: Keys1,
    start: int,
    end: int,
    thresholds: Floats2,
    two_sided: bool,
    step_down: bool,
    most: int,
    counts: OutInts2,
    stop: Flags1,
) -> None:
    """Count the exceedances of permutations within each of the `blocks`, which are centred if there are several.

    `arrangements` is 0 to draw at random. Unless each table's variance is known, as for Dunn's test, it is pooled anew
    in each resample.
    """
    k, observations = len(ends), values.shape[1]
    df = observations - k - (blocks - 1)
    weights = np.empty(k)
    for group in range(k):
        weights[group] = 1 / (ends[group] - (ends[group - 1] if group else 0))
    picks, drawn, sample = work_space(observations)
    room, means, variances, statistics = new_lanes(k), new_lanes(k), new_lanes(k), new_lanes(counts.shape[1])
    for table in range(len(values)):
        for resample in range(start, end, WIDTH):
            if stopped(stop) or is_settled(counts[table], end - resample, most):
                break
            if arrangements:
                arrange(values[table], ends, blocks, resample, arrangements, room, drawn)
            else:
                shuffle(values[table], blocks, streams_from(keys[table], resample), picks, drawn)
            within = full(sample, 0.0)
            begin = 0
            for group in range(k):
                total, squares = _sums(sample[begin : ends[group]])
                means[group] = sample[begin] + total * weights[group]
                within += squares - total * total * weights[group]
                begin = ends[group]
            pooled = full(sample, known_variances[table]) if len(known_variances) else within / df
            for group in range(k):
                variances[group] = pooled * weights[group]
            _studentise(means, variances, first[table], second[table], rounding[table], statistics)
            count(statistics, end - resample, thresholds[table], two_sided, step_down, counts[table])
