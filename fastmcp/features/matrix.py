"""A matrix of features that is read where it lies, a block of columns at a time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import abandonable
from fastmcp._core.pieces import slices
from fastmcp._core.threads import cached_property, map_on_threads
from fastmcp.data.dataset import input_names, read_inputs
from fastmcp.data.frames import entries, is_arrow, is_frame
from fastmcp.kernels.groups import ranks

_BLOCK_VALUES = 2**18  # two megabytes: still in cache, and enough to hide the cost of a call


@dataclass(frozen=True, eq=False)
class Matrix:
    """The user's X, uncopied. Indexing picks rows, and `block` reads columns."""

    values: Any  # (rows, features): an array of any real type and layout, or a CSC matrix
    names: tuple[Hashable, ...] | None = None
    kept: NDArray[Any] | None = None  # the rows of a dense `values` that count, if not all
    gaps: bool = False  # whether it holds NaN, which then stands for a missing value

    @classmethod
    def read(cls, X: Any, omit: bool = False) -> "Matrix":
        """Check the shape and the type of X. The first pass over its values refuses NaN, unless `with_gaps` is used."""
        if isinstance(X, Matrix):
            return X
        values = X if hasattr(X, "tocsc") else _dense(X, omit)
        if values.ndim != 2 or 0 in values.shape:
            raise ValueError(f"X must be shaped (rows, features) and not be empty, but is {values.shape}")
        return cls(values if isinstance(values, np.ndarray) else _compressed(values), input_names(X))

    def with_gaps(self) -> "Matrix":
        """The same matrix, with any NaN in it taken for a missing value."""
        if self.sparse:
            return replace(self, gaps=bool(np.isnan(self.values.data).any()))
        lowest = self.values.min(axis=1)[self.stored_rows(np.arange(len(self)))]
        return replace(self, gaps=bool(np.isnan(lowest).any()))

    @property
    def sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def labels(self) -> tuple[Hashable, ...]:
        return self.names or tuple(range(self.features))

    def __len__(self) -> int:
        return int(self.values.shape[0]) if self.kept is None else len(self.kept)

    def __getitem__(self, rows: NDArray[Any]) -> "Matrix":
        if self.sparse:
            return replace(self, values=self.values[rows])
        return replace(self, kept=self.stored_rows(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """For a user's splitter. Without it, NumPy would index rows of rows without end."""
        return np.array(self.block(slice(None)).T, dtype)

    def stored_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        return rows if self.kept is None else self.kept[rows]

    def block(self, columns: slice | Ints) -> Floats:
        """Some columns as the rows of a float64 array, which is finite but for gaps. It may be a view of X."""
        stored = self.values[:, columns].T
        dense = stored.toarray() if self.sparse else stored
        block = np.ascontiguousarray(dense if self.kept is None else dense[:, self.kept], np.float64)
        if not checks.all_finite(block) and (faults := np.isinf(block) if self.gaps else ~np.isfinite(block)).any():
            at, row = np.argwhere(faults)[0]
            column = np.arange(self.features)[columns][at]
            fault = "NaN" if np.isnan(block[at, row]) else "infinite"
            raise ValueError(
                f"X must be finite, but column {self.labels[column]!r} is {fault} in row {self.stored_rows(row)}"
            )
        return block

    @property
    def block_width(self) -> int:
        return max(8, _BLOCK_VALUES // len(self))

    def blocks(self, columns: int | None = None) -> list[slice]:
        """Slices that cover the features, or that many columns of their length. They do not depend on n_jobs."""
        return slices(self.features if columns is None else columns, self.block_width)

    def by_blocks(self, work: Callable[[slice], Any], n_jobs: int | None, columns: int | None = None) -> NDArray[Any]:
        """Join the results of `work` on the blocks."""
        blocks = self.blocks(columns)
        return np.concatenate(map_on_threads(work, blocks, n_jobs)) if blocks else np.empty(0)


class Ranks(Matrix):
    """A matrix whose columns are ranked when they are read. A gap stays one."""

    @classmethod
    def of(cls, matrix: Matrix) -> "Ranks":
        return cls(matrix.values, matrix.names, matrix.kept, matrix.gaps)

    def block(self, columns: slice | Ints) -> Floats:
        return ranked(super().block(columns))


def ranked(block: Floats) -> Floats:
    """The midranks within each row."""
    out = np.empty_like(block)
    ranks.midranks(block, ascending_order(block), out)
    return out


def ascending_order(block: Floats) -> Ints:
    """Each row's argsort. Indicators and counts get a radix sort, since their many ties slow quicksort down."""
    with np.errstate(invalid="ignore"):
        if (block[0].astype(np.int16) == block[0]).all():  # one row rules out most blocks cheaply
            whole = block.astype(np.int16)
            if (whole == block).all():
                return np.argsort(whole, kind="stable")
    return abandonable(1e-7 * block.size, np.argsort, block)


def _dense(X: Any, omit: bool) -> NDArray[Any]:
    if is_arrow(X):
        return _by_column(X, omit)
    if is_frame(X) and hasattr(X, "schema") and any(kind.is_temporal() for kind in X.dtypes):
        return read_inputs(X)  # which refuses dates; polars would pass them on as counts of days
    try:
        values = checks.as_array(X)
    except (TypeError, ValueError):
        return checks.floats("X", X)
    if values.dtype.kind in "fiub" and not isinstance(values, np.ma.MaskedArray):
        return values
    return _by_column(X, omit) if is_frame(X) else checks.floats("X", values)


def _by_column(frame: Any, omit: bool) -> Floats:
    if not (omit and (columns := entries(frame))):
        return read_inputs(frame)
    return np.column_stack([checks.floats(f"X[{name!r}]", values) for name, values in columns.items()])


def _compressed(X: Any) -> Any:
    if X.dtype.kind not in "fiub":
        raise ValueError(f"X must hold real numbers, but its type is {X.dtype}")
    columns = X.tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy()
        columns.sum_duplicates()
    return columns
