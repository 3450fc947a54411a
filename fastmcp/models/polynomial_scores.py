"""Cross-validates polynomials in one input by the fastest algorithm that is accurate enough for the data.

There are four, which docs/methods.md describes: sums, the recurrence, Newton's basis in lanes, and Newton's basis for
one split at a time. The first three estimate their own error, and leave their doubtful splits to a later one.
"""

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.pieces import run_pieces
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import Loss
from fastmcp.kernels.models import newton_splits, polynomial, polynomial_folds, polynomial_splits
from fastmcp.kernels.simd import lanes
from fastmcp.models.family import (
    FoldScores,
    Status,
    Statuses,
)
from fastmcp.models.polyfit import (
    JOB,
    newton_bytes,
    newton_seconds,
)
from fastmcp.models.units import require_usable_spread

_LEAST_POINTS_A_TERM = 4  # the algorithm on sums seldom holds with fewer training points
_MOST_CACHED = 10**6  # points times terms; past it, sums and Newton's basis in lanes wait for memory
_REPEATS_A_TABLE = 32  # each piece of the work builds the table anew
_SMALL_JOB = 2.5e-4  # rough seconds for one data set; past it, the recurrence repays the listing of the splits
_FUSED_LOSSES = {"mse": polynomial_splits.MSE, "rmse": polynomial_splits.RMSE, "mae": polynomial_splits.MAE}


def score_splits(
    degrees: Ints, data: Dataset, splits: Splits, loss: Loss, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    """As `Family.score`, for ascending degrees."""
    values = np.empty((len(splits.train), len(degrees)))
    status = np.zeros(values.shape, np.uint8)
    if loss.built_in:
        doubtful = _by_recurrence(degrees, data, splits, loss, n_jobs, values)
        if len(doubtful) and _points_a_split(splits) * (degrees[-1] + 1) <= _MOST_CACHED:
            doubtful = _by_newton_in_lanes(degrees, data, splits, doubtful, loss, n_jobs, values)
    else:
        doubtful = np.arange(len(values))
    if len(doubtful):
        _by_newton(degrees, data, splits, doubtful, loss, n_jobs, values, status)
    return values, status


def _by_recurrence(degrees: Ints, data: Dataset, splits: Splits, loss: Loss, n_jobs: int | None, out: Floats) -> Ints:
    """Score every split, and return the numbers of the doubtful ones."""
    x, doubtful = data.X.reshape(-1), np.empty(len(out), bool)
    seconds = 2e-10 * _points_a_split(splits) * (int(degrees[-1]) + 4)

    def work(piece: slice) -> None:
        arguments = x, data.y, *splits.take(piece), degrees, _FUSED_LOSSES[loss.name], out[piece], doubtful[piece]
        stoppable(max(piece.stop - piece.start, lanes.WIDTH) * seconds, polynomial_splits.cross_validate, *arguments)

    threads = memory.threads_that_fit(JOB, 32 * lanes.WIDTH * splits.train.shape[1], n_jobs)
    run_pieces(work, len(out), seconds, threads, lanes.WIDTH, splits.at_once)
    return doubtful.nonzero()[0]


def _by_newton_in_lanes(
    degrees: Ints, data: Dataset, splits: Splits, chosen: Ints, loss: Loss, n_jobs: int | None, out: Floats
) -> Ints:
    """Score the chosen splits, and return the numbers of those that are still doubtful."""
    x, points, doubtful = data.X.reshape(-1), _points_a_split(splits), np.empty(len(chosen), bool)

    def work(piece: slice) -> None:
        some = chosen[piece]
        values, kernel_loss = np.empty((len(some), len(degrees))), _FUSED_LOSSES[loss.name]
        newton_splits.cross_validate(x, data.y, *splits.take(some), degrees, kernel_loss, values, doubtful[piece])
        out[some] = values

    threads = memory.threads_that_fit(JOB, 24 * lanes.WIDTH * points, n_jobs)
    run_pieces(work, len(chosen), _lanes_seconds(points, int(degrees[-1])), threads, lanes.WIDTH, splits.at_once)
    return chosen[doubtful]


def _by_newton(
    degrees: Ints,
    data: Dataset,
    splits: Splits,
    chosen: Ints,
    loss: Loss,
    n_jobs: int | None,
    out: Floats,
    status: Statuses,
) -> None:
    """Score the chosen splits under any loss, and mark the fits that their training points do not determine."""
    highest = int(degrees[-1])

    def work(piece: slice) -> None:
        numbers = chosen[piece]
        some = splits.take(numbers)
        predictions, ranks = predict_splits(degrees, data, some)
        out[numbers] = loss.on_splits(data, some, predictions)
        status[numbers] = np.where(degrees < ranks[:, None], Status.OK, Status.RANK_DEFICIENT)

    needed = newton_bytes(splits.train.shape[1], highest) + 32 * len(degrees) * splits.test.shape[1]
    threads = memory.threads_that_fit(JOB, needed, loss.threads(n_jobs))
    run_pieces(work, len(chosen), newton_seconds(_points_a_split(splits), highest), threads, most=splits.at_once)
    if status.any():
        require_usable_spread("X", data.X.reshape(-1))


def predict_splits(degrees: Ints, data: Dataset, splits: Splits) -> tuple[Floats, Ints]:
    """The predictions, (splits, degrees, test rows), and the rank of each training set, by Newton's basis."""
    predictions = np.empty((len(splits.test), len(degrees), splits.test.shape[1]))
    ranks = np.empty(len(predictions), np.int64)
    seconds = len(ranks) * newton_seconds(_points_a_split(splits), int(degrees[-1]))
    rows = splits.train, splits.train_sizes, splits.test
    stoppable(seconds, polynomial.predict_splits, data.X.reshape(-1), data.y, *rows, degrees, predictions, ranks)
    return predictions, ranks


def score_folds(
    degrees: Ints, data: Dataset, folds: int, repeats: int, root: bool, keys: Keys, n_jobs: int | None
) -> FoldScores | None:
    """As `Family.score_folds`, for the mean squared error or its `root`. The splits are never listed."""
    data_sets, terms = len(keys), int(degrees[-1]) + 1
    points = len(data.y) // data_sets
    trained = points * (folds - 1) // folds
    by_sums = trained >= _LEAST_POINTS_A_TERM * terms and lanes.WIDTH <= points <= _MOST_CACHED // terms
    idle_lanes = -repeats % lanes.WIDTH
    is_small = repeats * folds * _lanes_seconds(points, terms - 1) < _SMALL_JOB
    in_lanes = idle_lanes <= repeats / 4 and trained >= terms and is_small
    if not (by_sums or in_lanes):
        return None
    x, y = data.X.reshape(-1, points), data.y.reshape(-1, points)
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


def _points_a_split(splits: Splits) -> int:
    return int(splits.train.shape[1] + splits.test.shape[1])


def _lanes_seconds(points: int, degree: int) -> float:
    """Of one split, by Newton's basis in lanes."""
    return 2e-11 * (points + 4 * degree) * (degree + 6) ** 2
