"""The decisions of `decisions.py` for groups of one size, from means rounded to int32, in half the instructions.

Rounding moves a margin, a limit less a difference, by under two steps in 2^30. If one comes out that close to 0, the
caller decides the block in float64, so the decisions are always those of `decisions.py`.
"""

from typing import NamedTuple

import numpy as np

from .decisions import RANGES, SYMMETRIC, TABLES, Block, reject_out_of_reach
from .flags import flags_below, to_bytes, to_flags, to_whole
from .jit import helper, inline
from .lanes import any_lane, full, keep_rolled, lane_max, reinterpret, view
from .signatures import Array, Lanes

_WIDEST = 2.0**30  # steps between two means


class Rounded(NamedTuple):
    applies: bool
    means: Array  # (groups,), lanes; sorted in place once the pairs are known
    distances: Array  # (pairs,), lanes
    swaps: Array  # a sorting network, empty unless a procedure tests ranges
    limits: Array  # (groups,): those of one range test, in steps


@helper
def _merge_exchange(k: int) -> Array:
    """Batcher's sorting network for any k, as in Knuth's Algorithm 5.2.2M."""
    swaps, count, top = np.empty((k * k // 2, 2), np.uint32), 0, 1
    while 2 * top < k:
        top *= 2
    bit = top
    while bit:
        stride, distance, wanted = top, bit, 0
        while distance > 0:
            for i in range(k - distance):
                if i & bit == wanted:
                    swaps[count, 0], swaps[count, 1], count = i, i + distance, count + 1
            stride, distance, wanted = stride // 2, stride - bit, bit
        bit //= 2
    return swaps[:count]


@helper
def new_rounded(block: Block, kinds: Array) -> Rounded:
    k, applies, sorts = len(block.sizes), True, False
    for size in block.sizes:
        applies &= size == block.sizes[0]
    for kind in kinds:
        applies, sorts = applies and kind in (SYMMETRIC, RANGES), sorts or kind == RANGES
    whole = view(np.empty((k + len(block.rises), TABLES), np.int32), TABLES)
    return Rounded(applies, whole[:k], whole[k:], _merge_exchange(k if sorts else 0), np.empty(k, np.int32))


@inline
def _positive(margin: Lanes, closest: Lanes) -> tuple[Lanes, Lanes]:
    """Flags of margin > 0, and `closest` lowered to any small margin that is not negative."""
    clipped = to_bytes(margin)
    return to_flags(clipped > 0), min(closest, reinterpret(clipped, np.uint8))


@inline
def _in_steps(limit: float, steps: float) -> int:
    """One step over, so that the margins in doubt are 0, 1 and 2."""
    return int(min(limit * steps, 1.5 * _WIDEST) + 0.5) + 1


@inline
def _compare_pairs(rounded: Rounded, block: Block) -> Lanes:
    """Fill the distances, and the block's rises and ranks."""
    means, rises, ranks = rounded.means, view(block.rises, TABLES), view(block.ranks, TABLES)
    k, pair, closest = len(means), np.uint64(0), full(ranks, 255)
    for i in range(k):
        ranks[i] = full(ranks, i)
    for i in range(k):
        mean, rank = means[i], ranks[i]
        for j in range(np.uint64(i + 1), np.uint64(k)):
            keep_rolled()
            difference = mean - means[j]
            rise, closest = _positive(difference, closest)
            rounded.distances[pair], rises[pair] = abs(difference), rise
            rank, ranks[j], pair = rank - rise, ranks[j] + rise, pair + np.uint64(1)
        ranks[i] = rank
    return closest


@inline
def prepare_rounded(rounded: Rounded, block: Block, f: Lanes) -> float:
    """Like `prepare`. Returns the steps in a pooled standard deviation, or 0 if the order of the means is in doubt."""
    exact, means = view(block.means, TABLES), rounded.means
    # F bounds every t, and so the distance between any two means.
    steps: float = _WIDEST * block.precisions[0] / np.sqrt((len(means) - 1) * lane_max(f))
    if not 0 < steps < np.inf:
        return 0.0
    for i in range(len(means)):
        means[i] = to_whole((exact[i] - exact[0]) * steps)
    closest = _compare_pairs(rounded, block)
    for swap in range(len(rounded.swaps)):
        low, high = rounded.swaps[swap, 0], rounded.swaps[swap, 1]
        means[low], means[high] = min(means[low], means[high]), max(means[low], means[high])
    return 0.0 if any_lane(closest <= 2) else steps


@inline
def _find_reach(ordered: Array, limits: Array, reach: Array) -> Lanes:
    furthest, closest = full(reach, 0), full(reach, 255)
    for low in range(len(ordered)):
        lowest, rank = ordered[low], full(reach, low)
        furthest = max(furthest, rank)
        for span in range(len(ordered) - low - 1):
            keep_rolled()
            alike, closest = _positive(lowest - ordered[np.uint64(low + 1 + span)] + limits[span], closest)
            rank += 1
            furthest = max(furthest, alike & rank)
        reach[low] = furthest
    return closest


@inline
def decide_rounded(
    rounded: Rounded, block: Block, steps: float, f: Lanes, kind: int, limits: Array, rejected: Array
) -> bool:
    """Like `decide`. Returns whether the decisions are certain."""
    if kind == SYMMETRIC:
        limit, closest = _in_steps(limits[0, 0] / block.precisions[0], steps), full(rejected, 255)
        barred = flags_below(f, limits[1, 0]) if limits[1, 0] > 0 else full(rejected, 0)
        for pair in range(len(rejected)):
            alike, closest = _positive(limit - rounded.distances[pair], closest)
            rejected[pair] = ~(alike | barred)
    else:
        for span in range(len(rounded.means) - 1):
            rounded.limits[span] = _in_steps(limits[0, span], steps)
        closest = _find_reach(rounded.means, rounded.limits, view(block.reach[0], TABLES))
        reject_out_of_reach(block, rejected)
    return not any_lane(closest <= 2)
