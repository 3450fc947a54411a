"""The error rates and the power of methods, from their decisions and the truth about their hypotheses."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.words import WORD, Bits, pack, unpack, words_for
from fastmcp.kernels.groups import measures
from fastmcp.simulation.engine.tally import Tally

MEASURES = "fwer", "fdr", "any_pair", "per_pair", "all_pairs", "type3"  # in the order of the kernels
MOST_HYPOTHESES = 2**16 - 1  # of one method
_OF_POWER = slice(measures.ANY_PAIR, None)
_KINDS_OF_COUNT = measures.WRONG + 1
_ROUNDING = 64 * 2.0**-52  # of the largest mean or sd: what a few sums and products leave
_UNDETECTABLE = 1e-6  # of the smallest sd


def true_signs(means: Floats, sds: Floats) -> Ints:
    """The sign of each pair's difference. It is 0 where that is only rounding."""
    first, second = all_pairs(len(means))
    differences = means[first] - means[second]
    return np.where(np.abs(differences) <= most_rounding(means, sds), 0, np.sign(differences)).astype(np.int64)


def most_rounding(means: Floats, sds: Floats) -> float:
    """The largest difference that rounding explains, and that no study could detect."""
    return float(min(_ROUNDING * max(np.abs(means).max(), sds.max()), _UNDETECTABLE * sds.min()))


def _as_bits(flags: Flags) -> Bits:
    """Packs flags shaped (replicates, hypotheses), or (hypotheses,) where all replicates are alike."""
    return pack(flags) if flags.ndim == 2 else np.where(flags, ~np.uint64(0), np.uint64(0))[None]


class Truth(NamedTuple):
    """What is true of one method's hypotheses. Each array has a row for every word of a block, or one for all."""

    null: Bits  # rejecting it is an error
    findable: Bits  # it is tested, and rejecting it is right
    rising: Bits  # the true difference or contrast is positive
    to_find: int | None  # how many are findable, if that is the same in every replicate

    @classmethod
    def of(cls, null: Flags, findable: Flags, rising: Flags) -> "Truth":
        """From flags shaped (hypotheses,) or (replicates, hypotheses)."""
        hypotheses = null.shape[-1]
        if hypotheses > MOST_HYPOTHESES:
            raise ValueError(f"a method's {hypotheses:,} hypotheses are past the limit of {MOST_HYPOTHESES:,}")
        to_find = int(findable.sum()) if findable.ndim == 1 else None
        return cls(_as_bits(null), _as_bits(findable), _as_bits(rising), to_find)

    @property
    def bits(self) -> tuple[Bits, Bits, Bits]:
        """The arrays, in the order that the kernels take them."""
        return self.null, self.findable, self.rising


class Decisions(NamedTuple):
    """The decisions of one method on one block, as (words, hypotheses)."""

    rejected: Bits
    rises: Bits | None  # whether the estimate is positive; None where there is no sign to get wrong
    truth: Truth

    @classmethod
    def of(cls, rejected: Flags, estimates: Floats | None, truth: Truth) -> "Decisions":
        """From (replicates, hypotheses) arrays. An estimate of 0 has no wrong sign."""
        if estimates is None:
            return cls(pack(rejected), None, truth)
        return cls(pack(rejected), pack(estimates > 0) | (truth.rising & ~pack(estimates < 0)), truth)


class RejectionCounts:
    """The right and wrong rejections of several methods on one block. A method's hypotheses are the first items."""

    def __init__(self, decisions: Sequence[Decisions], replicates: int, items: int) -> None:
        self._decisions, self._replicates = decisions, replicates
        self._counts = np.empty((len(decisions), _KINDS_OF_COUNT, words_for(replicates) * WORD), np.uint16)
        self.rejections: Floats = np.zeros((len(decisions), items))
        for method, (rejected, rises, truth) in enumerate(decisions):
            signs = truth.rising if rises is None else rises
            by_hypothesis = self.rejections[method, : rejected.shape[1]]
            measures.count(rejected, signs, *truth.bits, replicates, self._counts[method], by_hypothesis)

    @property
    def false(self) -> NDArray[np.uint16]:
        """(replicates, methods): the true nulls that were rejected."""
        return self._counts[:, measures.FALSE, : self._replicates].T

    def values(self) -> Floats:
        """(replicates, MEASURES, methods), for `Tally.of`."""
        values = np.empty((self._replicates, len(MEASURES), len(self._decisions)))
        measures.each_replicate(self._counts, values)
        return values

    def picks(self) -> Flags:
        """(replicates, methods, items), for `Tally.of`."""
        picks = np.zeros((self._replicates, *self.rejections.shape), bool)
        for method, (rejected, _, _) in enumerate(self._decisions):
            picks[:, method, : rejected.shape[1]] = unpack(rejected, self._replicates)
        return picks

    def tally(self) -> Tally:
        """What `Tally.of` would give to rounding, without each replicate's values."""
        to_find = [decisions.truth.to_find for decisions in self._decisions]
        products = new_products(len(to_find))
        measures.sum_products(self._counts, self._replicates, np.array([count is None for count in to_find]), products)
        # Where the number varies, the kernel has divided by it. Power is then undefined if it is ever 0.
        findable = self._counts[:, measures.FINDABLE, : self._replicates]
        to_divide = [int(findable[at].all()) if count is None else count for at, count in enumerate(to_find)]
        return tally_of_products(self._replicates, products, to_divide, self.rejections)


def new_products(methods: int) -> Floats:
    """Zeros, to which kernels/groups/measures.py adds the products of the methods' values. A last row holds sums."""
    return np.zeros((len(MEASURES), methods + 1, methods + 1))


def tally_of_products(replicates: int, products: Floats, to_find: Sequence[int], rejections: Floats) -> Tally:
    """The tally of such products. The pairs found become a proportion, and with none to find power is undefined."""
    products = products / _divisors(tuple(to_find))
    sums, products = products[:, -1, :-1].copy(), products[:, :-1, :-1].copy()
    return Tally(replicates, sums, products, rejections, np.empty((0, len(to_find))))


@functools.lru_cache(maxsize=32)
def _divisors(to_find: tuple[int, ...]) -> Floats:
    counts = np.array([*to_find, 1])
    divisors = np.ones((len(MEASURES), len(counts)))
    divisors[measures.PER_PAIR] = counts
    divisors[_OF_POWER, counts == 0] = np.nan
    return divisors[:, None] * divisors[:, :, None]
