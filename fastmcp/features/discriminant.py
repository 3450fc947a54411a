"""A classifier that needs no tuning and takes more features than rows, for judging subsets of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_new_inputs
from fastmcp.data.losses import DECISIONS, Loss
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.models.family import Family, Statuses, WithClasses, scores_predictions

_LEAST_WITHIN_SS = 1e-8  # as a proportion of the total: a feature that separates the classes gets a finite weight


@dataclass(frozen=True, eq=False)
class DiscriminantFit(WithClasses):
    classes: NDArray[Any]
    _centre: Floats
    _scale: Floats
    _weights: Floats  # (inputs, classes)
    _intercepts: Floats

    def predict(self, X: Any, /) -> NDArray[Any]:
        return self.classes[self._likeliest(read_new_inputs(X, len(self._centre), None))]

    def predict_proba(self, X: Any, /) -> Floats:
        """(rows, classes): the posterior probabilities, were the features independent and normal in each class."""
        return np.asarray(special.softmax(self._outputs(read_new_inputs(X, len(self._centre), None)), axis=1))

    def _likeliest(self, inputs: Floats) -> Ints:
        return np.asarray(self._outputs(inputs).argmax(1))

    def _outputs(self, inputs: Floats) -> Floats:
        outputs: Floats = np.einsum("ij,jk", (inputs - self._centre) / self._scale, self._weights) + self._intercepts
        return outputs


@dataclass(frozen=True)
class Discriminant(Family):
    """Linear discriminants with a diagonal covariance."""

    tasks = (CLASSIFICATION,)

    @property
    def labels(self) -> tuple[str, ...]:
        return ("discriminant",)

    def may_give(self, method: str) -> bool:
        return method != DECISIONS

    def check(self, data: Dataset, fewest_rows: int) -> None:
        """Any rows will do."""

    @scores_predictions
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        predictions = [
            self.fit(0, data.take(train), 0, 1)._likeliest(data.X[padded_test])
            for (train, _), padded_test in zip(splits.pairs(), splits.test, strict=True)
        ]
        values = loss.on_splits(data, splits, np.array(predictions, np.float64)[:, None])
        return values, np.zeros(values.shape, np.uint8)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> DiscriminantFit:
        assert data.classes is not None
        centre = data.X[0] + ((data.X - data.X[0]) / len(data.X)).sum(0)
        lengths = norm((data.X - centre).T)[:, 0]
        scale = np.where(lengths > 0, lengths, 1.0)
        inputs = (data.X - centre) / scale
        members = data.y[:, None] == np.arange(len(data.classes))
        sizes = members.sum(0)
        means = ratio(np.einsum("ij,ik", inputs, members), sizes)
        within = np.maximum(np.square(inputs - means.T[data.y.astype(np.intp)]).sum(0), _LEAST_WITHIN_SS)
        weights = means * (max(len(inputs) - np.count_nonzero(sizes), 1) / within)[:, None]
        with np.errstate(divide="ignore"):  # a class without rows is never predicted
            return DiscriminantFit(data.classes, centre, scale, weights, np.log(sizes) - (weights * means).sum(0) / 2)
