"""Means in blocks, where each pair of groups has the error of its own differences."""

from dataclasses import replace

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import ratio
from fastmcp._core.pieces import run_pieces
from fastmcp.data.layout import Layout
from fastmcp.inference.means import MeansWithPairErrors
from fastmcp.inference.summary import summarise
from fastmcp.kernels.groups import moments


class PairedMeans(MeansWithPairErrors):
    """A pair's test reads its two groups alone, so no other group costs it digits."""

    def __init__(self, layout: Layout, n_jobs: int | None) -> None:
        tables, k, blocks = layout.cube.shape
        memory.require("the paired differences of these tables", 16 * tables * k * k)
        super().__init__(summarise(layout, n_jobs))
        self._differences = np.zeros((tables, k, k))

        def work(piece: slice) -> None:
            cube = layout.cube[piece]
            sizes = layout.take(piece).sizes[:, :1]
            for group in range(1, k):
                check_stop()
                gaps = (cube[:, :group] - cube[:, [group]]).reshape(len(cube), -1)
                found = np.empty((len(cube), 3, group))
                moments.group_moments(np.ascontiguousarray(gaps), layout.ends[:group], found)
                means = found[:, moments.ANCHOR] + found[:, moments.SHIFT]
                errors = found[:, moments.ROOT_SS] / np.sqrt(sizes * (sizes - 1))
                self._differences[piece, :group, group], self._differences[piece, group, :group] = means, 0.0 - means
                self._pair_errors[piece, :group, group] = self._pair_errors[piece, group, :group] = errors

        run_pieces(work, tables, 1e-9 * k * k * blocks, n_jobs)

    def own_se(self) -> Floats:
        """The standard error of each mean alone, which includes the spread of the blocks."""
        return replace(self.summary, moments=self.summary.raw_moments).own_errors()

    def differences(self, first: Ints, second: Ints) -> Floats:
        return self._differences[:, first, second]

    def contrast_se(self, weights: Floats) -> Floats:
        """Weights that sum to 0 give the variance -1/2 sum of w_i w_j var(i - j)."""
        unit = self._pair_errors.max(axis=(1, 2), keepdims=True)
        variances = -0.5 * np.einsum("ci,tij,cj->tc", weights, np.square(ratio(self._pair_errors, unit)), weights)
        errors: Floats = unit[:, 0] * np.sqrt(np.maximum(variances, 0))
        return errors
