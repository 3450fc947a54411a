"""The user's own index."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset
from fastmcp.features.indices.base import Index
from fastmcp.features.probes import Probes


class Custom(Index):
    """A function from X (rows, features) and y to one score for each feature. It never sees a constant column."""

    def __init__(self, data: Dataset, n_jobs: int | None, function: Callable[[Any, Any], Any]) -> None:
        super().__init__(data, 1)  # the function holds the GIL, and need not be thread-safe
        self.function = function

    def scores(self) -> Floats:
        scores = np.full(self.matrix.features, -np.inf)
        if len(self.varying):
            scores[self.varying] = self._all_together
        return scores

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        if self._univariate:
            return self._call(prepared)
        whole = self.matrix.block(self.varying)
        places = np.searchsorted(self.varying, columns)
        whole[places] = prepared
        return np.asarray(self._call(whole)[places])

    def probe_scores(self, probes: Probes) -> Floats:
        return super().probe_scores(probes) if self._univariate else self.probe_scores_in_context(probes, 1)

    @cached_property
    def _all_together(self) -> Floats:
        return self._call(self.matrix.block(self.varying))

    @cached_property
    def _univariate(self) -> bool:
        """Whether features keep their scores when half of the others are taken away."""
        if len(self.varying) == 1:
            return False
        apart = [self._call(self.matrix.block(half)) for half in np.array_split(self.varying, 2)]
        return np.allclose(np.concatenate(apart), self._all_together, rtol=1e-9, atol=0)

    def _call(self, block: Floats) -> Floats:
        returned = self.function(block.T, self.data.decoded(self.data.y).copy())
        with_pvalues = isinstance(returned, tuple) and len(returned) == 2 and np.ndim(returned[0]) == 1
        scores = checks.floats("the index's result", returned[0] if with_pvalues else returned)
        if scores.shape != (len(block),):
            raise ValueError(f"the index must return one score for each of {len(block)} columns, not {scores.shape}")
        checks.require("the index's result", scores, ~np.isnan(scores), "a number")
        return scores
