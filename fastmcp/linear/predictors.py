"""A formula's expressions, evaluated on the data and at new points. They see only columns and functions."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.levels import MOST_LEVELS
from fastmcp.linear.formula import Expression
from fastmcp.linear.operands import check_sums_of_booleans, text_at_fault
from fastmcp.linear.variables import Factor, Variable, finite_column, holds_levels, read_factor
from fastmcp.linear.vetting import ELEMENTWISE

Points: TypeAlias = Mapping[str, NDArray[Any]]  # column: a factor's codes, or a covariate's values


class _Declared(NamedTuple):
    """What C(...) gives."""

    data: Any
    contrasts: Any = None
    levels: Any = None


@dataclass(frozen=True, eq=False)
class Predictor:
    """An expression on the rows of a fit: a factor, or one or more columns of numbers."""

    expression: Expression
    variables: Mapping[str, Variable]
    factor: Factor | None = None
    contrasts: Floats | None = None  # (levels, levels - 1); None for the first level as the reference
    numbers: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (rows, columns)
    suffixes: tuple[str, ...] = ()  # that name the contrasts or the columns
    state: dict[str, Any] = field(default_factory=dict)  # what transformations learned, such as a mean or knots

    @property
    def values(self) -> NDArray[Any]:
        return self.factor.codes if self.factor else self.numbers

    def at(self, points: Points) -> NDArray[Any]:
        """Its `values` at new points.

        The points are evaluated together with the data, which shows whether a row's value depends on the other rows.
        """
        if self.expression.is_column and not isinstance(self.variables[self.expression.name], Factor):
            return points[self.expression.name][:, None]
        if source := _factor_column(self.expression, self.variables):
            return points[source]
        name, rows = self.expression.name, len(self.values)
        result = _run(self.expression, self.variables, copy.deepcopy(self.state), points)
        if self.factor:
            places = {level: code for code, level in enumerate(self.factor.levels)}
            labels = np.asarray(result.data if isinstance(result, _Declared) else result).tolist()
            values = np.array([places.get(label, np.nan) for label in labels], np.float64)
        else:
            values = _as_columns(result)[0]
        require_rowwise(name, values[:rows], self.values)
        if not np.isfinite(values).all():
            raise ValueError(f"{name} has no value where the means are taken; give other values with at=")
        return values[rows:].astype(self.values.dtype)


def require_rowwise(name: str, again: NDArray[Any], fitted: NDArray[Any]) -> None:
    """Refuse an expression whose values on the data changed when it was evaluated again, beside other rows."""
    if again.shape != fitted.shape or not (np.abs(again - fitted) <= 1e-9 * np.abs(fitted).max(0)).all():
        raise ValueError(
            f"{name} no longer gives the values that were fitted: it depends on the other rows, or the data have "
            "changed; use center(x) or scale(x), or compute it in the frame"
        )


def evaluate(expression: Expression, variables: Mapping[str, Variable], rows: Ints) -> Predictor:
    """The expression on the data, as a factor or as columns of numbers. `rows` are their places in the frame."""
    check_sums_of_booleans(expression, variables)
    name = expression.name
    predictor = Predictor(expression, variables)
    source = _factor_column(expression, variables)
    result = None if source and expression.is_column else _run(expression, variables, predictor.state)
    declared = result if isinstance(result, _Declared) else _Declared(result)
    if source:
        factor = variables[source]
        assert isinstance(factor, Factor)
    elif isinstance(result, _Declared) or holds_levels(np.asarray(result)):
        factor = read_factor(name, _one_for_each_row(name, np.asarray(declared.data), rows, dimensions=1))
        if len(factor.codes) and factor.codes.min() < 0:
            raise ValueError(f"{name} is missing in row {rows[factor.codes.argmin()]}")
        if declared.levels is not None:
            factor = _in_listed_order(factor, declared.levels, name)
    else:
        numbers, suffixes = _as_columns(result)
        numbers = finite_column(name, _one_for_each_row(name, numbers, rows, dimensions=2), rows)
        return replace(predictor, numbers=numbers, suffixes=suffixes)
    if len(factor.levels) < 2:
        raise ValueError(f"the factor {name} has only the level {factor.levels[0]!r}; leave it out of the formula")
    checks.count(f"the number of levels of {name}", len(factor.levels), most=MOST_LEVELS)
    contrasts, suffixes = _coding(name, factor, declared)
    return replace(predictor, factor=factor, contrasts=contrasts, suffixes=suffixes)


def evaluate_response(expression: Expression, variables: Mapping[str, Variable], rows: Ints) -> Floats:
    check_sums_of_booleans(expression, variables)
    result = _run(expression, variables, {})
    if isinstance(result, _Declared):
        raise ValueError(f"the response {expression.name} must be numbers, not a factor")
    name = f"the response {expression.name!r}"
    return finite_column(name, _one_for_each_row(name, np.asarray(result), rows, dimensions=1), rows)


def declared_levels(expression: Expression, variables: Mapping[str, Variable]) -> Factor | None:
    """The factor in the order of C(x, levels=[...]), if that is the expression."""
    source = _factor_column(expression, variables)
    if not source or expression.is_column or (wanted := _run(expression, variables, {}).levels) is None:
        return None
    factor = variables[source]
    assert isinstance(factor, Factor)
    return _in_listed_order(factor, wanted, expression.name)


def _in_listed_order(factor: Factor, levels: Any, name: str) -> Factor:
    try:
        wanted = list(levels)
    except TypeError:
        raise ValueError(f"the levels of {name} must be a list") from None
    if lacking := [level for level in factor.levels if level not in wanted]:
        raise ValueError(f"the data have the level {lacking[0]!r}, which {name} does not list")
    return factor.in_order(wanted)


def _factor_column(expression: Expression, variables: Mapping[str, Variable]) -> str | None:
    """The column, if the expression is just that factor."""
    name = expression.name if expression.is_column else expression.declared_factor
    if name is None or not isinstance(variable := variables[name], Factor):
        return None
    return None if expression.is_column and variable.only_declared else name


def _run(expression: Expression, variables: Mapping[str, Variable], state: Any, points: Points | None = None) -> Any:
    """Evaluate the expression's code on the data's rows, followed by any `points`."""
    transforms = checks.optional_module("formulaic.transforms", "formula").TRANSFORMS
    stateful_eval = checks.optional_module("formulaic.utils.stateful_transforms", "formula").stateful_eval
    names = transforms | {name: getattr(np, name) for name in ELEMENTWISE} | {"C": _Declared, "factor": _Declared}
    for placeholder, name in expression.columns.items():
        variable = variables[name]
        values: NDArray[Any] = variable.codes if isinstance(variable, Factor) else variable
        values = values.copy() if points is None else np.concatenate([values, points[name]])
        names[placeholder] = variable.decoded(values) if isinstance(variable, Factor) else values
    if expression.is_column:
        return names[expression.code]

    def evaluated(replaced: dict[str, Floats], state: Any) -> Any:
        with np.errstate(all="ignore"):  # what is not finite is refused, by its row
            return stateful_eval(expression.code, names | dict(expression.texts) | replaced, None, state, None)

    try:
        result = evaluated({}, state)
    except NameError as error:
        raise ValueError(
            f"{expression.name} in the formula cannot be evaluated: {error}; a formula has C, I, center, scale, poly, "
            "bs, cr, log and the like, and NumPy as np; compute anything else in the frame"
        ) from None
    except Exception as error:  # the user's code may raise anything
        cause = text_at_fault(expression, variables, lambda replaced: evaluated(replaced, {})) or error
        raise ValueError(f"{expression.name} in the formula cannot be evaluated: {cause}") from None
    return getattr(result, "__wrapped__", result)


def _as_columns(result: Any) -> tuple[Floats, tuple[str, ...]]:
    if isinstance(result, dict):  # a spline's
        keys = [key for key in result if not str(key).startswith("__")]
        return np.column_stack([result[key] for key in keys]), tuple(f"[{key}]" for key in keys)
    array = np.asarray(result)
    if array.ndim == 2:
        return array, tuple(f"[{at + 1}]" for at in range(array.shape[1]))
    return array[..., None], ("",)


def _one_for_each_row(name: str, values: NDArray[Any], rows: Ints, dimensions: int) -> NDArray[Any]:
    if values.ndim != dimensions or len(values) != len(rows) or not values.size:
        raise ValueError(f"{name} must give one value for each row")
    return values


def _coding(name: str, factor: Factor, declared: _Declared) -> tuple[Floats | None, tuple[str, ...]]:
    """A factor's `contrasts` and `suffixes`, as `Predictor` holds them."""
    if declared.contrasts is None:
        return None, tuple(f"[T.{level}]" for level in factor.levels[1:])
    module = checks.optional_module("formulaic.transforms.contrasts", "formula")
    try:
        coding = declared.contrasts() if isinstance(declared.contrasts, type) else declared.contrasts
        coding = coding if isinstance(coding, module.Contrasts) else module.CustomContrasts(coding)
        table = coding.get_coding_matrix(list(factor.levels), reduced_rank=True)
        pattern = coding.get_factor_format(list(factor.levels), reduced_rank=True)
        matrix = np.asarray(table, np.float64)
    except Exception as error:
        raise ValueError(f"the coding of {name} cannot be used: {error}") from None
    count = len(factor.levels)
    if matrix.shape != (count, count - 1) or np.linalg.matrix_rank(np.column_stack([np.ones(count), matrix])) < count:
        raise ValueError(f"the coding of {name} must be {count - 1} independent contrasts of its {count} levels")
    return matrix, tuple(pattern.format(name="", field=column) for column in table.columns)
