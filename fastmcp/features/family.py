"""Models on more and more features, as a family."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import frozen
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import map_on_threads
from fastmcp.data.dataset import Dataset, Splits, in_fitted_order
from fastmcp.data.frames import column_names, is_frame
from fastmcp.data.losses import DECISIONS, PROBABILITIES, Loss
from fastmcp.data.tasks import REGRESSION
from fastmcp.features.discriminant import Discriminant
from fastmcp.features.indices import IndexLike, IndexOptions, IndexSpec
from fastmcp.features.matrix import Matrix
from fastmcp.features.moments import varying_columns
from fastmcp.features.searches import ranking_spec
from fastmcp.models.estimators import Estimators
from fastmcp.models.family import (
    FAMILIES,
    Family,
    Scorable,
    Status,
    Statuses,
    ascending_sizes,
    available_if,
    bypasses_fit,
    lent_to,
    may_give,
    some_scores,
    status_of,
)
from fastmcp.models.joined import as_read_by, has_own_reader
from fastmcp.models.linear import Linear

MOST_FEATURES = 10**6


@dataclass(frozen=True, eq=False)
class SubsetModel(Scorable):
    """A fitted model of `TopFeatures`. `predict` takes all the columns of X, and picks its own.

    Attributes
    ----------
    columns
        The numbers of the columns that it uses, the best first.
    model
        The model that was fitted on those columns.
    """

    columns: Ints
    model: Any
    _labels: tuple[Hashable, ...]

    @property
    def features(self) -> tuple[Hashable, ...]:
        """The names of the columns."""
        return tuple(self._labels[column] for column in self.columns)

    @property
    def classes_(self) -> Any:
        """What the columns of its probabilities stand for."""
        return self.model.classes_

    @property
    def _status(self) -> Any:
        return status_of(self.model)

    def predict(self, X: Any, /) -> Any:
        return self.model.predict(self._subset(X))

    @available_if(lambda self: hasattr(self.model, PROBABILITIES))
    def predict_proba(self, X: Any, /) -> Any:
        return self.model.predict_proba(self._subset(X))

    @available_if(lambda self: hasattr(self.model, DECISIONS))
    def decision_function(self, X: Any, /) -> Any:
        return self.model.decision_function(self._subset(X))

    def _subset(self, X: Any) -> Floats:
        by_name = is_frame(X) and not set(self._labels).isdisjoint(column_names(X))
        matrix = Matrix.read(in_fitted_order(X, self._labels) if by_name else X)
        if matrix.features != len(self._labels):
            raise ValueError(f"X has {matrix.features} features, but the model was fitted on {len(self._labels)}")
        return matrix.block(self.columns).T


@FAMILIES.add
@dataclass(frozen=True, init=False, eq=False)
class TopFeatures(Family):
    """A model on the best few features, for each of `sizes`. Every training set ranks the features for itself.

    Parameters
    ----------
    sizes
        The numbers of features to try.
    index
        An index of `relevance`, or a method of `forward_select`.
    model
        A scikit-learn estimator, or a family, whose models are then tried at every size and labelled
        (size, label). By default least squares or, for classes, linear discriminants with a diagonal covariance.
    **options
        The index's `sd`, `bins` or `neighbors`, as in `relevance`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> X = np.random.default_rng(0).normal(size=(120, 200))
    >>> y = 3 * X[:, 4] + 2 * X[:, 9] + X[:, 0]
    >>> pick = fm.select_model(fm.TopFeatures([1, 2, 4, 8], "gram-schmidt"), X[:, 1:], y, rng=0)
    >>> print(pick.choice, pick.model.columns)
    2 [3 8]
    """

    name = "topfeatures"
    complexity = "features"

    sizes: tuple[int, ...]
    index: IndexLike
    model: Family | None
    options: Mapping[str, Any]

    def __init__(
        self, sizes: Iterable[int], index: IndexLike = None, *, model: Any = None, **options: Unpack[IndexOptions]
    ) -> None:
        family = model if isinstance(model, Family | None) else Estimators({"model": model})
        sizes = ascending_sizes("sizes", sizes, 1, MOST_FEATURES)
        vars(self).update(sizes=sizes, index=index, model=family, options=options)
        tasks = self._index_spec(REGRESSION).kind.tasks
        vars(self)["tasks"] = tuple(task for task in tasks if family is None or task in family.tasks)
        if not self.tasks:
            raise ValueError(f"{index!r} compares classes, which the model {type(family).__name__} cannot predict")
        if isinstance(family, TopFeatures) and family.sizes[-1] > sizes[0]:
            raise ValueError(f"the model takes up to {family.sizes[-1]} features, but sizes start at {sizes[0]}")
        if len(self._variants) > 1:
            vars(self)["complexity"] = Family.complexity

    @property
    def _variants(self) -> tuple[Hashable, ...]:
        """The labels of the models at each size."""
        return (None,) if self.model is None else self.model.labels

    @property
    def labels(self) -> tuple[Hashable, ...]:
        return tuple(itertools.product(self.sizes, self._variants)) if len(self._variants) > 1 else self.sizes

    def usual_task(self) -> str | None:
        return super().usual_task() or (None if self.model is None else self.model.usual_task())

    def may_give(self, method: str) -> bool:
        return may_give(self.model or Discriminant(), method)

    @property
    def _parts(self) -> Iterable[Family]:
        return () if self.model is None else (self.model,)

    @property
    def _scores_in_kernels(self) -> bool:
        return False

    def read(self, X: Any, y: Any, task: str) -> Dataset:
        data = self._index_spec(task).read(X, y, task)
        varying_columns(data.X, None)  # finds NaN before any model is fitted
        return data

    def check(self, data: Dataset, fewest_rows: int) -> None:
        if self.sizes[-1] > data.X.features:
            raise ValueError(f"sizes go up to {self.sizes[-1]}, but X has only {data.X.features} features")
        if fewest_rows <= max(2, 0 if data.classes is None else len(data.classes)):
            raise ValueError(f"too few rows to rank features: a training set has only {fewest_rows}")
        for size in (self.sizes[0], self.sizes[-1]):
            subset = self._for_model(_on_columns(data, np.arange(size)))
            self._family(subset).check(subset, fewest_rows)

    @bypasses_fit
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return TopFeatures.score_some(self, np.arange(len(self.labels)), data, splits, loss, keys, n_jobs)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        spec = self._index_spec(data.task)
        places, variants = np.divmod(models, len(self._variants))
        sizes = np.array(self.sizes)[places]

        def rank(split: int) -> Ints:
            train, _ = splits.rows(split)
            return spec.on_rows(data, train, 1).order(self.sizes[-1])

        values = np.empty((len(keys), len(models)))
        status = np.empty(values.shape, np.uint8)
        for split, order in enumerate(map_on_threads(rank, range(len(keys)), spec.threads(n_jobs))):
            this_split = slice(split, split + 1)
            values[split], status[split] = self._score_split(
                sizes, variants, _on_columns(data, order), splits.take(this_split), loss, keys[this_split]
            )
            if len(order) < self.sizes[-1]:  # a search ran out of independent features
                short = sizes > len(order)
                status[split, short] = np.maximum(status[split, short], Status.RANK_DEFICIENT)
        return values, status

    def _score_split(
        self, sizes: Ints, variants: Ints, best: Dataset, split: Splits, loss: Loss, keys: Keys
    ) -> tuple[Floats, Statuses]:
        """Score the models of these sizes and variants on one split, whose best features are the columns of `best`."""
        if self.model is None and best.classes is None:  # least squares fits all the sizes in one call
            counts, at = np.unique(np.minimum(sizes, best.X.shape[1]), return_inverse=True)
            values, status = some_scores(Linear(counts), np.arange(len(counts)), best, split, loss, keys, 1)
            return values[0, at], status[0, at]
        values, status = np.empty(len(sizes)), np.empty(len(sizes), np.uint8)
        for size in np.unique(sizes):
            at = np.flatnonzero(sizes == size)
            subset = self._for_model(replace(best, X=np.ascontiguousarray(best.X[:, :size])))
            (values[at],), (status[at],) = some_scores(self._family(subset), variants[at], subset, split, loss, keys, 1)
        return values, status

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> SubsetModel:
        at, inner = divmod(model, len(self._variants))
        columns = self._index_spec(data.task).on_rows(data, np.arange(len(data.y)), n_jobs).order(self.sizes[at])
        subset = self._for_model(_on_columns(data, columns))
        return SubsetModel(frozen(columns), self._family(subset).fit(inner, subset, key, n_jobs), data.X.labels)

    def _for_model(self, subset: Dataset) -> Dataset:
        """The data as the model reads them. Built-in families, other than this one, take a plain array."""
        if self.model is None:
            return subset
        if isinstance(self.model, TopFeatures) or has_own_reader(self.model):
            return as_read_by(self.model, subset)
        return lent_to(self.model, subset)

    def _family(self, subset: Dataset) -> Family:
        if self.model is not None:
            return self.model
        return Linear([subset.X.shape[1]]) if subset.classes is None else Discriminant()

    def _index_spec(self, task: str) -> IndexSpec:
        return ranking_spec(self.index, self.options, task)


def _on_columns(data: Dataset, columns: Ints) -> Dataset:
    if not len(columns):
        raise ValueError("every feature is constant on the training rows")
    return replace(data, X=np.ascontiguousarray(data.X.block(columns).T), input_names=None)
