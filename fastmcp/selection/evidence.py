"""A batch of score tables, with what the rules ask of it. One selection is a batch of one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.comparison.procedures import build_procedure
from fastmcp.comparison.procedures.unpooled import corrected_error
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.models.family import Statuses

if TYPE_CHECKING:
    from fastmcp.selection.scores import Scores

_CAVEAT = (
    "Resamples of one data set are not independent, so this test serves to choose a model. "
    "To claim that two models differ, use method='corrected-t'."
)
_ONE_SPLIT = "On a single split, choose with rule='min' and test with mcnemar."


class TooLittleEvidence(ValueError):
    """The scores are too few, or lack their design, for what was asked."""


@dataclass(frozen=True)
class Evidence:
    design: "Scores"  # one of the tables; the others differ from it only in their values and statuses
    values: Floats  # (tables, models, repeats, folds)
    status: Statuses
    _comparisons: dict[tuple[str, float], Comparison] = field(default_factory=dict, init=False)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        return self.design.labels

    @property
    def test_to_train(self) -> float | None:
        return self.design.n_test / self.design.n_train if self.design.n_test and self.design.n_train else None

    @property
    def by_split(self) -> Floats:
        """(tables, models, splits)."""
        return self.values.reshape(*self.values.shape[:2], -1)

    def standard_error(self, by_split: Floats, kind: str) -> Floats:
        """Of the mean along the last axis: "naive", as if the splits were independent, or "corrected"."""
        if by_split.shape[-1] < 2:
            raise TooLittleEvidence(f"a standard error needs at least two splits, but there is one. {_ONE_SPLIT}")
        overlap = 0.0 if kind == "naive" else self.test_to_train
        if overlap is None:
            raise TooLittleEvidence(
                "the corrected standard error needs the fold scores with their train and test sizes: pass the "
                "result of fastmcp.evaluate, or fastmcp.Scores.from_table(scores, n_train=..., n_test=...)"
            )
        return corrected_error(by_split, overlap)

    def each(self) -> list["Scores"]:
        tables = zip(self.values, self.status, strict=True)
        return [replace(self.design, values=values, status=status) for values, status in tables]

    @cached_property
    def replicates(self) -> Floats:
        """(tables, models, replicates): the means over the folds or, of a single repeat, the folds."""
        _, _, repeats, folds = self.values.shape
        if repeats == 1:
            return self.values[:, :, 0]
        total: Floats = reduce(np.add, np.moveaxis(self.values, 3, 0))  # far faster than a sum along a short axis
        return total / int(folds)

    @cached_property
    def means(self) -> Floats:
        means: Floats = self.replicates.mean(axis=2)
        return means

    @cached_property
    def errors(self) -> Floats:
        """The means, turned so that lower is better."""
        return -self.means if self.design.higher_is_better else self.means

    @cached_property
    def best(self) -> Ints:
        """(tables,). Ties go to the simpler model."""
        best: Ints = self.errors.argmin(axis=1)
        return best

    def of_best(self, by_model: np.typing.NDArray[Any]) -> Any:
        """From (tables, models, ...), the best model's entries, with its axis kept."""
        return by_model[np.arange(len(self.best)), self.best][:, None]

    def comparison(self, method: str, alpha: float) -> Comparison:
        """Kept, since several rules often ask for the same one."""
        if (method, alpha) not in self._comparisons:
            self._comparisons[method, alpha] = self.compare(method, alpha)
        return self._comparisons[method, alpha]

    def compare(self, method: str, alpha: float, blocked: bool = False, **options: Any) -> Comparison:
        by_fold = method == "corrected-t"
        cube = self.by_split if by_fold else self.replicates
        if min(cube.shape[1:]) < 2:
            raise TooLittleEvidence(
                f"{method} needs at least two models with two scores each, "
                f"but there are {cube.shape[1]} with {cube.shape[2]}. {_ONE_SPLIT * (cube.shape[2] < 2)}".strip()
            )
        layout = Layout.of_cube(cube, self.labels, blocked or by_fold, self.test_to_train)
        if method == "mcb":
            options["best"] = options.get("best") or ("largest" if self.design.higher_is_better else "smallest")
        procedure = build_procedure(method, self.labels, layout.blocked, **options)
        caveat = "" if by_fold else _CAVEAT
        return Comparison(alpha, procedure, procedure.summarise(layout, 1), layout.batch_shape, 1, caveat)
