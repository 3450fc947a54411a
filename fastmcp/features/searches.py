"""The two ways to grow a subset: each scores the candidates, and probes, given the features taken so far."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp.data.dataset import Dataset
from fastmcp.features.indices import INDICES, IndexLike, IndexSpec
from fastmcp.features.indices.base import Index
from fastmcp.features.indices.information import Condition, MutualInformation
from fastmcp.features.indices.parametric import cosine_tail
from fastmcp.features.moments import Grouping, centred_products, unit_rows, whole_columns
from fastmcp.kernels.features import projection

_COLLINEAR = 1e-7  # a residual under this proportion of its column's length is taken as none, as in R's lm
_DOWNDATED = 1e-4  # under this, a squared length found by subtraction has lost digits, and is found anew
_TIE = 1e-12  # scores this close, relatively, are equal but for rounding


class Search(Index):
    """An index that is conditional on the features taken. `varying` holds the candidates that are left."""

    def best(self) -> tuple[int, float]:
        """The best candidate and its score. Of candidates that tie but for rounding, the first."""
        scores = self.scores()[self.varying]
        position = np.argmax(scores >= scores.max() * (1 - _TIE))
        return int(self.varying[position]), float(scores[position])

    @abstractmethod
    def take(self, column: int) -> None: ...

    def tail(self, score: float) -> float:
        """The probability that a Gaussian probe scores higher, if `has_test`."""
        raise NotImplementedError

    def order(self, length: int) -> Ints:
        """The first features of the search, or as many as it can take."""
        taken: list[int] = []
        while len(taken) < length and len(self.varying):
            column, _ = self.best()
            taken.append(column)
            self.take(column)
        return np.array(taken, np.int64)


class GramSchmidt(Search):
    """The squared cosine of feature and target, both projected away from the mean and the features taken.

    X is never rewritten: a step is one pass over it, which takes the new direction out of two numbers a column.
    """

    many_classes = False
    has_test = True

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        super().__init__(data, n_jobs)
        rows = len(data.y)
        self.basis = self._room = np.empty((0, rows))  # the basis is the start of a buffer that doubles
        self.residual = unit_rows(data.y)
        self.unexplained = float(np.square(self.residual).sum())
        self._all_rows = Grouping(np.zeros(rows, np.int64))
        moments = whole_columns(self.matrix, n_jobs, self.residual)
        self.varying = np.flatnonzero(moments.lengths)
        self.lengths = np.where(moments.lengths, moments.lengths, np.inf)
        # For each column at unit length: its residual's squared length, and product with the target's residual.
        # The square is infinite for one that is no candidate, which then scores 0 and is never looked at again.
        self.squares = np.where(moments.lengths, 1.0, np.inf)
        self.products = moments.cosines
        # Far from the origin, or in float32, the rounding of the data is itself a residual.
        dtype = self.matrix.values.dtype
        precision = float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)
        offsets = ratio(np.abs(moments.means), moments.lengths / np.sqrt(rows))
        self.rounding = np.clip(4 * precision * (1 + offsets), _COLLINEAR, math.sqrt(_DOWNDATED))
        self.rounding_taken = 0.0

    def scores(self) -> Floats:
        return self._squared_cosines(self.products, self.squares)

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return self._squared_cosines(*self._project(prepared))

    def prepare(self, block: Floats) -> Floats:
        return unit_rows(block)

    def tail(self, score: float) -> float:
        return float(cosine_tail(np.sqrt([score]), len(self.matrix) - 1 - len(self.basis))[0])

    def take(self, column: int) -> None:
        direction = self._extend_basis(column)
        cosines = centred_products(self.matrix, self._all_rows, direction, self.n_jobs) / self.lengths
        self.squares -= np.square(cosines)
        self.products -= cosines * np.einsum("i,i", direction, self.residual)
        self.residual = self._residuals(self.residual[None])[0]
        self.unexplained = float(np.square(self.residual).sum())
        self.rounding_taken = max(self.rounding_taken, self.rounding[column])
        self.squares[column] = np.inf
        if len(short := (self.squares <= _DOWNDATED).nonzero()[0]):
            self._recompute(short)
            dependent = self.squares[short] <= np.maximum(self.rounding[short], self.rounding_taken) ** 2
            self.squares[short[dependent]] = np.inf
        explained = self.unexplained < _COLLINEAR**2 or len(self.basis) >= len(self.matrix) - 2
        self.varying = self.varying[:0] if explained else (self.squares < np.inf).nonzero()[0]

    def _extend_basis(self, column: int) -> Floats:
        """Add the column's residual to the orthonormal basis, and return it."""
        taken = len(self.basis)
        if taken == len(self._room):
            self._room = np.empty((2 * taken + 1, len(self.matrix)))
            self._room[:taken] = self.basis
        direction: Floats = self._residuals(self._unit_columns(np.array([column])))[0]
        direction -= direction.sum() / len(direction)
        direction /= math.sqrt(np.einsum("i,i", direction, direction))
        self._room[taken] = direction
        self.basis = self._room[: taken + 1]
        return direction

    def _recompute(self, columns: Ints) -> None:
        """Project these columns afresh from the data, since their downdated lengths have lost digits."""

        def work(piece: slice) -> Floats:
            return np.column_stack(self._project(self._unit_columns(columns[piece])))

        self.products[columns], self.squares[columns] = self.matrix.by_blocks(work, self.n_jobs, len(columns)).T

    def _unit_columns(self, columns: Ints) -> Floats:
        return unit_rows(self.matrix.block(columns))

    def _residuals(self, block: Floats) -> Floats:
        residuals = np.array(block, order="C")
        projection.project_away(self.basis, residuals)
        return residuals

    def _project(self, block: Floats) -> tuple[Floats, Floats]:
        residuals = self._residuals(block)
        return np.einsum("ij,j", residuals, self.residual), np.einsum("ij,ij->i", residuals, residuals)

    def _squared_cosines(self, products: Floats, squares: Floats) -> Floats:
        return np.minimum(ratio(np.square(products), squares * self.unexplained), 1.0)


class ConditionalInformation(MutualInformation, Search):
    """The least information that a feature adds to any one of the features taken (Fleuret 2004)."""

    def __init__(self, data: Dataset, n_jobs: int | None, bins: int | None = None) -> None:
        super().__init__(data, n_jobs, bins)

        def discretise(piece: slice) -> Any:
            return self.prepare(self.matrix.block(piece)).astype(np.uint8)

        self.codes = self.matrix.by_blocks(discretise, n_jobs)
        self.conditions: list[Condition] = []
        self.least = self._information(self.unconditional)

    def scores(self) -> Floats:
        return self.least

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        conditions = self.conditions or [self.unconditional]
        least: Floats = np.min([condition.information(prepared) for condition in conditions], axis=0)
        return least

    def take(self, column: int) -> None:
        condition = Condition(self, self.codes[column].astype(np.float64))
        added = self._information(condition)
        self.least = np.minimum(self.least, added) if self.conditions else added
        self.conditions.append(condition)
        self.varying = self.varying[self.varying != column]

    def _information(self, condition: Condition) -> Floats:
        return self.matrix.by_blocks(
            lambda piece: condition.information(self.codes[piece].astype(np.float64)), self.n_jobs
        )


SEARCHES: dict[str, type[Search]] = {"gram-schmidt": GramSchmidt, "cmi": ConditionalInformation}


def ranking_spec(index: IndexLike, options: Mapping[str, Any], task: str) -> IndexSpec:
    """An index or a search: whatever puts features in order."""
    if isinstance(index, str):
        return IndexSpec(index, checks.lookup("index", index, {**INDICES, **SEARCHES}), {}).given(options)
    return IndexSpec.of(index, options, task)
