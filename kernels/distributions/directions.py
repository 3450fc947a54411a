"""Histograms over quasi-random directions, from which the largest of correlated normals Z = L z gets its tail.

The length of z is independent of its direction and has a chi distribution, so only directions are sampled.
`loadings` is L, (statistics, rank), with rows of length 1. Their number is a multiple of ROWS_AT_ONCE.

The lanes hold two of Sobol's points, each under REPLICATES random scramblings. `sobol`, (bits + 1, rank, lanes), has
what each bit of a pair's number adds to its coordinates, and last the first pair. Single precision serves, since its
rounding is far below the error of sampling.

`counts` is (2 BINS, REPLICATES). Bin BINS + i stands for the value exp(LOWEST_LOG + i STEP), and bin BINS - 1 - i for
its negative. A value adds ONE_VALUE to the bin below it, plus the FRACTIONS of the way that it lies towards the next.
"""

import math

import numpy as np

from ..jit import helper, inline, kernel
from ..signatures import Array, Lanes, OutInts2, Rows3, Singles2
from ..simd.bits import bit_count
from ..simd.elementary import horner
from ..simd.lanes import convert, full, reinterpret, view, where

REPLICATES, ROWS_AT_ONCE = 16, 4
BINS, STEP, LOWEST_LOG = 2432, 1 / 128, -9.0  # up to e^10, past the h of two statistics that barely differ
_FRACTION_BITS = 8
FRACTIONS, ONE_VALUE = 2**_FRACTION_BITS, 2**35  # so a replicate holds up to 2^27 values

_ROUNDER = 2.0 ** (23 - _FRACTION_BITS)  # adding it leaves a position in the low bits, as a number of FRACTIONS
_LANES = 2 * REPLICATES
_BITS_OF_ONE, _BITS_OF_TWO, _BITS_OF_ROOT_HALF = map(int, np.array([1, 2, 0.5**0.5], np.float32).view(np.int32))
_MANTISSA = 2**23 - 1

# fmt: off
_LOG_2 = (  # log2(1 + x) / x, for 1 + x within a factor sqrt(2) of 1
    0.170069707, -0.266328163, 0.295118332, -0.359651442, 0.480675436, -0.721358213, 1.442696052,
)
_PROBIT = (  # Phi^-1((1 + x) / 2) / x in log2(1 - x^2), to 8e-6
    -9.58876099e-13, -1.18351398e-10, -6.29362740e-09, -1.86771146e-07, -3.30785065e-06, -3.32802992e-05,
    -1.24629165e-04, 9.26584937e-04, 7.65816448e-03, -0.227520376, 1.25330460,
)
# fmt: on


@helper
def _new_singles(rows: int) -> Array:
    return view(np.empty((rows, _LANES), np.float32), _LANES)  # type: ignore[no-any-return]


@inline
def _log2(x: Lanes) -> Lanes:
    bits = reinterpret(x, np.uint32) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    rest = reinterpret((bits & _MANTISSA) + _BITS_OF_ROOT_HALF, np.float32) - 1
    return convert(reinterpret(bits >> 23, np.int32) - 127, np.float32) + rest * horner(rest, _LOG_2)


@helper
def _point(sobol: Array, pair: int) -> Array:
    """The coordinates of a pair of points, in the order of Gray's code."""
    point = np.empty((sobol.shape[1], _LANES), np.uint32)
    code = pair ^ (pair >> 1)
    for axis in range(len(point)):
        bits = view(sobol, _LANES)[-1, axis]
        for bit in range(len(sobol) - 1):
            if code >> bit & 1:
                bits ^= view(sobol, _LANES)[bit, axis]
        view(point, _LANES)[axis] = bits
    return point


@inline
def _bit_turned_at(number: int) -> int:
    """The bit of Gray's code that changes on the way to `number` from the one before: its lowest set bit."""
    return bit_count(np.uint64((number & -number) - 1))  # type: ignore[no-any-return]


@inline
def _normals(point: Array, to_next: Array, z: Array) -> Lanes:
    """Fill z with the normal quantiles of the point, and move that on to the next. Returns z's squared length."""
    squared_length = full(z, 0.0)
    for axis in range(len(z)):
        x = reinterpret((point[axis] >> 9) | _BITS_OF_TWO, np.float32) - 3 + 2.0**-23  # within (-1, 1)
        point[axis] ^= to_next[axis]
        z[axis] = normal = x * horner(_log2((1 - x) * (1 + x)), _PROBIT)
        squared_length += normal * normal
    return squared_length


@inline
def _multiply(loadings: Array, z: Array, first: int, step: int, statistics: Array) -> None:
    """L z, from the axes first, first + step, and so on."""
    for row in range(0, len(loadings), ROWS_AT_ONCE):
        of_a, of_b, of_c, of_d = loadings[row], loadings[row + 1], loadings[row + 2], loadings[row + 3]
        a = b = c = d = full(z, 0.0)
        axis = np.uint64(first)
        while axis < np.uint64(len(z)):
            a, b = a + of_a[axis] * z[axis], b + of_b[axis] * z[axis]
            c, d = c + of_c[axis] * z[axis], d + of_d[axis] * z[axis]
            axis += np.uint64(step)
        statistics[row], statistics[row + 1], statistics[row + 2], statistics[row + 3] = a, b, c, d


@inline
def _count(value: Lanes, log2_of_unit: Lanes, scratch: Array, counts: Array) -> None:
    """Enter value / unit in the histogram of each lane's replicate."""
    doublings = _log2(abs(value)) - log2_of_unit
    position = min(max(doublings * (math.log(2) / STEP) - LOWEST_LOG / STEP, 0.0), BINS - 1.01)
    position = where(value < 0, (BINS - 1) - position, BINS + position)
    view(scratch, _LANES)[0] = reinterpret(position + _ROUNDER, np.uint32) & _MANTISSA
    for lane in range(_LANES):
        below, past = scratch[0, lane] >> _FRACTION_BITS, scratch[0, lane] & (FRACTIONS - 1)
        counts[np.uint64(below), lane % REPLICATES] += ONE_VALUE + past


@inline
def _add(total: Array, factor: float, part: Array) -> None:
    for row in range(len(total)):
        total[row] += factor * part[row]


@inline
def _widened(extremes: tuple[Lanes, Lanes], value: Lanes) -> tuple[Lanes, Lanes]:
    return max(extremes[0], value), min(extremes[1], value)


@inline
def _extremes_for_four_signs(rest: Array, first: Array, second: Array, two_sided: bool, out: Array) -> None:
    """The largest statistic of rest + first + second under each choice of signs for the last two.

    They fill the first four places of `out`, and those of the opposite directions fill the other four.
    """
    a = b = c = d = full(rest, -np.inf), full(rest, np.inf)
    for row in range(len(rest)):
        plus, minus = first[row] + second[row], first[row] - second[row]
        a, b = _widened(a, rest[row] + plus), _widened(b, rest[row] - plus)
        c, d = _widened(c, rest[row] + minus), _widened(d, rest[row] - minus)
    for at, (highest, lowest) in enumerate((a, b, c, d)):
        out[at] = max(highest, -lowest) if two_sided else highest
        out[4 + at] = -lowest


@kernel
def count_maxima(
    loadings: Singles2,
    two_sided: bool,
    blocks: int,
    sobol: Rows3,
    start: int,
    stop: int,
    counts: OutInts2,
) -> None:
    """Add to the histogram of g = max Z_i / |z|, for the pairs of points from `start` to `stop` - 1.

    The axes are dealt into 3 or more blocks. Each choice of signs for the blocks gives another direction, which costs
    a few sums in place of a product with L.
    """
    rows, rank = loadings.shape
    z = _new_singles(rank)
    scratch = np.empty((1, _LANES), np.uint32)
    parts = view(np.empty((blocks, rows, _LANES), np.float32), _LANES)
    extremes = _new_singles(8)
    point, steps = view(_point(sobol, start), _LANES), view(sobol, _LANES)
    for pair in range(start, stop):
        log2_of_length = _log2(_normals(point, steps[_bit_turned_at(pair + 1)], z)) / 2
        for block in range(blocks):
            _multiply(loadings, z, block, blocks, parts[block])
        for signs in range(2 ** (blocks - 3)):
            # Gray's code turns one block at a time. The first holds the sum of all but the last two.
            if signs == 0:
                for block in range(1, blocks - 2):
                    _add(parts[0], 1.0, parts[block])
            else:
                bit = _bit_turned_at(signs)
                _add(parts[0], 2.0 if signs >> (bit + 1) & 1 else -2.0, parts[1 + bit])
            _extremes_for_four_signs(parts[0], parts[blocks - 2], parts[blocks - 1], two_sided, extremes)
            for at in range(4 if two_sided else 8):
                _count(extremes[at], log2_of_length, scratch, counts)


@kernel
def count_thresholds(
    loadings: Singles2,
    rivals: Singles2,
    sobol: Rows3,
    start: int,
    stop: int,
    counts: OutInts2,
) -> None:
    """Add to the histogram of the thresholds h_i, for the pairs of points from `start` to `stop` - 1.

    Z_i is the largest statistic once it passes h_i |w|, where w is the part of z that Z_i leaves.
    With W_j = Z_j - r Z_i for their correlation r, Z_i beats Z_j from W_j / (1 - r), and -Z_j from -W_j / (1 + r).
    Row i of `rivals` holds, for each j: r, 1 / (1 - r) and -1 / (1 + r), or 0 for a factor that does not count.
    A second value comes from -w.
    """
    z = _new_singles(loadings.shape[1])
    scratch = np.empty((1, _LANES), np.uint32)
    statistics = _new_singles(len(loadings))
    point, steps = view(_point(sobol, start), _LANES), view(sobol, _LANES)
    for pair in range(start, stop):
        squared_length = _normals(point, steps[_bit_turned_at(pair + 1)], z)
        _multiply(loadings, z, 0, 1, statistics)
        for i in range(len(rivals)):
            own = statistics[i]
            highest = lowest = full(z, 0.0)
            for j in range(len(rivals)):
                rest = statistics[j] - rivals[i, 3 * j] * own
                a, b = rest * rivals[i, 3 * j + 1], rest * rivals[i, 3 * j + 2]
                highest, lowest = max(highest, max(a, b)), min(lowest, min(a, b))
            log2_of_rest = _log2(max(squared_length - own * own, 1e-12)) / 2
            _count(highest, log2_of_rest, scratch, counts)
            _count(abs(lowest), log2_of_rest, scratch, counts)
