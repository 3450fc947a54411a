"""A whole block of a study of pooled means in one call: the other kernels in turn, on a few words at a time.

Called from Python on the whole block, they would pass their arrays through memory, and take turns with the GIL.
"""

import functools

import numpy as np

from ..addresses import address, by_address
from ..jit import kernel
from ..signatures import Floats1, Floats3, Ints1, Ints2, Key, OutFloats2, OutFloats3, Rows3, Words3
from ..simd.bits import WORD
from . import decisions, measures, packing, sufficient

# A method has a row of `settings`, and two rows of `limits`. Its kind says what the option and the limits hold:
#   kind               option                             first limits                 second limits
#   SINGLE_STEP        whether an F test protects it      least differences            the critical F
#   STEPWISE           the rejections to start from       1 / standard errors          critical t after each rejection
#   RANGES             the number of sizes given, or 0    least ranges                 the sizes, if they differ
#   AGAINST_THE_BEST   the sign of the best               least differences, (k, k)    the gap within which means tie
_KIND, _HYPOTHESES, _SIDES, _OPTION = range(4)

# The places of the kernels in `steps`. The first four are also the kinds.
SINGLE_STEP, STEPWISE, RANGES, AGAINST_THE_BEST, _PROTECT, _DRAW, _STANDARDISE, _COUNT, _SUM_PRODUCTS = range(9)
_STEPS = (
    decisions.single_step,
    decisions.stepwise,
    decisions.ranges,
    decisions.against_the_best,
    decisions.protect,
    sufficient.draw_pooled,
    packing.standardise,
    measures.count,
    measures.sum_products,
)
_single_step = by_address(decisions.single_step)
_stepwise = by_address(decisions.stepwise)
_ranges = by_address(decisions.ranges)
_against_the_best = by_address(decisions.against_the_best)
_protect = by_address(decisions.protect)
_draw = by_address(sufficient.draw_pooled)
_standardise = by_address(packing.standardise)
_count = by_address(measures.count)
_sum_products = by_address(measures.sum_products)

_MEANS_AT_ONCE = 2**14


@functools.cache
def steps_for(kinds: frozenset[int], protects: bool, draws: bool) -> Ints1:
    """The addresses of the kernels that such a study calls. The others stay uncompiled."""
    needed = {*kinds, _STANDARDISE, _COUNT, _SUM_PRODUCTS}
    if protects:
        needed.add(_PROTECT)
    if draws:
        needed.add(_DRAW)
    return np.array([address(step) if at in needed else 0 for at, step in enumerate(_STEPS)], np.int64)


@kernel
def tally(
    steps: Ints1,
    centres: Floats1,
    sizes: Floats1,
    df: float,
    key: Key,
    first: int,
    replicates: int,
    purpose: int,
    given_means: Floats3,
    given_sd: Floats3,
    settings: Ints2,
    tested: Rows3,
    limits: Floats3,
    truths: Words3,
    products: OutFloats3,
    rejections: OutFloats2,
) -> None:
    """Add to the outputs of `measures.py`. The errors' moments are given, unless `steps` can draw them.

    `truths` is (methods, 3, pairs): the null, the findable and the rising pairs of `measures.count`.
    The errors are continuous, so no table is left unsure.
    """
    k = len(centres)
    methods = len(rejections)
    pairs = rejections.shape[1]
    most = max(_MEANS_AT_ONCE // (k * WORD), 1)
    all_means, all_sd = np.empty((most, k, WORD)), np.empty((most, 1, WORD))
    rises, rejected = np.empty((most, pairs), np.uint64), np.empty((most, pairs), np.uint64)
    counts = np.empty((methods, 4, most * WORD), np.uint16)
    varies = np.zeros(methods, np.bool_)
    unsure = np.zeros(most, np.uint64)
    for start in range(0, replicates, most * WORD):
        count = min(replicates - start, most * WORD)
        word, words = start // WORD, -(-count // WORD)
        means, sd, rejected = all_means[:words], all_sd[:words], rejected[:words]
        if steps[_DRAW]:
            _draw(steps[_DRAW], sizes, df, key, first + start, purpose, means, sd)
        shifts, sds = (means, sd) if steps[_DRAW] else (given_means[word:], given_sd[word:])
        _standardise(steps[_STANDARDISE], centres, shifts, sds, np.inf, means, rises, unsure)
        for method in range(methods):
            kind, option = settings[method, _KIND], settings[method, _OPTION]
            two_sided = settings[method, _SIDES] == 2
            own = tested[method, : settings[method, _HYPOTHESES]]
            least, other = limits[method, 0], limits[method, 1]
            for at in range(words * pairs):
                rejected.flat[at] = 0
            if kind == SINGLE_STEP:
                _single_step(steps[kind], means, own, two_sided, least, rejected)
                if option:
                    _protect(steps[_PROTECT], means, sizes, other[0], rejected)
            elif kind == STEPWISE:
                _stepwise(steps[kind], means, own, two_sided, least, other, option, rejected)
            elif kind == RANGES:
                _ranges(steps[kind], means, rises, other[:option], least, rejected, unsure)
            else:
                _against_the_best(steps[kind], means, option, least.reshape(k, k), other[0], rejected)
            null, findable, rising = truths[method, 0:1], truths[method, 1:2], truths[method, 2:3]
            _count(steps[_COUNT], rejected, rises, null, findable, rising, count, counts[method], rejections[method])
        _sum_products(steps[_SUM_PRODUCTS], counts, count, varies, products)
