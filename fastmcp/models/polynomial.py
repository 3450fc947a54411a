"""The family of polynomials by degree, and the choice of an algorithm to score it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats
from fastmcp._core.registry import overrides
from fastmcp._core.seeds import Keys
from fastmcp._core.threads import run_pieces, stoppable
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.data.tasks import REGRESSION
from fastmcp.kernels.models import left_out, newton_splits, polynomial, polynomial_folds, polynomial_splits
from fastmcp.kernels.simd import lanes
from fastmcp.models.coded import takes_levels
from fastmcp.models.family import (
    FAMILIES,
    Family,
    FoldScores,
    LeftOut,
    Status,
    Statuses,
    ascending_sizes,
    bypasses_fit,
    scores_predictions,
)
from fastmcp.models.monomials import Monomials, PolynomialSurface
from fastmcp.models.polyfit import (
    HIGHEST_DEGREE,
    JOB,
    PolynomialFit,
    newton_bytes,
    newton_seconds,
    polyfit,
    require_points,
)
from fastmcp.models.units import require_usable_spread

_LEAST_POINTS_A_TERM = 4  # the algorithm on sums seldom holds with fewer training points
_MOST_CACHED = 10**6  # points times terms; past it, sums and Newton's basis in lanes wait for memory
_REPEATS_A_TABLE = 32  # each piece of the work builds the table anew
_SMALL_JOB = 2.5e-4  # rough seconds for one data set; past it, the recurrence repays the listing of the splits
_FUSED_LOSSES = {"mse": polynomial_splits.MSE, "rmse": polynomial_splits.RMSE, "mae": polynomial_splits.MAE}


def _lanes_seconds(points: int, degree: int) -> float:
    """Of one split, by Newton's basis in lanes."""
    return 2e-11 * (points + 4 * degree) * (degree + 6) ** 2


@dataclass(frozen=True)
class _InOneInput:
    """See `LeastSquares`."""

    degrees: checks.Ints

    @property
    def coefficient_counts(self) -> checks.Ints:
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
        x, y, degrees = data.X.reshape(-1), data.y, _degree_array(self.degrees)
        values = np.empty((len(keys), len(degrees)))
        status, doubtful = np.zeros(values.shape, np.uint8), np.empty(len(values), bool)

        def by_recurrence(piece: slice) -> None:
            fused = _FUSED_LOSSES[loss.name]
            arguments = x, y, *splits.take(piece), degrees, fused, values[piece], doubtful[piece]
            stoppable(
                max(piece.stop - piece.start, lanes.WIDTH) * seconds, polynomial_splits.cross_validate, *arguments
            )

        def in_lanes(piece: slice) -> None:
            some = redo[piece]
            found, still = np.empty((len(some), len(degrees))), np.empty(len(some), bool)
            newton_splits.cross_validate(x, y, *splits.take(some), degrees, _FUSED_LOSSES[loss.name], found, still)
            values[some], doubtful[some] = found, still

        def one_by_one(piece: slice) -> None:
            some = splits.take(redo[piece])
            predictions, ranks = _predict_splits(data, some, degrees)
            values[redo[piece]] = loss.on_splits(data, some, predictions)
            status[redo[piece]] = np.where(degrees < ranks[:, None], Status.OK, Status.RANK_DEFICIENT)

        trained, tested, highest = splits.train.shape[1], splits.test.shape[1], self.degrees[-1]
        seconds = 2e-10 * (trained + tested) * (highest + 4)
        if loss.built_in:
            threads = memory.threads_that_fit(JOB, 32 * lanes.WIDTH * trained, n_jobs)
            run_pieces(by_recurrence, len(values), seconds, threads, lanes.WIDTH, splits.at_once)
            if len(redo := doubtful.nonzero()[0]) and (trained + tested) * (highest + 1) <= _MOST_CACHED:
                threads = memory.threads_that_fit(JOB, 24 * lanes.WIDTH * (trained + tested), n_jobs)
                each = _lanes_seconds(trained + tested, highest)
                run_pieces(in_lanes, len(redo), each, threads, lanes.WIDTH, splits.at_once)
        else:
            doubtful[:] = True
        if len(redo := doubtful.nonzero()[0]):
            needed = newton_bytes(trained, highest) + 32 * len(degrees) * tested
            threads = memory.threads_that_fit(JOB, needed, loss.threads(n_jobs))
            run_pieces(one_by_one, len(redo), newton_seconds(trained + tested, highest), threads, most=splits.at_once)
            if status.any():
                require_usable_spread("X", x)
        return values, status

    @bypasses_fit
    def score_some(
        self, models: checks.Ints, data: Dataset, splits: Splits, loss: Loss, keys: Keys, n_jobs: int | None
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
        data_sets, root = len(keys), loss.name == "rmse"
        points, terms = len(data.y) // data_sets, self.degrees[-1] + 1
        trained, seconds = points * (folds - 1) // folds, repeats * folds * _lanes_seconds(points, terms - 1)
        by_sums = trained >= _LEAST_POINTS_A_TERM * terms and lanes.WIDTH <= points <= _MOST_CACHED // terms
        fills_lanes = -repeats % lanes.WIDTH <= repeats / 4
        in_lanes = fills_lanes and trained >= terms and seconds < _SMALL_JOB
        if not (by_sums or in_lanes):
            return None
        x, y, degrees = data.X.reshape(-1, points), data.y.reshape(-1, points), _degree_array(self.degrees)
        memory.require("a table of this many scores", 9 * data_sets * len(degrees) * repeats * folds)
        values = np.empty((data_sets, len(degrees), repeats * folds))
        reliable = np.array([by_sums] * data_sets)  # faster than np.full, which counts in a small `evaluate`

        def sum_folds(piece: slice) -> None:
            polynomial_folds.cross_validate(x, y, keys, folds, piece.start, piece.stop, degrees, root, values, reliable)

        if by_sums:
            each = data_sets * terms * (2e-10 * points + 4e-9 * folds)
            run_pieces(sum_folds, repeats, each, n_jobs, _REPEATS_A_TABLE)
        if in_lanes and not all(reliable.tolist()):
            newton_splits.cross_validate_folds(x, y, keys, folds, degrees, root, values, reliable)
        return FoldScores(values.reshape(data_sets, -1, repeats, folds), reliable)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> PolynomialFit | PolynomialSurface:
        if data.X.shape[1] > 1:
            return Monomials.of(self.degrees, data).fit(model, data, key, n_jobs)
        return polyfit(data.X[:, 0], data.y, self.degrees[model])

    @bypasses_fit
    def fit_and_predict(self, model: int, data: Dataset, splits: Splits, keys: Keys) -> Floats:
        if data.X.shape[1] > 1:
            return Monomials.of(self.degrees, data).fit_and_predict(model, data, splits, keys)
        return _predict_splits(data, splits, np.array([self.degrees[model]]))[0][:, 0]


@functools.lru_cache  # which counts in a small `evaluate`
def _degree_array(degrees: tuple[int, ...]) -> checks.Ints:
    return np.array(degrees)


def _predict_splits(data: Dataset, splits: Splits, degrees: checks.Ints) -> tuple[Floats, checks.Ints]:
    predictions = np.empty((len(splits.test), len(degrees), splits.test.shape[1]))
    ranks = np.empty(len(predictions), np.int64)
    seconds = len(ranks) * newton_seconds(splits.train.shape[1] + splits.test.shape[1], int(degrees[-1]))
    stoppable(seconds, polynomial.predict_splits, data.X.reshape(-1), data.y, *splits[:3], degrees, predictions, ranks)
    return predictions, ranks
