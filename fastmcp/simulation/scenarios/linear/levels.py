"""The factors of a linear scenario, the order of their levels, and arguments with a value for each cell."""

import itertools
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import entries, index_of, is_frame, is_labelled, shape_of
from fastmcp.data.levels import spells_number
from fastmcp.linear.formula import Formula, columns_of

MOST_CELLS = 2000

Levels = dict[str, tuple[Hashable, ...]]  # of each factor


class SortedLevels(tuple[Hashable, ...]):
    """Text levels whose order is only the alphabet's. The type survives in a scenario's `factors`, and so in a grid."""

    first_in_data: Hashable = None


def by_cell(name: str, value: Any, levels: Levels) -> Floats:
    """An array with an axis for each factor, from one number, such an array, or a series with the levels as labels."""
    shape = tuple(map(len, levels.values()))
    if is_labelled(value):
        _require_series(name, value)
        order = _places_in_index(name, value, list(levels))
        found = {_as_cell(label, order): number for label, number in entries(value).items()}
        for cell in itertools.product(*levels.values()):
            if cell not in found:
                raise ValueError(f"{name} has no entry for the cell {dict(zip(levels, cell, strict=True))}")
        value = np.reshape([found[cell] for cell in itertools.product(*levels.values())], shape)
    if shape_of(value) not in ((), shape):
        factors = f"or shaped {shape} for the factors {', '.join(levels)}" if levels else "as there is no factor"
        raise ValueError(f"{name} must be one number, {factors}, but it is shaped {shape_of(value)}")
    return np.broadcast_to(checks.finite_floats(name, value), shape)


def _require_series(name: str, value: Any) -> None:
    if is_frame(value) or index_of(value) is None:
        raise ValueError(
            f"{name} must be a number, nested lists with an axis for each factor, or a series such as a groupby gives, "
            f"not a {type(value).__name__}"
        )


def _places_in_index(name: str, series: Any, factors: list[str]) -> list[int]:
    """Each factor's level in the index. Only an index without names, or with a single level, is read by position."""
    names = list(series.index.names)
    if set(names) == set(factors) and len(names) == len(factors):
        return [names.index(factor) for factor in factors]
    if len(names) != len(factors) or (len(names) > 1 and any(each is not None for each in names)):
        raise ValueError(f"the index of {name} has the levels {names}, but the factors are {factors}; name them alike")
    return list(range(len(factors)))


def _as_cell(label: Any, order: list[int]) -> tuple[Any, ...]:
    cell = label if isinstance(label, tuple) else (label,)
    return tuple(cell[at] for at in order)


def declared_factors(factors: Any) -> dict[str, tuple[Hashable, ...] | None]:
    """The names that `factors` gives, with the levels of those that have any."""
    if factors is None:
        return {}
    if not isinstance(factors, Mapping):
        is_several = not isinstance(factors, str) and shape_of(factors)
        names = list(factors) if is_several else [factors]
        if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise ValueError(f"factors must be different names, or map names to levels, not {factors!r}")
        return dict.fromkeys(names)
    declared: dict[str, tuple[Hashable, ...] | None] = {}
    for name, given in factors.items():
        if not shape_of(given):
            given = range(checks.count(f"the number of levels of {name!r}", given, 2, MOST_CELLS))
        levels = tuple(np.asarray(given, object).tolist())
        if not all(isinstance(level, str | numbers.Real) for level in levels) or len(set(levels)) < len(levels):
            raise ValueError(f"the levels of {name!r} must be different texts or numbers, not {given!r}")
        declared[str(name)] = given if isinstance(given, SortedLevels) else levels
    return declared


def _levels_in(series: Any, place: int) -> tuple[Hashable, ...]:
    """The labels at one level of a series' index, in their order. Sorted text is marked, since a groupby sorts it."""
    labels = series.index.unique(place)
    levels = tuple(labels.tolist())
    if getattr(labels, "ordered", False) or not all(isinstance(level, str) for level in levels):
        return levels
    are_rising_numbers = all(map(spells_number, levels)) and list(levels) == sorted(levels, key=float)
    return SortedLevels(levels) if list(levels) == sorted(levels) and not are_rising_numbers else levels


def levels_of_cells(formula: Formula, factors: Any, means: Any, slopes: Any) -> Levels:
    """The levels of each factor of a crossed design: those that `factors` gives, or else those of the means' axes."""
    names = [name for name in columns_of(formula.predictors) if name not in slopes]
    declared = dict.fromkeys(names) if factors is None else declared_factors(factors)
    if lacking := [name for name in names if name not in declared]:
        raise ValueError(f"the formula's {lacking[0]!r} is in neither factors nor slopes")
    found: list[Any] = [tuple(range(size)) for size in shape_of(means)]
    if is_labelled(means):
        _require_series("means", means)
        found = [_levels_in(means, place) for place in _places_in_index("means", means, list(declared))]
    if None in declared.values() and len(found) != len(declared):
        raise ValueError(
            f"means must have an axis for each of the factors {', '.join(declared)}, but has {len(found)}; "
            "factors= can give their levels, and a covariate is named in slopes="
        )
    return {name: found[at] if own is None else own for at, (name, own) in enumerate(declared.items())}
