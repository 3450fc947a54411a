"""Least-squares polynomials in several inputs, by total degree. `Polynomial` hands such data over to this module."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import stoppable
from fastmcp._core.results import Report
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, read_new_inputs
from fastmcp.data.levels import Coding
from fastmcp.kernels.models import monomials
from fastmcp.models.least_squares import MOST_TERMS, solve
from fastmcp.models.least_squares_family import LeastSquaresFamily
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.units import measure_units, require_usable_spread, standardised, warning_of_lost_coefficients

Term = tuple[int, ...]  # the inputs that it multiplies, in ascending order: x0^2 x3 is (0, 0, 3)


def _each_term(data: Dataset, degree: int) -> Iterator[Term]:
    """The terms in order of degree. Redundant ones, such as the square of an indicator, are left out."""
    inputs = data.X.shape[1]
    sources = data.input_names.sources.tolist() if isinstance(data.input_names, Coding) else range(inputs)
    highest = [max(1, _distinct_values(column, degree + 1) - 1) for column in data.X.T]
    if isinstance(data.input_names, Coding):  # a test row's new level is a third value of each indicator
        highest = [1 if data.input_names.levels[at] else power for at, power in zip(sources, highest, strict=True)]
    lower: list[Term] = [()]
    for _ in range(degree):
        terms = []
        for term in lower:
            for factor in range(term[-1] if term else 0, inputs):
                is_new_column = not term or sources[factor] != sources[term[-1]]
                if is_new_column or 0 < term.count(factor) < highest[factor]:
                    terms.append((*term, factor))
                    yield terms[-1]
        lower = terms


def _distinct_values(column: Floats, enough: int) -> int:
    """How many distinct values there are, counted up to `enough`. The first rows usually tell, which spares a sort."""
    return enough if len(np.unique(column[: 4 * enough])) >= enough else len(np.unique(column))


def _recurrence(terms: tuple[Term, ...]) -> tuple[Ints, Ints]:
    """The `parents` and `factors` of kernels/models/monomials.py."""
    numbers = {term: number for number, term in enumerate([(), *terms])}
    return np.array([numbers[term[:-1]] for term in terms], np.int64), np.array([term[-1] for term in terms], np.int64)


def _values(inputs: Floats, units: Floats, terms: tuple[Term, ...]) -> Floats:
    """The value of each term on the standardised inputs: (rows, terms)."""
    memory.require("a polynomial with this many terms on these rows", 16 * len(inputs) * len(terms))
    columns = standardised(inputs, units).T
    values = np.ones((1 + len(terms), len(inputs)))
    for term, (parent, factor) in enumerate(zip(*_recurrence(terms), strict=True)):
        values[term + 1] = values[parent] * columns[factor]
    return values[1:].T


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialSurface(LinearFit):
    """A fitted polynomial in several inputs. `to_frame` names its terms.

    Attributes
    ----------
    degree
        The highest total degree of a term.
    """

    degree: int
    _monomials: tuple[Term, ...]
    _units: Floats  # (2, inputs): means and standard deviations

    @property
    def powers(self) -> Ints:
        """The power of each input in each term, from the constant on: (1 + terms, inputs)."""
        return np.array([np.bincount(np.array(term, int), minlength=self._inputs) for term in [(), *self._monomials]])

    @property
    def coefficients(self) -> Floats:
        """One for each term of `powers`, in the data's units. Far from 0 they cancel; `predict` does not use them."""
        numbers = {term: number for number, term in enumerate([(), *self._monomials])}
        coefficients = super().coefficients
        with warning_of_lost_coefficients():
            for factor, (centre, scale) in enumerate(self._units.T):
                holders = [term for term in self._monomials if factor in term]
                own = np.array([numbers[term] for term in holders], int)
                lower = np.array([numbers[_without(term, factor)] for term in holders], int)
                powers = np.array([term.count(factor) for term in holders], int)
                coefficients[own] *= (1 / scale if scale else 0.0) ** powers
                for least in range(1, powers.max(initial=0) + 1):  # Horner's shift of the origin
                    for power in range(powers.max(), least - 1, -1):
                        coefficients[lower[powers == power]] -= centre * coefficients[own[powers == power]]
        return coefficients

    def _basis(self, X: Any) -> Floats:
        return _values(read_new_inputs(X, self._inputs, self._input_names), self._units, self._monomials)

    def _terms(self) -> list[Hashable]:
        names = self._input_names or [f"x{i}" for i in range(self._inputs)]
        return [
            " * ".join(f"{names[i]}^{term.count(i)}".removesuffix("^1") for i in dict.fromkeys(term))
            for term in self._monomials
        ]

    def _report(self) -> Report:
        return [f"Least-squares polynomial of degree {self.degree}", self._table()]


def _without(term: Term, factor: int) -> Term:
    at = term.index(factor)
    return term[:at] + term[at + 1 :]


@dataclass(frozen=True)
class Monomials(LeastSquaresFamily):
    """The polynomials of some degrees in the inputs of one data set, labelled by their numbers of terms."""

    ridge = 0.0

    degrees: tuple[int, ...]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, degrees: tuple[int, ...], data: Dataset) -> "Monomials":
        terms = []
        for term in _each_term(data, degrees[-1]):
            terms.append(term)
            if len(terms) > MOST_TERMS:
                raise ValueError(
                    f"degree {len(term)} in {data.X.shape[1]} inputs is past the limit of {MOST_TERMS:,} terms; "
                    "give lower degrees, such as Polynomial([1, 2])"
                )
        return cls(degrees, tuple(terms))

    @property
    def labels(self) -> tuple[int, ...]:
        return tuple(np.searchsorted([len(term) for term in self.terms], self.degrees, "right").tolist())

    def check(self, data: Dataset, fewest_rows: int) -> None:
        super().check(data, fewest_rows)
        require_usable_spread("a column of X", data.X)
        if fewest_rows <= len(self.terms):
            raise ValueError(
                f"too few points for degree {self.degrees[-1]} in {data.X.shape[1]} inputs: it needs "
                f"{len(self.terms) + 1}, but a training set has only {fewest_rows}, "
                f"which allow degree {len(self.terms[fewest_rows - 1]) - 1}"
            )

    def _steps_a_row(self, data: Dataset) -> int:
        return (len(self.terms) + 8) ** 2

    def _predict(self, data: Dataset, splits: Splits, keys: Keys, counts: Ints, out: Floats, ranks: Ints) -> None:
        inputs, targets = np.ascontiguousarray(data.X), np.ascontiguousarray(data.y[:, None])
        arguments = inputs, targets, *splits[:3], measure_units(inputs, splits), *_recurrence(self.terms), counts
        stoppable(len(keys) * self._seconds_a_split(data, splits), monomials.predict_splits, *arguments, out, ranks)

    def fit(self, model: int, data: Dataset, key: int, n_jobs: int | None) -> PolynomialSurface:
        inputs, rows = np.ascontiguousarray(data.X), np.arange(len(data.y))[None]
        units, terms = measure_units(inputs, Splits.of(rows, rows))[0], self.terms[: self.labels[model]]
        solution = solve(_values(inputs, units, terms), data.y[:, None], self.ridge)
        return PolynomialSurface(
            None, self.ridge, solution, inputs.shape[1], data.input_names, self.degrees[model], terms, units
        )
