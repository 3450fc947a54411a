"""What each line of an ANOVA table tests, as orthonormal weights on a design's effects."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.linear.coding import Block, Effect, effects_of, indicators, products
from fastmcp.linear.design import Design
from fastmcp.linear.factorisation import orthonormal
from fastmcp.linear.nesting import combinations
from fastmcp.linear.predictors import Predictor


class TermHypothesis(NamedTuple):
    """A term's test. Its sum of squares is that of `rows @ effects`, on as many df as there are rows."""

    term: str
    rows: Floats  # (df, rank)
    assumed: Floats  # in type 2, the same for the terms that contain this one, which the test takes to be absent


def term_hypotheses(design: Design, type: int) -> list[TermHypothesis]:
    """The hypothesis of each term but the intercept, in a table of type 1, 2 or 3."""
    if isinstance(type, bool) or type not in (1, 2, 3):
        raise ValueError(f"type must be 1, 2 or 3, not {type!r}")
    hypotheses = {1: _sequential, 2: _after_the_others, 3: _of_equal_weights}[type](design)
    return [own for own, term in zip(hypotheses, design.terms, strict=True) if term]


def _sequential(design: Design) -> list[TermHypothesis]:
    """Type 1: each term is added to those before it."""
    effects = np.eye(design.factorisation.rank)
    owners = design.column_terms[design.factorisation.kept]
    return [TermHypothesis(name, effects[owners == at], effects[:0]) for at, name in enumerate(design.term_names)]


def _after_the_others(design: Design) -> list[TermHypothesis]:
    """Type 2: each term is added to all those that do not contain it."""
    sets = [frozenset(term) for term in design.terms]
    owners: dict[Effect, int] = {}
    for at, term in enumerate(design.terms):
        for effect in effects_of(term):
            owners.setdefault(effect, at)
    # Where a:b and a:c stand without a, the first has the columns of a, but the second spans them too.
    borrowed = [
        (at, effect)
        for at, term in enumerate(design.terms)
        for effect in effects_of(term)
        if not sets[owners[effect]] <= sets[at]
    ]

    def lost_without(terms: list[int]) -> Floats:
        staying = {effect for at, effect in borrowed if at not in terms and owners[effect] in terms}
        added = [Block(tuple(each for each in design.terms[owners[own]] if each in own)) for own in staying]
        added.sort(key=Block.names)
        return design.factorisation.lost_without(np.isin(design.column_terms, terms), design.columns(added))

    hypotheses = []
    for at, name in enumerate(design.term_names):
        check_stop()
        higher = [other for other, own in enumerate(sets) if sets[at] and sets[at] < own]
        assumed, rows = lost_without(higher), lost_without([at, *higher])
        if len(assumed):
            rows = linalg.qr(rows @ assumed.T)[0][:, len(assumed) :].T @ rows
        hypotheses.append(TermHypothesis(name, rows, assumed))
    return hypotheses


def _of_equal_weights(design: Design) -> list[TermHypothesis]:
    """Type 3: each term's coefficients are zero, when every factor has contrasts that sum to zero."""

    def parts(block: Block) -> list[Floats]:
        return [
            _summing_to_zero(block, each) if each.factor else design.scaling.on_data(each) for each in block.predictors
        ]

    columns = [products(parts(block), len(design.rows)) for block in design.all_blocks]
    block_terms = np.arange(len(design.terms)).repeat([len(own) for own in design.blocks])
    owners = block_terms.repeat([own.shape[1] for own in columns])
    if len(owners) != design.factorisation.rank:
        raise ValueError(f"type 3 tests are not defined here, because {_why_aliased(design)}; use type=2")
    coordinates = design.factorisation.basis.T @ (np.hstack(columns) * design.root_weights[:, None])
    coefficients = design.unshifted(np.linalg.inv(coordinates).astype(np.float64), design.all_blocks, parts)
    return [
        TermHypothesis(name, orthonormal(coefficients[owners == at]), coefficients[:0])
        for at, name in enumerate(design.term_names)
    ]


def _summing_to_zero(block: Block, predictor: Predictor) -> Floats:
    """A factor's columns. One that is nested, as b in a / b, has contrasts among the levels that each parent has."""
    assert predictor.factor
    factor, rows = predictor.factor, len(predictor.values)
    crossed = [each for each in block.predictors if each.factor and each not in block.whole]
    if not block.whole or len(crossed) > 1:
        columns = indicators(factor.codes, len(factor.levels))
        return columns if predictor in block.whole else columns[:, 1:] - columns[:, :1]
    # The indicators of the parents' cells are in the nested factor's columns, or else in the first parent's.
    parents = [each for each in block.predictors if each in block.whole]
    if predictor is not (crossed or parents)[0]:
        return np.ones((rows, 1))
    if not crossed:
        return products([indicators(each.values, len(each.suffixes) + 1) for each in parents], rows)
    nests = combinations([each.values for each in parents], rows)[0]
    cells, first = combinations([nests, factor.codes], rows)
    leaders = np.searchsorted(nests[first], nests[first])  # the first cell of each cell's nest
    columns = indicators(cells, len(first))
    return np.asarray((columns - columns[:, leaders])[:, leaders != np.arange(len(first))])


def _why_aliased(design: Design) -> str:
    aliased = np.unique(design.column_terms[design.factorisation.aliased])
    for term in aliased:
        if cell := empty_cell(design, term):
            return f"the cell {cell} is empty"
    return f"the term {design.term_names[aliased[0]]} is aliased with others"


def empty_cell(design: Design, term: int) -> str | None:
    """The first combination of the term's factors that no row has."""
    factors = {each.expression.name: each.factor for each in design.terms[term] if each.factor}
    first = combinations([own.codes for own in factors.values()], len(design.rows))[1]
    present = {tuple(own.codes[row] for own in factors.values()) for row in first}
    for cell in itertools.product(*(range(len(own.levels)) for own in factors.values())):
        if cell not in present:
            return ", ".join(
                f"{name} = {own.levels[code]}" for (name, own), code in zip(factors.items(), cell, strict=True)
            )
    return None
