"""ReliefF (Kononenko 1994) and, for regression, RReliefF (Robnik-Sikonja and Kononenko 2003)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import abandonable
from fastmcp._core.pieces import run_pieces, slices
from fastmcp._core.threads import cached_property, map_on_threads
from fastmcp.data.dataset import Dataset
from fastmcp.features.indices.base import Index
from fastmcp.features.probes import Probes
from fastmcp.kernels.features import relief

MOST_PAIRS = 10**8  # rows x classes x neighbours
_PAIRS_AT_ONCE = 2**20
_LOWEST = -1.0

Unsigned = NDArray[np.uint32]


class Relief(Index):
    """How much more a feature differs between near rows of different targets than between near rows of like ones."""

    options = ("neighbors",)
    takes_repeated_rows = False  # a row's copy would be its nearest hit

    def __init__(self, data: Dataset, n_jobs: int | None, neighbors: int = 10) -> None:
        super().__init__(data, n_jobs)
        if self.matrix.sparse:
            raise ValueError("the index 'relief' needs a dense X, not a sparse matrix")
        self.neighbors = min(checks.count("neighbors", neighbors), int(self.classes.sizes.max()))
        pairs = len(data.y) * len(self.classes.sizes) * self.neighbors
        checks.count("rows x classes x neighbors", pairs, most=MOST_PAIRS)
        self.search_bytes = 20 * pairs + 4 * len(data.y) * self.matrix.features
        memory.require("Relief", self.search_bytes)

    def prepare(self, block: Floats) -> Floats:
        """Scaled to run from 0 to 1."""
        scaled: Floats = block - block.min(-1, keepdims=True)
        ranges = scaled.max(-1, keepdims=True)
        scaled /= np.where(ranges > 0, ranges, 1.0)
        return scaled

    def scores(self) -> Floats:
        scores = np.full(self.matrix.features, _LOWEST)
        varying = self.varying
        pairs = self._pairs(self._levels, self.n_jobs)

        def work(piece: slice) -> Floats:
            return self._sum(self.prepare(self.matrix.block(piece)), *pairs)

        sums = self.matrix.by_blocks(work, self.n_jobs)
        scores[varying] = sums[varying]
        return scores

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        levels = self._levels.copy()
        self._place(prepared, columns, levels)
        return self._sum(prepared, *self._pairs(levels, 1))

    def probe_scores(self, probes: Probes) -> Floats:
        threads = memory.threads_that_fit("Relief", self.search_bytes, self.n_jobs)
        return self.probe_scores_in_context(probes, threads)

    @cached_property
    def _levels(self) -> Unsigned:
        """All features on the kernel's grid, with the rows class by class."""
        levels = np.empty((-(-len(self.matrix) // relief.TILE), self.matrix.features, relief.TILE), np.uint32)

        def work(piece: slice) -> None:
            self._place(self.prepare(self.matrix.block(piece)), piece, levels)

        map_on_threads(work, self.matrix.blocks(), self.n_jobs)
        return levels

    def _place(self, scaled: Floats, columns: Any, levels: Unsigned) -> None:
        padded = np.resize(self.classes.order, len(levels) * relief.TILE)
        on_grid = (scaled * relief.GRID + 0.5).astype(np.uint32).take(padded, 1)
        levels[:, columns] = on_grid.reshape(len(scaled), -1, relief.TILE).swapaxes(0, 1)

    def _pairs(self, levels: Unsigned, n_jobs: int | None) -> tuple[Unsigned, Floats]:
        """Each row's neighbours, and the weight of a difference from each."""
        rows = len(self.matrix)
        ends = self.classes.ends

        def row_totals(piece: slice) -> Any:
            return levels[piece].sum(1, dtype=np.int64)

        sums = run_pieces(row_totals, len(levels), 1e-9 * levels[0].size, n_jobs)
        totals = np.concatenate(sums).reshape(-1)[:rows]
        found = np.empty((rows, len(ends) * self.neighbors), np.uint32)

        def search(piece: slice) -> None:
            relief.nearest(levels, totals, ends, piece.start, found[piece])

        seconds_to_sort = 1e-9 * found.shape[1] * self.neighbors
        run_pieces(search, rows, 5e-11 * rows * (self.matrix.features + 40) + seconds_to_sort, n_jobs, multiple=4)
        weights = self._regression_weights(found) if self.data.classes is None else self._class_weights
        return found, weights

    @cached_property
    def _class_weights(self) -> Floats:
        """Hits count against a feature, and misses for it in proportion to the size of their class."""
        sizes, rows = self.classes.sizes, len(self.matrix)
        weights = sizes / np.minimum(sizes, self.neighbors) / (rows - sizes[:, None])
        np.fill_diagonal(weights, -1 / np.clip(sizes - 1, 1, self.neighbors))
        return np.repeat(np.repeat(weights / rows, self.neighbors, axis=1), sizes, axis=0)

    def _regression_weights(self, found: Unsigned) -> Floats:
        """A pair is a miss as far as its targets differ, and a hit for the rest."""
        y = self.prepare(self.data.y / 2)  # halves, whose differences cannot overflow
        miss, hit = np.empty(found.shape), np.empty(found.shape)
        for rows in slices(len(y), 1 + _PAIRS_AT_ONCE // found.shape[1]):
            miss[rows] = np.abs(y[rows, None] - y[found[rows]])
            hit[rows] = (1 - miss[rows]) * (found[rows] != np.arange(rows.start, rows.stop)[:, None])
        miss /= miss.sum() or 1.0
        hit /= hit.sum() or 1.0
        miss -= hit
        return miss

    def _sum(self, scaled: Floats, found: Unsigned, weights: Floats) -> Floats:
        out = np.empty(len(scaled))
        features = scaled.take(self.classes.order, 1)
        abandonable(1e-9 * len(scaled) * found.size, relief.weighted_differences, features, found, weights, out)
        return out
