"""A batch of score tables, with what the rules ask of it. One selection is a batch of one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.registry import is_built_in
from fastmcp._core.results import frozen
from fastmcp._core.threads import cached_property
from fastmcp._core.wording import counted
from fastmcp.comparison.procedure import Procedure, apply
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout, Resamples
from fastmcp.inference.means import corrected_error
from fastmcp.models.family import Statuses
from fastmcp.selection.naming import in_words

_ONE_SPLIT = "On a single split, choose with rule='min' and test with mcnemar."
ROUNDING = 1e-13  # of the size of the scores: several hundred units in the last place, since they too were computed


class TooLittleEvidence(ValueError):
    """The scores are too few, or lack their design, for what was asked."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a rule chooses from: the fields of `Scores`, for several tables of one design.

    Attributes
    ----------
    labels, higher_is_better, n_train, n_test
        As in `Scores`.
    values
        The scores, shaped (tables, models, repeats, folds).
    means, errors
        The mean scores, shaped (tables, models), and the same turned so that lower is better.
    best
        The position of the best model in each table.
    """

    labels: tuple[Hashable, ...]
    values: Floats  # (tables, models, repeats, folds)
    status: Statuses
    loss: str
    higher_is_better: bool
    n_train: float | None
    n_test: float | None
    complexity: str
    _comparisons: list[tuple[Procedure, Comparison]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        vars(self).update(values=frozen(self.values.view()), status=frozen(self.status.view()))  # rules share them

    def _name(self, model: int) -> str:
        """The model at this position, in words such as "degree 3"."""
        return in_words(self.complexity, self.labels[model])

    @property
    def test_to_train(self) -> float | None:
        return self.n_test / self.n_train if self.n_test and self.n_train else None

    @property
    def by_split(self) -> Floats:
        """The scores, shaped (tables, models, splits)."""
        return self.values.reshape(*self.values.shape[:2], -1)

    def standard_error(self, by_split: Floats, kind: str) -> Floats:
        """The standard error of the mean along the last axis: "naive", as for independent splits, or "corrected"."""
        if by_split.shape[-1] < 2:
            raise TooLittleEvidence(f"a standard error needs at least two splits, but there is one. {_ONE_SPLIT}")
        overlap = 0.0 if kind == "naive" else self.test_to_train
        if overlap is None:
            raise TooLittleEvidence(
                "the corrected standard error needs the fold scores with their train and test sizes: pass the "
                "result of fastmcp.evaluate, or fastmcp.Scores.from_table(scores, n_train=..., n_test=...)"
            )
        return corrected_error(by_split, overlap)

    @cached_property
    def replicates(self) -> Floats:
        """(tables, models, replicates): the means over the folds or, of a single repeat, the folds."""
        _, _, repeats, folds = self.values.shape
        if repeats == 1:
            return self.values[:, :, 0]
        total: Floats = reduce(np.add, np.moveaxis(self.values, 3, 0))  # far faster than a sum along a short axis
        return frozen(total / int(folds))

    @cached_property
    def means(self) -> Floats:
        try:
            with np.errstate(over="raise"):
                means: Floats = self.replicates.mean(axis=2)
        except FloatingPointError:
            raise ValueError("the scores are too large for floating-point arithmetic; change their units") from None
        return frozen(means)

    @cached_property
    def rounding(self) -> Floats:
        """(tables, models): how far rounding may have moved each mean."""
        sizes = self.means if self.values.min() >= 0 else np.abs(self.by_split).mean(axis=2)
        return ROUNDING * sizes

    @cached_property
    def errors(self) -> Floats:
        """The means, turned so that lower is better. Those that differ only by rounding are made equal."""
        errors = -self.means if self.higher_is_better else self.means
        lows, highs = np.sort(errors - self.rounding), np.sort(errors + self.rounding)
        if (lows[:, 1:] > highs[:, :-1]).all():  # no two ranges meet
            return frozen(errors)
        order = np.argsort(errors)
        ordered, rounding = (np.take_along_axis(each, order, 1) for each in (errors, self.rounding))
        tied = np.diff(ordered) <= rounding[:, 1:] + rounding[:, :-1]
        ordered[:, 1:][tied] = -np.inf  # and so it takes the value of the first in its run
        evened = np.empty_like(errors)
        np.put_along_axis(evened, order, np.maximum.accumulate(ordered, axis=1), 1)
        return frozen(evened)

    def within(self, margins: Floats) -> Flags:
        """(tables, models): whether a model is no more than its margin worse than the best, rounding aside."""
        near: Flags = self.errors - self.of_best(self.errors) <= margins + self.rounding
        return near

    @cached_property
    def best(self) -> Ints:
        """The position of the best model in each table. Ties go to the simpler model."""
        best: Ints = self.errors.argmin(axis=1)
        return frozen(best)

    def of_best(self, by_model: np.typing.NDArray[Any]) -> Any:
        """From (tables, models, ...), the best model's entries, with its axis kept."""
        return by_model[np.arange(len(self.best)), self.best][:, None]

    def layout(self, least_models: int = 2, failures: str = "") -> Layout:
        """The models as groups, whose values are the `replicates`."""
        _, models, count = self.replicates.shape
        if models < least_models or count < 2:
            raise TooLittleEvidence(
                "a test needs at least two models with two scores each, "
                f"but the table has {counted(models, 'models')} with {counted(count, 'scores')}."
                + (f" {_ONE_SPLIT}" if count < 2 else "")
            )
        resamples = Resamples(self.by_split, self.test_to_train, self.higher_is_better, failures)
        return Layout.of_cube(self.replicates, self.labels, resamples=resamples)

    def comparison(self, procedure: Procedure, alpha: float) -> Comparison:
        """The models of each table, compared by a procedure. It is kept, since several rules often ask for it."""
        for earlier, comparison in self._comparisons:
            # A user's procedures may be equal as dataclasses, and still differ.
            same = earlier == procedure if is_built_in(type(procedure)) else earlier is procedure
            if same and comparison.alpha == alpha:
                return comparison
        layout = replace(self.layout(), blocked=procedure._needs_blocks)  # all models share their splits
        self._comparisons.append((procedure, apply(procedure, layout, alpha, 1)))
        return self._comparisons[-1][1]
