"""The columns that a formula uses, as factors and covariates."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.results import label_array
from fastmcp.data.frames import as_labels, column, column_names, declared_ranks, is_frame, is_ordered, shape_of
from fastmcp.data.levels import Levels, level_order, spells_number
from fastmcp.data.numbering import split_role

_FEW = 10  # so many different values may well be levels


@dataclass(frozen=True, eq=False)
class Factor:
    levels: Levels  # those that occur
    codes: Ints  # each row's position among them
    only_declared: bool = False  # its column holds numbers, which are a covariate outside C(...)
    is_sorted_text: bool = False  # its levels are words, and nothing gave them an order

    def in_order(self, wanted: Sequence[Hashable]) -> "Factor":
        """The factor with its levels in the order of `wanted`, which has them all, and perhaps more."""
        order = np.argsort([wanted.index(level) for level in self.levels])
        levels = tuple(self.levels[at] for at in order)
        return replace(self, levels=levels, codes=np.argsort(order)[self.codes], is_sorted_text=False)

    def decoded(self, codes: Ints) -> NDArray[Any]:
        """Levels as expressions see them: floats, whose powers cannot wrap around, or text that * cannot repeat."""
        if set(map(type, self.levels)) in ({bool}, {str}):
            return np.array(self.levels)[codes]
        numeric = all(isinstance(level, int | float) for level in self.levels)
        return (np.array(self.levels, np.float64) if numeric else label_array(self.levels))[codes]


Variable: TypeAlias = Factor | Floats  # a covariate is its values


def names_in(frame: Any) -> dict[str, Hashable]:
    """The frame's columns, by what a formula calls them."""
    if not (is_frame(frame) or isinstance(frame, Mapping)):
        raise ValueError(f"frame must be a frame or a mapping of columns, not a {type(frame).__name__}")
    names = column_names(frame)
    return {str(name): name for name in names} | {name: name for name in names if isinstance(name, str)}


def take(frame: Any, names: Sequence[str]) -> dict[str, Any]:
    """The named columns of a frame, as its library holds them."""
    known = names_in(frame)
    columns = {name: column(frame, known.get(name, name)) for name in names}
    for name, values in columns.items():
        if len(shape_of(values)) != 1:
            raise ValueError(f"column {name!r} must have one value for each row, but its shape is {shape_of(values)}")
    return columns


def missing_in(values: Any) -> Flags:
    import pandas as pd

    labels = as_labels(values)
    missing: Flags = pd.isna(np.asarray(labels)) | np.ma.getmaskarray(labels)
    return missing


def read_variable(name: str, values: Any, rows: Ints, declared_factor: bool) -> Variable:
    """Text, categories and booleans are factors, and so are numbers that the formula declares as one."""
    labels = np.asarray(as_labels(values))[rows]
    if is_ordered(values) is not None:
        ranks = _category_ranks(values)
        return read_factor(name, labels, None if ranks is None else ranks[rows])
    if declared_factor:
        return replace(read_factor(name, labels), only_declared=not holds_levels(labels))
    if labels.dtype.kind in "mM":
        raise ValueError(f"column {name!r} holds times; write C({name}) for a factor, or convert them to numbers")
    if not holds_levels(labels):
        return finite_column(f"column {name!r}", labels, rows)
    factor = read_factor(name, labels)
    _refuse_numbers_as_text(name, factor)
    return factor


def _refuse_numbers_as_text(name: str, factor: Factor) -> None:
    """Many levels that mostly spell numbers are measurements, if a word such as "n/a" is among them or few repeat."""
    count = len(factor.levels)
    words = [level for level in factor.levels if not spells_number(level)]
    are_mostly_numbers = count > _FEW and 2 * len(words) < count
    if are_mostly_numbers and (words or 3 * count > 2 * len(factor.codes)):
        also = f", and also {words[0]!r}" if words else ""
        raise ValueError(f"column {name!r} holds numbers as text{also}; convert it, or write C({name}) for a factor")


def _category_ranks(values: Any) -> Ints | None:
    """As in R and statsmodels, the order in which pandas was given categories counts even if they are not `ordered`."""
    categories = getattr(getattr(values, "dtype", None), "categories", None)
    if hasattr(categories, "is_monotonic_increasing") and not categories.is_monotonic_increasing:  # type: ignore[union-attr]
        return np.asarray(getattr(values, "array", values).codes)
    return declared_ranks(values)


def holds_levels(labels: NDArray[Any]) -> bool:
    if labels.dtype.kind == "O":
        return any(issubclass(kind, str | bytes | tuple | bool | np.bool_) for kind in set(map(type, labels.flat)))
    return labels.dtype.kind in "USTb"


def read_factor(name: str, labels: NDArray[Any], ranks: Ints | None = None) -> Factor:
    import pandas as pd

    try:
        codes, distinct = pd.factorize(labels)
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers or levels: {error}") from None
    levels = [_plain(level) for level in distinct]
    are_numbers = all(map(spells_number, levels))
    if ranks is not None:
        declared = np.empty(len(levels))
        declared[codes] = ranks
        order = np.argsort(declared).tolist()
    else:
        order = level_order([float(level) for level in levels] if are_numbers else levels)
    is_sorted_text = ranks is None and not are_numbers and any(isinstance(level, str) for level in levels)
    return Factor(tuple(levels[at] for at in order), np.argsort(order)[codes], is_sorted_text=is_sorted_text)


def _plain(level: Any) -> Any:
    """A level in Python's own types. Whole numbers are ints, even where a missing value made floats of them."""
    if isinstance(level, np.generic) and level.dtype.kind not in "mM":
        level = level.item()
    return int(level) if isinstance(level, float) and level.is_integer() and abs(level) < 2**53 else level


def finite_column(name: str, values: Any, rows: Ints) -> Floats:
    """The values as floats, which must be finite. `rows` are their places in the user's frame, for the message."""
    numbers = checks.floats(name, values)
    if not checks.all_finite(numbers):
        at = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise ValueError(f"{name} must be finite, but is {numbers[at]} in row {rows[at[0]]}")
    return numbers


def mean_of(values: Floats) -> Floats:
    """The mean down the rows. It cannot overflow, and that of equal values is exactly their value."""
    mean: Floats = np.clip((values / len(values)).sum(0), values.min(0), values.max(0))
    return mean


def are_likely_codes(name: str, values: Floats) -> bool | None:
    """Whether a covariate's numbers very likely stand for levels. False if they only might, and None if not."""
    if not (values == values.round()).all():
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3 or 2 * len(distinct) > len(values) + 1:
        return None
    if split_role(name):  # its name is that of a column which numbers the rows
        return True
    if len(distinct) > _FEW:
        return None
    are_consecutive = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    are_balanced = counts.min() > 1 and counts.max() <= 1.5 * counts.min()
    return bool(are_consecutive and are_balanced)
