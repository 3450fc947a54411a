"""The straight line that relates each column to a numeric target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.numerics import norm, ratio
from fastmcp.features.matrix import Matrix, Ranks, ranked
from fastmcp.features.moments import unit_rows, whole_columns


@dataclass(frozen=True)
class Lines:
    """Each column's regression on the target. NaN where gaps leave under three rows, or one value of the target."""

    correlations: Floats
    slopes: Floats  # of the column on the target
    rows: Any  # a number, or with gaps one for each column


def fit_lines(matrix: Matrix, y: Floats, n_jobs: int | None) -> Lines:
    """Regress each column on y, over the rows where it has a value. For a matrix of `Ranks`, y is ranked there too."""
    scaled = ranked if isinstance(matrix, Ranks) else np.asarray

    def work(piece: slice) -> Floats:
        block = matrix.block(piece)
        rows = np.count_nonzero(~np.isnan(block), axis=1)
        columns, targets = _centred(block), _centred(scaled(np.where(np.isnan(block), np.nan, y)))
        lengths, target_lengths = norm(columns), norm(targets)
        cosines = np.clip((ratio(columns, lengths) * ratio(targets, target_lengths)).sum(1), -1, 1)
        cosines[(rows < 3) | (target_lengths[:, 0] == 0)] = np.nan
        return np.column_stack([cosines, ratio(cosines * lengths[:, 0], target_lengths[:, 0]), rows])

    if matrix.gaps:
        correlations, slopes, rows = matrix.by_blocks(work, n_jobs).T.copy()
        return Lines(correlations, slopes, rows)
    target = scaled(np.ascontiguousarray(y)[None])[0]
    direction = unit_rows(target)
    moments = whole_columns(matrix, n_jobs, direction)
    with np.errstate(over="ignore", invalid="ignore"):
        length = np.einsum("i,i", direction, target - target[0])
    return Lines(moments.cosines, ratio(moments.cosines * moments.lengths, length), len(y))


def _centred(block: Floats) -> Floats:
    """Each row less the mean of its values, with 0 in the gaps."""
    present = ~np.isnan(block)
    centred = np.where(present, block - np.fmax.reduce(block, axis=1, keepdims=True), 0.0)
    centred -= present * (centred / np.maximum(present.sum(1, keepdims=True), 1)).sum(1, keepdims=True)
    return centred
