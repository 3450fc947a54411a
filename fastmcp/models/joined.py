"""Several families as one."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, input_names, read_targets
from fastmcp.data.frames import is_frame
from fastmcp.data.levels import MixedInputs
from fastmcp.data.losses import Loss
from fastmcp.models.estimators import with_row_indexing
from fastmcp.models.family import Family, Model, Statuses, all_scores, bypasses_fit, lent_to, may_give, some_scores


@dataclass(frozen=True, init=False, eq=False)
class Families(Family):
    """Families one after another, simplest first, on the same splits. A model's label is (name, its own label).

    To cross a family with a hyperparameter, name a copy of it for each value.

    Parameters
    ----------
    families
        A mapping from names to families.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.Families({"polynomial": fm.Polynomial([1, 2]), "rbf": fm.RBF([4])}).labels
    (('polynomial', 1), ('polynomial', 2), ('rbf', 4))
    >>> fm.Families({ridge: fm.Linear([1, 2], ridge=ridge) for ridge in (10, 1)}).labels
    ((10, 1), (10, 2), (1, 1), (1, 2))
    """

    families: dict[Hashable, Family]

    def __init__(self, families: Mapping[Hashable, Family]) -> None:
        if not isinstance(families, Mapping) or not families:
            raise ValueError(f"families must map at least one name to a family, but is {families!r}")
        for name, family in families.items():
            if not isinstance(family, Family):
                raise ValueError(f"families[{name!r}] must be a family such as RBF(range(1, 11)), not {family!r}")
        vars(self)["families"] = dict(families)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        return tuple((name, label) for name, family in self.families.items() for label in family.labels)

    def usual_task(self) -> str | None:
        return next(filter(None, (family.usual_task() for family in self.families.values())), None)

    def may_give(self, method: str) -> bool:
        return any(may_give(family, method) for family in self._parts)

    @property
    def _parts(self) -> Iterable[Family]:
        return self.families.values()

    def _for_inputs(self, X: Any) -> Family:
        settled = copy.copy(self)
        vars(settled)["families"] = {name: family._for_inputs(X) for name, family in self.families.items()}
        return settled

    def read(self, X: Any, y: Any, task: str) -> Dataset:
        """X is kept in a form that each family can read again: a frame with its names, or else a matrix."""
        for name, family in self.families.items():
            if task not in family.tasks:
                raise ValueError(f"families[{name!r}] does not do {task}")
        readings = [family.read(X, y, task) for family in self.families.values()]
        has_levels = [isinstance(each.X, MixedInputs) for each in readings]
        if all(has_levels):
            return readings[0]
        # What one family made of X in a way of its own must not be read a second time, or by the others.
        if any(has_levels) or any(map(has_own_reader, self._parts)):
            rows = with_row_indexing(X)
            return Dataset(rows, *read_targets(y, rows.shape[0], task), input_names(X))
        data = next((each for each in readings if len(getattr(each.X, "shape", ())) == 2), readings[0])
        return replace(data, X=X) if is_frame(X) else data

    def check(self, data: Dataset, fewest_rows: int) -> None:
        for family in self.families.values():
            family.check(as_read_by(family, data), fewest_rows)

    @bypasses_fit
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        parts = [
            all_scores(each, as_read_by(each, data), splits, loss, keys, n_jobs) for each in self.families.values()
        ]
        values, status = zip(*parts, strict=True)
        return np.hstack(values), np.hstack(status)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        parts, first = [], 0
        for each in self.families.values():
            own = models[(first <= models) & (models < first + len(each.labels))] - first
            if len(own):
                parts.append(some_scores(each, own, as_read_by(each, data), splits, loss, keys, n_jobs))
            first += len(each.labels)
        values, status = zip(*parts, strict=True)
        return np.hstack(values), np.hstack(status)

    def _locate(self, model: int) -> tuple[Family, int]:
        return [(family, i) for family in self.families.values() for i in range(len(family.labels))][model]

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Model:
        family, position = self._locate(model)
        return family.fit(position, as_read_by(family, data), key, n_jobs)

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        family, position = self._locate(model)
        return family.fit_and_predict(position, as_read_by(family, data), splits, keys)


def has_own_reader(family: Family) -> bool:
    """Whether a user's `read` takes part."""
    return overrides(family, "read") or any(map(has_own_reader, family._parts))


def as_read_by(family: Family, data: Dataset) -> Dataset:
    """The data of joined families, with X in the form that one of them takes."""
    data = lent_to(family, data)
    return replace(data, X=family.read(data.X, data.decoded(data.y), data.task).X)
