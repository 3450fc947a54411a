"""Puts a split in each lane for `newton_lanes.py`, and reports those that `polynomial.py` must redo."""

import numpy as np

from ..jit import inline, kernel
from ..random.folds import draw_places, fold_span, shuffle
from ..signatures import Array, Floats1, Floats2, Ints1, Keys1, Lanes, OutFlags1, OutFloats2, OutFloats3, Rows2
from ..simd.lanes import WIDTH, any_lane, full, lane, lane_numbers, view
from ..simd.tiles import new_table
from .newton_lanes import POINT_FIELDS, SCORE, X, Y, new_work, score
from .polynomial_splits import MSE, RMSE
from .problems import at_place, problems_from, put, sizes_of


@inline
def _load(x: Array, y: Array, rows: Array, sizes: Array, splits: Lanes, points: Array) -> Lanes:
    """Fill `points` with one side of each lane's split. Returns their number."""
    zero = full(points, 0.0)
    for i in range(len(points)):
        points[i, X], points[i, Y] = at_place(x, rows, splits, i, zero), at_place(y, rows, splits, i, zero)
    return sizes_of(sizes, splits, zero)


@kernel
def cross_validate(
    x: Floats1,
    y: Floats1,
    train: Rows2,
    train_sizes: Ints1,
    test: Rows2,
    test_sizes: Ints1,
    degrees: Ints1,
    loss: int,
    out: OutFloats2,
    doubtful: OutFlags1,
) -> None:
    """The test `loss` of each of the ascending `degrees`, shaped (splits, degrees)."""
    training, testing = new_table(train.shape[1], POINT_FIELDS), new_table(test.shape[1], 2)
    work = new_work(degrees[-1])
    for first in range(0, len(out), WIDTH):
        splits = problems_from(first, len(out))
        train_size = _load(x, y, train, train_sizes, splits, training)
        test_size = _load(x, y, test, test_sizes, splits, testing)
        reliable = score(training, train_size, testing, test_size, degrees, loss, work)
        for model in range(len(degrees)):
            put(work.terms[degrees[model], SCORE], splits, model, out)
        for slot in range(WIDTH):
            doubtful[lane(splits, slot)] = not lane(reliable, slot)


@kernel
def cross_validate_folds(
    x: Floats2,
    y: Floats2,
    keys: Keys1,
    folds: int,
    degrees: Ints1,
    root: bool,
    out: OutFloats3,
    reliable: OutFlags1,
) -> None:
    """The MSE, or its `root`, (data sets, degrees, splits), for each data set that is not yet marked `reliable`.

    Each lane shuffles the points for a repeat of its own, so that no rows are listed or looked up.
    """
    n = x.shape[1]
    repeats = out.shape[2] // folds
    loss = RMSE if root else MSE
    decks = np.empty((n, 2, WIDTH))
    points = view(decks, WIDTH)
    training = new_table(n - n // folds, POINT_FIELDS)
    places = np.empty((len(training), WIDTH), np.uint64)
    work = new_work(degrees[-1])
    zero = full(points, 0.0)
    for data_set in range(len(x)):
        if reliable[data_set]:
            continue
        holds = True
        for first in range(0, repeats, WIDTH):
            for i in range(n):
                points[i, X], points[i, Y] = full(points, x[data_set, i]), full(points, y[data_set, i])
            draw_places(keys[data_set], first, n, places)
            shuffle(places, decks[:, X])
            shuffle(places, decks[:, Y])
            count = min(WIDTH, repeats - first)
            for fold in range(folds):
                start, end = fold_span(n, folds, fold)
                train, test = training[: n - (end - start)], points[start:end]
                for i in range(len(train)):
                    source = np.uint64(i if i < start else i + len(test))
                    train[i, X], train[i, Y] = points[source, X], points[source, Y]
                doubtful = ~score(train, zero + len(train), test, zero + len(test), degrees, loss, work)
                holds &= not any_lane(doubtful & (lane_numbers() < count))
                for model in range(len(degrees)):
                    scores = work.terms[degrees[model], SCORE]
                    row = out[data_set, model][first * folds + fold :]
                    for slot in range(count):
                        row[np.uint64(slot * folds)] = lane(scores, slot)
            if not holds:
                break
        reliable[data_set] = holds
