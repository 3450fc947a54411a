"""Draws, tests and tallies replicates of a one-way or blocked layout, in memory that does not grow with them."""

from typing import NamedTuple

import numpy as np

from .decisions import TABLES, Block, decide, flag_lane, new_block, prepare
from .jit import helper, inline, kernel
from .lanes import WIDTH, convert, fold, full, lane_sum, sqrt, view, where, with_lane
from .noise import fill, fill_uniform, make_normal, new_buffer, replicate_streams
from .signatures import Array, Floats1, Floats3, Ints1, Key, Lanes, OutFloats2, OutFloats3
from .variates import chi_square

SUFFICIENT = -1  # in place of a law: normal errors of one variance, drawn as means and a sum of squares
MOST_REPLICATES = 2**18  # of one call, so that the int16 tallies cannot overflow

ERRORS, MEANS, BLOCK_EFFECTS = range(16, 19)  # the parts of a replicate, which have streams of their own
FWER, ANY_PAIR, ALL_PAIRS, TYPE3, FDR, FOUND = range(6)  # the first four are 0 or 1

_HALF = TABLES // 2  # sums are kept in fewer lanes, so that they all stay in the first-level cache


class Design(NamedTuple):
    sizes: Array
    sds: Array
    blocked: bool
    df: float


class Totals(NamedTuple):
    """Lanes of running sums. After the methods comes a row of ones, whose products are the plain sums."""

    events: Array  # (4, methods + 1), int16: the current tables' measures
    amounts: Array  # (2, methods + 1), float64
    event_products: Array  # (4, methods + 1, methods + 1), the lower triangle
    amount_products: Array
    rejections: Array  # (methods, pairs)


@helper
def _draw_sufficient(groups: int, df: float, key: int, first: int, rows: Array, pairs: Array) -> Lanes:
    """A standard normal for each group's mean in `rows`, and the pooled standard deviation."""
    stream = fill_uniform(replicate_streams(key, first, MEANS), rows)
    make_normal(pairs)
    return sqrt(chi_square(df, rows[groups], stream) * (1 / df))


@inline
def _summarise(design: Design, errors: Array, mean_errors: Array) -> Lanes:
    """The mean error of each group, and the pooled standard deviation."""
    start, squares, k = 0, full(errors, 0.0), len(mean_errors)
    for group in range(k):
        sample, sd = errors[start : start + int(design.sizes[group])], design.sds[group]
        total = own_squares = full(errors, 0.0)
        for i in range(len(sample)):
            total, own_squares = total + sample[i], own_squares + sample[i] * sample[i]
        mean_errors[group] = total * (sd / len(sample))
        squares += (own_squares - total * total * (1 / len(sample))) * (sd * sd)
        start += len(sample)
    if design.blocked:
        n = start // k
        for block in range(n):
            effect = full(errors, 0.0)
            for group in range(k):
                effect += errors[group * n + block] * design.sds[group] - mean_errors[group]
            squares -= effect * effect * (1 / k)
    return sqrt(max(squares, 1e-300) * (1 / design.df))


@inline
def _measure(block: Block, truth: Array, method: int, findable: int, totals: Totals) -> None:
    """One method's measures on the current tables. `truth` is the sign of each pair's true difference."""
    rejected, rises = view(block.rejected, TABLES), view(block.rises, TABLES)
    counted, rejections = totals.events[0, len(totals.rejections)], totals.rejections[method]
    false = found = wrong = full(rejected, 0)
    for pair in range(len(rejected)):
        rejection = rejected[pair] & counted
        rejections[pair] = fold(rejections[pair], rejection, 1)
        if truth[pair] == 0:
            false += rejection
        else:
            found += rejection
            wrong |= rejection & (~rises[pair] if truth[pair] > 0 else rises[pair])
    totals.events[FWER, method], totals.events[ANY_PAIR, method] = min(false, 1), min(found, 1)
    totals.events[ALL_PAIRS, method], totals.events[TYPE3, method] = where(found == findable, counted, 0), wrong
    totals.amounts[0, method] = convert(false, np.float64) / convert(max(false + found, 1), np.float64)
    totals.amounts[1, method] = convert(found, np.float64)


@inline
def _add_products(values: Array, products: Array) -> None:
    for measure in range(len(values)):
        for a in range(values.shape[1]):
            left = values[measure, a]
            for b in range(a + 1):
                products[measure, a, b] = fold(products[measure, a, b], left, values[measure, b])


@helper
def _new_totals(methods: int, pairs: int) -> Totals:
    rows = methods + 1
    return Totals(
        view(np.zeros((4, rows, TABLES), np.int16), TABLES),
        view(np.zeros((2, rows, TABLES)), TABLES),
        view(np.zeros((4, rows, rows, _HALF), np.int16), _HALF),
        view(np.zeros((2, rows, rows, WIDTH)), WIDTH),
        view(np.zeros((methods, pairs, _HALF), np.int16), _HALF),
    )


@kernel
def tally(
    means: Floats1,
    sizes: Floats1,
    sds: Floats1,
    blocked: bool,
    df: float,
    law: int,
    parameters: Floats1,
    kinds: Ints1,
    limits: Floats3,
    truth: Ints1,
    findable: Ints1,
    key: Key,
    first: int,
    count: int,
    products: OutFloats3,
    rejections: OutFloats2,
) -> None:
    """Sum over `count` replicates: the products of every two methods' measures, and each pair's rejections.

    `means` and `sds` are in units of the largest standard deviation.
    """
    design, block, methods = Design(sizes, sds, blocked, df), new_block(sizes), len(kinds)
    totals, k = _new_totals(methods, len(truth)), len(means)
    buffer, pairs = new_buffer(k + 1 if law == SUFFICIENT else int(sizes.sum()))
    errors, mean_errors, standard_errors = view(buffer, WIDTH), view(np.empty((k, WIDTH)), WIDTH), np.sqrt(1 / sizes)
    scaled, numbers = view(block.means.reshape(k, -1, WIDTH), WIDTH), full(totals.events, 0)
    for table in range(TABLES):
        numbers = with_lane(numbers, flag_lane(table), np.int16(table))
    for start in range(0, count, TABLES):
        for part in range(TABLES // WIDTH):
            replicate = first + start + part * WIDTH
            if law == SUFFICIENT:
                precision = 1 / _draw_sufficient(k, df, key, replicate, errors, pairs)
                for group in range(k):
                    scaled[group, part] = (means[group] + standard_errors[group] * errors[group]) * precision
            else:
                fill(law, parameters, replicate_streams(key, replicate, ERRORS), errors, pairs)
                precision = 1 / _summarise(design, errors, mean_errors)
                for group in range(k):
                    scaled[group, part] = (means[group] + mean_errors[group]) * precision
        counted = where(numbers < min(count - start, TABLES), full(numbers, 1), 0)
        for measure in range(4):
            totals.events[measure, methods] = counted
        totals.amounts[0, methods] = totals.amounts[1, methods] = convert(counted, np.float64)
        f = prepare(block, kinds)
        for method in range(methods):
            decide(block, f, kinds[method], limits[method])
            _measure(block, truth, method, findable[method], totals)
        _add_products(totals.events, totals.event_products)
        _add_products(totals.amounts, totals.amount_products)
    for measure in range(len(products)):
        for a in range(methods + 1):
            for b in range(a + 1):
                if measure < FDR:
                    total = lane_sum(convert(totals.event_products[measure, a, b], np.float64))
                else:
                    total = lane_sum(totals.amount_products[measure - FDR, a, b])
                products[measure, a, b] = products[measure, b, a] = total
    for method in range(methods):
        for pair in range(len(truth)):
            rejections[method, pair] = lane_sum(convert(totals.rejections[method, pair], np.float64))


@kernel
def draw_sufficient(df: float, key: Key, first: int, out: OutFloats2) -> None:
    """What `tally` draws under SUFFICIENT: for each replicate a standard normal for each group, then the pooled sd."""
    k = out.shape[1] - 1
    buffer, pairs = new_buffer(k + 1)
    for start in range(0, len(out), WIDTH):
        view(buffer, WIDTH)[k] = _draw_sufficient(k, df, key, first + start, view(buffer, WIDTH), pairs)
        for slot in range(min(WIDTH, len(out) - start)):
            for i in range(k + 1):
                out[start + slot, i] = buffer[i, slot]
