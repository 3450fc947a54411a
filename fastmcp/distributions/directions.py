"""Quasi-random directions through correlated normals, and the histograms that kernels make of them.

kernels/distributions/directions.py defines both kinds of histogram. Nothing here passes through LAPACK or a long sum of
BLAS, so the results have the same bits on any number of threads.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp.kernels.distributions import directions, principal_axes

MOST_RANK = 256

_POINT_BITS = 21
_MOST_PAIRS = 2 ** (_POINT_BITS - 1)  # of points, for each replicate
_MOST_VALUES = directions.ONE_VALUE // directions.FRACTIONS
_STEPS_IN_A_CALL = 2**24  # of arithmetic in each lane, between two looks for Ctrl-C
_ALIKE = 2.0  # a ratio of variances within which axes are mixed


class Histogram:
    """A histogram for each replicate, which grows by pairs of quasi-random points.

    `count(start, stop, counts)` enters those pairs. Each pair takes about `steps` of arithmetic, and adds `values`
    entries.
    """

    def __init__(self, count: Callable[[int, int, Ints], None], steps: int, values: int) -> None:
        self._count = count
        self._at_once = max(_STEPS_IN_A_CALL // steps, 1)
        self._counts = np.zeros((2 * directions.BINS, directions.REPLICATES), np.int64)
        self.pairs = 0
        self.most_pairs = min(_MOST_PAIRS, _MOST_VALUES // (2 * values))

    @classmethod
    def of_maxima(cls, loadings: Floats, sides: int) -> "Histogram":
        statistics, rank = loadings.shape
        blocks = max(rank.bit_length() - 1, 3)  # measured: more give directions that are too much alike
        count = functools.partial(directions.count_maxima, _padded(loadings), sides == 2, blocks, _scrambled(rank))
        return cls(count, statistics * (rank + 2 ** (blocks + 1)), 2**blocks // sides)

    @classmethod
    def of_thresholds(cls, loadings: Floats, sides: int) -> "Histogram":
        statistics, rank = loadings.shape
        r = np.einsum("ik,jk->ij", loadings, loadings)
        factors = 1 / np.maximum(1 - r, 1e-9), (1 - sides) / np.maximum(1 + r, 1e-9)
        rivals = np.stack([r, *factors], axis=2, dtype=np.float32)
        rivals[np.arange(statistics), np.arange(statistics)] = 0
        given = _padded(loadings), rivals.reshape(statistics, -1), _scrambled(rank)
        return cls(functools.partial(directions.count_thresholds, *given), 8 * statistics**2, 2 * statistics)

    def grow_to(self, pairs: int) -> None:
        pairs = min(pairs, self.most_pairs)
        for start in range(self.pairs, pairs, self._at_once):
            check_stop()
            self._count(start, min(start + self._at_once, pairs), self._counts)
        self.pairs = pairs

    def proportions(self) -> tuple[slice, Floats]:
        """The bins in use, and each replicate's proportions in them. A value is shared by its two nearest bins."""
        entries = occupied(self._counts.ravel())
        first, last = entries.start // directions.REPLICATES, (entries.stop - 1) // directions.REPLICATES
        counts = self._counts[first : last + 1]
        values, fractions = counts // directions.ONE_VALUE, counts & (directions.ONE_VALUE - 1)
        shared = np.zeros((len(counts) + 1, directions.REPLICATES))
        shared[1:] = fractions / directions.FRACTIONS
        shared[:-1] += values - shared[1:]
        return slice(first, last + 2), shared / values[:, 0].sum()


def occupied(entries: NDArray[Any]) -> slice:
    """The slice from the first entry that is not 0 to the last. If all are 0, it covers them all."""
    flags = (entries != 0).tobytes()
    return slice(flags.find(1), flags.rfind(1) + 1) if 1 in flags else slice(0, len(flags))


def loadings_of(correlation: Floats) -> Floats:
    """The L, (statistics, rank), for which the correlation is L L'. The rank is at least 2.

    The longest axes come first, where Sobol's points are most even. Axes of like length are mixed. Otherwise turning
    one's sign could merely swap two statistics, and gain nothing.
    """
    axes = np.zeros((min(len(correlation), MOST_RANK + 1), len(correlation)))
    rank = max(principal_axes.factorise(np.ascontiguousarray(correlation), axes), 2)
    if rank > MOST_RANK:
        raise ValueError(
            f"the correlation of these {len(correlation):,} statistics has a rank past the limit of {MOST_RANK}"
        )
    variances = np.square(axes[:rank]).sum(axis=1)
    order = np.argsort(-variances, kind="stable")
    axes, variances = axes[order], variances[order]
    start = 0
    while start < rank:
        end = int(np.count_nonzero(_ALIKE * variances >= variances[start]))
        if end - start > 1:
            axes[start:end] = np.einsum("ij,jk->ik", _rotation(end - start), axes[start:end])
        start = end
    loadings: Floats = np.ascontiguousarray((axes / np.sqrt(np.square(axes).sum(axis=0))).T)
    return loadings


@functools.lru_cache(maxsize=32)
def _rotation(size: int) -> Floats:
    """An orthogonal matrix without symmetries: two cosine transforms, each after a fixed random choice of signs."""
    halves = np.arange(size) + 0.5
    cosines = np.cos(np.outer(halves, halves) * (math.pi / size)) * math.sqrt(2 / size)
    signs = 1 - 2.0 * (np.random.PCG64(1).random_raw((2, size)) >> 63)
    rotation: Floats = np.einsum("ij,jk->ik", cosines * signs[0], cosines * signs[1])
    return rotation


def _padded(loadings: Floats) -> NDArray[np.float32]:
    """The loadings in single precision, filled up to the kernels' multiple with repeats, which change no maximum."""
    rows = -(-len(loadings) // directions.ROWS_AT_ONCE) * directions.ROWS_AT_ONCE
    return loadings[np.arange(rows) % len(loadings)].astype(np.float32)


def _direction_numbers(dimensions: int) -> NDArray[np.uint32]:
    """(bits of a point's number, dimensions): what each bit adds to the coordinates of Sobol's point."""
    from scipy.stats import qmc  # slow to import, and the exact integrals do without it

    engine = qmc.Sobol(dimensions, scramble=False, bits=32)
    # In the order of Gray's code, point 2^(bit + 1) - 1 has that bit alone.
    numbers = [2 ** (bit + 1) - 1 for bit in range(_POINT_BITS)]
    points = [engine.fast_forward(number - engine.num_generated).random(1)[0] for number in numbers]
    return np.ldexp(points, 32).astype(np.uint32)


@functools.lru_cache(maxsize=32)
def _scrambled(rank: int) -> NDArray[np.uint32]:
    """The kernels' argument `sobol`. Each replicate has its own linear scrambling and digital shift (Matousek 1998)."""
    numbers = _direction_numbers(rank)[:, :, None]
    chance = np.random.PCG64(0).random_raw((rank, len(numbers) + 1, directions.REPLICATES)) >> 32
    *columns, shifts = chance.astype(np.uint32).swapaxes(0, 1)
    scrambled = np.zeros((len(numbers), *shifts.shape), np.uint32)
    for digit, column in enumerate(columns):
        scrambled ^= (numbers >> (31 - digit) & 1) * ((column | 2**31) >> digit)
    # The lowest bit of a point's number tells the two halves of the lanes apart.
    return np.concatenate([np.tile(scrambled[1:], 2), np.hstack([shifts, shifts ^ scrambled[0]])[None]])
