"""The family of polynomials by degree."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.data.tasks import REGRESSION
from fastmcp.kernels.models import left_out
from fastmcp.models.coded import takes_levels
from fastmcp.models.family import (
    FAMILIES,
    Family,
    FoldScores,
    LeftOut,
    Statuses,
    ascending_sizes,
    bypasses_fit,
    scores_predictions,
)
from fastmcp.models.monomials import Monomials, PolynomialSurface
from fastmcp.models.polyfit import (
    HIGHEST_DEGREE,
    PolynomialFit,
    polyfit,
    require_points,
)
from fastmcp.models.polynomial_scores import predict_splits, score_folds, score_splits


@dataclass(frozen=True)
class _InOneInput:
    """The short cuts of `LeastSquares`, for polynomials in one input."""

    degrees: Ints

    @property
    def coefficient_counts(self) -> Ints:
        return self.degrees + 1

    def leave_one_out(self, data: Dataset, sets: int, squared: bool, by_row: bool) -> LeftOut:
        x, y = data.X.reshape(sets, -1), data.y.reshape(sets, -1)
        found = LeftOut.empty(sets, len(self.degrees), y.shape[1], by_row)
        stoppable(2e-9 * y.size * (self.degrees[-1] + 4), left_out.of_polynomials, x, y, self.degrees, squared, *found)
        return found


@FAMILIES.add
@takes_levels
@dataclass(frozen=True, init=False)
class Polynomial(Family):
    """Polynomials by degree, such as `Polynomial(range(1, 11))`.

    Parameters
    ----------
    degrees
        The degrees to try. In several inputs, each is the total degree.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 1, 40)
    >>> fm.select_model(fm.Polynomial(range(1, 6)), x, 1 + x**2, rng=0).choice
    2
    """

    name = "polynomial"
    complexity = "degree"
    tasks = (REGRESSION,)
    _least_inputs_for_levels = 2
    _needs_baseline = True

    degrees: tuple[int, ...]

    def __init__(self, degrees: Iterable[int] = range(1, 11)) -> None:
        vars(self)["degrees"] = ascending_sizes("degrees", degrees, 0, HIGHEST_DEGREE)

    @property
    def labels(self) -> tuple[int, ...]:
        return self.degrees

    def check(self, data: Dataset, fewest_rows: int) -> None:
        if data.X.shape[1] > 1:
            Monomials.of(self.degrees, data).check(data, fewest_rows)
        else:
            require_points(self.degrees[-1], fewest_rows, "a training set has only")

    def _least_squares(self, data: Dataset) -> _InOneInput | None:
        return _InOneInput(_degree_array(self.degrees)) if data.X.shape[1] == 1 else None

    @scores_predictions
    def score(
        self, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        if data.X.shape[1] > 1:
            return Monomials.of(self.degrees, data).score(data, splits, loss, keys, n_jobs)
        return score_splits(_degree_array(self.degrees), data, splits, loss, n_jobs)

    @bypasses_fit
    def score_some(
        self, models: Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> tuple[Floats, Statuses]:
        return Polynomial(self.degrees[model] for model in models).score(data, splits, loss, keys, n_jobs)

    def _is_worth_racing(self, data: Dataset) -> bool:
        """In one input, a single pass scores every degree in less time than a race's tests take."""
        return data.X.shape[1] > 1 or overrides(self, "fit", "score_some")

    @bypasses_fit
    def score_folds(
        self, data: Dataset, folds: int, repeats: int, loss: Loss, keys: Keys, n_jobs: int | None
    ) -> FoldScores | None:
        if not (loss.built_in and loss.name != "mae" and data.X.shape[1] == 1):
            return None
        return score_folds(_degree_array(self.degrees), data, folds, repeats, loss.name == "rmse", keys, n_jobs)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> PolynomialFit | PolynomialSurface:
        if data.X.shape[1] > 1:
            return Monomials.of(self.degrees, data).fit(model, data, key, n_jobs)
        return polyfit(data.X[:, 0], data.y, self.degrees[model])

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> Floats:
        if data.X.shape[1] > 1:
            return Monomials.of(self.degrees, data).fit_and_predict(model, data, splits, keys)
        predictions, _ = predict_splits(np.array([self.degrees[model]]), data, splits)
        return predictions[:, 0]


@functools.lru_cache  # making the array is a measurable part of a small `evaluate`
def _degree_array(degrees: tuple[int, ...]) -> Ints:
    return np.array(degrees)
