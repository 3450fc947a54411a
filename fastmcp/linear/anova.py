"""The ANOVA table of a linear model."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.results import Figure, Report, Result, Table, frozen
from fastmcp._core.threads import cached_property
from fastmcp.distributions.classical import root_f_tail
from fastmcp.linear.design import Design
from fastmcp.linear.fit import Fit
from fastmcp.linear.hypotheses import TermHypothesis, empty_cell, term_hypotheses
from fastmcp.linear.responses import Responses


@dataclass(frozen=True, eq=False, repr=False)
class AnovaTable(Result):
    """The result of `LinearModel.anova`: an F test of each term.

    The terms' arrays, except `df`, are shaped (..., terms), and are NaN for a term with no degrees of freedom.

    Attributes
    ----------
    terms, df
        Each term's name and degrees of freedom.
    sum_sq, mean_sq
        Its sum of squares, and that over its degrees of freedom.
    statistic, pvalue
        Its F statistic, which is Wald's under a sandwich covariance, and the p-value.
    partial_eta_sq, eta_sq, partial_omega_sq
        Its effect sizes.
    mse, mse_df
        The mean square error and its degrees of freedom.
    type, response
        The type of the tests, and the name of the response.
    """

    type: int
    terms: tuple[str, ...]
    df: Ints
    mse_df: int
    _roots: Floats  # of the sums of squares, (responses, terms)
    _root_f: Floats
    _sd: Floats  # (responses, 1)
    _root_total: Floats  # of the total sum of squares, (responses, 1)
    _rows: int
    _responses: Responses
    _notes: tuple[str, ...]

    @property
    def response(self) -> Hashable:
        return self._responses.name

    @cached_property
    def sum_sq(self) -> Floats:
        return self._shaped(_squared(self._roots))

    @cached_property
    def mean_sq(self) -> Floats:
        return frozen(self.sum_sq / np.maximum(self.df, 1))

    @cached_property
    def statistic(self) -> Floats:
        return self._shaped(_squared(self._root_f))

    @cached_property
    def pvalue(self) -> Floats:
        return self._shaped(root_f_tail(self._root_f, np.maximum(self.df, 1.0), float(self.mse_df)))

    @cached_property
    def mse(self) -> Any:
        return self._responses.each(_squared(self._sd))

    @cached_property
    def partial_eta_sq(self) -> Floats:
        """The term's sum of squares, as a proportion of itself and the residual one."""
        return self._shaped(np.square(ratio(self._roots, np.hypot(self._roots, self._sd * np.sqrt(self.mse_df)))))

    @cached_property
    def eta_sq(self) -> Floats:
        """The term's sum of squares, as a proportion of the total one."""
        return self._shaped(np.square(ratio(self._roots, self._root_total)))

    @cached_property
    def partial_omega_sq(self) -> Floats:
        """`partial_eta_sq`, less what chance alone would give. It can be negative."""
        return self._shaped(1 - self._rows / (_squared(ratio(self._roots, self._sd)) - self.df + self._rows))

    def _shaped(self, values: Floats) -> Floats:
        return self._responses.shaped(np.where(self.df > 0, values, np.nan))

    def _columns(self, responses: slice) -> dict[str, Floats]:
        """The columns of the table, each shaped (responses, terms + 1) and ending with the residual."""
        mse = _squared(self._sd[responses])
        residual = {"sum_sq": mse * self.mse_df, "mean_sq": mse}
        columns = {"df": np.append(self.df, self.mse_df)[None]}
        for name in "sum_sq", "mean_sq", "statistic", "pvalue", "partial_eta_sq":
            of_terms = getattr(self, name).reshape(self._roots.shape)[responses]
            columns[name] = np.hstack([of_terms, residual.get(name, np.full_like(mse, np.nan))])
        return columns

    def _table(self) -> Table:
        return self._responses.listed("term", (*self.terms, "Residual"), self._columns(slice(None)))

    def _report(self) -> Report:
        title = f"ANOVA{self._responses.of_name}, type {self.type} tests"
        table = {name: list(map(_figure, column[0])) for name, column in self._columns(slice(1)).items()}
        return [title, *self._responses.first(), {"term": (*self.terms, "Residual"), **table}, *self._notes]


def anova_table(fit: Fit, type: int, responses: Responses) -> AnovaTable:
    hypotheses = term_hypotheses(fit.design, type)
    df = np.array([len(own.rows) for own in hypotheses], np.int64)
    roots, root_f = np.zeros((2, len(fit.sd), len(hypotheses)))
    for at in np.flatnonzero(df):
        roots[:, [at]] = norm(_tested(fit, hypotheses[at].rows))
        root_f[:, [at]] = ratio(_root_wald(fit, hypotheses[at]) if fit.is_robust else roots[:, [at]], fit.sd)
    root_f /= np.sqrt(np.maximum(df, 1))
    return AnovaTable(
        type=int(type),
        terms=tuple(own.term for own in hypotheses),
        df=df,
        mse_df=fit.design.df,
        _roots=roots,
        _root_f=root_f,
        _sd=fit.sd,
        _root_total=np.hypot(fit.root_explained, fit.root_residual),
        _rows=len(fit.design.rows),
        _responses=responses,
        _notes=(*_notes(fit, type, hypotheses), *fit.notes()),
    )


def _tested(fit: Fit, rows: Floats) -> Floats:
    """The values of a hypothesis' rows, shaped (responses, rows).

    The fit's origin counts only where a term stands in for the intercept, as in y ~ 0 + a.
    """
    values: Floats = fit.effects @ rows.T
    design = fit.design
    if design.constant is None or () in design.terms:
        return values
    of_constant = rows @ design.constant
    of_constant[np.abs(of_constant) < 1e-10 * np.linalg.norm(design.constant)] = 0
    return values + fit.origin * of_constant


def _root_wald(fit: Fit, hypothesis: TermHypothesis) -> Floats:
    """The root of what the term adds to Wald's statistic of the assumed rows, times `fit.sd`."""
    rows = np.vstack([hypothesis.assumed, hypothesis.rows])
    values = _tested(fit, rows)
    for piece, root in fit.sandwich_roots(rows):
        # The covariance itself would square the condition, which a cell of equal values makes poor.
        lower = np.asarray(np.linalg.qr(root.swapaxes(1, 2), mode="r")).swapaxes(1, 2)
        values[piece] = np.linalg.solve(lower, values[piece, :, None])[..., 0]
    return norm(values[:, len(hypothesis.assumed) :])


def _notes(fit: Fit, type: int, hypotheses: list[TermHypothesis]) -> Iterator[str]:
    design = fit.design
    if fit.is_robust:
        yield f"The statistics are Wald's F with the {fit.cov} covariance, and not ratios of the mean squares."
    if untested := [own.term for own in hypotheses if not len(own.rows)]:
        yield f"Not testable, being aliased with other terms: {', '.join(untested)}."
    for term in np.unique(design.column_terms[design.factorisation.aliased]):
        if not _is_nested(design, term) and (cell := empty_cell(design, term)):
            yield f"{design.term_names[term]} has an empty cell: {cell}."
    if type == 3:
        present = set(map(frozenset, design.terms))
        at_zero = [each for own in design.terms for each in own if len(own) > 1 and frozenset(own) - {each} in present]
        if names := list(dict.fromkeys(each.expression.name for each in at_zero if not each.factor)):
            yield f"A term that interacts with {' or '.join(names)} is tested where that is 0."


def _is_nested(design: Design, term: int) -> bool:
    return any(block.whole for block in design.blocks[term])


def _squared(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.square(values)


def _figure(value: float) -> Figure | float:
    if np.isnan(value):
        return Figure("")
    return Figure(value) if isinstance(value, np.integer) else value
