"""Runs every method of a power scenario on one block, and sums their measures."""

from collections.abc import Mapping, Sequence

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.simulation.engine.attempts import Attempts
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.power.judged import Judged, Measure, Replicates
from fastmcp.simulation.scenarios.power.measures import MEASURES, RejectionCounts
from fastmcp.simulation.scenarios.power.outcome import BaseMethod


class Measured:
    """The outcomes of all the methods on one block.

    Sums that are taken `by_replicate` have the same bits however the block is divided, but are slower.
    """

    def __init__(
        self,
        block: Replicates,
        methods: Mapping[str, BaseMethod],
        measures: Sequence[str],
        further: Mapping[str, Measure],
        by_replicate: bool,
    ) -> None:
        self._block, self._methods, self._further, self._by_replicate = block, methods, further, by_replicate
        self._order = [[*MEASURES, *further].index(name) for name in measures]
        self._attempts = Attempts(block.replicates, len(methods))
        in_detail = any(measure.needs_detail for measure in further.values())
        self._outcomes = [each.run(block, self._attempts, row, in_detail) for row, each in enumerate(methods.values())]
        items = max(len(method.family.labels) for method in methods.values())
        self._counted = RejectionCounts([outcome.decisions for outcome in self._outcomes], len(block), items)

    def tally(self, keep: bool) -> Tally:
        """With `keep`, it holds each replicate's values too, and its sums have the same bits."""
        further = self._further_values()
        if self._by_replicate or self._attempts.failures:
            tally = self._from_values(further, keep)
        else:
            tally = self._from_counts(further)
            if keep:
                tally = tally._replace(kept=self._from_values(further, keep).kept)
        return tally._replace(counts=self._counts())

    def _from_values(self, further: Floats, keep: bool) -> Tally:
        values = self._counted.values()
        if self._further:
            values = np.concatenate([values, further], axis=1)
        if self._order != list(range(values.shape[1])):
            values = values[:, self._order]
        return Tally.of(values, self._counted.picks() if keep else None, None, self._attempts)

    def _from_counts(self, further: Floats) -> Tally:
        tally = self._counted.tally()
        sums, products, example = tally.sums, tally.products, None
        if self._further:
            extra = Tally.of(further)
            sums, products = np.concatenate([sums, extra.sums]), np.concatenate([products, extra.products])
            example = np.concatenate([tally._example(), extra._example()])[self._order]
        return tally._replace(sums=sums[self._order], products=products[self._order], example=example)

    def _further_values(self) -> Floats:
        """(replicates, further measures, methods)."""
        values = np.empty((len(self._block), len(self._further), len(self._methods)))
        if not self._further:
            return values
        for row, name in enumerate(self._methods):
            false, failed = self._counted.false[:, row], self._attempts.failed[:, row]
            judged = Judged(name, self._outcomes[row], self._block, false, failed)
            for column, measure in enumerate(self._further.values()):
                values[:, column, row] = measure.of(judged)
        return values

    def _counts(self) -> Floats:
        """The rejections of each hypothesis. They are NaN for a function that turns out to be an omnibus test."""
        counts = self._counted.rejections
        for row, (method, outcome) in enumerate(zip(self._methods.values(), self._outcomes, strict=True)):
            if outcome.family.is_omnibus and not method.family.is_omnibus:
                counts[row] = np.nan
        return counts
