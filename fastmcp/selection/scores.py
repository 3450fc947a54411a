"""The score of every model on every split."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp import _checks
from fastmcp._checks import Floats
from fastmcp._results import Report, Result, Table, frozen, label_array
from fastmcp.comparison.result import Comparison
from fastmcp.models.family import Status, Statuses
from fastmcp.selection.evidence import Evidence

_TROUBLES = {
    Status.RANK_DEFICIENT: "was not determined by the training points",
    Status.DIVERGED: "had restarts that diverged and were left out",
    Status.FAILED: "failed",
}


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """`values` and `status` are shaped (models, repeats, folds), simplest model first. A failed fit is NaN."""

    labels: tuple[Hashable, ...]
    values: Floats
    status: Statuses
    loss: str = "error"
    higher_is_better: bool = False
    n_train: float | None = None  # the mean over the splits
    n_test: float | None = None
    _complexity: str = "model"

    @property
    def means(self) -> Floats:
        return frozen(self._evidence().means.reshape(-1))

    def _evidence(self) -> Evidence:
        return Evidence(self, self.values[None], self.status[None])

    def _of_models(self, models: Any) -> "Scores":
        labels = tuple(label_array(self.labels)[models])
        return replace(self, labels=labels, values=self.values[models], status=self.status[models])

    def _troubles(self, least: Status = Status.RANK_DEFICIENT) -> list[str]:
        """A sentence for each model and each thing that went wrong with it."""
        sentences = []
        for model in np.flatnonzero((self.status >= least).any(axis=(1, 2))):
            for status, trouble in _TROUBLES.items():
                if status >= least and len(at := np.argwhere(self.status[model] == status)):
                    share, first = f"{len(at)} of {self.status[model].size}", f"repeat {at[0, 0]}, fold {at[0, 1]}"
                    sentences.append(f"Model {self.labels[model]!r} {trouble} on {share} splits, first in {first}.")
        return sentences

    def _groups(self) -> dict[Hashable, Floats]:
        """What the omnibus tests and the assumption checks read."""
        return dict(zip(self.labels, self._evidence().replicates[0], strict=True))

    def _compare(self, method: str, alpha: float, blocked: bool, options: dict[str, Any]) -> Comparison:
        if failures := self._troubles(Status.FAILED):
            raise ValueError(f"these scores cannot be compared. {' '.join(failures)}")
        return replace(self._evidence().compare(method, alpha, blocked, **options), _batch_shape=())

    def _table(self) -> Table:
        model, repeat, fold = np.indices(self.values.shape).reshape(3, -1)
        status = np.array([status.name.lower() for status in Status])[self.status.ravel()]
        keys = {"model": label_array(self.labels)[model], "repeat": repeat, "fold": fold}
        return keys | {"score": self.values.ravel(), "status": status}

    def _heading(self) -> str:
        _, repeats, folds = self.values.shape
        sizes = f", training on {self.n_train:g} and testing on {self.n_test:g} rows" if self.n_train else ""
        direction = "higher" if self.higher_is_better else "lower"
        return f"{self.loss} ({direction} is better) on {repeats} x {folds} splits{sizes}"

    def _report(self) -> Report:
        spread: Table = {"lowest": self.values.min(axis=(1, 2)), "highest": self.values.max(axis=(1, 2))}
        return [self._heading(), {self._complexity: self.labels, "mean": self.means, **spread}, *self._troubles()]


def scores_of_mapping(errors: Mapping[Hashable, Any], higher_is_better: bool) -> Scores:
    """From each model's scores, shaped (repeats,) or (repeats, folds)."""
    arrays = {label: _checks.finite_floats(f"scores[{label!r}]", values) for label, values in errors.items()}
    if not arrays:
        raise ValueError("scores holds no models")
    first_label, first = next(iter(arrays.items()))
    for label, values in arrays.items():
        if values.shape != first.shape or values.ndim > 2 or not values.size:
            raise ValueError(
                "scores must hold one value for each model and split, but "
                f"{first_label!r} has the shape {first.shape} and {label!r} has {values.shape}"
            )
    table = np.array(list(arrays.values())).reshape(len(arrays), len(np.atleast_1d(first)), -1)
    loss = "score" if higher_is_better else "error"
    return Scores(tuple(arrays), table, np.zeros(table.shape, np.uint8), loss, higher_is_better)
