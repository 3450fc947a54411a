"""The means and spreads of all columns, by class, and their correlations with a target."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import norm, ratio
from fastmcp._core.pieces import run_pieces
from fastmcp._core.threads import cached_property, map_on_threads, thread_count
from fastmcp.features.matrix import Matrix, Ranks
from fastmcp.features.probes import Shuffles
from fastmcp.kernels.features import column_moments, probes
from fastmcp.kernels.groups import moments as groupwise
from fastmcp.kernels.simd import lanes

_ROW_MAJOR: dict[Any, Callable[..., None]] = {
    np.dtype("f8"): column_moments.row_major_doubles,
    np.dtype("f4"): column_moments.row_major_singles,
}
_COLUMN_MAJOR: dict[Any, Callable[..., None]] = {
    np.dtype("f8"): column_moments.column_major_doubles,
    np.dtype("f4"): column_moments.column_major_singles,
}
_ROW_PIECE = 4096  # columns: a shorter piece of a row ends before the prefetcher gets going


class TooWide(ValueError):
    """A column's spread overflows."""


class Grouping:
    """The rows sorted into groups."""

    def __init__(self, groups: Ints) -> None:
        self.groups = groups
        self.sizes = np.bincount(groups)
        self.ends = self.sizes.cumsum()

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.groups, kind="stable")


@dataclass(frozen=True)
class Spreads:
    """The analysis of variance of each column, in roots of sums of squares, so that any units will do."""

    between: Floats  # (columns,). NaN where gaps leave nothing to test.
    within: Floats
    moments: Floats  # (columns, 3, classes), as the kernels give them
    sizes: Ints  # (classes,), or with gaps (columns, classes)

    @property
    def by_class(self) -> Floats:
        return self.moments[:, groupwise.ROOT_SS]

    @property
    def total(self) -> Floats:
        total: Floats = np.hypot(self.between, self.within)
        return total

    @cached_property
    def df(self) -> tuple[Any, Any]:
        """Between the classes and within them: numbers, or with gaps one for each column."""
        classes = np.count_nonzero(self.sizes, axis=-1)
        return np.maximum(classes - 1, 1), np.maximum(self.sizes.sum(-1) - classes, 1)

    @property
    def means(self) -> Floats:
        """(columns, classes), about any one centre. NaN for a class without values."""
        means = _relative_means(self.moments)
        return means if self.sizes.ndim == 1 else np.where(self.sizes > 0, means, np.nan)


def _relative_means(moments: Floats) -> Floats:
    """The class means less that of the first class. It works class by class, as NumPy is slow along a short axis."""
    anchors, shifts, _ = moments.transpose(1, 2, 0)
    means: Floats = np.subtract(anchors, anchors[0], order="C") + np.subtract(shifts, shifts[0], order="C")
    return means.T


@dataclass(frozen=True)
class Moments:
    """The summaries of whole columns, without regard to classes."""

    means: Floats
    lengths: Floats  # of the centred columns: 0 exactly where a column is constant
    cosines: Floats  # with a direction, if one was given


def unit_rows(block: Floats, length_of: Callable[[Floats], Floats] = norm) -> Floats:
    """Each row centred and scaled to length 1. A constant row becomes 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        centred = _centred(block)
        lengths = length_of(centred)
    if not (finite := np.isfinite(lengths)).all():  # a sum overflowed
        centred = _centred(block * np.where(finite, 1.0, 2.0**-64))
        lengths = length_of(centred)
    return ratio(centred, lengths)


def _centred(block: Floats) -> Floats:
    centred: Floats = block - block[..., :1]
    centred -= centred.mean(-1, keepdims=True)
    return centred


def whole_columns(matrix: Matrix, n_jobs: int | None, direction: Floats | None = None) -> Moments:
    """Each column's mean and length, and its cosine with `direction`, which must be centred and of length 1."""
    moments, cross = _measure(matrix, Grouping(np.zeros(len(matrix), np.int64)), direction, n_jobs)
    anchors, shifts, lengths = moments[:, :, 0].T
    return Moments(anchors + shifts, lengths, np.clip(ratio(cross, lengths), -1, 1))


def centred_products(matrix: Matrix, all_rows: Grouping, direction: Floats, n_jobs: int | None) -> Floats:
    """Each centred column's product with `direction`. `all_rows` is one group, which a caller in a loop makes once."""
    return _measure(matrix, all_rows, direction, n_jobs)[1]


def varying_columns(matrix: Matrix, n_jobs: int | None) -> Ints:
    return np.flatnonzero(whole_columns(matrix, n_jobs).lengths)


def class_spreads(matrix: Matrix, classes: Grouping, n_jobs: int | None) -> Spreads:
    if matrix.gaps:
        return _spreads_with_gaps(matrix, classes, n_jobs)
    moments, _ = _measure(matrix, classes, None, n_jobs)
    between, within = np.empty((2, matrix.features, 1))
    column_moments.root_between(moments, classes.sizes, between)
    groupwise.pool(moments, within)
    return Spreads(between[:, 0], within[:, 0], moments, classes.sizes)


def _spreads_with_gaps(matrix: Matrix, classes: Grouping, n_jobs: int | None) -> Spreads:
    sizes = np.empty((matrix.features, len(classes.sizes)), np.int64)

    def work(piece: slice) -> Floats:
        block = matrix.block(piece).take(classes.order, 1)
        sizes[piece] = np.add.reduceat(~np.isnan(block), classes.ends - classes.sizes, axis=1, dtype=np.int64)
        moments = np.empty((len(block), 3, len(classes.sizes)))
        groupwise.group_moments(block, classes.ends, moments)
        anchors = moments[:, groupwise.ANCHOR]
        np.copyto(anchors, np.fmax.reduce(anchors, axis=1, keepdims=True), where=sizes[piece] == 0)
        np.nan_to_num(anchors, copy=False)
        _require_in_range(moments, matrix, np.arange(piece.start, piece.stop))
        return moments

    moments = matrix.by_blocks(work, n_jobs)
    rows, present = sizes.sum(1), np.count_nonzero(sizes, axis=1)
    means = _relative_means(moments)
    means -= (means * (sizes / np.maximum(rows, 1)[:, None])).sum(1, keepdims=True)
    between = np.where((present > 1) & (rows > present), norm(means * np.sqrt(sizes))[:, 0], np.nan)
    return Spreads(between, norm(moments[:, groupwise.ROOT_SS])[:, 0], moments, sizes)


def _require_in_range(moments: Floats, matrix: Matrix, columns: Ints) -> None:
    if not checks.all_finite(moments):
        column = columns[np.isfinite(moments).all(axis=(1, 2)).argmin()]
        raise TooWide(f"column {matrix.labels[column]!r} of X spreads wider than a float64 can hold; rescale it")


def _measure(matrix: Matrix, grouping: Grouping, direction: Floats | None, n_jobs: int | None) -> tuple[Floats, Floats]:
    """The moments (columns, 3, groups), and the products of the centred columns with `direction`.

    One pass serves most columns. It leaves NaN where it would lose digits, and those columns get two passes.
    """
    weights = np.zeros(len(matrix)) if direction is None else direction
    moments = np.empty((matrix.features, 3, len(grouping.ends)))
    cross = np.empty(matrix.features)
    _one_pass(matrix, grouping, weights, moments, cross, n_jobs)
    unreliable = np.flatnonzero(np.isnan(np.einsum("ij->i", moments[:, groupwise.ROOT_SS])))

    def two_pass(piece: slice) -> Floats:
        block = matrix.block(unreliable[piece])
        accurate = np.empty((len(block), *moments.shape[1:]))
        groupwise.group_moments(block.take(grouping.order, 1), grouping.ends, accurate)
        _require_in_range(accurate, matrix, unreliable[piece])
        if direction is not None:
            cross[unreliable[piece]] = ((block - block[:, :1] - accurate[:, groupwise.SHIFT]) * direction).sum(1)
        return accurate

    if len(unreliable):
        moments[unreliable] = matrix.by_blocks(two_pass, n_jobs, len(unreliable))
    return moments, cross


def _one_pass(
    matrix: Matrix, grouping: Grouping, weights: Floats, moments: Floats, cross: Floats, n_jobs: int | None
) -> None:
    """Fill `moments` and `cross`, by the kernel that reads the matrix where it lies, or else a block at a time."""
    values = matrix.values
    groups, sizes = grouping.groups, grouping.sizes
    all_rows = np.arange(len(matrix), dtype=np.uint32)
    rows = matrix.stored_rows(all_rows).astype(np.uint32)

    def row_major(piece: slice) -> None:
        order = grouping.order
        _ROW_MAJOR[values.dtype](values, piece.start, rows[order], sizes, weights[order], moments[piece], cross[piece])

    def column_major(piece: slice) -> None:
        _COLUMN_MAJOR[values.dtype](values.T[piece], rows, groups, sizes, weights, moments[piece], cross[piece])

    def converted(piece: slice) -> None:
        block = matrix.block(piece)
        column_moments.column_major_doubles(block, all_rows, groups, sizes, weights, moments[piece], cross[piece])

    if isinstance(matrix, Shuffles):
        drawn = values.T, matrix.sources, matrix.key, matrix.numbers
        probes.permuted_moments(*drawn, rows, groups, sizes, weights, moments, cross)
    elif isinstance(matrix, Ranks):
        map_on_threads(converted, matrix.blocks(), n_jobs)
    elif matrix.sparse:
        stored = values.data.astype(np.float64), values.indices.astype(np.int64), values.indptr.astype(np.int64)
        column_moments.compressed_columns(*stored, groups, sizes, weights, moments, cross)
    elif values.dtype in _COLUMN_MAJOR and values.flags.f_contiguous:
        run_pieces(column_major, matrix.features, 5e-10 * len(rows), n_jobs, lanes.WIDTH)
    elif values.dtype in _ROW_MAJOR and values.flags.c_contiguous:
        threads = thread_count(n_jobs)
        count = threads * math.ceil(matrix.features / (threads * _ROW_PIECE))  # as many pieces for each thread
        width = max(math.ceil(matrix.features / count), _ROW_PIECE // 32)
        run_pieces(row_major, matrix.features, 5e-10 * len(rows), n_jobs, width)
    else:
        map_on_threads(converted, matrix.blocks(), n_jobs)
