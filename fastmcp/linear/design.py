"""A formula on the rows of a frame: all of a linear model that does not depend on the response."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import cached_property
from fastmcp.inference.aliasing import Aliasing
from fastmcp.linear.coding import Block, Product, Scaling, blocks_of, products
from fastmcp.linear.factorisation import MOST_RANK, Factorisation
from fastmcp.linear.formula import Formula, columns_of, term_name
from fastmcp.linear.nesting import combinations
from fastmcp.linear.predictors import Points, Predictor, declared_levels, evaluate
from fastmcp.linear.reading import Data, read_data
from fastmcp.linear.variables import Factor, Variable, are_likely_codes, read_variable


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a model, with their values on the data, and the factorisation of its matrix.

    That matrix has scaled covariates, and each row times the root of its weight.
    """

    formula: Formula
    rows: Ints  # their places in the frame
    variables: Mapping[str, Variable]  # the columns on the right side
    terms: tuple[Product, ...]  # as the formula's
    blocks: list[list[Block]]  # each term's
    scaling: Scaling
    weights: Floats | None
    left_out: int  # rows with a missing value or no weight

    @classmethod
    def of(cls, formula: str, frame: Any, weights: Any = None, nan_policy: str = "raise") -> Self:
        """The design of a formula's right side. The frame need not hold any response."""
        return cls.on(read_data(formula, frame, weights=weights, nan_policy=nan_policy, with_response=False))

    @classmethod
    def on(cls, data: Data) -> Self:
        expressions = data.formula.predictors
        declared = {each.declared_factor for each in expressions}
        variables = {
            name: read_variable(name, data.columns[name], data.rows, name in declared)
            for name in columns_of(expressions)
        }
        for each in expressions:
            if each.declared_factor and (reordered := declared_levels(each, variables)):
                variables[each.declared_factor] = reordered
        predictors = {each: evaluate(each, variables, data.rows) for each in expressions}
        terms = tuple(tuple(predictors[each] for each in term) for term in data.formula.terms)
        blocks, scaling = blocks_of(terms), Scaling.of(terms)
        return cls(data.formula, data.rows, variables, terms, blocks, scaling, data.weights, data.left_out)

    @cached_property
    def possible_codes(self) -> dict[str, bool]:
        """The covariates that have a few whole numbers, and whether those very likely stand for levels."""
        plain = [each.name for each in self.formula.predictors if each.is_column]
        covariates = {name: own for name in plain if not isinstance(own := self.variables[name], Factor)}
        likely = {name: are_likely_codes(name, values) for name, values in covariates.items()}
        return {name: verdict for name, verdict in likely.items() if verdict is not None}

    def doubts(self) -> Iterator[str]:
        """Signs that the model is not the one that was meant."""
        for name, likely in self.possible_codes.items():
            if likely:
                yield (
                    f"{name!r} holds numbers, so it is fitted as a covariate with one slope; write C({name}) if they "
                    f"stand for levels, or I({name}) if the slope is meant"
                )
        is_transformed = any(not (each.factor or each.expression.is_column) for term in self.terms for each in term)
        blurred = [
            at for at in self.column_terms[self.factorisation.blurred] if not any(x.factor for x in self.terms[at])
        ]
        if is_transformed and blurred:
            yield (
                f"{self.term_names[blurred[0]]} is so far from 0 that other terms account for it "
                "almost to within rounding, so it is left out or inexact; centre the covariate before it is "
                "transformed, as in I(center(x)^2) or poly(x, 2)"
            )

    @property
    def notes(self) -> list[str]:
        notes = [f"{name} is a covariate with one slope; C({name}) would be a factor." for name in self.possible_codes]
        if self.left_out:
            notes.append(f"Left out for a missing value or a weight of 0: {self.left_out:,} of the rows.")
        return notes

    @property
    def term_names(self) -> list[str]:
        return [term_name(term) for term in self.formula.terms]

    @property
    def all_blocks(self) -> list[Block]:
        return [block for own in self.blocks for block in own]

    @cached_property
    def column_terms(self) -> Ints:
        """The term that each column belongs to."""
        return np.arange(len(self.terms)).repeat([sum(block.width for block in own) for own in self.blocks])

    @cached_property
    def root_weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else np.sqrt(self.weights)

    def columns(self, blocks: Sequence[Block]) -> Floats:
        rows = len(self.rows)
        matrix = np.empty((rows, sum(block.width for block in blocks)), order="F")
        for block, end in zip(blocks, itertools.accumulate(block.width for block in blocks), strict=True):
            matrix[:, end - block.width : end] = block.columns(self.scaling.on_data, rows)
        if self.weights is not None:
            matrix *= self.root_weights[:, None]
        return matrix

    @cached_property
    def factorisation(self) -> Factorisation:
        rows, columns = len(self.rows), len(self.column_terms)
        memory.require(f"a model of {rows:,} rows and {columns:,} columns", 32 * rows * columns)
        if min(rows, columns) > MOST_RANK:  # the cells of a term are independent, which shows this at once
            for term in self.terms:
                cells = len(combinations([each.values for each in term if each.factor], rows)[1])
                checks.count("the rank of the model", cells, most=MOST_RANK)
        offsets = np.concatenate([self.scaling.offsets(block) for block in self.all_blocks])
        return Factorisation.of(self.columns(self.all_blocks), offsets, linalg.norm(self.root_weights))

    @property
    def df(self) -> int:
        """The degrees of freedom of the error."""
        return len(self.rows) - self.factorisation.rank

    @property
    def _constant_term(self) -> int | None:
        """The first term that spans a constant: the intercept, or else a term of factors alone."""
        return next((at for at, own in enumerate(self.terms) if all(each.factor for each in own)), None)

    @cached_property
    def constant(self) -> Floats | None:
        """The effects of a response that is 1 in every row, if a term spans that."""
        if (term := self._constant_term) is None:
            return None
        effects: Floats = self.root_weights @ self.factorisation.basis
        effects[self.column_terms[self.factorisation.kept] > term] = 0  # exactly, as a large offset would show
        return effects

    @property
    def term_variables(self) -> list[list[str]]:
        return [columns_of(term) for term in self.formula.terms]

    def columns_at(self, term: int, points: Points, count: int) -> Floats:
        """A term's scaled columns at `count` new points."""
        values = {each: self.scaling.applied(each, each.at(points)) for each in self.terms[term]}
        parts = [block.columns(values.__getitem__, count) for block in self.blocks[term]]
        return np.hstack([np.empty((count, 0)), *parts])

    def aliasing(self, functions: Floats) -> Aliasing:
        return self.factorisation.aliasing(functions)

    def on_effects(self, functions: Floats) -> Floats:
        """Estimable weights on the columns, as weights on the effects."""
        return functions[:, self.factorisation.kept] @ self.factorisation.inverse

    def unshifted(
        self, coefficients: Floats, blocks: Sequence[Block], parts: Callable[[Block], list[Floats]]
    ) -> Floats:
        """Rows that give the coefficients of `blocks`, as they would be with no covariate shifted.

        `parts` gives the columns of each of a block's predictors. In a (x - s), the part -s a moves to the columns
        without x. Solving for a before multiplying by s keeps a large shift from costing the slopes their digits.
        """
        rows = len(self.rows)
        columns = [products(parts(block), rows) for block in blocks]
        owners = np.arange(len(blocks)).repeat([own.shape[1] for own in columns])
        moved = coefficients.copy()
        # By the covariates that remain: the columns that must move there, and the coefficients that they have.
        moves: dict[frozenset[Predictor], list[tuple[Floats, Floats]]] = {}
        for at, block in enumerate(blocks):
            for some in self._shifted_subsets(block):
                lower = [
                    np.broadcast_to(-self.scaling.shifts[each] / self.scaling.units[each], part.shape)
                    if each in some
                    else part
                    for each, part in zip(block.predictors, parts(block), strict=True)
                ]
                move = products(lower, rows), coefficients[owners == at]
                moves.setdefault(block.covariates.difference(some), []).append(move)
        for covariates, own in moves.items():
            takers = [at for at, block in enumerate(blocks) if block.covariates == covariates]
            given, sources = np.hstack([move[0] for move in own]), np.vstack([move[1] for move in own])
            taking = np.hstack([columns[at] for at in takers])
            moved[np.isin(owners, takers)] += linalg.lstsq(taking, given, cond=1e-12)[0] @ sources
        return moved

    def _shifted_subsets(self, block: Block) -> Iterator[tuple[Predictor, ...]]:
        """Each non-empty subset of the block's shifted covariates."""
        shifted = [each for each in block.predictors if not each.factor and self.scaling.shifts[each].any()]
        for count in range(1, len(shifted) + 1):
            yield from itertools.combinations(shifted, count)

    @cached_property
    def coefficients(self) -> tuple[Floats, Aliasing]:
        """The coefficients of the unscaled columns, as (columns, rank) weights on the effects, and their aliasing."""
        own, blocks = self.factorisation, self.all_blocks
        # One solution, and beside it the directions in which the coefficients can move without changing the fit.
        solutions = np.zeros((len(self.column_terms), len(self.column_terms)))
        solutions[own.kept] = np.hstack([own.inverse, own.relations])
        solutions[own.aliased, own.rank + np.arange(len(own.aliased))] = -1
        if any(shift.any() for shift in self.scaling.shifts.values()):
            solutions = self.unshifted(
                solutions, blocks, lambda block: [block.coded(x, self.scaling.on_data(x)) for x in block.predictors]
            )
        units = np.concatenate([self.scaling.column_units(block) for block in blocks])[:, None]
        functions, free = np.hsplit(solutions / units, [own.rank])
        return functions, Aliasing(free, own.tolerances / units)

    @cached_property
    def constant_coefficients(self) -> Floats:
        """The coefficients of a response that is 1 in every row, or 0 if `constant` is None."""
        if self.constant is None:
            return np.zeros(len(self.column_terms))
        if () in self.terms:
            return np.eye(1, len(self.column_terms)).ravel()
        # A term of factors has them. Elsewhere they are exactly 0, as a large offset would show.
        return np.where(self.column_terms == self._constant_term, self.coefficients[0] @ self.constant, 0)
