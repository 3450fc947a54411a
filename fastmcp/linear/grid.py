"""The linear functions behind marginal means.

A marginal mean averages the model over a grid of all the variables. That grid grows exponentially, and is never built:
the model is a sum of terms, and each term is averaged over the few variables that it has.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmcp._core import checks, memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp.comparison.ordering import SortedText
from fastmcp.data.frames import shape_of
from fastmcp.inference.aliasing import Aliasing
from fastmcp.linear.cells import Cells, crossed
from fastmcp.linear.nesting import combinations, is_determined, nesting_of
from fastmcp.linear.predictors import Points
from fastmcp.linear.variables import Factor, Variable, mean_of, read_factor

MOST_MEANS = 5000


class Structure(Protocol):
    """The right side of a fitted model."""

    @property
    def variables(self) -> Mapping[str, Variable]: ...
    @property
    def term_variables(self) -> list[list[str]]: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def column_terms(self) -> Ints: ...
    def columns_at(self, term: int, points: Points, count: int) -> Floats: ...
    def aliasing(self, functions: Floats) -> Aliasing: ...


@dataclass(frozen=True, eq=False)
class MarginalFunctions:
    """The means on a grid of (levels of `by`, labels). The last of `factors` changes fastest among the labels."""

    factors: tuple[str, ...]
    by: tuple[str, ...]
    labels: tuple[Hashable, ...]  # tuples if there are several factors
    levels: tuple[Hashable, ...]  # none without `by`
    functions: Floats  # (levels or 1, labels, columns); 0 where not `defined`
    aliasing: Aliasing  # of those
    defined: Flags  # (levels or 1, labels); a nested factor does not have every label at every level
    sizes: Floats | None  # the same: how many rows each mean has
    sorted_text: tuple[SortedText, ...]
    notes: tuple[str, ...]

    @property
    def estimable(self) -> Flags:
        return self.defined & self.aliasing.estimable

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one response's means."""
        return self.defined.shape if self.by else self.defined.shape[1:]


def marginal_functions(
    structure: Structure, factors: Any, by: Any = None, weights: str = "equal", at: Mapping[str, Any] | None = None
) -> MarginalFunctions:
    """Weights on the model's columns that give each marginal mean. The arguments are those of `marginal_means`."""
    proportional = checks.one_of("weights", weights, ("equal", "proportional")) == "proportional"
    grid = _Grid(structure, factors, by, at)
    means = grid.means()
    memory.require("these marginal means", 24 * len(means.weights) * len(structure.column_terms))
    tables = grid.proportional_tables() if proportional else grid.equal_tables(list(structure.variables))
    functions = np.empty((len(means.weights), len(structure.column_terms)))
    for term in range(len(structure.term_variables)):
        check_stop()
        functions[:, structure.column_terms == term] = grid.averaged(term, tables, means)
    (level_of, levels), (label_of, labels) = grid.labels(means, grid.by), grid.labels(means, grid.factors)

    def on_grid(values: NDArray[Any]) -> NDArray[Any]:
        shape = len(levels), len(labels), *values.shape[1:]
        memory.require("these marginal means", 8 * math.prod(shape))
        whole = np.zeros(shape, values.dtype)
        whole[level_of, label_of] = values
        return whole

    defined, sizes = np.asarray(~np.isnan(functions).any(axis=1)), grid.sizes(means)
    functions[~defined] = 0
    return MarginalFunctions(
        factors=tuple(grid.factors),
        by=tuple(grid.by),
        labels=labels,
        levels=levels if grid.by else (),
        functions=on_grid(functions),
        aliasing=Aliasing(*map(on_grid, structure.aliasing(functions))),
        defined=on_grid(defined),
        sizes=None if sizes is None else on_grid(sizes),
        sorted_text=tuple(grid.sorted_text()),
        notes=tuple(grid.notes(weights)),
    )


class _Grid:
    """The values that each variable takes in some marginal means, and the tables that average over the others.

    A variable is `shown` if the means differ in it: it is in `factors` or `by`, or one of those is nested in it.
    """

    def __init__(self, structure: Structure, factors: Any, by: Any, at: Mapping[str, Any] | None) -> None:
        self.structure = structure
        self.variables = structure.variables
        self.factors, self.by = self._names("factors", factors), self._names("by", by)
        if not self.factors:
            raise ValueError("name at least one factor, whose means are wanted")
        named = self.by + self.factors
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice among the factors and by")
        if not isinstance(at, Mapping | None):
            raise ValueError(f"at must map variables to values, as in at={{'age': 40}}, not be a {type(at).__name__}")
        self.at = dict(zip(self._names("at", list(at or {})), (at or {}).values(), strict=True))
        # Two numbers make the same model as two levels would, so they give the same means.
        pairs = {name: _as_two_levels(own) for name, own in self.variables.items() if name not in self.at}
        self.variables = {name: pairs.get(name) or own for name, own in self.variables.items()}
        self.values = {name: self._values(name, name in named) for name in self.variables}  # codes, or numbers

        self.all_factors = {name: own for name, own in self.variables.items() if isinstance(own, Factor)}
        self.parents = nesting_of(self.all_factors, structure.term_variables)
        self.shown = list(dict.fromkeys([*named, *(own for name in named for own in self.parents.get(name, ()))]))
        self.averaged_factors = [name for name in self.all_factors if name not in self.shown]
        self._insert_parents(self.by)
        self._insert_parents(self.factors)

    def _insert_parents(self, names: list[str]) -> None:
        """A nested factor's means are within its parents, which must label them unless its own level tells those."""
        for name in list(names):
            for parent in self.parents.get(name, ()):
                is_told = is_determined(self.all_factors[parent], self.all_factors[name])
                if parent not in self.by + self.factors and not is_told:
                    names.insert(names.index(name), parent)

    def _names(self, argument: str, given: Any) -> list[str]:
        """The variables that an argument names. C(x) stands for x."""
        if given is None:
            return []
        found = []
        for name in map(str, given if isinstance(given, list | tuple) else [given]):
            declared = name.removeprefix("C(").removesuffix(")").partition(",")[0].strip("`")
            if name not in self.variables and declared not in self.variables:
                known = ", ".join(map(repr, self.variables)) or "none"
                hint = "; name several in a list" if set(name) & set(":*|,") else ""
                raise ValueError(f"{name!r} in {argument} is no variable of the model; it has {known}{hint}")
            found.append(name if name in self.variables else declared)
        return found

    def _values(self, name: str, shown: bool) -> Any:
        """The codes of a factor's wanted levels, or the values at which a covariate is held."""
        variable = self.variables[name]
        if name in self.at:
            given = self.at[name]
            wanted = list(given) if shape_of(given) else [given]
            values: NDArray[Any]
            if isinstance(variable, Factor):
                if unknown := [level for level in wanted if level not in variable.levels]:
                    raise ValueError(f"{name!r} has no level {unknown[0]!r}; its levels are {list(variable.levels)}")
                values = np.array([variable.levels.index(level) for level in wanted], np.int64)
            else:
                values = checks.finite_floats(f"at[{name!r}]", wanted)
            if values.ndim != 1 or not 0 < len(values) == len(np.unique(values)):
                raise ValueError(f"at[{name!r}] must be one value, or a list of different ones")
            return values
        if isinstance(variable, Factor):
            return np.arange(len(variable.levels))
        if shown:
            raise ValueError(
                f"{name!r} holds numbers, so the model has it as a covariate; write C({name}) in the formula to make "
                f"it a factor, or give its values with at={{{name!r}: [...]}}"
            )
        return np.array([mean_of(variable)])

    def _points(self, name: str, places: Ints) -> NDArray[Any]:
        """Some of a variable's `values`, as the structure takes them: a factor's codes, or a covariate's numbers."""
        values: NDArray[Any] = self.values[name][places]
        if name in self.all_factors and not isinstance(self.structure.variables[name], Factor):
            return self.all_factors[name].decoded(values)
        return values

    def _alone(self, name: str) -> Cells:
        """The table of one variable, with equal weights."""
        count = len(self.values[name])
        return Cells({name: np.arange(count)}, np.full(count, 1.0 if name in self.shown else 1 / count))

    def _rows_with(self, names: Sequence[str], weights: Floats | None) -> Cells:
        """The rows of the data that have wanted levels of these factors."""
        codes = {}
        for name in names:
            places = np.full(len(self.all_factors[name].levels), -1)
            places[self.values[name]] = np.arange(len(self.values[name]))
            codes[name] = places[self.all_factors[name].codes]
        wanted = np.all([own >= 0 for own in codes.values()], axis=0)
        return Cells(codes, np.ones(len(wanted)) if weights is None else weights).rows(wanted)

    def _observed(self, names: Sequence[str]) -> Cells:
        """The combinations that the data have among the wanted levels, with their total weights."""
        rows = self._rows_with(names, self.structure.weights)
        if not len(rows.weights):
            raise ValueError(f"no row has the levels of {' and '.join(names)} that at= gives")
        return rows.margin(names)

    def equal_tables(self, names: Sequence[str]) -> list[Cells]:
        """Independent tables: one for each variable, but a nested factor joins that of its parents."""
        tables = [self._alone(name) for name in names if name not in self.parents]
        for name in sorted((name for name in names if name in self.parents), key=lambda name: len(self.parents[name])):
            holds_parent = [not own.codes.keys().isdisjoint(self.parents[name]) for own in tables]
            joint = crossed(own for own, holds in zip(tables, holds_parent, strict=True) if holds)
            tables = [own for own, holds in zip(tables, holds_parent, strict=True) if not holds]
            tables.append(self._with_nested(joint, name))
        return tables

    def _with_nested(self, table: Cells, name: str) -> Cells:
        """The table with a nested factor added: each row is repeated for the levels that occur within its parents.

        A row that has no level to average over gets the weight NaN.
        """
        nests = self._observed([*self.parents[name], name])  # sorted by the parents
        own, theirs = table.matched(nests, self.parents[name])
        first, counts = np.searchsorted(theirs, own), np.bincount(theirs, minlength=own.max() + 1)[own]
        shown = name in self.shown
        rows = np.arange(len(own)).repeat(counts if shown else np.maximum(counts, 1))
        within = np.arange(len(rows)) - np.searchsorted(rows, rows)
        codes = nests.codes[name].take(first[rows] + within, mode="clip")
        joined = table.rows(rows)
        proportions = 1 if shown else 1 / np.where(counts, counts, np.nan)[rows]
        return Cells(joined.codes | {name: codes}, joined.weights * proportions)

    def proportional_tables(self) -> list[Cells]:
        """The factors that are averaged over have their joint frequencies, within the parents that the means show."""
        if not self.averaged_factors:
            return self.equal_tables(list(self.variables))
        given = [name for name in self.shown if any(name in self.parents.get(own, ()) for own in self.averaged_factors)]
        joint = self._observed([*given, *self.averaged_factors])
        numbers = combinations([joint.codes[name] for name in given], len(joint.weights))[0]
        joint = Cells(joint.codes, joint.weights / np.bincount(numbers, joint.weights)[numbers])
        return [joint, *(self._alone(name) for name in self.variables if name not in joint.codes)]

    def means(self) -> Cells:
        """The combinations of the shown variables, one for each marginal mean."""
        tables = self.equal_tables(self.shown)
        checks.count("the number of marginal means", math.prod(len(own.weights) for own in tables), most=MOST_MEANS)
        return crossed(tables).margin([*self.by, *self.factors, *self.shown])

    def averaged(self, term: int, tables: list[Cells], means: Cells) -> Floats:
        """The term's columns, averaged for each mean. They are NaN for a mean that has nothing to average."""
        names = self.structure.term_variables[term]
        own = crossed(table.margin([*names, *self.shown]) for table in tables if table.codes.keys() & names)
        count = len(own.weights)
        memory.require("these marginal means", 24 * count * int(np.sum(self.structure.column_terms == term)))
        columns = self.structure.columns_at(term, {name: self._points(name, own.codes[name]) for name in names}, count)
        groups, wanted = own.matched(means, [name for name in self.shown if name in own.codes])
        shape = max(groups.max(), wanted.max()) + 1, count
        sums: Floats = (sparse.csr_array((own.weights, (groups, np.arange(count))), shape) @ columns)[wanted]
        sums[~np.isin(wanted, groups) | np.isin(wanted, groups[np.isnan(own.weights)])] = np.nan
        return sums

    def labels(self, means: Cells, names: Sequence[str]) -> tuple[Ints, tuple[Hashable, ...]]:
        """Each mean's place among the combinations of these variables, and those combinations."""
        places, first = combinations([means.codes[name] for name in names], len(means.weights))
        levels = {name: self._levels(name) for name in names}
        labels = [tuple(levels[name][means.codes[name][row]] for name in names) for row in first]
        return places, tuple(own[0] if len(names) == 1 else own for own in labels)

    def sizes(self, means: Cells) -> Floats | None:
        """The number of rows behind each mean. None for means along a covariate, which no rows belong to."""
        if not set(self.factors) <= self.all_factors.keys():
            return None
        rows = self._rows_with([name for name in self.all_factors if name in self.shown or name in self.at], None)
        of_rows, of_means = rows.matched(means, [name for name in self.shown if name in self.all_factors])
        return np.bincount(of_rows, minlength=of_means.max() + 1)[of_means].astype(np.float64)

    def _levels(self, name: str) -> list[Any]:
        values = self.values[name].tolist()
        if name in self.all_factors:
            return [self.all_factors[name].levels[code] for code in values]
        return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in values]

    def sorted_text(self) -> Iterable[SortedText]:
        for name in self.factors:
            if name not in self.at and (factor := self.all_factors[name]).is_sorted_text:
                remedy = (
                    f"at={{{name!r}: [...]}} in marginal_means, with C(..., levels=[...]) in the formula, "
                    "or as ordered categories"
                )
                yield SortedText(name, factor.levels, factor.levels[factor.codes[0]], remedy)

    def notes(self, weights: str) -> Iterable[str]:
        if self.averaged_factors:
            over = [f"{name} ({self._listed(name)})" if name in self.at else name for name in self.averaged_factors]
            yield f"Averaged over {', '.join(over)}, with {weights} weights."
        held = [name for name in self.variables if name not in self.all_factors and name not in self.shown]
        if held:
            yield f"At {'; '.join(f'{name} = {self._listed(name)}' for name in held)}."
        for name, parents in self.parents.items():
            yield f"{name} is nested in {' and '.join(parents)}."
        for name in self.factors:
            partners = {own for term in self.structure.term_variables if name in term for own in term}
            averaged = [
                own for own in self.averaged_factors if own in partners and name not in self.parents.get(own, ())
            ]
            if averaged:
                yield (
                    f"{name} is in an interaction with {' and '.join(averaged)}, which these means average over; "
                    f"by={averaged[0]!r} shows how its effect varies."
                )
            if slopes := [own for own in held if own in partners]:
                yield f"{name} is in an interaction with {' and '.join(slopes)}, so its effect varies with at=."

    def _listed(self, name: str) -> str:
        return ", ".join(f"{own:.6g}" if isinstance(own, float) else str(own) for own in self._levels(name))


def _as_two_levels(variable: Variable) -> Factor | None:
    """A covariate with just two values as a factor, or None for any other variable."""
    if isinstance(variable, Factor):
        return None
    low, high = variable == variable.min(), variable == variable.max()
    return read_factor("a covariate", variable) if (low ^ high).all() else None
