"""A study whose methods all test pooled means of tables that kernels draw. It takes one call for a block."""

from collections.abc import Sequence

import numpy as np

from fastmcp.inference.limits import tested_pairs
from fastmcp.kernels.groups import pooled_study
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.power.block import NO_MOMENTS, SUFFICIENT, Block
from fastmcp.simulation.scenarios.power.compiled import Compiled, OnPooledMeans
from fastmcp.simulation.scenarios.power.measures import new_products, tally_of_products


class PooledStudy:
    """Gives what `RejectionCounts.tally` gives for its methods' decisions, about twice as fast."""

    def __init__(self, methods: Sequence[OnPooledMeans]) -> None:
        count, k = len(methods), methods[0].source.k
        self._truths = np.array([np.concatenate(method.truth.bits) for method in methods])
        self._to_find = [method.truth.to_find or 0 for method in methods]
        # For each method: its kind of limits and their option, the pairs that it tests, and two arrays of limits.
        self._settings = np.empty((count, 4), np.int64)
        self._tested = np.zeros((count, self._truths.shape[2], 3), np.uint32)
        self._limits = np.zeros((count, 2, k * k))
        for at, method in enumerate(methods):
            kind, option, *rows = method.limits.entry()
            tested = tested_pairs(method.limits.pairs)
            self._settings[at] = kind, len(tested), method.limits.pairs.sides, option
            self._tested[at, : len(tested)] = tested
            for limits, row in zip(self._limits[at], rows, strict=True):
                limits[: np.size(row)] = np.ravel(row)
        kinds, options = self._settings[:, 0], self._settings[:, 3]
        self._kinds = frozenset(kinds.tolist())
        self._needs_f_test = bool(options[kinds == pooled_study.SINGLE_STEP].any())

    @classmethod
    def of(cls, methods: Sequence[Compiled | None]) -> "PooledStudy | None":
        """None unless one kernel can run all these methods."""
        pooled = [method for method in methods if type(method) is OnPooledMeans and method.source.in_kernel]
        return cls(pooled) if len(pooled) == len(methods) and all(each.limits.has_entry for each in pooled) else None

    def tally(self, block: Block) -> Tally:
        source = block.source
        methods, _, pairs = self._truths.shape
        if source.draws_moments:
            given = block.moments
        else:  # the kernel draws the pooled moments of normal errors itself
            given = NO_MOMENTS if source.sufficient else block.draw_moments_of_errors(with_variances=False)
        stream = block.key, block.replicates.start, len(block), SUFFICIENT
        draws = source.centres, source.tables.sizes, source.df, *stream, given.means, given.sd
        products, rejections = new_products(methods), np.zeros((methods, pairs))
        steps = pooled_study.steps_for(self._kinds, self._needs_f_test, given is NO_MOMENTS)
        tests = self._settings, self._tested, self._limits, self._truths
        pooled_study.tally(steps, *draws, *tests, products, rejections)
        return tally_of_products(len(block), products, self._to_find, rejections)
