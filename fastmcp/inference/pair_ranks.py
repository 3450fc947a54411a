"""Wilcoxon's statistics, for which each pair of groups is ranked alone: rank sums, or in blocks signed ranks."""

from typing import NamedTuple

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import abandonable, check_stop, stoppable
from fastmcp._core.pieces import run_pieces, slices
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import Pairs
from fastmcp.kernels.groups import mean_ranks, rank_sums, signed_ranks

_FEWEST_FOR_LANES = 32  # tables
_VALUES_IN_CACHE = 2**16
_MOST_SORTED_IN_LANES = 2**14  # blocks; past them NumPy's sort is quicker than a network


class PairRanks(NamedTuple):
    """The rank statistics of pairs. Each field is shaped (tables, hypotheses)."""

    excess: Floats  # the first group's sum of ranks, or that of the positive differences, less its mean
    sd: Floats  # of that sum, given the ties
    ties: Floats  # as in kernels/groups/tied_ranks.py

    @classmethod
    def empty(cls, tables: int, hypotheses: int) -> "PairRanks":
        return cls(*np.empty((3, tables, hypotheses)))

    def take(self, tables: slice) -> "PairRanks":
        return PairRanks(*(each[tables] for each in self))


def rank_pairs(layout: Layout, pairs: Pairs, n_jobs: int | None) -> PairRanks:
    """Rank each pair of every table, on threads. The values must be finite, or omitted."""
    tables, observations = layout.values.shape
    memory.require("ranking the pairs of these tables", 24 * tables * len(pairs) + 48 * observations)
    ranks = PairRanks.empty(tables, len(pairs))

    def work(piece: slice) -> None:
        some, out = layout.take(piece), ranks.take(piece)
        for part in slices(len(some.values), 8 * max(_VALUES_IN_CACHE // (8 * observations), 4)):
            check_stop()
            rank_pairs_into(some.take(part), pairs, out.take(part))

    run_pieces(work, tables, seconds_to_rank(layout, pairs), n_jobs)
    return ranks


def seconds_to_rank(design: Layout, pairs: Pairs) -> float:
    """The rough time to rank the pairs of one table in a batch."""
    if design.blocked:
        return len(pairs) * (1e-8 + 2e-9 * float(design.sizes[0, 0]))
    return 1e-8 * len(pairs) + (6e-9 + 2e-10 * pairs.groups) * float(design.sizes[0].sum())


def rank_pairs_into(layout: Layout, pairs: Pairs, out: PairRanks) -> None:
    """`rank_pairs` on this thread, for a few tables or for as many as fit the cache."""
    tables, observations = layout.values.shape
    in_lanes = tables >= _FEWEST_FOR_LANES and observations <= mean_ranks.MOST_VALUES
    if not layout.blocked:
        labels = _labels_in_lanes(layout) if in_lanes else _labels(layout.values, layout.ends)
        seconds = tables * seconds_to_rank(layout, pairs)
        stoppable(seconds, rank_sums.of_pairs, labels, layout.sizes, pairs.first, pairs.second, *out)
    elif in_lanes and len(pairs) * layout.ends[0] <= 16 * _VALUES_IN_CACHE:
        signed_ranks.of_pairs(layout.values, int(layout.ends[0]), False, pairs.first, pairs.second, *out)
    else:
        _signed_ranks_by_pair(layout.cube, pairs, out)


def _labels(values: Floats, ends: Ints) -> Ints:
    """The groups of the values in ascending order, coded as kernels/groups/rank_sums.py describes."""
    order = abandonable(4e-8 * values.size, np.argsort, values)
    ordered = np.take_along_axis(values, order, axis=1)
    labels: Ints = np.arange(0, 2 * len(ends), 2).repeat(np.diff(ends, prepend=0))[order]
    labels[np.isnan(ordered)] = 2 * len(ends)
    labels[:, 1:] += ordered[:, 1:] == ordered[:, :-1]
    return labels


def _labels_in_lanes(layout: Layout) -> Ints:
    labels, unsure = np.empty(layout.values.shape, np.int64), np.empty(len(layout.values), bool)
    rank_sums.label_in_lanes(layout.values, layout.ends, labels, unsure)
    if unsure.any():
        labels[unsure] = _labels(layout.values[unsure], layout.ends)
    return labels


def _signed_ranks_by_pair(cube: Floats, pairs: Pairs, out: PairRanks) -> None:
    """Signed ranks with each pair as a table of two groups, so that the pairs fill the lanes."""
    blocks = cube.shape[2]
    first, second = np.array([0]), np.array([1])  # the only pair of such a table
    columns = [each.reshape(-1, 1) for each in out]
    in_order = blocks > _MOST_SORTED_IN_LANES
    for at in slices(out.excess.size, 8 * max(_VALUES_IN_CACHE // (16 * blocks), 1)):
        check_stop()
        table, pair = np.divmod(np.arange(at.start, at.stop), len(pairs))
        values = cube[table[:, None], np.c_[pairs.first[pair], pairs.second[pair]]]
        if in_order:
            values = abandonable(4e-8 * values.size, _by_size_of_difference, values)
        rows = np.ascontiguousarray(values).reshape(len(values), -1)
        signed_ranks.of_pairs(rows, blocks, in_order, first, second, *(each[at] for each in columns))


def _by_size_of_difference(values: Floats) -> Floats:
    first, second = values[:, 0] / 2, values[:, 1] / 2
    gaps = np.abs(first - second)
    keys = np.where(gaps > signed_ranks.ZERO * (np.abs(first) + np.abs(second)), gaps, 0.0)
    return np.take_along_axis(values, keys.argsort()[:, None], axis=2)
