"""Shuffled K-fold splits."""

import numpy as np

from .jit import inline, kernel
from .signatures import Array, Ints1, Keys1, OutInts1, OutRows2
from .streams import child, open_stream, shuffle


@inline
def _join_others(hands: Array, sizes: Array, fold: int, train: Array) -> int:
    train[-1], filled = hands[0 if fold else 1, 0], 0
    for other in range(len(hands)):
        if other != fold:
            free = train[filled:]
            for i in range(sizes[other]):
                free[i] = hands[other, i]
            filled += sizes[other]
    return filled


@kernel
def deal(
    keys: Keys1,
    folds: int,
    by_stratum: Ints1,
    ends: Ints1,
    train: OutRows2,
    train_sizes: OutInts1,
    test: OutRows2,
    test_sizes: OutInts1,
) -> None:
    """For each repeat, shuffle the rows within their strata and deal them to the folds like cards.

    `by_stratum` lists the rows, stratum by stratum, and `ends` where each stratum ends. Each key splits its
    own data set, and the data sets lie end to end.
    """
    size, repeats = len(by_stratum), len(train) // (len(keys) * folds)
    deck = np.empty(size, np.uint32)
    for first in range(0, len(train), folds):
        data_set, repeat = divmod(first // folds, repeats)
        for i in range(size):
            deck[i] = by_stratum[i] + data_set * size
        stream, start = open_stream(child(keys[data_set], np.uint64(repeat))), 0
        for end in ends:
            stream, start = shuffle(deck[start:end], stream), end
        hands, sizes = test[first : first + folds], test_sizes[first : first + folds]
        for fold in range(folds):
            hands[fold, -1], sizes[fold] = deck[fold], (size - fold + folds - 1) // folds
            for i in range(sizes[fold]):
                hands[fold, i] = deck[np.uint64(fold + i * folds)]
        for fold in range(folds):
            train_sizes[first + fold] = _join_others(hands, sizes, fold, train[first + fold])
