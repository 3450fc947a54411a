"""From terms to the columns of a model matrix.

The indicators of a:b span four effects: the constant, a, b and their interaction. A term gets columns for those of its
effects that no earlier term has, so that a design with no empty cell has full rank.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp.linear.predictors import Predictor
from fastmcp.linear.variables import mean_of

MOST_COLUMNS = 10_000

Product: TypeAlias = tuple[Predictor, ...]  # a term
Effect: TypeAlias = frozenset[Predictor]
Values: TypeAlias = Callable[[Predictor], NDArray[Any]]  # a factor's codes or a covariate's columns, on some rows


class Block(NamedTuple):
    """Columns that are all the products of some predictors' columns, with the first predictor's changing fastest."""

    predictors: Product
    whole: Effect = frozenset()  # the factors that have an indicator for each level, in place of contrasts

    @property
    def covariates(self) -> Effect:
        return frozenset(each for each in self.predictors if not each.factor)

    @property
    def width(self) -> int:
        return math.prod(len(each.suffixes) + (each in self.whole) for each in self.predictors)

    def names(self) -> list[str]:
        parts = [[each.expression.name + suffix for suffix in self._suffixes(each)] for each in self.predictors]
        return [":".join(reversed(own)) or "Intercept" for own in itertools.product(*reversed(parts))]

    def _suffixes(self, each: Predictor) -> Iterable[str]:
        return (f"[{level}]" for level in each.factor.levels) if each.factor and each in self.whole else each.suffixes

    def columns(self, values: Values, rows: int) -> Floats:
        return products([self.coded(each, values(each)) for each in self.predictors], rows)

    def coded(self, predictor: Predictor, values: NDArray[Any]) -> Floats:
        if not predictor.factor:
            return values
        if predictor.contrasts is not None and predictor not in self.whole:
            return predictor.contrasts.take(values, axis=0)
        columns = indicators(values, len(predictor.factor.levels))
        return columns if predictor in self.whole else columns[:, 1:]


def indicators(codes: Ints, levels: int) -> Floats:
    return np.equal.outer(codes, np.arange(levels)).astype(np.float64)


def products(parts: Iterable[Floats], rows: int) -> Floats:
    """Every product of one column from each part, with the first part's changing fastest."""
    columns = np.ones((rows, 1))
    for part in parts:
        columns = (part[:, :, None] * columns[:, None, :]).reshape(rows, -1)
    return columns


def effects_of(term: Product) -> list[Effect]:
    """The effects that a term spans: its covariates with each subset of its factors, the smallest first."""
    factors = [each for each in term if each.factor]
    covariates = frozenset(term).difference(factors)
    return [
        covariates.union(some) for count in range(len(factors) + 1) for some in itertools.combinations(factors, count)
    ]


def blocks_of(terms: Sequence[Product]) -> list[list[Block]]:
    """The blocks of columns of each term."""
    taken: set[Effect] = set()
    blocks: list[list[Block]] = []
    width = 0
    for term in terms:
        # Any model with the term has at least the columns of the term alone, so its effects need not be listed.
        _require_width(Block(term, frozenset(each for each in term if each.factor)).width)
        own = [effect for effect in effects_of(term) if effect not in taken]
        taken.update(own)
        blocks.append(_merged(term, own))
        width += sum(block.width for block in blocks[-1])
        _require_width(width)
    return blocks


def _require_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"the model has at least {columns:,} columns, past the limit of {MOST_COLUMNS:,}")


def _merged(term: Product, effects: list[Effect]) -> list[Block]:
    """The fewest blocks for a term's effects.

    An effect and its product with a factor's contrasts together span its product with that factor's indicators.
    """
    wholes: dict[Effect, Effect] = dict.fromkeys(effects, frozenset())
    for factor in (each for each in term if each.factor):
        for effect in [own for own in wholes if factor in own]:
            if wholes.get(effect - {factor}) == wholes[effect]:
                wholes[effect] = wholes.pop(effect - {factor}) | {factor}
    return [Block(tuple(each for each in term if each in effect), whole) for effect, whole in wholes.items()]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Covariates are fitted as (x - shift) / unit. A covariate is shifted only if that leaves the model as it is."""

    shifts: Mapping[Predictor, Floats]
    units: Mapping[Predictor, Floats]

    @classmethod
    def of(cls, terms: Sequence[Product]) -> Self:
        present = set(map(frozenset, terms))
        pinned = {each for term in present for each in term if term - {each} not in present}  # as x in y ~ 0 + x
        shifts, units = {}, {}
        for each in dict.fromkeys(each for term in terms for each in term if not each.factor):
            shifts[each] = np.zeros(len(each.suffixes)) if each in pinned else mean_of(each.numbers)
            spread = np.abs(each.numbers / 2 - shifts[each] / 2).max(0)
            units[each] = np.ldexp(1.0, np.frexp(np.where(spread > 0, spread, shifts[each]))[1])  # a power of 2
        return cls(shifts, units)

    def applied(self, predictor: Predictor, values: NDArray[Any]) -> NDArray[Any]:
        return values if predictor.factor else (values - self.shifts[predictor]) / self.units[predictor]

    def on_data(self, predictor: Predictor) -> NDArray[Any]:
        return self.applied(predictor, predictor.values)

    def offsets(self, block: Block) -> Floats:
        """For each column, the shifts of its covariates in their units, summed."""
        total = np.zeros(1)
        for each in block.predictors:
            own = np.zeros(Block((each,), block.whole).width) if each.factor else self.shifts[each] / self.units[each]
            total = np.add.outer(np.abs(own), total).ravel()
        return total

    def column_units(self, block: Block) -> Floats:
        parts = [
            np.ones(Block((each,), block.whole).width) if each.factor else self.units[each] for each in block.predictors
        ]
        return products([part[None] for part in parts], 1).ravel()
