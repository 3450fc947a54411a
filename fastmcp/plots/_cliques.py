"""What a critical-difference diagram joins. Groups go by their places along its axis."""

from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Flags, Ints
from fastmcp.comparison.letters import compact_letters


class Clique(NamedTuple):
    """Groups that do not differ. A run holds every group between its ends, so that a solid bar can show it."""

    members: Ints
    is_run: bool


def cliques(alike: Flags) -> list[Clique]:
    """The longest runs of neighbours that are all alike, then further cliques for the pairs that those leave out."""
    k = len(alike)
    found, unshown = [], alike & ~np.eye(k, dtype=bool)
    stop = 0
    for start in range(k):
        before, stop = stop, max(stop, start + 1)
        while stop < k and alike[stop, start:stop].all():
            stop += 1
        if stop > max(before, start + 1):
            found.append(Clique(np.arange(start, stop), is_run=True))
            unshown[start:stop, start:stop] = False
    if not unshown.any():
        return found
    letters = compact_letters(-np.arange(float(k)), ~alike)
    for letter in dict.fromkeys("".join(letters)):
        members = np.flatnonzero([letter in own for own in letters])
        if (needed := unshown[np.ix_(members, members)].any(axis=1)).any():
            found.append(Clique(members[needed], is_run=False))
            unshown[np.ix_(members, members)] = False
    return found


def rows_for(found: list[Clique]) -> list[int]:
    """The row of each clique's bar, which is the first that has room for it."""
    taken: list[set[int]] = []
    rows = []
    for members, _ in found:
        span = set(range(members[0], members[-1] + 1))
        row = next((row for row, places in enumerate(taken) if places.isdisjoint(span)), len(taken))
        if row == len(taken):
            taken.append(set())
        taken[row] |= span
        rows.append(row)
    return rows
