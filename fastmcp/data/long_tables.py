"""From a long table, which has a row for each value, to arrays."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.frames import column, factorise


class Factor(NamedTuple):
    levels: list[Hashable]
    codes: Ints  # each row's position among the levels


def read_columns(frame: Any, value: Hashable, keys: Sequence[Hashable]) -> tuple[Floats, list[Factor]]:
    """The values, and a factor for each of the columns that place them."""
    values = checks.floats(f"column {value!r}", column(frame, value))
    factors = [Factor(*factorise(f"column {key!r}", column(frame, key))) for key in keys]
    for key, factor in zip(keys, factors, strict=True):
        if factor.codes.shape != values.shape:
            raise ValueError(f"columns {value!r} and {key!r} differ in length")
    return values, factors


def split_by(values: Floats, factor: Factor) -> list[Floats]:
    """The values at each level, in the order of the rows."""
    return np.split(values[np.argsort(factor.codes, kind="stable")], np.bincount(factor.codes).cumsum()[:-1])


def crossed(values: Floats, factors: Sequence[Factor], fault: Callable[[list[Hashable], bool], str]) -> Floats:
    """An array with an axis for each factor. Every cell must have one value.

    `fault` words the error, from the levels of the first cell that does not and from whether it has several.
    """
    shape, codes = tuple(len(factor.levels) for factor in factors), tuple(factor.codes for factor in factors)
    cells, counts = np.unique(np.ravel_multi_index(codes, shape), return_counts=True)
    in_order = (cells == np.arange(len(cells))) & (counts == 1)
    if not in_order.all() or len(cells) < math.prod(shape):
        first = int(np.append(in_order, False).argmin())
        levels = [factor.levels[i] for factor, i in zip(factors, np.unravel_index(first, shape), strict=True)]
        raise ValueError(fault(levels, first in cells))
    table = np.empty(shape)
    table[codes] = values
    return table
