"""Mutual information, from tables of counts or from nearest neighbours."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import abandonable, stoppable
from fastmcp._core.numerics import scaled_norm
from fastmcp.data.dataset import Dataset
from fastmcp.features.indices.base import Index
from fastmcp.features.matrix import ascending_order
from fastmcp.features.moments import unit_rows, varying_columns
from fastmcp.kernels.features import information

MOST_LEVELS = 256
_BETWEEN_CLASSES = 4.0  # farther than any two values of a unit vector


class MutualInformation(Index):
    """Mutual information in nats. A column with more than `levels` values is cut into `bins` of equal counts."""

    options = ("bins",)

    def __init__(self, data: Dataset, n_jobs: int | None, bins: int | None = None) -> None:
        super().__init__(data, n_jobs)
        rows = len(data.y)
        if bins is None:
            self.bins = max(2, round(min(rows ** (1 / 3), MOST_LEVELS)))
            self.levels = max(self.bins, min(math.isqrt(rows), MOST_LEVELS))
        else:
            self.bins = self.levels = checks.count("bins", bins, 2, MOST_LEVELS)
        self.n_log_n = special.xlogy(np.arange(rows + 1.0), np.arange(rows + 1.0))
        self.target = self.prepare(np.ascontiguousarray(data.y[None]))[0] if data.classes is None else data.y
        self.unconditional = Condition(self, np.zeros(rows))

    def prepare(self, block: Floats) -> Floats:
        codes = np.empty_like(block)
        information.discretise(block, ascending_order(block), self.levels, self.bins, codes)
        return codes

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return self.unconditional.information(prepared)


class Condition:
    """The information that features hold about the target, once one discretised feature is known."""

    def __init__(self, index: MutualInformation, known: Floats) -> None:
        self.levels, self.n_log_n = index.levels, index.n_log_n
        self.known = known.astype(np.uint32)
        self.known_and_target = np.unique(index.target * self.levels + known, return_inverse=True)[1].astype(np.uint32)
        self.of_constant = self._gain(np.zeros((1, len(known))))

    def information(self, codes: Floats) -> Floats:
        nats = (self._gain(codes) - self.of_constant) / codes.shape[1]
        return np.where(nats > 1e-13, nats, 0.0)  # less is the rounding of an exact 0

    def _gain(self, codes: Floats) -> Floats:
        return self._sum_n_log_n(codes, self.known_and_target) - self._sum_n_log_n(codes, self.known)

    def _sum_n_log_n(self, codes: Floats, groups: NDArray[np.uint32]) -> Floats:
        out = np.empty(len(codes))
        information.sum_n_log_n(codes, self.levels, groups, self.n_log_n, out)
        return out


class NeighbourInformation(Index):
    """In nats, without bins: Kraskov, Stoegbauer and Grassberger's estimate (2004), or for classes Ross's (2014)."""

    options = ("neighbors",)
    takes_repeated_rows = False

    def __init__(self, data: Dataset, n_jobs: int | None, neighbors: int = 3) -> None:
        super().__init__(data, n_jobs)
        varying_columns(self.matrix, n_jobs)  # refuses a spread that cannot be scaled
        others = self.classes.sizes[self.classes.groups] - 1
        ascending = np.argsort(data.y, kind="stable")
        self.rows = ascending[others[ascending] > 0]  # a class of one row has no neighbour
        self.neighbours = np.minimum(others[self.rows], min(checks.count("neighbors", neighbors), len(others)))
        self.target = (self.prepare(data.y) if data.classes is None else data.y * _BETWEEN_CLASSES)[self.rows]
        self.digammas = special.digamma(np.arange(len(self.rows) + 1.0))

    def prepare(self, block: Floats) -> Floats:
        return unit_rows(block, scaled_norm)  # on a grid of values, the last bit decides which distances tie

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        values = prepared.take(self.rows, 1)
        out = np.empty(len(prepared))
        order = abandonable(2e-7 * values.size, lambda: np.argsort(values, kind="stable"))
        steps = len(self.rows) + int(self.neighbours.max()) ** 2  # among ties, a point's search visits every row
        seconds = 1e-9 * values.size * steps
        stoppable(
            seconds, information.neighbour_information, values, order, self.target, self.neighbours, self.digammas, out
        )
        return out
