"""Error rates and power from the bits of decisions, and their sums over a block of replicates."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Counts3, Flags1, Lanes, OutCounts2, OutFloats1, OutFloats3, Words2
from ..simd.bits import WORD, bit_count, to_bits, to_mask
from ..simd.lanes import WIDTH, convert, fold, full, keep_rolled, lane_sum, split, view, where

FWER, FDR, ANY_PAIR, PER_PAIR, ALL_PAIRS, TYPE3 = range(6)
# What is counted in each replicate. WRONG is 1 if any true difference was declared in the wrong direction.
FALSE, FOUND, FINDABLE, WRONG = range(4)

_EVENTS, _AMOUNTS = (FWER, ANY_PAIR, ALL_PAIRS, TYPE3), (FDR, PER_PAIR)
_RUN = 255  # hypotheses that a byte can count


@inline
def _first_bits(count: int) -> np.uint64:
    """A word with its lowest `count` bits set."""
    return ~np.uint64(0) >> np.uint64(WORD - min(count, WORD))


@inline
def _count_bits(words: Array, zeros: Lanes) -> Lanes:
    """For each of the 64 places, the words that have its bit. `zeros` are bytes."""
    total = convert(zeros, np.uint16)
    for start in range(0, len(words), _RUN):
        in_run = zeros
        for at in range(np.uint64(start), np.uint64(min(start + _RUN, len(words)))):
            in_run = where(to_mask(words[at]), in_run + 1, in_run)
        total += convert(in_run, np.uint16)
    return total


@kernel
def count(
    rejected: Words2,
    rises: Words2,
    null: Words2,
    findable: Words2,
    rising: Words2,
    replicates: int,
    out: OutCounts2,
    rejections: OutFloats1,
) -> None:
    """Fill `out`, (4, words x WORD), for one method, and add to the rejections of each hypothesis.

    The truth has a row for each word, or one for all. Without signs, `rises` and `rising` are the same.
    """
    words, hypotheses = rejected.shape
    counts = split(out, WORD)
    zeros = full(view(np.empty((1, WORD), np.uint8), WORD), 0)
    false, found = np.empty(hypotheses, np.uint64), np.empty(hypotheses, np.uint64)
    totals = np.zeros(hypotheses, np.int64)
    to_find = _count_bits(findable[0], zeros)
    for word in range(words):
        own_null, own_findable = null[min(word, len(null) - 1)], findable[min(word, len(findable) - 1)]
        own_rises, own_rising = rises[min(word, len(rises) - 1)], rising[min(word, len(rising) - 1)]
        counted = _first_bits(replicates - word * WORD)
        wrong = np.uint64(0)
        for h in range(hypotheses):
            rejection = rejected[word, h] & counted
            totals[h] += bit_count(rejection)
            false[h], found[h] = rejection & own_null[h], rejection & own_findable[h]
            wrong |= rejection & own_findable[h] & (own_rises[h] ^ own_rising[h])
        counts[FALSE, word], counts[FOUND, word] = _count_bits(false, zeros), _count_bits(found, zeros)
        counts[FINDABLE, word] = _count_bits(own_findable, zeros) if len(findable) > 1 else to_find
        counts[WRONG, word] = where(to_mask(wrong), full(counts, 1), 0)
    for h in range(hypotheses):
        rejections[h] += totals[h]


@kernel
def each_replicate(counts: Counts3, out: OutFloats3) -> None:
    """The measures, (replicates, measures, methods), from counts shaped (methods, 4, replicates or more).

    Power is NaN where there is nothing to find.
    """
    for method in range(len(counts)):
        own = counts[method]
        for replicate in range(len(out)):
            false, found, findable = own[FALSE, replicate], own[FOUND, replicate], own[FINDABLE, replicate]
            values = out[replicate]
            defined = 1.0 if findable else np.nan
            values[FWER, method] = false > 0
            values[FDR, method] = false / max(float(false + found), 1.0)
            values[ANY_PAIR, method] = defined * (found > 0)
            values[PER_PAIR, method] = found / float(findable)
            values[ALL_PAIRS, method] = defined * (found == findable)
            values[TYPE3, method] = defined * own[WRONG, replicate]


@inline
def _measure(counts: Array, counted: np.uint64, divides: bool, events: Array, amounts: Array) -> None:
    """One method's measures on one word: `events` as bits and `amounts` in lanes, ordered as _EVENTS and _AMOUNTS."""
    false, found, findable = counts[FALSE], counts[FOUND], counts[FINDABLE]
    events[0], events[1] = to_bits(false > 0), to_bits(found > 0)
    events[2] = to_bits(found == findable) & counted
    events[3] = to_bits(counts[WRONG] > 0)
    amounts[0] = convert(false, np.float64) / convert(max(false + found, 1), np.float64)
    amounts[1] = convert(found, np.float64)
    if divides:
        amounts[1] /= convert(max(findable, 1), np.float64)


@kernel
def sum_products(counts: Counts3, replicates: int, varies: Flags1, out: OutFloats3) -> None:
    """Add to `out` the sums of the products of every two methods' measures: (measures, methods + 1, methods + 1).

    The last row is a method of ones, which gives the plain sums. PER_PAIR is left as the number found, which sums
    exactly, unless the number that a method can find `varies` among the replicates.
    """
    methods = len(counts)
    words = -(-replicates // WORD)
    rows = methods + 1
    by_word = split(counts, WORD)
    events = np.empty((rows, 4), np.uint64)
    amounts = view(np.empty((rows, 2, WORD)), WORD)
    event_sums = np.zeros((rows, rows, 4), np.int64)
    amount_sums = view(np.zeros((2, rows, rows, WIDTH)), WIDTH)
    for word in range(words):
        counted = _first_bits(replicates - word * WORD)
        events[methods] = counted
        amounts[methods, 0] = amounts[methods, 1] = where(to_mask(counted), 1.0, 0.0)
        for a in range(rows):
            if a < methods:  # here its divisions overlap the products of the method before
                _measure(by_word[a, :, word], counted, varies[a], events[a], amounts[a])
            for b in range(a + 1):
                keep_rolled()
                for at in range(4):
                    event_sums[a, b, at] += bit_count(events[a, at] & events[b, at])
                for at in range(2):
                    amount_sums[at, a, b] = fold(amount_sums[at, a, b], amounts[a, at], amounts[b, at])
    for a in range(rows):
        for b in range(a + 1):
            for at, measure in enumerate(_EVENTS):
                out[measure, a, b] = out[measure, b, a] = out[measure, a, b] + event_sums[a, b, at]
            for at, measure in enumerate(_AMOUNTS):
                out[measure, a, b] = out[measure, b, a] = out[measure, a, b] + lane_sum(amount_sums[at, a, b])
