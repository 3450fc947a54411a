"""Shuffled K-fold splits."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Ints1, Keys1, OutInts1, OutRows2
from ..simd.lanes import WIDTH, lane_numbers, view
from .streams import Stream, child, next_below, open_stream


@inline
def _copy(source: Array, count: int, target: Array) -> None:
    for i in range(count):
        target[i] = source[i]


@inline
def _draw(deck: Array, count: int, hand: Array, stream: Stream) -> Stream:
    """Move `count` random cards to the hand. The others stay at the front of the deck."""
    for i in range(count):
        other, stream = next_below(stream, len(deck) - i)
        hand[i], deck[other] = deck[other], deck[np.uint64(len(deck) - 1 - i)]
    return stream


@inline
def _deal_test_sets(deck: Array, ends: Array, stream: Stream, test: Array, test_sizes: Array) -> None:
    """Share out the deck among the folds of one repeat, a stratum at a time."""
    folds = len(test)
    start = 0
    for end in ends:
        left = end
        for fold in range(folds):
            held = (start - fold + folds - 1) // folds
            total = test_sizes[fold] = (end - fold + folds - 1) // folds
            if fold < folds - 1:
                stream = _draw(deck[start:left], total - held, test[fold][held:], stream)
            else:  # the last fold takes what is left, which halves the draws for two folds
                _copy(deck[start:], total - held, test[fold][held:])
            left -= total - held
        start = end


@inline
def _join_other_folds(test: Array, test_sizes: Array, train: Array, train_sizes: Array) -> None:
    """Train each split of one repeat on the other splits' test rows, and pad both sides with their first row."""
    for split in range(len(test)):
        filled = 0
        for other in range(len(test)):
            if other != split:
                _copy(test[other], test_sizes[other], train[split][filled:])
                filled += test_sizes[other]
        train_sizes[split] = filled
        # The sizes differ by at most one, so padding is at most one entry.
        if filled < train.shape[1]:
            train[split, filled] = train[split, 0]
        if test_sizes[split] < test.shape[1]:
            test[split, test_sizes[split]] = test[split, 0]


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
    """For each repeat, give every fold as many rows of each stratum as dealing them in turn would give it.

    `by_stratum` lists the rows, stratum by stratum, and `ends` where each stratum ends. Each key splits its
    own data set, and the data sets lie end to end.
    """
    size = len(by_stratum)
    repeats = len(train) // (len(keys) * folds)
    deck = np.empty(size, np.uint32)
    for first in range(0, len(train), folds):
        data_set, repeat = divmod(first // folds, repeats)
        for i in range(size):
            deck[i] = by_stratum[i] + data_set * size
        stream = open_stream(child(keys[data_set], np.uint64(repeat)))
        own = slice(first, first + folds)
        _deal_test_sets(deck, ends, stream, test[own], test_sizes[own])
        _join_other_folds(test[own], test_sizes[own], train[own], train_sizes[own])


@inline
def draw_places(key: int, first_repeat: int, cards: int, places: Array) -> None:
    """Where `deal` takes each card from a single stratum, (draws, WIDTH), with a repeat in each lane."""
    stream = open_stream(child(key, lane_numbers() + first_repeat))
    lanes = view(places, WIDTH)
    for i in range(len(lanes)):
        lanes[i], stream = next_below(stream, cards - i)


@inline
def shuffle(places: Array, decks: Array) -> None:
    """Move each drawn card to the back of its deck, (cards, WIDTH). The folds then lie as `fold_span` says."""
    for i in range(len(places)):
        last = np.uint64(len(decks) - 1 - i)
        for slot in range(WIDTH):
            place = places[i, slot]
            decks[last, slot], decks[place, slot] = decks[place, slot], decks[last, slot]


@inline
def fold_span(cards: int, folds: int, fold: int) -> tuple[int, int]:
    """A fold's start and end in a shuffled deck. The first lies at the back, and the first few are one card longer."""
    size, longer = divmod(cards, folds)
    end = cards - fold * size - min(fold, longer)
    return end - size - (fold < longer), end
