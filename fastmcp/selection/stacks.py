"""The scores of many data sets at once, for studies. The data sets have no classes, and lie end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.pieces import slices
from fastmcp._core.seeds import Keys, Purpose
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.resampling import Bootstrap, Holdout, KFold, LeaveOneOut
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.family import LeftOut, Statuses, all_scores, least_squares_of
from fastmcp.selection.evaluation import STACKED_ROWS, Experiment, take_data_sets
from fastmcp.selection.evidence import Evidence


@dataclass(frozen=True)
class Tables:
    """Score tables whose splits may differ in size from table to table, as a bootstrap's do."""

    evidence: Evidence  # with the sizes of the first
    sizes: Floats | None = None  # (tables, 2): each one's n_train and n_test, if they may differ

    @classmethod
    def of(cls, experiment: Experiment, values: Floats, status: Statuses, sizes: Any) -> "Tables":
        """`sizes` is (n_train, n_test), or has such a row for each table."""
        sizes = np.array(sizes, float, ndmin=2)
        evidence = experiment.evidence(values, status, *sizes[0].tolist())
        return cls(evidence, sizes if (sizes != sizes[0]).any() else None)

    @classmethod
    def joined(cls, parts: Sequence["Tables"]) -> "Tables":
        if len(parts) == 1:
            return parts[0]
        if len({part.evidence.values.shape[1:] for part in parts}) > 1:
            raise ValueError("the replicates differ in their numbers of splits, so their scores cannot form a batch")
        values = np.concatenate([part.evidence.values for part in parts])
        status = np.concatenate([part.evidence.status for part in parts])
        sizes = np.concatenate([part.each_size for part in parts])
        return cls(replace(parts[0].evidence, values=values, status=status), sizes if np.ptp(sizes, 0).any() else None)

    def __len__(self) -> int:
        return len(self.evidence.values)

    @property
    def each_size(self) -> Floats:
        """The n_train and n_test of each table: (tables, 2)."""
        first = np.array([self.evidence.n_train, self.evidence.n_test], float)
        return np.broadcast_to(first, (len(self), 2)) if self.sizes is None else self.sizes

    def take(self, tables: Any) -> "Tables":
        whole = self.evidence
        if isinstance(tables, slice) and tables == slice(0, len(self)):
            return self  # with what its rules have already worked out
        some = replace(whole, values=whole.values[tables], status=whole.status[tables])
        if self.sizes is None:
            return Tables(some)
        n_train, n_test = self.sizes[tables][0].tolist()
        return Tables(replace(some, n_train=n_train, n_test=n_test), self.sizes[tables])

    def of_models(self, models: Ints) -> "Tables":
        whole = self.evidence
        labels = tuple(whole.labels[model] for model in models)
        some = replace(whole, labels=labels, values=whole.values[:, models], status=whole.status[:, models])
        return Tables(some, self.sizes)

    def alike(self, in_size: bool) -> Iterator[tuple[Any, Evidence]]:
        """Groups of tables, with their positions: a group for each size of split if `in_size`, and otherwise one."""
        if self.sizes is None or not in_size:
            yield slice(None), self.evidence
            return
        kinds = np.unique(self.sizes, axis=0, return_inverse=True)[1].reshape(-1)
        for kind in range(kinds.max() + 1):
            members = np.flatnonzero(kinds == kind)
            yield members, self.take(members).evidence


def can_stack(experiment: Experiment) -> bool:
    """Whether `score_stack` serves the experiment."""
    known = type(experiment.cv) in (KFold, Holdout, Bootstrap, LeaveOneOut)
    return known and experiment.task == REGRESSION and experiment.family._takes_stacked_data


def score_stack(experiment: Experiment, data: Dataset, keys: Keys, means_only: bool = False) -> Tables:
    """What `experiment.score` gives for each key's data set. With `means_only`, one score may stand for the mean."""
    if isinstance(experiment.cv, KFold):
        return Tables(experiment.score_stacked(data, keys))
    if isinstance(experiment.cv, LeaveOneOut):
        return _leaving_one_out(experiment, data, keys, means_only)
    return _on_random_splits(experiment, data, keys)


def _on_random_splits(experiment: Experiment, data: Dataset, keys: Keys) -> Tables:
    cv = experiment.cv
    assert isinstance(cv, Holdout | Bootstrap)
    rows, split_keys = len(data.y) // len(keys), seeds.child(keys, Purpose.SPLITS)
    values = np.empty((len(keys), len(experiment.family.labels), cv.repeats, 1))
    status, tested = np.empty(values.shape, np.uint8), np.empty(len(keys))
    at_once = 1 + STACKED_ROWS // (rows * cv.repeats)
    for sets in slices(len(keys), at_once):
        splits = cv.stacked_splits(rows, split_keys[sets])
        some = take_data_sets(data, rows, np.arange(len(keys))[sets]) if at_once < len(keys) else data
        values[sets], status[sets] = experiment.score_splits(some, splits, keys[sets], 1)
        tested[sets] = splits.test_sizes.reshape(-1, cv.repeats).mean(axis=1)
    return Tables.of(experiment, values, status, np.column_stack([rows - tested, tested]))


def squares_left_out(experiment: Experiment) -> bool | None:
    """True if the scores are squared leave-one-out errors, False if absolute ones, and otherwise None."""
    if type(experiment.cv) is LeaveOneOut and experiment.loss.built_in:
        return {"mse": True, "rmse": False, "mae": False}.get(experiment.loss.name)
    return None


def left_out_tables(experiment: Experiment, losses: Floats, rows: int) -> Tables:
    """Tables of leave-one-out losses, shaped (data sets, models, rows or 1), from fits that all went well."""
    values = losses[:, :, None]
    return Tables.of(experiment, values, np.zeros(values.shape, np.uint8), (rows - 1, 1))


def _leaving_one_out(experiment: Experiment, data: Dataset, keys: Keys, means_only: bool) -> Tables:
    """For least squares, one fit to all the rows gives leave-one-out exactly. Only doubtful rows are refitted."""
    rows, squared = len(data.y) // len(keys), squares_left_out(experiment)
    short_cuts = least_squares_of(experiment.family, data)
    found = None
    if short_cuts is not None and squared is not None:
        found = short_cuts.leave_one_out(data, len(keys), squared, by_row=not means_only)
    if found is None:
        return Tables.joined([Tables(_score_alone(experiment, data, keys, each)) for each in range(len(keys))])
    if not found.doubtful.any():
        return left_out_tables(experiment, found.losses, rows)
    if not means_only:
        return _refit_doubtful_rows(experiment, data, keys, found)
    sets = np.flatnonzero(found.doubtful.any(axis=1))
    by_row = _leaving_one_out(experiment, take_data_sets(data, rows, sets), keys[sets], means_only=False).evidence
    if by_row.status.any():  # a mean cannot show which fits went wrong
        return _leaving_one_out(experiment, data, keys, means_only=False)
    found.losses[sets, :, 0] = by_row.means
    return left_out_tables(experiment, found.losses, rows)


def _refit_doubtful_rows(experiment: Experiment, data: Dataset, keys: Keys, found: LeftOut) -> Tables:
    """The tables of `found`, with the scores of its doubtful rows replaced by those of fits without them."""
    rows = found.doubtful.shape[1]
    sets, doubted = found.doubtful.nonzero()
    values = found.losses[:, :, None]
    status = np.zeros(values.shape, np.uint8)
    others = np.arange(rows - 1)
    for batch in slices(len(sets), 1 + STACKED_ROWS // rows):
        own, row = sets[batch], doubted[batch]
        first = rows * own[:, None]
        splits = Splits.of(first + others + (others >= row[:, None]), first + row[:, None])
        scored = all_scores(experiment.family, data, splits, experiment.loss, keys[own], 1)
        values[own, :, 0, row], status[own, :, 0, row] = scored
    for data_set in np.unique(sets):  # real and virtual leave-one-out report trouble in different ways
        if status[data_set].any() or not np.isfinite(values[data_set]).all():
            alone = _score_alone(experiment, data, keys, data_set)
            values[data_set], status[data_set] = alone.values[0], alone.status[0]
    return Tables.of(experiment, values, status, (rows - 1, 1))


def _score_alone(experiment: Experiment, data: Dataset, keys: Keys, data_set: int) -> Evidence:
    own = take_data_sets(data, len(data.y) // len(keys), data_set)
    return experiment.score(own, int(keys[data_set]), 1)._evidence()
