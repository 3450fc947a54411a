"""Exact quantiles of a long run of replicates, in memory that grows only as the root of their number."""

import numpy as np

from fastmcp._core.checks import Floats, Ints

LEVELS = {"q50": 0.5, "q90": 0.9, "q99": 0.99}

_MOST_WAITING = 2**15
_DEVIATIONS = 12  # binomial ones, to each side of a level. The final quantile strays past 10 with a chance of 1e-23.


class Quantiles:
    """Keeps only the values near the quantiles at LEVELS, and counts the rest (Munro and Paterson 1980).

    Replicates are independent, so a quantile stays near its early estimates.
    """

    def __init__(self) -> None:
        self._values: Floats = np.empty(0)  # ascending
        self._ranks: Ints = np.empty(0, np.int64)  # how many values are at most each
        self._waiting: tuple[Floats, ...] = ()

    def add(self, values: Floats) -> None:
        """Add some values. NaN stands for a replicate that failed, and is left out."""
        self._waiting += (values[~np.isnan(values)],)
        if sum(map(len, self._waiting)) > _MOST_WAITING:
            self._sort_in()

    def _sort_in(self) -> None:
        values, places = np.unique(np.concatenate([self._values, *self._waiting]), return_inverse=True)
        counts = np.ones(len(places))
        counts[: len(self._ranks)] = np.diff(self._ranks, prepend=0)
        ranks = np.bincount(places, counts).cumsum().astype(np.int64)
        total = counts.sum()
        needed = ranks == total
        for level in LEVELS.values() if total else ():
            margin = _DEVIATIONS * (np.sqrt(total * level * (1 - level)) + 2)
            low, high = np.searchsorted(ranks, [level * total - margin, level * total + margin])
            needed[max(low - 1, 0) : high + 1] = True
        self._values, self._ranks, self._waiting = values[needed], ranks[needed], ()

    def estimates(self) -> Floats:
        """Each level's quantile and its standard error, which is a quarter of the width of a 95% interval."""
        if self._waiting:
            self._sort_in()
        if not len(self._ranks):
            return np.full((len(LEVELS), 2), np.nan)
        total, levels = self._ranks[-1], np.array(list(LEVELS.values()))
        half_widths = 2 * np.sqrt(levels * (1 - levels) / total)
        wanted = np.clip([levels - half_widths, levels, levels + half_widths], 0, 1) * total
        low, middle, high = self._values[np.searchsorted(self._ranks, wanted)]
        with np.errstate(invalid="ignore"):
            return np.column_stack([middle, (high - low) / 4])
