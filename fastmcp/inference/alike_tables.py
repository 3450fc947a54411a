"""Sorts the tables of a batch into sets that can share a distribution or a design."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop


def with_equal_keys(tables: Ints, keys: NDArray[np.integer]) -> Iterator[Ints]:
    """The `tables` that have each distinct key, in ascending order of the keys."""
    if not len(tables):
        return
    order = np.argsort(keys, kind="stable")
    for alike in np.split(tables[order], np.flatnonzero(np.diff(keys[order])) + 1):
        check_stop()
        yield alike


def with_equal_sizes(sizes: Floats, tables: int) -> Iterator[tuple[Floats, Ints]]:
    """Each distinct row of `sizes`, (1 or tables, groups), with the tables that have it."""
    if len(sizes) == 1:
        return iter([(sizes[0], np.arange(tables))])
    distinct, codes = np.unique(sizes, axis=0, return_inverse=True)
    return zip(distinct, with_equal_keys(np.arange(tables), codes.ravel()), strict=True)
