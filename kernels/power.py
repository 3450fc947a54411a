"""Draws, tests and tallies replicates of a one-way or blocked layout, in memory that does not grow with them."""

import math
from typing import NamedTuple

import numpy as np

from .decisions import TABLES, Block, decide, flag, new_block, prepare
from .jit import helper, inline, kernel
from .lanes import WIDTH, convert, full, lane, sqrt, view
from .noise import fill, fill_normal, replicate_streams
from .signatures import Array, Floats1, Floats3, Ints1, Key, Lanes, OutFloats2, OutFloats3
from .variates import chi_square

SUFFICIENT = -1  # in place of a law: normal errors of one variance, drawn as means and a sum of squares
MOST_REPLICATES = TABLES * 2**14  # of one call, so that int16 tallies cannot overflow

ERRORS, MEANS, VARIANCE = range(16, 19)  # the parts of a replicate, which have streams of their own
FWER, ANY_PAIR, ALL_PAIRS, TYPE3, FDR, FOUND = range(6)  # the first four are 0 or 1


class Design(NamedTuple):
    means: Array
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


@inline
def _draw_sufficient(design: Design, key: int, first: int, mean_errors: Array) -> Lanes:
    fill_normal(replicate_streams(key, first, MEANS), mean_errors)
    for group in range(len(mean_errors)):
        mean_errors[group] *= design.sds[group] / math.sqrt(design.sizes[group])
    return design.sds[0] * sqrt(chi_square(design.df, replicate_streams(key, first, VARIANCE))[0] * (1 / design.df))


@helper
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
        n = len(errors) // k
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
        rejections[pair] += rejected[pair] & counted
        if truth[pair] == 0:
            false += rejected[pair]
        else:
            found += rejected[pair]
            wrong |= rejected[pair] & (rises[pair] ^ int(truth[pair] > 0))
    false, found = false * counted, found * counted
    totals.events[FWER, method], totals.events[ANY_PAIR, method] = min(false, 1), min(found, 1)
    totals.events[ALL_PAIRS, method] = flag(found == findable, rejected) & counted
    totals.events[TYPE3, method] = wrong & counted
    totals.amounts[0, method] = convert(false, np.float64) / convert(max(false + found, 1), np.float64)
    totals.amounts[1, method] = convert(found, np.float64)


@inline
def _add_products(values: Array, products: Array) -> None:
    for measure in range(len(values)):
        for a in range(values.shape[1]):
            left = values[measure, a]
            for b in range(a + 1):
                products[measure, a, b] += left * values[measure, b]


@inline
def _total(vector: Lanes) -> float:
    total = 0.0
    for table in range(TABLES):
        total += lane(vector, table)
    return total


@helper
def _new_totals(methods: int, pairs: int) -> Totals:
    rows = methods + 1
    return Totals(
        view(np.zeros((4, rows, TABLES), np.int16), TABLES),
        view(np.zeros((2, rows, TABLES)), TABLES),
        view(np.zeros((4, rows, rows, TABLES), np.int16), TABLES),
        view(np.zeros((2, rows, rows, TABLES)), TABLES),
        view(np.zeros((methods, pairs, TABLES), np.int16), TABLES),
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
    """Sum over `count` replicates: the products of every two methods' measures, and each pair's rejections."""
    design, block, methods = Design(means, sizes, sds, blocked, df), new_block(sizes), len(kinds)
    totals, k = _new_totals(methods, len(truth)), len(means)
    errors = view(np.empty((0 if law == SUFFICIENT else int(sizes.sum()), WIDTH)), WIDTH)
    mean_errors, scaled = view(np.empty((k, WIDTH)), WIDTH), view(block.means.reshape(k, -1, WIDTH), WIDTH)
    numbers = view(np.arange(TABLES).astype(np.int16).reshape(1, TABLES), TABLES)
    for start in range(0, count, TABLES):
        for part in range(TABLES // WIDTH):
            replicate = first + start + part * WIDTH
            if law == SUFFICIENT:
                precision = 1 / _draw_sufficient(design, key, replicate, mean_errors)
            else:
                fill(law, parameters, replicate_streams(key, replicate, ERRORS), errors)
                precision = 1 / _summarise(design, errors, mean_errors)
            for group in range(k):
                scaled[group, part] = (means[group] + mean_errors[group]) * precision
        counted = flag(numbers[0] < min(count - start, TABLES), numbers)
        for measure in range(4):
            totals.events[measure, methods] = counted
        totals.amounts[0, methods] = totals.amounts[1, methods] = convert(counted, np.float64)
        f = prepare(block)
        for method in range(methods):
            decide(block, f, kinds[method], limits[method])
            _measure(block, truth, method, findable[method], totals)
        _add_products(totals.events, totals.event_products)
        _add_products(totals.amounts, totals.amount_products)
    for measure in range(len(products)):
        for a in range(methods + 1):
            for b in range(a + 1):
                if measure < FDR:
                    total = _total(totals.event_products[measure, a, b])
                else:
                    total = _total(totals.amount_products[measure - FDR, a, b])
                products[measure, a, b] = products[measure, b, a] = total
    for method in range(methods):
        for pair in range(len(truth)):
            rejections[method, pair] = _total(totals.rejections[method, pair])


@kernel
def draw_sufficient(sizes: Floats1, df: float, key: Key, first: int, out: OutFloats2) -> None:
    """What `tally` draws under SUFFICIENT for unit variance: each replicate's mean errors, then its pooled sd."""
    k = len(sizes)
    design, drawn = Design(sizes, sizes, np.ones(k), False, df), view(np.empty((k + 1, WIDTH)), WIDTH)
    for start in range(0, len(out), WIDTH):
        drawn[k] = _draw_sufficient(design, key, first + start, drawn[:k])
        for slot in range(min(WIDTH, len(out) - start)):
            for i in range(k + 1):
                out[start + slot, i] = lane(drawn[i], slot)
