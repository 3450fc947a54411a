"""Sorts every lane of an array at once, by Batcher's (1968) odd-even merges, whose steps depend on no value."""

import numpy as np

from ..jit import helper, inline
from ..signatures import Array, Lanes
from .tiles import load_tile, store_tile

RUN = 8  # values that are kept in order together. Two runs fit the registers, so a merge of them waits for no memory.

Run = tuple[Lanes, ...]


@helper
def sorting_network(count: int) -> Array:
    """The pairs of places to put in order. Each merge comes as soon as it can, while its places are in the cache."""
    levels = 0
    while 1 << levels < count:
        levels += 1
    network = np.empty((count * levels * (levels + 1) // 4 + 1, 2), np.uint32)
    steps = 0
    for end in range(2, (1 << levels) + 1, 2):
        half = 1
        while end % (2 * half) == 0:
            start = end - 2 * half
            gap = half
            while gap and start + half < count:
                for first in range(start + gap % half, end - gap, 2 * gap):
                    for low in range(first, min(first + gap, count - gap)):
                        network[steps, 0], network[steps, 1] = low, low + gap
                        steps += 1
                gap //= 2
            half *= 2
    return network[:steps]


@inline
def _order(a: Lanes, b: Lanes) -> Run:
    return min(a, b), max(b, a)


@inline
def _merge_twos(a: Run, b: Run) -> Run:
    even, odd = _order(a[0], b[0]), _order(a[1], b[1])
    return even[:1] + _order(odd[0], even[1]) + odd[1:]


@inline
def _merge_fours(a: Run, b: Run) -> Run:
    even, odd = _merge_twos(a[::2], b[::2]), _merge_twos(a[1::2], b[1::2])
    return even[:1] + _order(odd[0], even[1]) + _order(odd[1], even[2]) + _order(odd[2], even[3]) + odd[3:]


@inline
def _merge_eights(a: Run, b: Run) -> Run:
    even, odd = _merge_fours(a[::2], b[::2]), _merge_fours(a[1::2], b[1::2])
    low = even[:1] + _order(odd[0], even[1]) + _order(odd[1], even[2]) + _order(odd[2], even[3])
    high = _order(odd[4], even[5]) + _order(odd[5], even[6]) + _order(odd[6], even[7]) + odd[7:]
    return low + _order(odd[3], even[4]) + high


@inline
def _sort_four(x: Run) -> Run:
    return _merge_twos(_order(x[0], x[1]), _order(x[2], x[3]))


@helper
def sort(lanes: Array, network: Array) -> None:
    """Sort each lane in place. `lanes` holds whole runs, and `network` is the `sorting_network` for their number.

    A network that sorts values sorts runs too, if each of its steps merges two.
    """
    for start in range(0, len(lanes), RUN):
        run = load_tile(lanes, start)
        store_tile(lanes, start, _merge_fours(_sort_four(run[:4]), _sort_four(run[4:])))
    for step in range(len(network)):
        low, high = RUN * network[step, 0], RUN * network[step, 1]
        merged = _merge_eights(load_tile(lanes, low), load_tile(lanes, high))
        store_tile(lanes, low, merged[:8])
        store_tile(lanes, high, merged[8:])
