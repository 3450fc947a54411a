"""scikit-learn estimators that choose their own complexity. Importing this module imports scikit-learn."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp.data.dataset import sklearn_reads
from fastmcp.data.frames import as_labels, factorise, is_frame
from fastmcp.data.levels import holds_levels
from fastmcp.data.pairing import paired
from fastmcp.data.splitters import DesignLike
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION, holds_labels
from fastmcp.models.family import Family, may_give
from fastmcp.models.mlp import MLP
from fastmcp.models.subsets import Subsets
from fastmcp.selection.evaluation import LossLike
from fastmcp.selection.rules import RuleLike
from fastmcp.selection.selecting import select_model

if not TYPE_CHECKING:
    checks.optional_module("sklearn", "sklearn")  # names the extra, if it is missing

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data


def _model_has(method: str) -> Any:
    """Offer a method only if the model has it. Before `fit`, when CalibratedClassifierCV asks, the family answers."""

    def check(self: "_Selecting") -> bool:
        return hasattr(self.model_, method) if hasattr(self, "model_") else may_give(self._family(), method)

    return available_if(check)


def _rows(X: Any, y: Any, **others: Any) -> list[Any]:
    return paired(X=checks.masks_as_nan(X), y=checks.masks_as_nan(y), **others)


def _reads_names(family: Any) -> bool:
    return isinstance(family, Subsets) or any(map(_reads_names, getattr(family, "_parts", ())))


class _Selecting(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[str]
    _keeps_table = False

    def __init__(
        self,
        family: Family | None = None,
        *,
        rule: RuleLike = "robust",
        cv: DesignLike = None,
        loss: LossLike = None,
        race: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.family, self.rule, self.cv, self.loss = family, rule, cv, loss
        self.race, self.random_state, self.n_jobs = race, random_state, n_jobs

    def _family(self) -> Family:
        return MLP() if self.family is None else self.family

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Evaluate the family, choose by the rule, and refit the choice on all the rows."""
        classify = self._task == CLASSIFICATION
        seed = self.random_state
        X, y, groups = _rows(X, y, groups=groups)
        demands = {"y_numeric": not classify, "ensure_min_samples": 2}
        self._keeps_table = holds_levels(X) or (is_frame(X) and _reads_names(self.family))
        if self._keeps_table:  # one array of numbers would lose the levels or the names
            validate_data(self, X, y, skip_check_array=True)
            y = check_X_y(np.zeros((len(X), 1)), y, **demands)[1]
        else:
            X, y = validate_data(self, X, y, **demands)
        if classify:
            if sklearn_reads(y) or not holds_labels(y):
                check_classification_targets(y)
            self.classes_ = np.unique(y)
        pick = select_model(
            self._family(),
            X,
            y,
            self.rule,
            cv=self.cv,
            groups=groups,
            loss=self.loss,
            task=self._task,
            race=self.race,
            rng=seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
            n_jobs=self.n_jobs,
        )
        self.selection_, self.choice_, self.model_ = pick, pick.choice, pick.model
        return self

    def _apply(self, method: str, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = validate_data(self, checks.masks_as_nan(X), reset=False, skip_check_array=self._keeps_table)
        return np.asarray(getattr(self.model_, method)(X))

    def predict(self, X: Any) -> NDArray[Any]:
        return self._apply("predict", X)


class SelectingRegressor(RegressorMixin, _Selecting):  # type: ignore[misc]
    """`select_model` as a scikit-learn regressor. It needs the `sklearn` extra.

    Parameters
    ----------
    family
        The models to try. By default `MLP()`.
    rule, cv, loss, race
        As in `select_model`.
    random_state
        A seed, a NumPy `Generator` or a `RandomState`.
    n_jobs
        The number of threads, as in `select_model`.

    Attributes
    ----------
    choice_
        After `fit`, the label of the chosen model.
    model_
        That model, refitted on all the rows.
    selection_
        The whole result of `select_model`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastmcp import Polynomial
    >>> X = np.linspace(-1, 3, 80)[:, None]
    >>> SelectingRegressor(Polynomial(range(1, 7)), random_state=0).fit(X, X[:, 0] ** 3).choice_
    3
    """

    _task = REGRESSION

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, with the rows paired as in `fit`."""
        return float(super().score(*_rows(X, y, sample_weight=sample_weight)))


class SelectingClassifier(ClassifierMixin, _Selecting):  # type: ignore[misc]
    """`select_model` as a scikit-learn classifier. It needs the `sklearn` extra.

    It has `predict_proba` and `decision_function` where the chosen model has them.

    Parameters
    ----------
    family
        The models to try. By default `MLP()`.
    rule, cv, loss, race
        As in `select_model`.
    random_state
        A seed, a NumPy `Generator` or a `RandomState`.
    n_jobs
        The number of threads, as in `select_model`.

    Attributes
    ----------
    choice_
        After `fit`, the label of the chosen model.
    model_
        That model, refitted on all the rows.
    selection_
        The whole result of `select_model`.
    classes_
        The classes of y, in sorted order.
    """

    _task = CLASSIFICATION

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, with the rows paired as in `fit`."""
        X, y, weights = _rows(X, y, sample_weight=sample_weight)
        predicted = self.predict(X)
        if not sklearn_reads(self.classes_):
            truth = as_labels(y)
            numbers = factorise("y", np.concatenate([truth, predicted]))[1]
            y, predicted = np.split(numbers, [len(truth)])
        return float(accuracy_score(y, predicted, sample_weight=weights))

    @_model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[Any]:
        return self._apply("predict_proba", X)

    @_model_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[Any]:
        return self._apply("decision_function", X)
