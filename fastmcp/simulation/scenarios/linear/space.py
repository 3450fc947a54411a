"""The model of a linear scenario, in coordinates that depend on its span alone, and not on how a formula codes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm
from fastmcp.data.frames import entries, is_labelled, shape_of
from fastmcp.linear.design import Design
from fastmcp.linear.formula import Formula, columns_of
from fastmcp.simulation.scenarios.linear.population import Population

MOST_RANK = 500
_FURTHEST = 1e10  # standard deviations, at which an error keeps six digits
_ROUNDING = 1e-12  # of the factorisation, relative to a vector's length
_UNDETECTABLE = 1e-4  # standard errors


class Space:
    """The span of a model, and the true means' place in it.

    Its parameters are the coordinates along `basis`, and then the slopes of the model's drawn `covariates`.
    """

    def __init__(self, formula: Formula, population: Population, coefficients: Any) -> None:
        self.formula, self.population = formula, population
        self.response = _response_of(formula, population)
        self.covariates = _drawn_terms(formula, population.drawn)
        if len(self.covariates) == len(formula.terms):
            raise ValueError(f"{formula.text!r} has only drawn covariates; keep its intercept, or fix them in design=")
        fixed = formula.text + "".join(f" - Q({name!r})" for name in self.covariates)
        self.design = Design.of(fixed, population.frame({self.response: 0.0}))
        self.rank = checks.count("the rank of the model", self.design.factorisation.rank, most=MOST_RANK)
        self.size = self.rank + len(self.covariates)
        self.df = self.design.df - len(self.covariates)
        if self.df < 1:
            rows = len(self.design.rows)
            raise ValueError(f"{rows} rows leave no error degrees of freedom for a model of rank {self.size}")
        firsts = population.counts.cumsum() - population.counts  # the first row of each cell
        of_design = self.design.factorisation.basis[firsts]
        self._rotation = _echelon_rotation(of_design * np.sqrt(population.counts)[:, None])
        self.basis = _without_rounding((of_design @ self._rotation).T)  # (rank, cells), orthonormal over the rows
        self.expected = population.expected
        if coefficients is not None:
            self.expected = self.expected + _by_coefficients(self.design, coefficients)[firsts]
        self.unit = float(population.sds.max())
        if max([np.abs(self.expected).max(), *map(abs, population.drawn.values())]) / _FURTHEST > self.unit:
            raise ValueError("the means or slopes lie over 1e10 sd from 0, where rounding would swamp the errors")
        self._project_means()

    def _project_means(self) -> None:
        """The means are taken as a constant and the rest, so that a large constant costs the rest no digits."""
        counts = self.population.counts
        self._constant = self.expected[0] / self.unit
        rest = (self.expected - self.expected[0]) / self.unit
        self._of_ones, self._of_rest = self.basis @ counts, self.basis @ (counts * rest)
        self._tolerance = min(_ROUNDING * float(np.linalg.norm(np.sqrt(counts) * rest)), _UNDETECTABLE)
        self.misfit = rest - self._of_rest @ self.basis  # the part of the true means that lies outside the model
        if self.design.constant is None:
            self.misfit += self._constant * (1 - self._of_ones @ self.basis)
        if np.linalg.norm(np.sqrt(counts) * self.misfit) <= self._tolerance:
            self.misfit[:] = 0

    def weights(self, on_effects: Floats) -> Floats:
        """Rows of weights on the design's effects, as weights on the parameters."""
        own = _without_rounding(on_effects @ self._rotation)
        return np.hstack([own, np.zeros((len(own), len(self.covariates)))])

    def true_values(self, weights: Floats, from_origin: bool = True) -> Floats:
        """What estimates with these weights are expected to be, in `unit`. It is exactly 0 where that is rounding.

        Unless `from_origin`, the constant that is common to all the true means is left out.
        """
        own, lengths = weights[:, : self.rank], norm(weights[:, : self.rank])[:, 0]
        of_ones = own @ self._of_ones
        of_ones[np.abs(of_ones) <= _ROUNDING * lengths * np.linalg.norm(self._of_ones)] = 0
        values: Floats = own @ self._of_rest
        if from_origin:
            values += self._constant * of_ones
        values[np.abs(values) <= self._tolerance * lengths] = 0
        slopes = [self.population.drawn[name] / self.unit for name in self.covariates]
        values += weights[:, self.rank :] @ slopes
        return values


def _response_of(formula: Formula, population: Population) -> str:
    if formula.response is None or not formula.response.is_column:
        raise ValueError(f"the left side of {formula.text!r} must be a plain name for the response, as in 'y ~ a * b'")
    name = formula.response.name
    if name in population.drawn or name in population.levels or name in columns_of(formula.predictors):
        raise ValueError(f"{name!r} is the response, so it cannot be a factor or a covariate")
    return name


def _drawn_terms(formula: Formula, drawn: Mapping[str, float]) -> list[str]:
    names = []
    for term in formula.terms:
        for name in drawn.keys() & columns_of(term):
            if len(term) > 1 or not term[0].is_column:
                raise ValueError(
                    f"{name!r} is drawn anew, so it can enter the formula only as a term of its own; "
                    "for an interaction or a function of it, fix its values in design="
                )
            names.append(name)
    return names


def in_echelon_form(rows: Floats) -> Floats:
    """Other orthonormal rows with the span of these. In a factorial design most of their weights are 0."""
    return _without_rounding(_echelon_rotation(rows.T).T @ rows)


def _echelon_rotation(basis: Floats) -> Floats:
    """The rotation of an orthonormal (cells, rank) basis to echelon form, by Gram-Schmidt on its rows.

    It makes a square basis the identity.
    """
    rest, directions = basis.copy(), np.zeros((basis.shape[1], basis.shape[1]))
    for at in range(len(directions)):
        squares = np.einsum("ij,ij->i", rest, rest)
        direction = rest[(squares > 1e-4 / len(rest)).argmax()]  # they sum to at least 1
        direction = direction - (directions @ direction) @ directions
        directions[at] = direction / np.linalg.norm(direction)
        rest -= np.outer(rest @ directions[at], directions[at])
    return directions.T


def _without_rounding(rows: Floats) -> Floats:
    """Sets weights that are only rounding to 0, which the kernels skip."""
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    return np.ascontiguousarray(np.where(np.abs(rows) > 1e-14 * largest, rows, 0.0))


def _by_coefficients(design: Design, coefficients: Any) -> Floats:
    """The true mean of each row."""
    names = [name for block in design.all_blocks for name in block.names()]
    if is_labelled(coefficients):
        given = entries(coefficients)
        for name in given:
            checks.one_of("coefficient", name, names)
        coefficients = [given.get(name, 0.0) for name in names]
    if shape_of(coefficients) != (len(names),):
        raise ValueError(f"coefficients must be a mapping, or a number for each of {', '.join(names)}")
    columns = [block.columns(lambda predictor: predictor.values, len(design.rows)) for block in design.all_blocks]
    means: Floats = np.hstack(columns) @ checks.finite_floats("coefficients", coefficients)
    return means
