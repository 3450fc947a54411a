"""Cuts the work of one call into pieces for its threads."""

import math
from collections.abc import Callable
from typing import TypeVar

from fastmcp._core.interrupts import check_stop
from fastmcp._core.threads import map_on_threads, thread_count

R = TypeVar("R")

# Rough seconds of work in one piece: enough to pay for a hand-over, and short enough for Ctrl-C.
_SHORTEST_PIECE, _LONGEST_PIECE = 5e-4, 0.1


def slices(items: int, length: int) -> list[slice]:
    return [slice(start, min(start + length, items)) for start in range(0, items, length)]


def cut_into_pieces(
    items: int, seconds_each: float, n_jobs: int | None, multiple: int = 1, jobs: int = 1, most: float = math.inf
) -> list[slice]:
    """Consecutive slices of range(items), each a multiple of `multiple` long but for the last.

    `jobs` is how many such ranges share the threads, and `most` about the longest that a slice may be. The last slices
    are short, so that the threads end together.
    """
    threads = thread_count(n_jobs)
    shortest = _SHORTEST_PIECE * (10 if threads == 1 else 1)  # alone, pieces only keep temporary arrays small
    pieces = []
    start = 0
    while start < items:
        # One round of the threads takes half of what is left, but from 1/64 to 1/8 of the whole.
        in_a_round = max(min(items / 8, (items - start) / 2), items / 64)
        wanted = items / 16 if threads == 1 else in_a_round / threads
        seconds = min(max(jobs * wanted * seconds_each, shortest), _LONGEST_PIECE)
        length = multiple * (1 + int(min(seconds / max(seconds_each, 1e-12), most) / multiple))
        pieces.append(slice(start, min(start + length, items)))
        start += length
    return pieces


def run_pieces(
    work: Callable[[slice], R],
    items: int,
    seconds_each: float,
    n_jobs: int | None,
    multiple: int = 1,
    most: float = math.inf,
) -> list[R]:
    """Call `work` on slices that cover range(items). Small jobs stay on the calling thread."""
    if items * seconds_each < _SHORTEST_PIECE:
        check_stop()
        return [work(slice(0, items))]
    return map_on_threads(work, cut_into_pieces(items, seconds_each, n_jobs, multiple, most=most), n_jobs)
