"""What a linear scenario's rows are, and what is true of them. It knows the formula only by its variables."""

import math
import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.frames import entries, is_frame, is_labelled, is_ordered, shape_of
from fastmcp.data.pairing import paired
from fastmcp.linear.formula import Formula, columns_of
from fastmcp.linear.variables import Factor, missing_in, read_variable
from fastmcp.simulation.scenarios.linear.levels import (
    MOST_CELLS,
    Levels,
    SortedLevels,
    by_cell,
    declared_factors,
    levels_of_cells,
)

MOST_ROWS = 10**6
MOST_DRAWN = 20  # covariates


class Columns(dict[str, tuple[Any, ...]]):
    """A design as plain values, which a scenario can own, compare and describe."""

    categories: Levels  # of the columns that have them, unless they are text in the default order

    @classmethod
    def read(cls, design: Any) -> "Columns":
        if isinstance(design, Columns):
            return design
        if not (is_frame(design) or isinstance(design, Mapping)):
            raise ValueError(f"design must be a frame or a mapping of columns, not a {type(design).__name__}")
        given = {str(name): values for name, values in entries(design).items()}
        shapes = set(map(shape_of, given.values()))
        if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
            raise ValueError("design must have at least one row, and columns of one length")
        checks.count("the number of rows of design", shape[0], most=MOST_ROWS)
        in_one_order = paired(**{f"column {name!r}": checks.masks_as_nan(values) for name, values in given.items()})
        given = dict(zip(given, in_one_order, strict=True))
        columns = cls({name: tuple(np.asarray(values, object).tolist()) for name, values in given.items()})
        columns.categories = {}
        for name, values in given.items():
            if is_ordered(values) is not None and not missing_in(values).any():
                factor = read_variable(name, values, np.arange(shape[0]), declared_factor=True)
                assert isinstance(factor, Factor)
                is_text = all(isinstance(level, str) for level in factor.levels)
                if is_ordered(values) or not is_text or list(factor.levels) != sorted(map(str, factor.levels)):
                    columns.categories[name] = factor.levels
        return columns


@dataclass(frozen=True)
class Population:
    """The cells of a design, with their true means.

    A cell is a set of rows that are alike but for what is drawn. In a given design, it is the copies of one row.
    """

    cells: Any  # a frame with a row for each
    levels: Levels
    counts: Ints
    sds: Floats
    expected: Floats  # by `means` and the slopes of fixed covariates
    drawn: dict[str, float]  # the covariates that are drawn anew, with their slopes

    @classmethod
    def read(
        cls, formula: Formula, design: Columns | None, factors: Any, means: Any, n: Any, sd: Any, slopes: Any
    ) -> "Population":
        if design is None:
            levels = levels_of_cells(formula, factors, means, slopes)
            cells, codes = _crossed(levels)
            counts = by_cell("n", n, levels).ravel()
        else:
            cells, levels, codes = _of_design(formula, design, factors, slopes)
            if any(shape_of(value) and not is_labelled(value) for value in (means, sd, *slopes.values())):
                _require_evident_order(design, levels, declared_factors(factors))
            counts = np.full(len(cells), checks.count("n, the number of copies of the design,", n))
        checks.require("n", counts, (counts >= 0) & (counts % 1 == 0), "whole numbers of at least 0")
        checks.count("the number of rows", float(checks.moderate_floats("n", counts).sum()), most=MOST_ROWS)

        def of_cells(name: str, value: Any) -> Floats:
            return np.broadcast_to(by_cell(name, value, levels)[codes], len(cells))

        sds = of_cells("sd", sd)
        checks.require("sd", sds, sds > 0, "positive")
        expected = of_cells("means", 0.0 if means is None else means)
        drawn = {}
        for name, slope in slopes.items():
            if name in levels:
                raise ValueError(f"{name!r} is a factor, so it has means and no slope")
            if name in cells:
                covariate = checks.finite_floats(f"the covariate {name!r}", cells[name])
                expected = expected + of_cells(f"the slope of {name!r}", slope) * covariate
            else:
                drawn[name] = _slope_of_drawn(name, slope)
        checks.count("the number of drawn covariates", len(drawn), least=0, most=MOST_DRAWN)
        kept = counts > 0
        return cls(cells[kept], levels, counts[kept].astype(np.int64), sds[kept], expected[kept], drawn)

    def frame(self, further: Mapping[str, Any] | None = None) -> Any:
        """A frame with every row, and any `further` columns."""
        import pandas as pd

        rows = np.arange(len(self.counts)).repeat(self.counts)
        columns = {name: column.array.take(rows) for name, column in self.cells.items()}
        return pd.DataFrame(columns | dict(further or {}), index=pd.RangeIndex(len(rows)))


def _slope_of_drawn(name: str, slope: Any) -> float:
    if not isinstance(slope, numbers.Real):
        raise ValueError(f"{name!r} is drawn anew, and takes one number as its slope; for more, fix it in a design")
    return float(checks.finite_floats(f"the slope of {name!r}", slope))


def _require_evident_order(design: Columns, levels: Levels, declared: Mapping[str, Any]) -> None:
    """Refuses a list with an entry for each level, where it could follow either the alphabet or the rows."""
    for name, own in levels.items():
        in_rows = tuple(dict.fromkeys(design[name]))
        if isinstance(own[0], str) and own != in_rows and not declared.get(name) and name not in design.categories:
            raise ValueError(
                f"the levels of {name!r} could be meant in the order {list(own)} or {list(in_rows)}; "
                f"say which, as in factors={ {name: list(in_rows)} }"
            )


def _crossed(levels: Levels) -> tuple[Any, tuple[Ints, ...]]:
    """A frame with a row for each combination of the levels, and each factor's codes in it."""
    import pandas as pd

    shape = tuple(map(len, levels.values()))
    count = checks.count("the number of cells", math.prod(shape), most=MOST_CELLS)
    codes = np.unravel_index(np.arange(count), shape) if shape else ()
    columns = zip(levels.items(), codes, strict=True)
    cells = {name: pd.Categorical.from_codes(own, labels, ordered=True) for (name, labels), own in columns}
    return pd.DataFrame(cells, index=range(count)), codes


def _levels_of(factor: Factor) -> tuple[Hashable, ...]:
    if not factor.is_sorted_text:
        return factor.levels
    levels = SortedLevels(factor.levels)
    levels.first_in_data = factor.levels[factor.codes[0]]
    return levels


def _of_design(formula: Formula, design: Columns, factors: Any, slopes: Any) -> tuple[Any, Levels, tuple[Ints, ...]]:
    """A given design as a frame, the levels of its factors, and each factor's codes in it."""
    import pandas as pd

    cells = pd.DataFrame({name: list(values) for name, values in design.items()})
    for name, categories in design.categories.items():
        cells[name] = pd.Categorical(cells[name], categories, ordered=True)
    names = [name for name in columns_of(formula.predictors) if name not in slopes]
    declared = dict.fromkeys(names) if factors is None else declared_factors(factors)
    as_factors = {each.declared_factor for each in formula.predictors} | (set() if factors is None else set(declared))
    levels, codes = {}, []
    for name in dict.fromkeys([*declared, *names]):
        if name not in cells:
            raise ValueError(
                f"{name!r} is no column of design, which has {', '.join(cells)}; a drawn one is in slopes="
            )
        if missing_in(cells[name]).any():
            raise ValueError(f"column {name!r} of design is missing in row {missing_in(cells[name]).argmax()}")
        variable = read_variable(name, cells[name], np.arange(len(cells)), name in as_factors)
        if name in declared and isinstance(variable, Factor):
            levels[name] = declared[name] or _levels_of(variable)
            if set(levels[name]) != set(variable.levels):
                raise ValueError(f"factors must list the levels that {name!r} has in design: {list(variable.levels)}")
            codes.append(np.array([levels[name].index(level) for level in variable.levels])[variable.codes])
            if cells[name].dtype.kind not in "iuf":  # numbers stay what the formula makes of them
                cells[name] = pd.Categorical.from_codes(codes[-1], levels[name], ordered=True)
    return cells, levels, tuple(codes)
