"""Draws, tests and tallies replicates of a one-way or blocked layout, in memory that does not grow with them."""

from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..random.noise import fill, new_buffer, replicate_streams
from ..signatures import Array, Flags1, Flags2, Floats1, Floats3, Ints1, Key, Lanes, OutFloats2, OutFloats3
from ..simd.lanes import WIDTH, full, sqrt, view
from .decisions import TABLES, decide, f_statistic, new_block, prepare
from .measures import add_products, first_tables, mark_contrary, measure, new_totals, new_truth, write_totals
from .sufficient import draw_block, new_draws

SUFFICIENT = -1  # in place of a distribution: normal errors of one variance, drawn as means and a sum of squares


class Design(NamedTuple):
    sizes: Array
    sds: Array
    blocked: bool
    df: float


@inline
def _summarise(design: Design, errors: Array, mean_errors: Array) -> Lanes:
    """The mean error of each group, and the pooled standard deviation."""
    k = len(mean_errors)
    start = 0
    squares = full(errors, 0.0)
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


@kernel
def tally(
    means: Floats1,
    sizes: Floats1,
    sds: Floats1,
    blocked: bool,
    df: float,
    distribution: int,
    parameters: Floats1,
    kinds: Ints1,
    limits: Floats3,
    null: Flags2,
    rising: Flags1,
    findable: Ints1,
    key: Key,
    purpose: int,
    first: int,
    count: int,
    products: OutFloats3,
    rejections: OutFloats2,
) -> None:
    """Sum over `count` replicates: the products of every two methods' measures, and each pair's rejections.

    `means` and `sds` are in units of the largest standard deviation. `null` and `rising` are as in `measures.Truth`.
    """
    k = len(means)
    design = Design(sizes, sds, blocked, df)
    block = new_block(sizes)
    truth, totals = new_truth(null, rising), new_totals(len(kinds), len(rising))
    draws = new_draws(k)
    standard_errors = np.sqrt(1 / sizes)
    buffer, two_rows = new_buffer(0 if distribution == SUFFICIENT else int(sizes.sum()))
    errors, mean_errors = view(buffer, WIDTH), view(np.empty((k, WIDTH)), WIDTH)
    whole, by_quarters = view(block.means, TABLES), view(block.means.reshape(k, -1, WIDTH), WIDTH)
    rises, rejected = view(block.rises, TABLES), view(np.empty_like(block.rises), TABLES)
    for start in range(0, count, TABLES):
        if distribution == SUFFICIENT:
            precisions = 1 / draw_block(draws, k, df, key, first + start, purpose)
            for group in range(k):
                whole[group] = (means[group] + standard_errors[group] * draws.normals[group]) * precisions
        else:
            for quarter in range(TABLES // WIDTH):
                streams = replicate_streams(key, first + start + quarter * WIDTH, purpose)
                fill(distribution, parameters, streams, errors, two_rows)
                precision = 1 / _summarise(design, errors, mean_errors)
                for group in range(k):
                    by_quarters[group, quarter] = (means[group] + mean_errors[group]) * precision
        f = f_statistic(block)
        counted = first_tables(rises, count - start)
        prepare(block, kinds)
        mark_contrary(truth, rises)
        for method, kind in enumerate(kinds):
            decide(block, f, kind, limits[method], rejected)
            measure(totals, method, rejected, truth, findable[method], counted)
        add_products(totals, counted)
    write_totals(totals, products, rejections)
