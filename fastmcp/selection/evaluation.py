"""Scoring a family of models on shared splits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.pieces import slices
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys, Purpose
from fastmcp._core.threads import thread_count
from fastmcp.data.dataset import Dataset, Splits, class_indices, mean_size
from fastmcp.data.losses import DEFAULT_LOSS, Loss, without_rounding
from fastmcp.data.metrics import read_loss, warn_of_misuse
from fastmcp.data.pairing import paired
from fastmcp.data.resampling import Design, KFold, LeaveOneOut
from fastmcp.data.splitters import DesignLike, read_design
from fastmcp.data.tasks import TASKS, task_of
from fastmcp.models.family import (
    Family,
    FoldScores,
    Status,
    Statuses,
    all_scores,
    can_score_some,
    for_inputs,
    lent_to,
    require_usable,
    some_scores,
    status_of,
)
from fastmcp.models.joined import Families, as_read_by
from fastmcp.models.virtual import virtual_loo
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.racing import Race
from fastmcp.selection.robust import Robust
from fastmcp.selection.rules import Minimum, Rule
from fastmcp.selection.scores import Scores

LossLike = str | Callable[..., float] | None
STACKED_ROWS = 250_000  # of the splits that are listed at once, so that they stay in the cache


@dataclass(frozen=True)
class Experiment:
    """What is to be scored, and how."""

    family: Family
    cv: Design
    loss: Loss
    task: str

    @classmethod
    def plan(cls, family: Family, y: Any, cv: DesignLike, loss: LossLike, task: str | None) -> "Experiment":
        """Check a user's arguments, and fill in the defaults."""
        if not isinstance(family, Family):
            raise ValueError(f"family must be one such as Polynomial(range(1, 11)), not {family!r}")
        require_usable(family)
        given = None if loss is None else read_loss(loss)
        task = checks.one_of("task", _usual_task(family, given, y) if task is None else task, TASKS)
        if given and given.task not in (None, task):
            raise ValueError(f"loss {loss!r} is for {given.task}, not for {task}")
        if task not in family.tasks:
            raise ValueError(f"the family {type(family).__name__} does not do {task}")
        if given:
            warn_of_misuse(given, task)
        return cls(family, read_design(cv), given or DEFAULT_LOSS[task], task)

    def score_splits(self, data: Dataset, splits: Splits, keys: Keys, n_jobs: int | None) -> tuple[Floats, Statuses]:
        """Scores and statuses, (data sets, models, repeats, folds), for data sets that lie end to end."""
        self.family.check(lent_to(self.family, data), min(splits.train_sizes.tolist()))
        memory.require("a table of this many scores", 18 * len(splits.train) * len(self.family.labels))
        split_keys = seeds.children(keys, Purpose.TRAINING, len(splits.train) // len(keys))
        loss = self.loss.for_splits(data, splits)
        values, status = _with_failures(*all_scores(self.family, data, splits, loss, split_keys.reshape(-1), n_jobs))
        shape = len(keys), self.cv.repeats, -1, values.shape[1]
        return values.reshape(shape).transpose(0, 3, 1, 2).copy(), status.reshape(shape).transpose(0, 3, 1, 2).copy()

    def _members(self, data: Dataset, rows: int) -> list[tuple["Experiment", Dataset]]:
        """An experiment and the data for each joined family, so that each takes its fastest algorithm on K folds."""
        if type(self.family) is not Families:
            return []
        assert isinstance(self.cv, KFold)
        self.family.check(lent_to(self.family, data), rows - math.ceil(rows / self.cv.folds))
        return [(replace(self, family=each), as_read_by(each, data)) for each in self.family.families.values()]

    def _score_folds(self, data: Dataset, cv: KFold, keys: Keys, n_jobs: int | None) -> FoldScores | None:
        """The family's `score_folds`, unless that would skip a subclass's own `check` or `score`."""
        if overrides(self.family, "check", "score") and not overrides(self.family, "score_folds"):
            return None
        return self.family.score_folds(lent_to(self.family, data), cv.folds, cv.repeats, self.loss, keys, n_jobs)

    def score(self, data: Dataset, key: int, n_jobs: int | None) -> Scores:
        """Score every model on every split."""
        cv = self.cv
        split_key = seeds.child(key, Purpose.SPLITS)
        rows = len(data.y)
        if type(cv) is KFold and data.groups is None and cv.fits(rows):
            if members := self._members(data, rows):
                tables = [each.score(own, key, n_jobs) for each, own in members]
                values = np.vstack([table.values for table in tables])
                status = np.vstack([table.status for table in tables])
                return self._scores(values, status, *cv.mean_sizes(rows))
            fast = self._score_folds(data, cv, np.array([split_key], np.uint64), n_jobs)
            if fast and fast.reliable[0]:
                values = fast.values[0]
                return self._scores(values, np.zeros(values.shape, np.uint8), *cv.mean_sizes(rows))
        elif is_virtual(cv):
            return self._score_virtually(data, key, n_jobs)
        splits = cv.splits(data, split_key)
        values, status = self.score_splits(data, splits, np.array([key], np.uint64), n_jobs)
        return self.scores(values[0], status[0], splits)

    def race(self, data: Dataset, key: int, n_jobs: int | None, rules: Sequence[Rule] = ()) -> Scores:
        """What `score` gives, less the scores that neither "min", the default rule nor one of `rules` needs."""
        members = _leaves(self.family, data)
        for family, _ in members:
            if overrides(family, "score") and not can_score_some(family):
                checks.warn(f"{type(family).__name__} is scored in full, since it has its own score and no score_some")
        if is_virtual(self.cv) or not any(_gains_by_racing(*member) for member in members):
            return self.score(data, key, n_jobs)
        splits = self.cv.splits(data, seeds.child(key, Purpose.SPLITS))
        self.family.check(lent_to(self.family, data), min(splits.train_sizes.tolist()))
        shape = len(self.family.labels), len(splits.train)
        memory.require("a table of this many scores", 50 * math.prod(shape))
        keys = seeds.children(np.array([key], np.uint64), Purpose.TRAINING, shape[1])[0]
        loss = self.loss.for_splits(data, splits)
        starts = np.cumsum([0, *(len(family.labels) for family, _ in members)])

        def score(models: Ints, chosen: Ints) -> tuple[Floats, Statuses]:
            values, status = np.empty((len(chosen), len(models))), np.empty((len(chosen), len(models)), np.uint8)
            owners = np.searchsorted(starts, models, side="right") - 1
            for batch in slices(len(chosen), splits.at_once):
                some, own_keys = splits.take(chosen[batch]), keys[chosen[batch]]
                for owner in np.unique(owners):
                    (family, own), at = members[owner], owners == owner
                    outcome = some_scores(family, models[at] - starts[owner], own, some, loss, own_keys, n_jobs)
                    values[batch, at], status[batch, at] = _with_failures(*outcome)
            return values.T, status.T

        head_starts = [replace(self, family=family)._head_start(own, splits, key, n_jobs) for family, own in members]
        values, status = (np.vstack(parts) for parts in zip(*head_starts, strict=True))
        order = np.arange(shape[1])
        if self.cv.repeats == 1:  # its splits may follow the order of the rows, and the first be unlike the rest
            order = np.random.default_rng(seeds.child(key, Purpose.RACE)).permutation(order)
        return Race(self.scores(values, status, splits), score, order).run([Minimum(), Robust(), *rules])

    def _head_start(self, data: Dataset, splits: Splits, key: int, n_jobs: int | None) -> tuple[Floats, Statuses]:
        """All the scores of a family that finds them together, and otherwise none."""
        cv = self.cv
        if type(cv) is KFold and data.groups is None and cv.fits(len(data.y)):
            fast = self._score_folds(data, cv, np.array([seeds.child(key, Purpose.SPLITS)], np.uint64), n_jobs)
            if fast and fast.reliable[0]:
                return fast.values[0], np.zeros(fast.values[0].shape, np.uint8)
        if not _gains_by_racing(self.family, data):
            values, status = self.score_splits(data, splits, np.array([key], np.uint64), n_jobs)
            return values[0], status[0]
        shape = len(self.family.labels), cv.repeats, len(splits.train) // cv.repeats
        return np.full(shape, np.nan), np.full(shape, Status.NOT_RUN, np.uint8)

    def score_stacked(self, data: Dataset, keys: Keys) -> Evidence:
        """What `score` gives on K folds for each key's data set, where those have no classes and lie end to end."""
        cv = self.cv
        assert isinstance(cv, KFold)
        rows = len(data.y) // len(keys)
        split_keys = seeds.child(keys, Purpose.SPLITS)
        members = [each.score_stacked(own, keys) for each, own in self._members(data, rows)]
        if members:
            values = np.hstack([member.values for member in members])
            status = np.hstack([member.status for member in members])
            return self.evidence(values, status, *cv.mean_sizes(rows))
        shape = len(keys), len(self.family.labels), cv.repeats, cv.folds
        fast = self._score_folds(data, cv, split_keys, 1)
        values = fast.values if fast else np.empty(shape)
        status = np.zeros(shape, np.uint8)
        left = np.flatnonzero(~fast.reliable) if fast else np.arange(len(keys))
        for batch in slices(len(left), 1 + STACKED_ROWS // (rows * cv.repeats * cv.folds)):
            sets = left[batch]
            splits = cv.stacked_splits(rows, split_keys[sets])
            values[sets], status[sets] = self.score_splits(take_data_sets(data, rows, sets), splits, keys[sets], 1)
        return self.evidence(values, status, *cv.mean_sizes(rows))

    def _score_virtually(self, data: Dataset, key: int, n_jobs: int | None) -> Scores:
        if data.groups is not None:
            raise ValueError("virtual leave-one-out leaves out single rows, so it cannot keep groups whole")
        if self.loss.needs_model:
            raise ValueError(f"the loss {self.loss.name} needs more than virtual leave-one-out's predictions")
        rows = np.arange(len(data.y))[:, None]
        splits = Splits.of(rows[:, :0], rows)
        loss = self.loss.for_splits(data, splits)
        labels = self.family.labels
        self.family.check(lent_to(self.family, data), len(rows) - 1)
        predictions = np.full((len(rows), len(labels), 1), np.nan)
        fit_status = np.empty((len(labels), 1, 1), np.uint8)
        for model in range(len(labels)):
            fit = self.family.fit(model, lent_to(self.family, data), seeds.child(key, Purpose.REFIT), n_jobs)
            fit_status[model] = status_of(fit)
            own = lent_to(fit, data)
            left_out = virtual_loo(fit, own.X, own.decoded(own.y))
            if data.classes is None:
                predictions[:, model, 0] = without_rounding(left_out, data, data)
            else:
                known = np.isin(left_out, data.classes)
                predictions[known, model, 0] = class_indices("the prediction", left_out[known], data.classes)
        values = loss.on_splits(data, splits, np.nan_to_num(predictions))
        failed = (np.isnan(predictions[:, :, 0]) | ~np.isfinite(values)).T[:, None]
        values = np.where(failed, np.nan, values.T[:, None])
        status = np.where(failed, Status.FAILED, fit_status).astype(np.uint8)
        return self._scores(values, status, len(rows) - 1.0, 1.0)

    def scores(self, values: Floats, status: Statuses, splits: Splits) -> Scores:
        return self._scores(values, status, self.cv.training_rows(splits), mean_size(splits.test_sizes))

    def _scores(self, values: Floats, status: Statuses, n_train: float, n_test: float) -> Scores:
        design = self.loss.name, self.loss.higher_is_better, n_train, n_test, self.family.complexity
        return Scores(self.family.labels, values, status, *design)

    def evidence(self, values: Floats, status: Statuses, n_train: float, n_test: float) -> Evidence:
        """The tables of several data sets, from arrays shaped (data sets, models, repeats, folds)."""
        return self._scores(values[0], status[0], n_train, n_test)._stacked(values, status)


def take_data_sets(data: Dataset, rows: int, sets: Any) -> Dataset:
    """Some of the data sets that lie end to end, each with this many rows."""
    return data.take((rows * np.reshape(sets, (-1, 1)) + np.arange(rows)).ravel())


def _usual_task(family: Family, loss: Loss | None, y: Any) -> str:
    """The task that the loss demands, or the family; failing that, the one that the loss suggests, or y."""
    if loss is None:
        return family.usual_task() or task_of(y, most_coded=2)
    return loss.task or family.usual_task() or loss.usual_task or task_of(y, most_coded=2)


def _with_failures(values: Floats, status: Statuses) -> tuple[Floats, Statuses]:
    """Make every score that is not finite NaN and FAILED, in place."""
    if not checks.all_finite(values):
        failed = ~np.isfinite(values)
        values[failed], status[failed] = np.nan, Status.FAILED
    return values, status


def _gains_by_racing(family: Family, data: Dataset) -> bool:
    return can_score_some(family) and family._is_worth_racing(data)


def _leaves(family: Family, data: Dataset) -> list[tuple[Family, Dataset]]:
    """The families that are joined in it, each with its own reading of the data."""
    if type(family) is not Families:
        return [(family, data)]
    return [leaf for each in family.families.values() for leaf in _leaves(each, as_read_by(each, data))]


def is_virtual(cv: Design) -> bool:
    """Whether the design is virtual leave-one-out. A subclass that makes its own splits is trained on them."""
    return isinstance(cv, LeaveOneOut) and cv.virtual and not overrides(cv, "splits", "_split_units")


def evaluate(
    family: Family,
    X: Any,
    y: Any,
    *,
    cv: DesignLike = None,
    groups: Any = None,
    loss: LossLike = None,
    task: str | None = None,
    race: bool = False,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> Scores:
    """Score every model of a family on the same splits of the data.

    Parameters
    ----------
    family
        The models to try, from the simplest to the most complex, such as `Polynomial(range(1, 11))`.
    X
        The inputs, shaped (rows, inputs), or one input shaped (rows,).
    y
        A number or a class for each row.
    cv
        By default the design of Galindo, Pizarro-Junquera and Guerrero: 30 shuffles of two folds. Or KFold,
        Holdout, LeaveOneOut, Bootstrap, a number of folds, a scikit-learn splitter, or (train, test) row numbers.
    groups
        A label for each row. Rows that share one are never split between training and test.
    loss
        "rmse" (the default), "mse" or "mae"; for classes "error" (the default) or "balanced-error"; a
        function of (y_true, y_predicted) for which lower is better; or a scikit-learn metric or scorer, which
        keeps its own direction and gets probabilities or decision values if it needs them.
    task
        "regression" or "classification". By default the loss or the family settles it. Failing that, y holds
        classes if it is not numeric or has just two whole values.
    race
        Stop scoring a model once a sequential test shows it to be far behind the best, or no better than a simpler
        one. Its other scores are NaN, with the status NOT_RUN. Those that are run are the same as without a race.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    Scores
        The loss of each model on each split, for `select` and `compare`.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 40)
    >>> fm.evaluate(fm.Polynomial(range(1, 6)), x, np.sin(3 * x), rng=0).values.shape
    (5, 30, 2)
    """
    family = for_inputs(family, X)
    experiment = Experiment.plan(family, y, cv, loss, task)
    score = experiment.race if checks.flag("race", race) else experiment.score
    X, y, groups = paired(X=X, y=y, groups=groups)
    data = family.read(X, y, experiment.task).grouped(groups)
    return score(data, seeds.key_of(rng), thread_count(n_jobs))
