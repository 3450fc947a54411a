"""The error of a whole selection, on rows that took no part in it."""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats
from fastmcp._core.registry import is_built_in
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp._core.seeds import Purpose
from fastmcp._core.threads import map_on_threads, thread_count
from fastmcp.data.dataset import Dataset, Splits, class_indices
from fastmcp.data.losses import Loss
from fastmcp.data.pairing import paired
from fastmcp.data.splitters import DesignLike, Splitter, read_design
from fastmcp.models.family import Family, for_inputs
from fastmcp.selection.criteria import Criterion, criterion_scores
from fastmcp.selection.evaluation import Experiment, LossLike, is_virtual
from fastmcp.selection.rules import Rule, RuleLike, name_of, named_rules, read_rule
from fastmcp.selection.scores import Scores
from fastmcp.selection.selecting import select

# Outer splits run side by side only if one takes between these seconds. A shorter one is mostly Python. A longer one
# keeps the threads busy by itself, and may need the memory.
_SHORTEST_SPLIT, _LONGEST_SPLIT = 4e-3, 1.0


class _Outcome(NamedTuple):
    """What the selection chose and scored on one outer split."""

    choice: Hashable
    error: float
    inner_error: float


@dataclass(frozen=True, eq=False, repr=False)
class NestedScores(Result):
    """The result of `nested_cv`.

    Attributes
    ----------
    scores
        The `Scores` on the outer splits. They have one model, which is the whole selection.
    choices
        The label of the model that was chosen on each outer split.
    inner_errors
        The mean inner score of each of those models, which the choice has made optimistic.
    """

    scores: Scores
    choices: tuple[Hashable, ...]
    inner_errors: Floats

    @property
    def error(self) -> float:
        """The mean loss on the outer test rows, or the mean score if higher is better."""
        return float(self.scores.means[0])

    def _table(self) -> Table:
        repeat, fold = np.indices(self.scores.values.shape[1:]).reshape(2, -1)
        errors = {"error": self.scores.values.ravel(), "inner_error": self.inner_errors}
        return {"repeat": repeat, "fold": fold, "choice": label_array(self.choices), **errors}

    def _report(self) -> Report:
        choices, counts = zip(*Counter(self.choices).most_common(), strict=True)
        bar = f", corrected standard error {self.scores.corrected_se[0]:.2g}" if len(self.choices) > 1 else ""
        measure = "Score" if self.scores.higher_is_better else "Error"
        inner = f"Mean inner score of the chosen models, which is optimistic: {self.inner_errors.mean():.5g}"
        return [
            f"Nested cross-validation of the {self.scores.labels[0]} rule: {self.scores._heading()}",
            {self.scores.complexity: choices, "times chosen": counts},
            f"{measure} of the whole selection: {self.error:.5g}{bar}",
            *([] if np.isnan(self.inner_errors).all() else [inner]),  # an information criterion has none
        ]


def nested_cv(
    family: Family,
    X: Any,
    y: Any,
    rule: RuleLike = "robust",
    *,
    outer: DesignLike = 5,
    cv: DesignLike = None,
    groups: Any = None,
    loss: LossLike = None,
    task: str | None = None,
    race: bool = False,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> NestedScores:
    """Run `select_model` on the training rows of each `outer` split, and score its model on the test rows.

    The estimate is unbiased for the selection at the outer training size and the sample's class proportions, whatever
    the family chooses: hyperparameters, features or both.

    Parameters
    ----------
    family
        The models to try, from the simplest to the most complex, such as `Polynomial(range(1, 11))`.
    X
        The inputs, shaped (rows, inputs), or one input shaped (rows,).
    y
        A number or a class for each row.
    rule, cv, groups, loss, task, race
        As in `select_model`. `cv` splits the training rows of each outer split.
    outer
        The outer splits, in any form that `cv` takes. By default five folds.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    NestedScores
        The mean `error` on the outer test rows, and the `choices` that were made.

    References
    ----------
    Varma and Simon (2006), Bias in error estimation when using cross-validation for model selection, BMC Bioinformatics
    7, 91.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 3, 80)
    >>> fm.nested_cv(fm.Polynomial(range(1, 7)), x, x**3 - x, rng=0).choices
    (3, 3, 3, 3, 3)
    """
    chooser = read_rule(rule)
    family = for_inputs(family, X)
    inner = Experiment.plan(family, y, cv, loss, task)
    score = partial(inner.race, rules=[chooser]) if checks.flag("race", race) else inner.score
    design = read_design(outer, "outer")
    if isinstance(inner.cv, Splitter) and inner.cv.is_fixed:
        raise ValueError("cv must split each outer training set anew, so it cannot be a list of splits")
    if is_virtual(design):
        raise ValueError("outer cannot be virtual, since each split has to repeat the choice")
    X, y, groups = paired(X=X, y=y, groups=groups)
    data = family.read(X, y, inner.task).grouped(groups)
    key = seeds.key_of(rng)
    threads = thread_count(n_jobs)
    splits = design.splits(data, seeds.child(key, Purpose.SPLITS))
    outer_loss = inner.loss.for_splits(data, splits)
    is_criterion = isinstance(chooser, Criterion)
    if isinstance(chooser, Criterion):
        score = partial(criterion_scores, chooser, inner)

    def run_split(own_threads: int, split: int) -> _Outcome:
        train, test = splits.rows(split)
        own_key = seeds.child(key, Purpose.TRAINING, split)
        training = data.take(train)
        if training.groups is None and not is_criterion and len(np.unique(train)) < len(train):
            training = training.grouped(train)  # a bootstrap's copies of a row must stay on one side
        pick = select(score(training, own_key, own_threads), chooser)
        model = family.labels.index(pick.choice)
        one = Splits.of(train[None], test[None])
        error = _refit_loss(family, model, data, one, outer_loss, seeds.child(own_key, Purpose.REFIT))
        if not np.isfinite(error):
            raise ArithmeticError(f"model {pick.choice!r} was chosen for outer split {split}, and failed on it")
        return _Outcome(pick.choice, error, np.nan if is_criterion else pick.scores.means[model])

    outcomes = _on_every_split(run_split, len(splits.train), threads, _runs_in_kernels(inner, data, chooser))
    choices, errors, inner_errors = zip(*outcomes, strict=True)
    values = np.reshape(errors, (1, design.repeats, -1))
    scores = replace(inner, cv=design).scores(values, np.zeros(values.shape, np.uint8), splits)
    return NestedScores(replace(scores, labels=(name_of(chooser),)), choices, np.array(inner_errors))


def _runs_in_kernels(inner: Experiment, data: Dataset, rule: Rule) -> bool:
    """Whether outer splits can share threads. Python code gains nothing by them, and a user's may not be safe."""
    own_rule = is_built_in(type(rule)) and type(rule) in named_rules().values() and isinstance(rule.method, str)
    own_design = is_built_in(type(inner.cv)) and not isinstance(inner.cv, Splitter)
    own_loss = inner.loss.built_in and not inner.loss.needs_model
    return own_rule and own_design and own_loss and isinstance(data.X, np.ndarray) and inner.family._scores_in_kernels


def _on_every_split(run: Callable[[int, int], _Outcome], count: int, threads: int, may_overlap: bool) -> list[_Outcome]:
    """Call `run(threads, split)` for each outer split: several at once, if the time of the first favours that."""
    began = time.perf_counter()
    outcomes = [run(threads, 0)]
    overlap = may_overlap and _SHORTEST_SPLIT < time.perf_counter() - began < _LONGEST_SPLIT
    at_once = threads if overlap else 1
    left_over = count - (count - 1) % at_once  # from here on, the splits are too few for a thread each
    for splits in filter(None, (range(1, left_over), range(left_over, count))):
        side_by_side = min(at_once, len(splits))
        outcomes += map_on_threads(partial(run, threads // side_by_side), splits, side_by_side)
    return outcomes


def _refit_loss(family: Family, model: int, data: Dataset, split: Splits, loss: Loss, key: int) -> float:
    if loss.needs_model:
        train, test = split.rows(0)
        return loss.of_model(family.fit(model, data.take(train), key, 1), data.take(test))
    predicted = family.fit_and_predict(model, data, split, np.array([key], np.uint64)).reshape(1, 1, -1)
    coded = predicted if data.classes is None else class_indices("the prediction", predicted, data.classes)
    return float(loss.on_splits(data, split, coded).item())
