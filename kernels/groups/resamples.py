"""Resamples of one table, with a lane for each. Resample r takes its chance from the stream of child(key, r).

A choice among n is the top of the product of n and 32 random bits, the low half of a word first. Its probability is
within 2^-32 of 1 / n. Where all arrangements are listed, number 0 is the observed one, and resample r is number r + 1.

`sample` and `picks` are flat, with WIDTH entries for each value. Choices are made in lanes, and the values are then
moved one by one, since a gather instruction took three times as long.
"""

import numpy as np

from ..jit import helper, inline
from ..random.streams import Stream, child, next_bits, open_stream
from ..signatures import Array, Lanes
from ..simd.lanes import WIDTH, convert, full, keep_rolled, lane, lane_numbers, split, where
from ..simd.tiles import store

_ONE, _TWO, _HALF, _LOW_BITS = np.uint64(1), np.uint64(2), np.uint64(32), np.uint64(2**32 - 1)
_ROW = np.uint64(WIDTH)
_PICKS = np.uint64(32)  # made at a time, so that they leave the cache to the sample


@helper
def work_space(values: int) -> tuple[Array, Array, Array]:
    """Room for the picks and for the sample, and the sample again as lanes."""
    sample = np.empty(values * WIDTH)
    return np.empty(int(_PICKS) * WIDTH, np.uint64), sample, split(sample, WIDTH)


@inline
def streams_from(key: np.uint64, resample: int) -> Stream:
    return open_stream(child(key, lane_numbers() + np.uint64(resample)))


@inline
def _below(bits: Lanes, limit: np.uint64) -> Lanes:
    return ((bits & _LOW_BITS) * (full(bits, limit) & _LOW_BITS)) >> _HALF


@inline
def _pick(stream: Stream, count: np.uint64, limit: np.uint64, growth: np.uint64, picks: Array) -> Stream:
    """Fill `picks` with `count` choices in each lane. The first is under `limit`, which then grows by `growth`."""
    for at in range(np.uint64(0), count, _TWO):
        bits, stream = next_bits(stream)
        store(picks, at * _ROW, _below(bits, limit + at * growth))
        store(picks, (at + _ONE) * _ROW, _below(bits >> _HALF, limit + (at + _ONE) * growth))
    return stream


@inline
def draw_with_replacement(values: Array, stream: Stream, picks: Array, sample: Array) -> Stream:
    size = np.uint64(len(values))
    for start in range(np.uint64(0), size, _PICKS):
        count = min(size - start, _PICKS)
        drawn = sample[start * _ROW :]
        stream = _pick(stream, count, size, np.uint64(0), picks)
        for row in range(np.uint64(0), count * _ROW, _ROW):
            keep_rolled()
            for own in range(_ROW):
                drawn[row + own] = values[picks[row + own]]
    return stream


@inline
def count_draws(values: int, stream: Stream, picks: Array, sample: Array) -> Stream:
    """`draw_with_replacement`, but it adds to `sample` how often each value is drawn."""
    size = np.uint64(values)
    for start in range(np.uint64(0), size, _PICKS):
        count = min(size - start, _PICKS)
        stream = _pick(stream, count, size, np.uint64(0), picks)
        for row in range(np.uint64(0), count * _ROW, _ROW):
            keep_rolled()
            for own in range(_ROW):
                sample[picks[row + own] * _ROW + own] += 1.0
    return stream


@inline
def shuffle(values: Array, blocks: int, stream: Stream, picks: Array, sample: Array) -> None:
    """Fisher and Yates's shuffle, inside out, within each block. Block b holds every `blocks`-th value from b."""
    step, size = np.uint64(blocks), np.uint64(len(values) // blocks)
    for block in range(step):
        dealt = sample[block * _ROW :]
        for own in range(_ROW):
            dealt[own] = values[block]
        for start in range(_ONE, size, _PICKS):
            count = min(size - start, _PICKS)
            stream = _pick(stream, count, start + _ONE, _ONE, picks)
            for at in range(count):
                keep_rolled()
                newest = values[block + (start + at) * step]
                row = (start + at) * step * _ROW
                for own in range(_ROW):
                    place = picks[at * _ROW + own] * (step * _ROW) + own
                    dealt[row + own] = dealt[place]
                    dealt[place] = newest


@inline
def _arrangement_numbers(resample: int, arrangements: int) -> Lanes:
    return min(lane_numbers() + np.uint64(resample + 1), np.uint64(arrangements - 1))


@inline
def arrange(
    values: Array, ends: Array, blocks: int, resample: int, arrangements: int, room: Array, sample: Array
) -> None:
    """List the ways to deal each block's values to the groups, in the lexical order of the groups that get them.

    Of the `ways` that remain, a group gets the next value in the proportion of its `room`. All numbers are whole.
    """
    rank = convert(_arrangement_numbers(resample, arrangements), np.float64)
    ways = full(rank, arrangements)
    zero = full(rank, 0.0)
    size = len(values) // blocks
    for block in range(blocks):
        for group in range(len(ends)):
            room[group] = full(rank, (ends[group] - (ends[group - 1] if group else 0)) // blocks)
        for dealt in range(size):
            left = size - dealt
            passed = zero
            before = share = row = zero
            for group in range(len(ends)):
                free = room[group]
                chosen = (passed * ways <= rank * left) & (rank * left < (passed + free) * ways)
                before, share = where(chosen, passed, before), where(chosen, free, share)
                row = where(chosen, ends[group] + block - free * blocks, row)
                room[group] = where(chosen, free - 1.0, free)
                passed += free
            rank -= ways * before / left
            ways = ways * share / left
            for own in range(WIDTH):
                sample[int(lane(row, own)) * WIDTH + own] = values[block + dealt * blocks]


@inline
def draw_signs(key: np.uint64, resample: int, arrangements: int, signs: Array) -> None:
    """A set bit makes a sign negative: the bits of the stream, or those of the arrangement's number."""
    stream = streams_from(key, resample)
    for start in range(0, len(signs), 64):
        bits, stream = next_bits(stream)
        if arrangements:
            bits = _arrangement_numbers(resample, arrangements)
        for at in range(start, min(start + 64, len(signs))):
            signs[at] = where((bits & _ONE) == _ONE, -1.0, 1.0)
            bits >>= _ONE
