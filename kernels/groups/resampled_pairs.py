"""Max-t on statistics that read a pair's two groups alone. See exceedances.py for the later arguments."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Flags1, Flags2, Floats1, Floats2, Floats3, Ints1, Keys1, OutInts2, Rows2
from ..simd.lanes import WIDTH, full, view, where
from ..simd.tiles import new_lanes
from ..stopping import stopped
from .exceedances import count, is_settled
from .rank_sums import of_pair, walk_table
from .resamples import arrange, draw_signs, shuffle, streams_from, work_space


@inline
def _signed_sums(scores: Array, signs: Array, out: Array) -> None:
    """Each row of `scores` times the signs. Two rows go at a time, so that a sum need not wait for its last step."""
    for at in range(0, len(out), 2):
        other = min(at + 1, len(out) - 1)
        total, other_total = full(signs, 0.0), full(signs, 0.0)
        for block in range(np.uint64(len(signs))):
            total += signs[block] * scores[at, block]
            other_total += signs[block] * scores[other, block]
        out[at], out[other] = total, other_total


@kernel
def flip_signs(
    scores: Floats3,
    arrangements: int,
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
    """The statistic is the sum of a row of `scores`, (tables, hypotheses, blocks). A block's signs change together."""
    signs, statistics = new_lanes(scores.shape[2]), new_lanes(scores.shape[1])
    for table in range(len(scores)):
        for resample in range(start, end, WIDTH):
            if stopped(stop) or is_settled(counts[table], end - resample, most):
                break
            draw_signs(keys[table], resample, arrangements, signs)
            _signed_sums(scores[table], signs, statistics)
            count(statistics, end - resample, thresholds[table], two_sided, step_down, counts[table])


@inline
def _label(places: Array, own: int, ends: Array, ties: Array, labels: Array) -> None:
    """The labels that `rank_sums.py` reads, for the resample in lane `own`."""
    begin = 0
    for group in range(len(ends)):
        for at in range(np.uint64(begin * WIDTH + own), np.uint64(ends[group] * WIDTH), np.uint64(WIDTH)):
            place = np.uint64(np.int64(places[at]))
            labels[place] = 2 * group + ties[place]
        begin = ends[group]


@kernel
def permute_rank_sums(
    places: Floats2,
    ties: Flags2,
    ends: Ints1,
    sizes: Floats1,
    arrangements: int,
    first: Rows2,
    second: Rows2,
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
    """All groups are permuted, and each pair is ranked anew. The statistic is z |z|, corrected for ties.

    `places` has each value's place in the order of its table, and `ties` whether a place's value equals the one before.
    """
    k = len(ends)
    observations = places.shape[1]
    hypotheses = counts.shape[1]
    picks, drawn, _ = work_space(observations)
    labels = np.empty(observations, np.int64)
    state = np.zeros((3, k), np.int64)
    own_group = np.empty((observations, 2))
    flat_sums = np.empty(3 * -(-k // WIDTH) * k * WIDTH)
    sums = flat_sums.reshape(3, -1, k, WIDTH)
    above, tied, starts = sums[0], sums[1], sums[2].view(np.uint64)
    room, statistics = new_lanes(k), new_lanes(hypotheses)
    leads, cubes = np.empty((hypotheses, WIDTH)), np.empty((hypotheses, WIDTH))
    for table in range(len(places)):
        has_ties = int(ties[table].any())
        cubes[:] = 0.0
        for resample in range(start, end, WIDTH):
            if stopped(stop) or is_settled(counts[table], end - resample, most):
                break
            if arrangements:
                arrange(places[table], ends, 1, resample, arrangements, room, drawn)
            else:
                shuffle(places[table], 1, streams_from(keys[table], resample), picks, drawn)
            for own in range(WIDTH):
                _label(drawn, own, ends, ties[table], labels)
                for at in range(np.uint64(2 * above.size if has_ties else above.size)):  # `starts` is never read
                    flat_sums[at] = 0.0
                walk_table(labels, has_ties, (above, tied, starts), state, own_group, stop)
                for h in range(hypotheses):
                    i, j = np.uint64(first[table, h]), np.uint64(second[table, h])
                    leads[h, own] = of_pair(above, i, j) - of_pair(above, j, i)
                    if has_ties:
                        cubes[h, own] = 3 * (of_pair(tied, i, j) + of_pair(tied, j, i))
            for h in range(hypotheses):
                m, n, lead = sizes[first[table, h]], sizes[second[table, h]], view(leads, WIDTH)[h]
                spread = (m + n + 1) - view(cubes, WIDTH)[h] / ((m + n) * (m + n - 1))
                statistics[h] = where(lead != 0, 3 * lead * abs(lead) / (m * n * spread), 0.0)
            count(statistics, end - resample, thresholds[table], two_sided, step_down, counts[table])
