"""What a family of models must define."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.options import require_own_defaults
from fastmcp._core.registry import Registry, is_built_in, overrides
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, input_names, read_inputs, read_targets
from fastmcp.data.levels import Coding
from fastmcp.data.losses import Loss, without_rounding
from fastmcp.data.tasks import TASKS

MOST_CLASSES = 1000

Statuses = NDArray[np.uint8]
_Arrays = TypeVar("_Arrays", Dataset, Splits, Keys)
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Status(IntEnum):
    """How one fit went, as `Scores.status` records it.

    Attributes
    ----------
    OK
        The model was fitted and scored.
    RANK_DEFICIENT
        The points do not determine the model, and the richest one that they do took its place.
    DIVERGED
        Some restarts diverged, and were left out.
    FAILED
        There is no score.
    NOT_RUN
        A race had stopped the model.
    """

    OK = 0
    RANK_DEFICIENT = 1
    DIVERGED = 2
    FAILED = 3
    NOT_RUN = 4


class Model(Protocol):
    def predict(self, X: Any, /) -> Any: ...


class Scorable:
    """What a scorer of scikit-learn asks of a fitted model, beside its predictions."""

    def __sklearn_tags__(self) -> Any:
        utils = checks.optional_module("sklearn.utils", "sklearn")
        return utils.Tags("classifier" if hasattr(self, "classes_") else "regressor", utils.TargetTags(required=True))


class WithClasses(Scorable):
    """Gives `classes_` to a fitted model that has a field `classes`, which is None in regression."""

    @property
    def classes_(self) -> Any:
        """`classes`, by scikit-learn's name. A regression lacks it."""
        if vars(self)["classes"] is None:
            raise AttributeError(f"this {type(self).__name__} has no classes_")
        return vars(self)["classes"]


class FoldScores(NamedTuple):
    """What `Family.score_folds` returns."""

    values: Floats  # (data sets, models, repeats, folds)
    reliable: Flags  # for each data set: whether its values can be used


class LeftOut(NamedTuple):
    """What the kernels of kernels/models/left_out.py fill."""

    losses: Floats  # (data sets, models, rows or 1)
    doubtful: Flags  # (data sets, rows)

    @classmethod
    def empty(cls, sets: int, models: int, rows: int, by_row: bool) -> "LeftOut":
        return cls(np.empty((sets, models, rows if by_row else 1)), np.zeros((sets, rows), bool))


class LeastSquares(Protocol):
    """Short cuts for models that are ordinary least squares on terms that do not depend on the training rows."""

    @property
    def coefficient_counts(self) -> Ints: ...

    def leave_one_out(self, data: Dataset, sets: int, squared: bool, by_row: bool) -> LeftOut | None:
        """Each row's squared or absolute error, or their mean, for data sets that lie end to end."""


class Family(ABC):
    """Models from the simplest to the most complex. Subclass it as a frozen dataclass, with `labels` and `fit`.

    Attributes
    ----------
    name
        Its name in study files and on the command line, once it is registered.
    labels
        A tuple with a distinct value for each model.
    complexity
        What a label is, such as "degree", for headings.
    tasks
        A tuple of those that it serves: "regression", "classification" or both.
    """

    name: ClassVar[str]
    complexity: ClassVar[str] = "model"
    tasks: ClassVar[tuple[str, ...]] = TASKS
    _least_inputs_for_levels: ClassVar[int] = 1  # with fewer columns, `takes_levels` reads categories as numbers

    @property
    @abstractmethod
    def labels(self) -> tuple[Hashable, ...]: ...

    def usual_task(self) -> str | None:
        """The task, if the family itself settles it."""
        return self.tasks[0] if len(self.tasks) == 1 else None

    def may_give(self, method: str) -> bool:
        """False if it is known before any fit that no classifier of the family has this method."""
        return True

    @property
    def _parts(self) -> Iterable["Family"]:
        """The families that it is made of."""
        return ()

    @property
    def _takes_stacked_data(self) -> bool:
        """Whether data sets may lie end to end. A user's method that sees all the rows would take them for one."""
        own = overrides(self, "read", "check", "score", "score_folds")
        return not own and all(part._takes_stacked_data for part in self._parts)

    @property
    def _scores_in_kernels(self) -> bool:
        """Whether it runs neither code from outside, nor Python for each fit."""
        return is_built_in(type(self)) and all(part._scores_in_kernels for part in self._parts)

    def _for_inputs(self, X: Any) -> "Family":
        """The family whose labels are settled, where they follow from the columns of X."""
        return self

    def _for_studies(self) -> "Family":
        """The same models, scored in the way that is fastest when the splits of many data sets come in one call."""
        return self

    def _least_squares(self, data: Dataset) -> LeastSquares | None:
        """The short cuts for its models on these data, if they are ordinary least squares."""
        return None

    @property
    def _needs_baseline(self) -> bool:
        """Whether an indicator for every level of an input would leave its models undetermined."""
        return False

    def _scores_in_batches(self, data: Dataset, loss: Loss) -> bool:
        """Whether `score` can do without a fitted model for each split."""
        return not loss.needs_model

    def _on_indicators(self, coding: Coding) -> "Family":
        """The same models, once the levels of the inputs are coded."""
        return self

    def read(self, X: Any, y: Any, task: str) -> Dataset:
        """Check X and y, and put them in the form that the other methods take."""
        inputs = read_inputs(X)
        return Dataset(inputs, *read_targets(y, len(inputs), task), input_names(X))

    def check(self, data: Dataset, fewest_rows: int) -> None:  # noqa: B027
        """Raise unless every model can be fitted to `fewest_rows` rows of the data."""

    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        """The test loss and the Status of every fit, both (splits, models). Each split has a key."""
        return Family.score_some(self, np.arange(len(self.labels)), data, splits, loss, keys, n_jobs)

    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        """The columns of `score` for the models at these ascending positions, without the work for the others."""
        values = np.empty((len(keys), len(models)))
        status = np.empty(values.shape, np.uint8)
        for split, (train, test) in enumerate(splits.pairs()):
            for at, model in enumerate(models.tolist()):
                training, testing = data.take(train), data.take(test)  # afresh, since a fit may change them in place
                outcome = self._score_one(model, training, testing, loss, int(keys[split]), n_jobs)
                values[split, at], status[split, at] = outcome
        status[~np.isfinite(values)] = Status.FAILED
        return values, status

    def _is_worth_racing(self, data: Dataset) -> bool:
        """Whether scoring fewer models saves more time than the tests of a race take."""
        return True

    def _score_one(
        self, model: int, train: Dataset, test: Dataset, loss: Loss, key: int, n_jobs: int | None
    ) -> tuple[float, int]:
        fit = self.fit(model, train, key, n_jobs)
        response = loss.response(fit, test)
        if not loss.needs_model:
            response = without_rounding(response, train, test)
        return loss.of_response(test, response), status_of(fit)

    def score_folds(
        self, data: Dataset, folds: int, repeats: int, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> FoldScores | None:
        """A faster way to the K-fold scores of data sets that lie end to end, one for each key, if there is one."""
        return None

    @abstractmethod
    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Model:
        """Fit the model at this position to all the rows. `key` seeds any chance, and the result has `predict`."""

    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> NDArray[Any]:
        """What `fit` on each split's training rows predicts for its test rows, which are equally many."""
        fits = (self.fit(model, data.take(splits.rows(i)[0]), int(key), 1) for i, key in enumerate(keys))
        return np.array([fit.predict(data.take(test).X) for fit, test in zip(fits, splits.test, strict=True)])


FAMILIES = Registry[Family]("family")


def require_usable(family: Family) -> None:
    """Raise unless a user's family names each model once, since a choice is passed on by its label."""
    if is_built_in(type(family)):
        return
    require_own_defaults(family)
    labels = family.labels
    if not isinstance(labels, tuple | list | range) or not 0 < len(labels) == len(set(labels)):
        raise ValueError(f"the labels of {type(family).__name__} must be a tuple of distinct values, not {labels!r}")


def for_inputs(family: Family, X: Any) -> Family:
    """The family with its labels settled by X. Anything else is left for `Experiment.plan` to refuse."""
    return family._for_inputs(X) if isinstance(family, Family) else family


def least_squares_of(family: Family, data: Dataset) -> LeastSquares | None:
    plain = is_built_in(type(family)) and data.classes is None and isinstance(data.X, np.ndarray)
    return family._least_squares(data) if plain else None


def bypasses_fit(method: _Method) -> _Method:
    """Decorates a built-in method that fits models without calling `fit`.

    For a user's subclass that overrides `fit`, `train` or `labels`, the generic method of `Family` runs in its place.
    """
    generic = getattr(Family, method.__name__)

    @functools.wraps(method)
    def choose(self: Family, *args: Any, **kwargs: Any) -> Any:
        return (generic if overrides(self, "fit", "train", "labels") else method)(self, *args, **kwargs)

    return cast(_Method, choose)


def scores_predictions(method: _Method) -> _Method:
    """Decorates a built-in `score` that computes predictions without making fitted models.

    It is as `bypasses_fit`, and `Family.score` also runs in its place for a loss that needs the models.
    """

    @functools.wraps(method)
    def choose(self: Family, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None) -> Any:
        return (Family.score if loss.needs_model else method)(self, data, splits, loss, keys, n_jobs)

    return bypasses_fit(cast(_Method, choose))


def can_score_some(family: Family) -> bool:
    """Whether `score_some` agrees with `score`. It may not where a subclass overrides `score` alone."""
    owner = next(kind for kind in type(family).__mro__ if vars(kind).keys() & {"score", "score_some"})
    return "score_some" in vars(owner) or (is_built_in(owner) and overrides(family, "fit"))


def lent_to(owner: object, arrays: _Arrays) -> _Arrays:
    """Arrays that are used again, for a method of `owner`. A user's class may work in place, so it gets a copy."""
    return arrays if is_built_in(type(owner)) else arrays.copy()


def all_scores(
    family: Family, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    """`score`, which leaves its arguments as they are."""
    return family.score(lent_to(family, data), lent_to(family, splits), loss, lent_to(family, keys), n_jobs)


def some_scores(
    family: Family, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    """`score_some`, for a family that may only be able to score all its models."""
    if can_score_some(family):
        return family.score_some(
            models, lent_to(family, data), lent_to(family, splits), loss, lent_to(family, keys), n_jobs
        )
    values, status = all_scores(family, data, splits, loss, keys, n_jobs)
    return values[:, models], status[:, models]


def status_of(model: Model) -> int:
    return int(getattr(model, "_status", Status.OK)) if is_built_in(type(model)) else Status.OK


def may_give(family: Family, method: str) -> bool:
    """`family.may_give`, allowing that a subclass's own `fit` may return a model with any method."""
    return family.may_give(method) or (overrides(family, "fit") and not overrides(family, "may_give"))


@dataclass(frozen=True)
class _OptionalMethod:
    condition: Callable[[Any], bool]
    method: Callable[..., Any]

    def __get__(self, model: Any, kind: type) -> Any:
        if model is not None and not self.condition(model):
            raise AttributeError(f"this {kind.__name__} has no {self.method.__name__}")
        return self.method.__get__(model, kind)


def available_if(condition: Callable[[Any], bool]) -> Callable[[_Method], _Method]:
    """A method that only some fitted models have, so that `hasattr` tells, as in scikit-learn."""

    def decorate(method: _Method) -> _Method:
        return cast(_Method, _OptionalMethod(condition, method))

    return decorate


def require_few_classes(data: Dataset) -> None:
    """For a family that fits an output for each class."""
    if data.classes is not None:
        checks.count("the number of classes in y", len(data.classes), most=MOST_CLASSES)


def ascending_sizes(name: str, sizes: Iterable[int], least: int, most: int) -> tuple[int, ...]:
    """Distinct whole numbers, put in ascending order."""
    if not isinstance(sizes, Iterable):
        raise ValueError(f"{name} must be a sequence, such as range(1, 11), not {sizes!r}")
    checked = sorted(checks.count(f"each of {name}", size, least, most) for size in sizes)
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"{name} must hold at least one number, and none twice")
    return tuple(checked)
