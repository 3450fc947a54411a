"""Error rates and power from the decisions on a block of tables, and their running sums."""

from typing import NamedTuple

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Flags1, Flags2, Lanes, OutFloats2
from ..simd.flags import bit_count, flag_lane, to_bits, to_flags
from ..simd.lanes import convert, fold, full, keep_rolled, lane, lane_sum, view, with_lane
from .decisions import TABLES

FWER, ANY_PAIR, ALL_PAIRS, TYPE3, FDR, FOUND = range(6)  # the first four are events, the rest amounts

_RUN = 255  # pairs whose flags a byte can count


class Truth(NamedTuple):
    """Flags for each pair."""

    null: Array  # (methods, pairs): rejecting it is an error, which depends on the method's sides
    rising: Array  # the first true mean is the larger
    contrary: Array  # the current table has them the other way round


class Totals(NamedTuple):
    """After the methods comes a row of ones, whose products are the plain sums."""

    events: Array  # (methods + 1, 4): of the current tables, a bit for each
    amounts: Array  # (2, methods + 1), lanes
    event_products: Array  # (methods + 1, methods + 1, 4), the lower triangle
    amount_products: Array  # (2, methods + 1, methods + 1), lanes
    rejections: Array  # (methods, pairs)


@helper
def new_truth(null: Array, rising: Array) -> Truth:
    methods, pairs = null.shape
    null_flags = view(np.empty((methods, pairs, TABLES), np.uint8), TABLES)
    signs = view(np.empty((2, pairs, TABLES), np.uint8), TABLES)
    for pair in range(pairs):
        signs[0, pair] = full(signs, 255 * rising[pair])
        for method in range(methods):
            null_flags[method, pair] = full(signs, 255 * null[method, pair])
    return Truth(null_flags, signs[0], signs[1])


@helper
def new_totals(methods: int, pairs: int) -> Totals:
    rows = methods + 1
    return Totals(
        np.zeros((rows, 4), np.int64),
        view(np.zeros((2, rows, TABLES)), TABLES),
        np.zeros((rows, rows, 4), np.int64),
        view(np.zeros((2, rows, rows, 4)), 4),
        np.zeros((methods, pairs), np.int64),
    )


@inline
def _count(
    rejected: Array, null: Array, contrary: Array, counted: Lanes, rejections: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """For each table: the false rejections, the true ones, and a flag for any in the wrong direction."""
    wrong = full(rejected, 0)
    false = made = convert(wrong, np.int16)
    for start in range(0, len(rejected), _RUN):
        false_in_run = made_in_run = full(rejected, 0)
        for pair in range(np.uint64(start), np.uint64(min(start + _RUN, len(rejected)))):
            rejection = rejected[pair] & counted
            rejections[pair] += bit_count(to_bits(rejection))
            made_in_run -= rejection
            false_in_run -= rejection & null[pair]
            wrong |= rejection & ~null[pair] & contrary[pair]
        false, made = false + convert(false_in_run, np.int16), made + convert(made_in_run, np.int16)
    return false, made - false, wrong


@inline
def first_tables(like: Array, count: int) -> Lanes:
    """Flags for the first `count` tables."""
    numbers = full(like, 0)
    for table in range(TABLES):
        numbers = with_lane(numbers, flag_lane(table), np.uint8(table))
    return to_flags(numbers < min(count, TABLES))


@inline
def mark_contrary(truth: Truth, rises: Array) -> None:
    for pair in range(len(rises)):
        truth.contrary[pair] = rises[pair] ^ truth.rising[pair]


@inline
def measure(totals: Totals, method: int, rejected: Array, truth: Truth, findable: int, counted: Lanes) -> None:
    """One method on the `counted` tables. It tests `findable` pairs that truly differ."""
    false, found, wrong = _count(rejected, truth.null[method], truth.contrary, counted, totals.rejections[method])
    events = totals.events[method]
    events[FWER], events[ANY_PAIR] = to_bits(to_flags(false > 0)), to_bits(to_flags(found > 0))
    events[ALL_PAIRS], events[TYPE3] = to_bits(to_flags(found == findable) & counted), to_bits(wrong)
    totals.amounts[0, method] = convert(false, np.float64) / convert(max(false + found, 1), np.float64)
    totals.amounts[1, method] = convert(found, np.float64)


@inline
def add_products(totals: Totals, counted: Lanes) -> None:
    """Once every method is measured."""
    events, amounts, methods = totals.events, totals.amounts, len(totals.rejections)
    for event in range(FDR):
        events[methods, event] = to_bits(counted)
    amounts[0, methods] = amounts[1, methods] = convert(counted & 1, np.float64)
    for a in range(methods + 1):
        for b in range(a + 1):
            keep_rolled()
            for event in range(FDR):
                totals.event_products[a, b, event] += bit_count(events[a, event] & events[b, event])
    for amount in range(2):
        for a in range(methods + 1):
            left, products = amounts[amount, a], totals.amount_products[amount, a]
            for b in range(a + 1):
                keep_rolled()
                products[b] = fold(products[b], left, amounts[amount, b])


@inline
def write_totals(totals: Totals, products: Array, rejections: Array) -> None:
    for which in range(len(products)):
        for a in range(len(totals.events)):
            for b in range(a + 1):
                if which < FDR:
                    total = totals.event_products[a, b, which]
                else:
                    total = lane_sum(totals.amount_products[which - FDR, a, b])
                products[which, a, b] = products[which, b, a] = total
    for method in range(len(rejections)):
        for pair in range(rejections.shape[1]):
            rejections[method, pair] = totals.rejections[method, pair]


@inline
def _transpose(by_table: Array, flags: Array) -> None:
    for table in range(len(by_table)):
        for pair in range(len(flags)):
            flags[pair, flag_lane(table)] = 255 * by_table[table, pair]


@kernel
def measure_tables(
    rejected: Flags2, rises: Flags2, null: Flags2, rising: Flags1, findable: int, out: OutFloats2
) -> None:
    """What `power.tally` sums, for each table, from one method's decisions that were made elsewhere.

    `rejected` is (tables, pairs), and so is `rises`: whether a pair's first estimate is the larger.
    """
    count, pairs = rejected.shape
    truth, totals = new_truth(null, rising), new_totals(1, pairs)
    as_bytes = np.zeros((pairs, TABLES), np.uint8)
    flags = view(as_bytes, TABLES)
    for start in range(0, count, TABLES):
        _transpose(rises[start : start + TABLES], as_bytes)
        mark_contrary(truth, flags)
        _transpose(rejected[start : start + TABLES], as_bytes)
        measure(totals, 0, flags, truth, findable, first_tables(flags, count - start))
        for table in range(min(TABLES, count - start)):
            for event in range(FDR):
                out[start + table, event] = totals.events[0, event] >> flag_lane(table) & 1
            for amount in range(2):
                out[start + table, FDR + amount] = lane(totals.amounts[amount, 0], flag_lane(table))
