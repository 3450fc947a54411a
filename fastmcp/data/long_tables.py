"""From a long table, which has a row for each value, to arrays."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.frames import as_labels, column, column_names, declared_ranks, factorise, shape_of
from fastmcp.data.pairing import paired

Key: TypeAlias = Hashable | list[Hashable]  # one column, or several whose combinations are the levels

_FEW_ROWS = 1000


class Factor(NamedTuple):
    levels: list[Hashable]
    codes: Ints  # each row's position among the levels

    def reordered(self, order: Ints) -> "Factor":
        return Factor([self.levels[level] for level in order], np.argsort(order)[self.codes])

    def counting_up(self) -> "Factor":
        """The factor with its levels sorted if they are 0, 1, 2, ... or 1, 2, 3, ..., and otherwise unchanged."""
        if any(set(self.levels) == set(range(first, first + len(self.levels))) for first in (0, 1)):
            return self.reordered(np.argsort(np.array(self.levels)))
        return self


def read_columns(frame: Any, value: Hashable, keys: Sequence[Key]) -> tuple[Floats, list[Factor]]:
    """The values, and a factor for each of the keys that place them."""
    named = [_names_in(frame, key) for key in keys]
    used = [value, *(name for names in named for name in names)]
    if not all(isinstance(name, Hashable) for name in used) or not all(named):
        raise ValueError("a long table is read by the names of columns, not by the columns themselves")
    if twice := [name for name in used if used.count(name) > 1]:
        raise ValueError(f"column {twice[0]!r} is named twice")
    columns = {name: column(frame, name) for name in used}
    for name, values in columns.items():
        if shape_of(values)[:1] != shape_of(columns[value]):
            raise ValueError(f"columns {value!r} and {name!r} differ in length, or are not flat")
    columns = dict(zip(used, paired(**{f"column {name!r}": columns[name] for name in used}), strict=True))
    factors = [_factor({name: columns[name] for name in names}) for names in named]
    return checks.floats(f"column {value!r}", columns[value]), factors


def _names_in(frame: Any, key: Key) -> list[Hashable]:
    """The columns that a key names. A tuple names several, unless it is itself the name of a column."""
    if isinstance(key, list):
        return key
    return list(key) if isinstance(key, tuple) and key not in column_names(frame) else [key]


def _factor(columns: dict[Hashable, Any]) -> Factor:
    """The factor whose levels are the combinations of these columns.

    The levels come as they first appear, unless categories declare an order.
    """
    parts = [_one_factor(f"column {name!r}", values) for name, values in columns.items()]
    factor = parts[0]
    if len(parts) > 1:
        cells = zip(*([part.levels[code] for code in part.codes.tolist()] for part in parts), strict=True)
        factor = Factor(*factorise("a cell", np.fromiter(cells, object, len(factor.codes))))
    declared = [declared_ranks(values) for values in columns.values()]
    if all(ranks is None for ranks in declared):
        return factor
    first_rows = np.unique(factor.codes, return_index=True)[1]
    ranks = [part.codes if own is None else own for part, own in zip(parts, declared, strict=True)]
    return factor.reordered(np.lexsort([own[first_rows] for own in reversed(ranks)]))


def _one_factor(name: str, values: Any) -> Factor:
    if hasattr(values, "factorize") and len(values) > _FEW_ROWS:  # pandas is ten times as fast as a loop
        with suppress(TypeError):  # `factorise` names this fault, and a missing label
            codes, distinct = values.factorize()
            if codes.min() >= 0:
                return Factor(factorise(name, as_labels(distinct))[0], codes)
    return Factor(*factorise(name, as_labels(values)))


def split_by(values: Floats, factor: Factor) -> list[Floats]:
    """The values at each level, in the order of the rows."""
    codes = factor.codes.astype(np.min_scalar_type(len(factor.levels)))  # NumPy sorts short integers in linear time
    return np.split(values[np.argsort(codes, kind="stable")], np.bincount(factor.codes).cumsum()[:-1])


def crossed(
    values: Floats, factors: Sequence[Factor], fault: Callable[[list[Hashable], bool], str], fill: bool = False
) -> Floats:
    """An array with an axis for each factor. Every cell must have one value or, with `fill`, is NaN if it has none.

    `fault` words the error, from the levels of the first cell at fault and from whether it has several.
    """
    shape, codes = tuple(len(factor.levels) for factor in factors), tuple(factor.codes for factor in factors)
    cells, counts = np.unique(np.ravel_multi_index(codes, shape), return_counts=True)
    faulty = cells[counts > 1][:1].tolist()
    if not fill and len(cells) < math.prod(shape):
        in_place = cells == np.arange(len(cells))  # the cells are sorted, so this holds up to the first empty one
        faulty.append(len(cells) if in_place.all() else int(in_place.argmin()))
    if faulty:
        first = min(faulty)
        levels = [factor.levels[i] for factor, i in zip(factors, np.unravel_index(first, shape), strict=True)]
        raise ValueError(fault(levels, first in cells))
    table = np.full(shape, np.nan)
    table[codes] = values
    return table
