"""The score of every model on every split."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.results import Report, Result, Table, frozen, label_array
from fastmcp.data.frames import relabelled
from fastmcp.data.layout import HoldsGroups, Layout
from fastmcp.data.long_tables import Key
from fastmcp.distributions.classical import t_quantile
from fastmcp.models.family import Status, Statuses
from fastmcp.selection import storage, tables
from fastmcp.selection.evidence import Evidence

_TROUBLES = {
    Status.RANK_DEFICIENT: "was not determined by the training points",
    Status.DIVERGED: "had restarts that diverged and were left out",
    Status.FAILED: "failed",
}


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result, HoldsGroups):
    """`values` and `status` are shaped (models, repeats, folds), simplest model first. A failed fit is NaN."""

    labels: tuple[Hashable, ...]
    values: Floats
    status: Statuses
    loss: str = "error"
    higher_is_better: bool = False
    n_train: float | None = None  # the mean over the splits
    n_test: float | None = None
    complexity: str = "model"  # what a label is, for headings

    @classmethod
    def from_table(
        cls,
        scores: Any,
        *,
        n_train: float | None = None,
        n_test: float | None = None,
        higher_is_better: bool | None = None,
        repeats: int | None = None,
        labels: Sequence[Hashable] | None = None,
        value: Hashable = None,
        model: Key = None,
        split: Hashable | Sequence[Hashable] = None,
    ) -> "Scores":
        """Scores that were made elsewhere, on splits that all the models share, simplest model first.

        Parameters
        ----------
        scores
            An array shaped (models, splits) or (models, repeats, folds), a mapping or a frame with an entry for
            each model, a long frame, or the cv_results_ of a scikit-learn search.
        n_train, n_test
            The mean rows on each side of a split, which the corrected tests need. Only their ratio counts.
        higher_is_better
            By default true for cv_results_, and false for the rest.
        repeats
            How many repeats a flat row of splits holds, one after another.
        labels
            New names for the models, or their own names in another order.
        value, model, split
            The columns of a long frame; `split` may be two, the repeat and the fold. For cv_results_ with
            several metrics, `value` names one.

        >>> import fastmcp as fm
        >>> fm.Scores.from_table({"a": [3, 4, 5, 4], "b": [1, 2, 2, 3]}, n_train=75, n_test=25).means
        array([4., 2.])
        """
        sizes = tables.read_sizes(n_train, n_test)
        metrics = tables.search_metrics(scores)
        if metrics and not (model is split is None):
            raise ValueError("model= and split= name the columns of a long table, and do not apply to cv_results_")
        if metrics:
            names, values = tables.read_search(scores, value)
            repeats = 1 if repeats is None else repeats
        elif not (value is model is split is None):
            names, values = tables.read_long(scores, value, model, split)
        else:
            names, values = tables.read_wide(scores)
        names, order = relabelled(names, labels, "model")
        higher = bool(metrics if higher_is_better is None else higher_is_better)
        values = tables.in_repeats(values[order], repeats)
        status = np.where(np.isnan(values), Status.FAILED, Status.OK).astype(np.uint8)
        return cls(names, values, status, str(value or ("score" if higher else "error")), higher, *sizes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Scores":
        """Read what `save` wrote."""
        return cls(**storage.read(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that keeps every bit. Labels must be text, numbers, None or tuples of them."""
        storage.write(vars(self), path)

    @property
    def means(self) -> Floats:
        return frozen(self._evidence().means.reshape(-1))

    @property
    def by_repeat(self) -> Floats:
        """(models, repeats): the means over the folds, which the tests read. Of a single repeat, the folds."""
        return frozen(self._evidence().replicates.reshape(len(self.labels), -1))

    @property
    def naive_se(self) -> Floats:
        """The standard error of each mean, were the splits independent. They are not, so it is too small."""
        return self._standard_error("naive")

    @property
    def corrected_se(self) -> Floats:
        """Nadeau and Bengio's standard error of each mean, which allows for the overlap of the training sets."""
        return self._standard_error("corrected")

    def contenders(self, alpha: float = 0.05) -> tuple[Hashable, ...]:
        """The models that one-sided corrected t tests do not show to be worse than the best.

        Each test is at alpha / (models - 1), so the truly best model is among them with a probability of about
        1 - alpha or more.
        """
        self._require_no_failures()
        level = checks.level("alpha", alpha) / max(len(self.labels) - 1, 1)
        evidence = self._evidence()
        errors = evidence.standard_error(evidence.by_split - evidence.of_best(evidence.by_split), "corrected")
        margins = t_quantile(min(level, 0.5), self.values[0].size - 1, sides=1) * errors
        return tuple(label_array(self.labels)[evidence.within(margins)[0]])

    def _standard_error(self, kind: str) -> Floats:
        evidence = self._evidence()
        return frozen(evidence.standard_error(evidence.by_split, kind).reshape(-1))

    def _require_no_failures(self) -> None:
        if failures := self._troubles(Status.FAILED):
            raise ValueError(f"these scores cannot be compared. {' '.join(failures)}")

    def _evidence(self) -> Evidence:
        return self._stacked(self.values[None], self.status[None])

    def _stacked(self, values: Floats, status: Statuses) -> Evidence:
        """Tables of this one's design."""
        design = self.loss, self.higher_is_better, self.n_train, self.n_test, self.complexity
        return Evidence(self.labels, values, status, *design)

    def _of_models(self, models: Any) -> "Scores":
        labels = tuple(label_array(self.labels)[models])
        return replace(self, labels=labels, values=self.values[models], status=self.status[models])

    def _troubles(self, least: Status = Status.RANK_DEFICIENT) -> list[str]:
        """A sentence for each model and each thing that went wrong with it."""
        sentences = []
        for model in np.flatnonzero((self.status >= least).any(axis=(1, 2))):
            for status, trouble in _TROUBLES.items():
                if status >= least and len(at := np.argwhere(self.status[model] == status)):
                    count = f"{len(at)} of {self.status[model].size}"
                    first = f"repeat {at[0, 0]}, fold {at[0, 1]}"
                    sentences.append(f"Model {self.labels[model]!r} {trouble} on {count} splits, first in {first}.")
        return sentences

    def _layout(self, least_groups: int) -> Layout:
        failures = " ".join(self._troubles(Status.FAILED))
        return replace(self._evidence().layout(least_groups, failures), batch_shape=())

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
        spread = {"lowest": self.values.min(axis=(1, 2)), "highest": self.values.max(axis=(1, 2))}
        if self.values[0].size > 1:
            spread |= {"naive se": self.naive_se} | ({"corrected se": self.corrected_se} if self.n_train else {})
        return [self._heading(), {self.complexity: self.labels, "mean": self.means, **spread}, *self._troubles()]


def each_table(evidence: Evidence) -> list[Scores]:
    design = evidence.loss, evidence.higher_is_better, evidence.n_train, evidence.n_test, evidence.complexity
    tables = zip(evidence.values, evidence.status, strict=True)
    return [Scores(evidence.labels, values, status, *design) for values, status in tables]
