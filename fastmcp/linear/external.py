"""A statsmodels fit of a formula, read as marginal means need it. Its own formula engine codes the new points."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.inference.aliasing import Aliasing
from fastmcp.linear.factorisation import Factorisation
from fastmcp.linear.formula import read_expression
from fastmcp.linear.predictors import Points, require_rowwise
from fastmcp.linear.variables import Factor, Variable, names_in, read_variable, take

# Models with one linear predictor, and their subclasses. A zero-inflated or multinomial model has several.
_MODELS = frozenset(
    {"RegressionModel", "GLM", "MixedLM", "RLM", "BinaryModel", "Poisson", "NegativeBinomial", "NegativeBinomialP"}
)
_LINKS = {"Logit": "logit", "Probit": "probit", "CountModel": "log"}
_WEIGHTS = {"WLS": ("weights",), "GEE": ("weights",), "GLM": ("freq_weights", "var_weights", "n_trials")}
_ANCHORS = 20  # rows of the data that go with new points, to show that a row's coding depends on no other
_OTHERWISE = "give its estimates and their covariance to Estimates"


class ExternalFit:
    """The `Structure` of the fit, with the coefficients of its fixed part."""

    def __init__(self, results: Any) -> None:
        import pandas as pd

        self._results, self._model = results, _model_of(results)
        data = self._model.data
        # Only patsy's was kept before statsmodels 0.15, and under another name.
        self._spec: Any = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        if self._spec is None:
            raise ValueError("the fit does not say what its columns are; make it with statsmodels.formula.api")
        self.response = str(self._model.formula).partition("~")[0].strip() or None
        self._is_patsy = hasattr(self._spec, "factor_infos")
        self._kinds = _kinds(self._model)
        terms, known = self._terms(), names_in(data.frame)
        used = {code: _columns_in(code, known) for codes, _ in terms for code in codes}
        self.term_variables = [list(dict.fromkeys(n for code in codes for n in used[code][0])) for codes, _ in terms]
        self.column_terms: Ints = np.arange(len(terms)).repeat([width for _, width in terms])

        exog, weights = np.asarray(self._model.exog, np.float64), self._row_weights()
        if exog.shape[1] != len(self.column_terms):
            raise ValueError(f"this fit has columns that its formula does not give; {_OTHERWISE}")
        frame = pd.DataFrame(take(data.frame, list(dict.fromkeys(n for own in self.term_variables for n in own))))
        if not len(frame.columns):
            raise ValueError("the fit's formula has no variable to take means by")
        rows = np.delete(np.arange(len(frame)), getattr(data, "missing_row_idx", []))
        require_rowwise("the fit's formula", self._coded(frame.iloc[rows]), exog)
        rows, self._exog, self.weights = rows[weights > 0], exog[weights > 0], weights[weights > 0]
        self._frame = frame.iloc[rows].reset_index(drop=True)
        self.variables = self._read_variables(frame, rows, {code: factor for code, (_, factor) in used.items()})
        if not weights.all() and self._estimates_scale_from_all_rows:
            checks.warn(
                "statsmodels counts rows with a weight of 0 in its error df, so this fit's standard errors are too "
                "small; drop those rows, and fit again"
            )

        self._units = np.ldexp(1.0, np.frexp(np.abs(self._exog).max(0))[1])  # powers of 2, which divide exactly
        self._factorisation = Factorisation.of(self._exog / self._units, np.zeros_like(self._units), np.sqrt(len(rows)))
        self._require_whole_rank()

    def _read_variables(self, frame: Any, rows: Ints, declared: Mapping[str, str | None]) -> dict[str, Variable]:
        """The frame's columns. `declared` maps each expression's code to the column that it makes a factor, if any."""
        variables = {name: read_variable(name, frame[name], rows, name in declared.values()) for name in frame}
        for code, name in declared.items():
            if name and isinstance(factor := variables.get(name), Factor) and re.search(r"\blevels\s*=", code):
                variables[name] = factor.in_order(self._categories(code))
        return variables

    def _require_whole_rank(self) -> None:
        its_rank = getattr(self._model, "rank", None) or getattr(self._model, "df_model", np.inf) + 1
        if its_rank < self._factorisation.rank:
            raise ValueError(
                "statsmodels took independent columns for aliased ones, so its fit is not of this model; "
                "centre and scale the covariates"
            )

    def _terms(self) -> list[tuple[list[str], int]]:
        """The code of each term's factors, and its number of columns."""
        terms = []
        for term, columns in self._spec.term_slices.items():
            if self._is_patsy:
                codes = [factor.name() for factor in term.factors]
            else:
                codes = [factor.expr for factor in term.factors if factor.eval_method.value != "literal"]
            terms.append((codes, columns.stop - columns.start))
        return terms

    def _categories(self, code: str) -> list[Any]:
        """A factor's levels, in the order that the formula engine has them."""
        if self._is_patsy:
            return next(list(own.categories) for key, own in self._spec.factor_infos.items() if key.name() == code)
        return list(self._spec.encoder_state[code][1]["categories"])

    @property
    def _estimates_scale_from_all_rows(self) -> bool:
        """Whether rows of weight 0 count in the fit's error df. Only frequency weights take them out of it."""
        if "GLM" in self._kinds and "GEE" not in self._kinds:
            return not np.all(self._model.var_weights) and self._results.scale != 1
        return "WLS" in self._kinds

    def _row_weights(self) -> Floats:
        names = next((_WEIGHTS[kind] for kind in self._kinds if kind in _WEIGHTS), ())
        weights = np.ones(len(self._model.exog))
        for name in names:
            if (own := getattr(self._model, name, None)) is not None:
                weights *= own
        return weights

    def _coded(self, frame: Any) -> Floats:
        """The model matrix of a frame, from the fit's own formula engine."""
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.filterwarnings("error", module="formulaic")  # which codes an unknown level as the reference
                if self._is_patsy:
                    import patsy

                    matrix = patsy.build_design_matrices([self._spec], frame, NA_action="raise")[0]
                else:
                    matrix = self._spec.get_model_matrix(frame.reset_index(drop=True), na_action="raise")
        except Exception as error:  # the user's code may raise anything
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"the fit's formula cannot be evaluated where the means are taken: {cause}. It may use only columns "
                "of the fit's frame, with C(x) for a factor"
            ) from None
        return np.asarray(matrix, np.float64)

    def columns_at(self, term: int, points: Points, count: int) -> Floats:
        rows = len(self._frame)
        anchors = np.unique(np.linspace(0, rows - 1, _ANCHORS).astype(np.int64))
        frame = self._frame.iloc[np.append(anchors, np.zeros(count, np.int64))].reset_index(drop=True)
        for name, values in points.items():
            variable = self.variables[name]
            if isinstance(variable, Factor):  # from rows that have the levels, which keeps the column's type
                with_level = np.unique(variable.codes, return_index=True)[1]
                frame[name] = self._frame[name].array.take(np.append(anchors, with_level[values]))
            else:
                frame[name] = np.append(variable[anchors], values)
        again, columns = np.vsplit(self._coded(frame), [len(anchors)])
        require_rowwise("the fit's formula", again, self._exog[anchors])
        if not np.isfinite(columns).all():
            raise ValueError("the fit's formula has no value where the means are taken; give other values with at=")
        return columns[:, self.column_terms == term]

    def aliasing(self, functions: Floats) -> Aliasing:
        return self._factorisation.aliasing(functions / self._units)

    def estimates(self, functions: Floats, estimable: Flags) -> tuple[Floats, Floats]:
        """The values and covariances of (levels, means, columns) functions. Other parameters follow the fixed ones."""
        count = len(self.column_terms)
        params = checks.finite_floats("the fit's params", np.asarray(self._results.params)[:count])
        cov = checks.finite_floats("the fit's cov_params()", np.asarray(self._results.cov_params())[:count, :count])
        of_means = functions @ cov @ functions.swapaxes(1, 2)
        rounding = np.finfo(float).eps * np.square(np.abs(functions) @ np.sqrt(np.abs(cov.diagonal())))
        variances = np.einsum("lii->li", of_means)  # a view
        np.maximum(variances, 0, out=variances)  # the arbitrary number for an empty cell can have none
        if (rounding > 1e-5 * np.where(estimable, variances, variances.max())).any():
            raise ValueError(
                "the fit's covariance is too inexact for these means, as its columns are nearly aliased or it did not "
                "converge; centre its covariates, or drop a term"
            )
        return functions @ params, of_means / 2 + of_means.swapaxes(1, 2) / 2

    @property
    def df(self) -> float:
        """The error degrees of freedom, as in the fit's own tests: infinite where those are z tests."""
        results = self._results
        df = float(getattr(results, "df_resid_inference", results.df_resid)) if results.use_t else np.inf
        if df < 1:
            raise ValueError("the fit has no error degrees of freedom; drop a term, such as the highest interaction")
        return df

    @property
    def mse(self) -> float | None:
        return float(self._results.scale) if "WLS" in self._kinds else None

    @property
    def link(self) -> str | None:
        """The name of the link, or None for the identity."""
        if hasattr(self._model, "family"):
            name = type(self._model.family.link).__name__.lower()
            return None if name == "identity" else name
        return next((_LINKS[kind] for kind in self._kinds if kind in _LINKS), None)

    def notes(self) -> Iterator[str]:
        if self.link:
            yield f"On the scale of the {self.link} link."
        if any(np.any(getattr(self._model, name, None)) for name in ("offset", "exposure")):
            yield "At an offset of 0, or an exposure of 1."
        if "MixedLM" in self._kinds and not self._results.use_t:
            yield "The tests are z tests, as the fit's own are. With few groups, their p-values are too small."


def _kinds(model: Any) -> list[str]:
    """The names of the classes of statsmodels that it derives from, found without importing that."""
    return [kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("statsmodels.")]


def _model_of(results: Any) -> Any:
    if "Model" in _kinds(results):
        raise ValueError(f"this {type(results).__name__} is not fitted; pass what its fit() returns")
    model: Any = getattr(results, "model", None)
    if not _kinds(model):
        raise ValueError(
            f"model must come from linear_model or be a statsmodels fit, not a {type(results).__name__}; {_OTHERWISE}"
        )
    if _MODELS.isdisjoint(_kinds(model)) or "MultinomialModel" in _kinds(model):
        raise ValueError(f"marginal_means does not read a fit of {type(model).__name__}; {_OTHERWISE}")
    if model.exog is None:
        raise ValueError("the fit's data were removed, and marginal means need them")
    if not hasattr(results, "cov_params"):
        raise ValueError("the fit has no covariance, as a regularised one has none")
    return model


def _columns_in(code: str, known: Mapping[str, Any]) -> tuple[list[str], str | None]:
    """The frame's columns that an expression uses, and the one that it declares a factor."""
    if code in known:
        return [code], None
    expression = read_expression(code)
    return [name for name in expression.columns.values() if name in known], expression.declared_factor
