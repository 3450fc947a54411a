"""The score of every model on every split."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.results import Report, Result, Table, frozen, label_array
from fastmcp._core.threads import cached_property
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
_ESTIMATES = "A mean in brackets is an estimate: the best model's mean, plus the gap to it on the splits that both ran."


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result, HoldsGroups):
    """The score of each model on each split, from `evaluate` or `Scores.from_table`.

    A fit that failed is NaN, and so is one that a race did not run. Such a model's mean is NaN too.

    Attributes
    ----------
    labels
        The models, simplest first.
    values, status
        The scores, and the `Status` of each fit. Both are shaped (models, repeats, folds).
    means
        Each model's mean score.
    loss, higher_is_better
        The name of the score, and its direction.
    n_train, n_test
        The mean number of rows on each side of a split, or None where that is unknown.
    complexity
        What a label is, such as "degree", for headings.
    """

    labels: tuple[Hashable, ...]
    values: Floats
    status: Statuses
    loss: str = "error"
    higher_is_better: bool = False
    n_train: float | None = None
    n_test: float | None = None
    complexity: str = "model"

    def __post_init__(self) -> None:
        checks.flag("higher_is_better", self.higher_is_better, lenient=True)
        super().__post_init__()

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
            each model, a long frame, or the `cv_results_` of a scikit-learn search.
        n_train, n_test
            The mean rows on each side of a split, which the corrected tests need. Only their ratio counts.
        higher_is_better
            By default true for `cv_results_`, and false for the rest.
        repeats
            How many repeats a flat row of splits holds, one after another.
        labels
            New names for the models, or their own names in another order.
        value, model, split
            The columns of a long frame; `split` may be two, the repeat and the fold. For `cv_results_` with
            several metrics, `value` names one.

        Returns
        -------
        Scores
            For `select` and `compare`.

        Examples
        --------
        >>> import fastmcp as fm
        >>> fm.Scores.from_table({"a": [3, 4, 5, 4], "b": [1, 2, 2, 3]}, n_train=75, n_test=25).means
        array([4., 2.])
        """
        sizes = tables.read_sizes(n_train, n_test)
        higher_is_better = checks.optional_flag("higher_is_better", higher_is_better)
        metrics = tables.search_metrics(scores)
        if metrics and (model is not None or split is not None):
            raise ValueError("model= and split= name the columns of a long table, and do not apply to cv_results_")
        if metrics:
            names, values = tables.read_search(scores, value)
            repeats = 1 if repeats is None else repeats
        elif any(column is not None for column in (value, model, split)):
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
        """Read what `save` wrote.

        Parameters
        ----------
        path
            The file to read.

        Returns
        -------
        Scores
            The scores as they were saved.
        """
        return cls(**storage.read(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that keeps every bit. Labels must be text, numbers, None or tuples of them.

        Parameters
        ----------
        path
            The file to write.
        """
        storage.write(vars(self), path)

    @cached_property
    def means(self) -> Floats:
        return frozen(self._evidence().means.reshape(-1))

    @property
    def splits_run(self) -> Ints:
        """How many splits each model was scored on: all of them, unless a race stopped it."""
        counts: Ints = np.count_nonzero(self.status != Status.NOT_RUN, axis=(1, 2))
        return frozen(counts)

    @property
    def estimated_means(self) -> Floats:
        """`means`, with an estimate for each model that a race stopped.

        That is the best model's mean plus their mean difference on the splits that both ran, so it does not matter
        whether those were easy ones.
        """
        means = self.means.copy()
        for model, gaps in self._gaps_to_best().items():
            means[model] = means[self._best] + gaps.mean()
        return frozen(means)

    @property
    def by_repeat(self) -> Floats:
        """The means over the folds, which the tests read: (models, repeats). With a single repeat, its folds."""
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
        1 - alpha or more. A model that a race stopped is tested on the splits that it ran.

        Parameters
        ----------
        alpha
            The level of the tests together.

        Returns
        -------
        tuple
            The labels of those models.

        References
        ----------
        Nadeau and Bengio (2003), Inference for the generalization error, Machine Learning 52, 239-281.
        """
        self._require_no_failures()
        level = min(checks.level("alpha", alpha) / max(len(self.labels) - 1, 1), 0.5)  # so no margin is negative
        evidence = self._of_models(~self._stopped)._evidence()
        errors = evidence.standard_error(evidence.by_split - evidence.of_best(evidence.by_split), "corrected")
        margins = t_quantile(level, self.values[0].size - 1, sides=1) * errors
        kept = np.ones(len(self.labels), bool)
        kept[~self._stopped] = evidence.within(margins)[0]
        for model, gaps in self._gaps_to_best().items():
            error = evidence.standard_error(gaps, "corrected")
            behind = -gaps.mean() if self.higher_is_better else gaps.mean()
            kept[model] = behind <= t_quantile(level, len(gaps) - 1, sides=1) * error
        return tuple(label_array(self.labels)[kept])

    @property
    def _stopped(self) -> Flags:
        """The models that a race ruled out. One that failed was not ruled out, though it ran no further."""
        has_failed = (self.status == Status.FAILED).any(axis=(1, 2))
        stopped: Flags = (self.status == Status.NOT_RUN).any(axis=(1, 2)) & ~has_failed
        return stopped

    @property
    def _best(self) -> int:
        """The position of the best of the models that have all their scores."""
        return int(np.nanargmax(self.means) if self.higher_is_better else np.nanargmin(self.means))

    def _gaps_to_best(self) -> dict[int, Floats]:
        """For each stopped model, its scores less the best model's, on the splits that it ran."""
        if not self._stopped.any() or np.isnan(self.means).all():
            return {}
        gaps, ran = self.values - self.values[self._best], self.status != Status.NOT_RUN
        return {int(model): gaps[model][ran[model]] for model in np.flatnonzero(self._stopped)}

    def _race_notes(self) -> list[str]:
        """A sentence on what a race left out, if it did."""
        stopped, run = self._stopped, self.splits_run
        if not stopped.any():
            return []
        fewest, most = run[stopped].min(), run[stopped].max()
        after = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        return [
            f"The race stopped {stopped.sum()} of the {len(run)} models after {after} of the {self.values[0].size} "
            f"splits, and so ran {run.sum():,} of the {self.values.size:,} scores."
        ]

    def _finishers(self) -> "Scores":
        """The models that ran on every split, for a test that needs them to share their splits."""
        finished = self.splits_run == self.values[0].size
        if finished.all():
            return self
        if finished.sum() < 2:
            raise ValueError(
                "a test needs two models that ran on every split, but the race left fewer; evaluate with race=False"
            )
        checks.warn(
            f"Only the {finished.sum()} of the {len(finished)} models that finished the race are compared, and the "
            "p-values do not allow for its having picked them. To compare all, evaluate with race=False."
        )
        return self._of_models(finished)

    def _standard_error(self, kind: str) -> Floats:
        evidence = self._evidence()
        return frozen(evidence.standard_error(evidence.by_split, kind).reshape(-1))

    def _require_no_failures(self) -> None:
        if failures := self._troubles(Status.FAILED):
            raise ValueError(f"these scores cannot be compared. {' '.join(failures)}")

    def _evidence(self) -> Evidence:
        return self._stacked(self.values[None], self.status[None])

    def _stacked(self, values: Floats, status: Statuses) -> Evidence:
        """A batch of other tables, with the labels and the design of this one."""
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
                    count = f"{len(at)} of {self.splits_run[model]}"
                    first = f"repeat {at[0, 0]}, fold {at[0, 1]}"
                    sentences.append(f"Model {self.labels[model]!r} {trouble} on {count} splits, first in {first}.")
        return sentences

    def _layout(self, least_groups: int) -> Layout:
        failures = " ".join(self._troubles(Status.FAILED))
        return replace(self._finishers()._evidence().layout(least_groups, failures), batch_shape=())

    def _table(self) -> Table:
        model, repeat, fold = np.indices(self.values.shape).reshape(3, -1)
        status = np.array([status.name.lower() for status in Status])[self.status.ravel()]
        keys = {"model": label_array(self.labels)[model], "repeat": repeat, "fold": fold}
        return keys | {"score": self.values.ravel(), "status": status}

    def _heading(self) -> str:
        _, repeats, folds = self.values.shape
        heading = f"{self.loss} ({'higher' if self.higher_is_better else 'lower'} is better)"
        if repeats * folds > 1:
            heading += f" on {repeats} x {folds} splits"
        elif self.n_train:  # an information criterion has neither splits nor sizes
            heading += " on one split"
        if self.n_train and self.n_test:
            heading += f", {_sizes_in_words(self.n_train, self.n_test)}"
        return heading

    def _report(self) -> Report:
        if self._stopped.any():
            return [self._heading(), self._race_table(), *self._race_notes(), _ESTIMATES, *self._troubles()]
        spread = {"lowest": self.values.min(axis=(1, 2)), "highest": self.values.max(axis=(1, 2))}
        if self.values[0].size > 1:
            spread["naive se"] = self.naive_se
            if self.n_train:
                spread["corrected se"] = self.corrected_se
        return [self._heading(), {self.complexity: self.labels, "mean": self.means, **spread}, *self._troubles()]

    def _race_table(self) -> Table:
        def shown(mean: float, stopped: bool) -> str:
            if np.isnan(mean):
                return ""
            return f"({mean:.3g})" if stopped else f"{mean:.5g}"

        errors = self.corrected_se if self.n_train else np.full(len(self.labels), np.nan)
        outcomes = np.where(self._stopped, "stopped", np.where(np.isnan(self.means), "failed", "finished"))
        return {
            self.complexity: self.labels,
            "mean": list(map(shown, self.estimated_means, self._stopped)),
            "corrected se": ["" if np.isnan(error) else f"{error:.5g}" for error in errors],
            "splits run": self.splits_run,
            "race": outcomes,
        }


def _sizes_in_words(n_train: float, n_test: float) -> str:
    """Sizes under one row, which a user's table may have, are proportions."""
    if min(n_train, n_test) < 1:
        whole = max(n_train + n_test, 1)
        return f"training on {100 * n_train / whole:.3g}% and testing on {100 * n_test / whole:.3g}% of the rows"
    trained, tested = (f"about {size:.0f}" if size % 1 else f"{size:.0f}" for size in (n_train, n_test))
    return f"training on {trained} and testing on {tested} {'row' if round(n_test) == 1 else 'rows'}"


def each_table(evidence: Evidence) -> list[Scores]:
    design = evidence.loss, evidence.higher_is_better, evidence.n_train, evidence.n_test, evidence.complexity
    tables = zip(evidence.values, evidence.status, strict=True)
    return [Scores(evidence.labels, values, status, *design) for values, status in tables]
