"""`linear_model`, and the fit that it returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp._core.results import Report, Result, Table, frozen
from fastmcp._core.threads import cached_property
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.naming import missing_note
from fastmcp.distributions.classical import t_tail
from fastmcp.linear.anova import AnovaTable, anova_table
from fastmcp.linear.design import Design
from fastmcp.linear.fit import COVARIANCES, Fit
from fastmcp.linear.reading import read_data
from fastmcp.linear.responses import Responses


def linear_model(
    formula: str, frame: Any, *, y: Any = None, weights: Any = None, cov: str = "classical", nan_policy: str = "raise"
) -> "LinearModel":
    """Fit a linear model by least squares. It needs the `formula` extra.

    Parameters
    ----------
    formula
        Such as "yield ~ block + variety * C(dose) + rain". Text, categories and booleans are factors, and `C` makes
        one of numbers. `a / b` nests b in a. A name that is no plain word goes in backquotes. A formula is code, so
        do not take one from a source that you would not run.
    frame
        A pandas or polars frame, an Arrow table, or a mapping of columns.
    y
        A batch of responses in place of the formula's own: an array shaped (..., rows), or a frame with a column
        for each. They share one factorisation.
    weights
        A column's name, or a number for each row. A row's variance is inverse to its weight.
    cov
        "classical", or a sandwich covariance for unequal variances: "HC3", or "HC0" to "HC2".
    nan_policy
        "raise", or "omit" to leave out the rows that lack a value which the model uses.

    Returns
    -------
    LinearModel
        It prints its coefficients. `.anova()` tests its terms, and `marginal_means` gives means to compare.

    References
    ----------
    Wilkinson and Rogers (1973), Symbolic description of factorial models for analysis of variance, Applied
    Statistics 22, 392-399.

    MacKinnon and White (1985), Journal of Econometrics 29, 305-325.

    Examples
    --------
    >>> import fastmcp as fm
    >>> frame = {"y": [3, 4, 6, 7, 5, 6, 11, 12], "a": list("AAAABBBB"), "b": list("uuvvuuvv")}
    >>> fm.linear_model("y ~ a * b", frame).anova().statistic.round(1)
    array([49., 81.,  9.])
    """
    checks.one_of("cov", cov, COVARIANCES)
    data = read_data(formula, frame, y=y, weights=weights, nan_policy=nan_policy)
    assert data.y is not None
    design = Design.on(data)
    fit = Fit.of(design, data.y.reshape(-1, len(data.rows)), cov)
    for doubt in design.doubts():
        checks.warn(doubt)
    left = None if data.responses else data.formula.response
    return LinearModel(fit, Responses(left.name if left else None, data.y.shape[:-1], data.responses))


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Result):
    """The result of `linear_model`: a fit by least squares. In a batch, its arrays lead with the batch's axes.

    Attributes
    ----------
    coefficients
        The coefficients with their covariance, as `Estimates`.
    fitted, residuals, rows
        The fitted value and the residual of each row that was used, and the positions of those rows in the frame.
    mse, mse_df
        The mean square error and its degrees of freedom.
    r_squared, rank
        The proportion of the sum of squares that the model explains, and its number of independent columns.
    formula, response
        The text of the formula, and the name of the response.
    """

    _fit: Fit
    _responses: Responses

    def anova(self, type: int = 2) -> AnovaTable:
        """Test each term.

        Parameters
        ----------
        type
            1 tests a term after those before it, and 2 after all those that do not contain it. 3 tests it after
            all others, with equal weights on the levels of each factor. None depends on how factors are coded.

        Returns
        -------
        AnovaTable
            Its frame has a row for each term and one for the residual.
        """
        return anova_table(self._fit, type, self._responses)

    @property
    def formula(self) -> str:
        return self._fit.design.formula.text

    @property
    def response(self) -> Hashable:
        """The formula's left side, or None."""
        return self._responses.name

    @property
    def rows(self) -> Ints:
        """The positions in the frame of the rows that were fitted."""
        return frozen(self._fit.design.rows.view())

    @property
    def rank(self) -> int:
        return self._fit.design.factorisation.rank

    @cached_property
    def mse(self) -> Any:
        with np.errstate(over="ignore"):
            return self._responses.each(np.square(self._fit.sd))

    @property
    def mse_df(self) -> int:
        return self._fit.design.df

    @cached_property
    def r_squared(self) -> Any:
        """The explained proportion of the squares about the mean, or about 0 if the model has no constant."""
        explained = self._fit.root_explained
        return self._responses.each(np.square(ratio(explained, np.hypot(explained, self._fit.root_residual))))

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, shaped (..., rows)."""
        fit, design = self._fit, self._fit.design
        return self._responses.shaped(fit.origin + fit.effects @ design.factorisation.basis.T / design.root_weights)

    @cached_property
    def residuals(self) -> Floats:
        """The response less `fitted`."""
        return self._responses.shaped(self._fit.residuals / self._fit.design.root_weights)

    @cached_property
    def coefficients(self) -> Estimates:
        """The coefficients, for `contrasts`. A factor's first level is its reference, unless it is given a coding."""
        fit, shape = self._fit, self._responses.shape
        functions, aliasing = fit.design.coefficients
        return Estimates._of_model(
            self._responses.shaped(self._solution()),
            fit.covariance(functions),
            self.mse_df,
            self._names(),
            self._responses.naming,
            sd=fit.sd.reshape(shape),
            aliasing=aliasing.take(np.newaxis),
        )

    def _names(self) -> tuple[str, ...]:
        return tuple(name for block in self._fit.design.all_blocks for name in block.names())

    def _solution(self) -> Floats:
        """The coefficients, shaped (responses, columns), with arbitrary numbers for those that are not estimable."""
        fit = self._fit
        return fit.effects @ fit.design.coefficients[0].T + fit.origin * fit.design.constant_coefficients

    def _columns(self) -> dict[str, Floats]:
        functions, aliasing = self._fit.design.coefficients
        values = np.where(aliasing.estimable, self._solution(), np.nan)
        se = np.where(aliasing.estimable, self._fit.standard_errors(functions), np.nan)
        statistic = ratio(values, se)
        return {"estimate": values, "se": se, "statistic": statistic, "pvalue": t_tail(statistic, self.mse_df, 2)}

    def _table(self) -> Table:
        return self._responses.listed("coefficient", self._names(), self._columns())

    def _report(self) -> Report:
        fit = self._fit
        names, columns = np.array(self._names(), object), self._columns()
        known = ~np.isnan(columns["estimate"][0])
        errors = f", with {fit.cov} standard errors" if fit.is_robust else ""
        mse, r_squared = np.ravel(self.mse)[0], np.ravel(self.r_squared)[0]
        return [
            f"Linear model {self.formula}, on {len(self.rows):,} rows{errors}",
            *self._responses.first(),
            {"coefficient": names[known]} | {name: column[0, known] for name, column in columns.items()},
            f"MSE {mse:.5g} on {self.mse_df:,} df. R squared {r_squared:.4f}.",
            *missing_note(names[~known]),
            *fit.notes(),
        ]
