"""Any scikit-learn estimators as a family."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import thread_count
from fastmcp.data.dataset import Dataset, Splits, class_indices, copy_of, input_names, read_targets
from fastmcp.data.frames import is_frame
from fastmcp.data.losses import DECISIONS, PROBABILITIES, LacksResponse, Loss, without_rounding
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION
from fastmcp.models.family import Family, Status, Statuses, available_if
from fastmcp.models.mlp import mean_without_extremes

MOST_RESTARTS = 10**4
_TASKS = {"regressor": REGRESSION, "classifier": CLASSIFICATION}


def _sklearn(module: str) -> Any:
    return checks.optional_module(f"sklearn.{module}", "sklearn")


def with_row_indexing(X: Any) -> Any:
    """X in a form that rows can be picked from, and otherwise unchanged."""
    if is_frame(X) or hasattr(X, "iloc"):
        return X
    if hasattr(X, "tocsr"):
        return X.tocsr()
    is_text = isinstance(X, list | tuple) and X and isinstance(X[0], str)
    array = np.asarray(X, object) if is_text else checks.as_array(X)  # text would be padded to the longest row
    return checks.masks_as_nan(array)


@dataclass(frozen=True, eq=False)
class NumberedClassifier:
    """An estimator that was fitted on the numbers of classes, since scikit-learn refuses their labels."""

    estimator: Any
    classes_: NDArray[Any]  # those that it has seen
    _classes: NDArray[Any]  # by number

    def __sklearn_tags__(self) -> Any:
        return _sklearn("utils").get_tags(self.estimator)

    def predict(self, X: Any, /) -> Any:
        return self._classes[np.asarray(self.estimator.predict(X), np.intp)]

    @available_if(lambda self: hasattr(self.estimator, PROBABILITIES))
    def predict_proba(self, X: Any, /) -> Any:
        return self.estimator.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, DECISIONS))
    def decision_function(self, X: Any, /) -> Any:
        return self.estimator.decision_function(X)


@dataclass(frozen=True)
class _Template:
    """An estimator, and those of its random_state parameters that each fit sets."""

    estimator: Any
    seeded: tuple[str, ...]
    restarts: int

    @classmethod
    def of(cls, estimator: Any, restarts: int) -> "_Template":
        states = {name: value for name, value in estimator.get_params().items() if name.endswith("random_state")}
        seeded = tuple(name for name, value in states.items() if value is None or restarts > 1)
        return cls(estimator, seeded, restarts if seeded else 1)

    def fit(self, data: Dataset, key: int, restart: int) -> Any:
        model = _sklearn("base").clone(self.estimator)
        model.set_params(**{name: seeds.child(key, restart, i) >> 32 for i, name in enumerate(self.seeded)})
        given = data.for_sklearn()
        model.fit(given.X, given.decoded(given.y))
        if given is data or data.classes is None:
            return model
        return NumberedClassifier(model, data.decoded(np.unique(data.y)), data.classes)


def _responses(
    fit: Callable[[Dataset, int, int], Any], restarts: int, loss: Loss | None, train: Dataset, test: Dataset, key: int
) -> Floats | str:
    """What `loss` asks of each restart, or without one its predictions, with classes as indices; or what went wrong."""
    try:
        # Each fit and each prediction gets a copy, since the models share a split and may work in place.
        models = (fit(train.copy(), key, restart) for restart in range(restarts))
        if loss:
            return np.array([loss.response(model, test.copy()) for model in models])
        table = np.reshape([model.predict(copy_of(test.X)) for model in models], (restarts, len(test.y)))
        if train.classes is None:
            return without_rounding(checks.finite_floats("the prediction", table), train, test)
        return class_indices("the prediction", table, train.classes)
    except LacksResponse:
        raise
    except Exception as error:  # an estimator may raise anything
        return f"{type(error).__name__}: {error}"


@dataclass(frozen=True, init=False, eq=False)
class Estimators(Family):
    """A family of scikit-learn estimators or pipelines. It needs the `sklearn` extra.

    X reaches them as it is: frames, sparse matrices, text and NaN are theirs to handle. Each `random_state` that is
    None is seeded from the `rng` of the call. Its `n_jobs` counts joblib's workers, as in scikit-learn.

    Parameters
    ----------
    estimators
        A mapping from labels to estimators, simplest first.
    restarts
        The fits on each split. With more than one, every `random_state` is seeded, and a split's score is the mean over
        the restarts without the lowest and the highest.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> trees = fm.Estimators({depth: DecisionTreeRegressor(max_depth=depth) for depth in (1, 2, 4)})
    >>> X = np.arange(4.0).repeat(10)[:, None]
    >>> fm.select_model(trees, X, X[:, 0], cv=5, rng=0, n_jobs=1).choice
    2
    """

    estimators: dict[Hashable, Any]
    restarts: int

    def __init__(self, estimators: Mapping[Hashable, Any], *, restarts: int = 1) -> None:
        if not isinstance(estimators, Mapping) or not estimators:
            raise ValueError(f"estimators must map at least one label to an estimator, but is {estimators!r}")
        for label, estimator in estimators.items():
            if isinstance(estimator, type) or not all(hasattr(estimator, a) for a in ("fit", "predict", "get_params")):
                raise ValueError(f"estimators[{label!r}] must be an estimator that predicts, not {estimator!r}")
            if _sklearn("utils").get_tags(estimator).input_tags.pairwise:
                raise ValueError(f"estimators[{label!r}] takes a precomputed kernel, whose rows cannot be split alone")
        vars(self).update(estimators=dict(estimators), restarts=checks.count("restarts", restarts, most=MOST_RESTARTS))
        if restarts > 1 and not any(_Template.of(each, restarts).seeded for each in estimators.values()):
            checks.warn(f"restarts={restarts} has no effect, since no estimator has a random_state")

    @property
    def labels(self) -> tuple[Hashable, ...]:
        return tuple(self.estimators)

    @property
    def _scores_in_kernels(self) -> bool:
        return False

    def _tasks_by_label(self) -> dict[Hashable, str]:
        kinds = {label: _sklearn("utils").get_tags(each).estimator_type for label, each in self.estimators.items()}
        return {label: _TASKS[kind] for label, kind in kinds.items() if kind in _TASKS}

    def usual_task(self) -> str | None:
        return next(iter(self._tasks_by_label().values()), None)

    def may_give(self, method: str) -> bool:
        return any(hasattr(estimator, method) for estimator in self.estimators.values())

    def read(self, X: Any, y: Any, task: str) -> Dataset:
        for label, own in self._tasks_by_label().items():
            if own != task:
                raise ValueError(f"estimators[{label!r}] is for {own}, but the task is {task}")
        inputs = with_row_indexing(X)
        if not inputs.shape:
            raise ValueError(f"X must have a row for each example, but is {X!r}")
        return Dataset(inputs, *read_targets(y, inputs.shape[0], task), input_names(X))

    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        values, status, faults = self._score_models(np.arange(len(self.labels)), data, splits, loss, keys, n_jobs)
        for label, (split, fault) in faults.items():
            checks.warn(f"Model {label!r} failed, first on split {split}, with {fault}")
        return values, status

    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        values, status, faults = self._score_models(models, data, splits, loss, keys, n_jobs)
        for label, (_, fault) in faults.items():  # a race gives a few splits, whose numbers are not the design's
            checks.warn(f"Model {label!r} failed, with {fault}")
        return values, status

    def _score_models(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses, dict[Hashable, tuple[int, str]]]:
        """The scores and statuses of `score_some`, and the first split on which each model failed, with the cause."""
        estimators = list(self.estimators.values())
        templates = [_Template.of(estimators[model], self.restarts) for model in models]
        parallel = _sklearn("utils.parallel")
        values = np.full((len(keys), len(templates)), np.nan)
        sides = ((data.take(train), data.take(test)) for train, test in splits.pairs())
        fits: list[Callable[[Dataset, int, int], Any]] = [template.fit for template in templates]
        if overrides(self, "fit"):
            fits = [partial(self._restart, model) for model in models.tolist()]
            n_jobs = 1  # a user's method need not survive pickling
        # Workers get the loss only if they need it, since a user's function need not survive pickling either.
        sent_loss = loss if loss.needs_model else None
        outcomes = parallel.Parallel(thread_count(n_jobs), return_as="generator")(
            parallel.delayed(_responses)(fit, template.restarts, sent_loss, train, test, int(key))
            for (train, test), key in zip(sides, keys, strict=True)
            for fit, template in zip(fits, templates, strict=True)
        )
        faults: dict[Hashable, tuple[int, str]] = {}
        for (split, at), outcome in zip(np.ndindex(values.shape), outcomes, strict=True):
            if isinstance(outcome, str):
                faults.setdefault(self.labels[models[at]], (split, outcome))
                continue
            if loss.needs_model:
                test = data.take(splits.rows(split)[1])
                by_restart = np.array([loss.of_response(test, response) for response in outcome])
            else:
                by_restart = loss.on_splits(data, splits.take(slice(split, split + 1)), outcome[None])[0]
            values[split, at] = mean_without_extremes(by_restart) if len(by_restart) > 1 else by_restart[0]
        return values, np.where(np.isnan(values), Status.FAILED, Status.OK).astype(np.uint8), faults

    def _restart(self, model: int, data: Dataset, key: int, restart: int) -> Any:
        return self.fit(model, data, seeds.child(key, restart) if restart else key, 1)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> Any:
        return _Template.of(list(self.estimators.values())[model], self.restarts).fit(data.copy(), key, 0)
