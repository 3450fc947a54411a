"""What the tests need to know of each table: its means and spreads."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import norm
from fastmcp._core.pieces import run_pieces
from fastmcp.data.layout import Layout
from fastmcp.kernels.groups import moments as kernel


@dataclass(frozen=True)
class Summary:
    """The moments of a batch. Every field leads with an axis of tables, which has length 1 where all tables agree."""

    sizes: Floats  # (1 or tables, groups)
    raw_moments: Floats  # (tables, 3, groups), as in kernels/groups/moments.py
    moments: Floats  # the same, but in blocks without the block effects
    sd: Floats  # (tables, 1): the pooled standard deviation
    df: Floats  # (1 or tables, 1)

    @property
    def k(self) -> int:
        return int(self.sizes.shape[1])

    @property
    def tables(self) -> int:
        return len(self.moments)

    def means(self) -> Floats:
        return self.raw_moments[:, kernel.ANCHOR] + self.raw_moments[:, kernel.SHIFT]

    def take(self, tables: Any) -> Self:
        if self.tables == 1:
            return self
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: array[tables] for name, array in arrays.items() if len(array) > 1})

    def centred_means(self, on: Any = 0) -> Floats:
        """The means less that of group `on`: one index, or one for each table."""
        parts = self.moments[:, [kernel.ANCHOR, kernel.SHIFT]]
        gaps = parts - parts[np.arange(len(parts)), :, on][:, :, None]
        return gaps[:, 0] + gaps[:, 1]

    def own_errors(self) -> Floats:
        """The standard error of each mean, from its own group alone."""
        return self.moments[:, kernel.ROOT_SS] / np.sqrt(self.sizes * (self.sizes - 1))

    def root_between(self) -> Floats:
        """The root of the sum of squares between groups, (tables, 1)."""
        means = self.centred_means()
        grand_mean = (means * (self.sizes / self.sizes.sum(1, keepdims=True))).sum(1, keepdims=True)
        return norm(np.sqrt(self.sizes) * (means - grand_mean))

    def root_within(self) -> Floats:
        return norm(self.moments[:, kernel.ROOT_SS])


def error_df(sizes: Floats, blocked: bool) -> Floats:
    k = sizes.shape[1]
    df: Floats = (k - 1) * (sizes[:, :1] - 1) if blocked else sizes.sum(1, keepdims=True) - k
    return df


def summarise(layout: Layout, n_jobs: int | None = 1) -> Summary:
    """The groups' moments, with an error that is pooled over them or, in blocks, from the additive two-way model."""
    tables, k = len(layout.values), len(layout.ends)
    memory.require("summarising these tables", 8 * tables * ((6 if layout.blocked else 3) * k + 1))
    raw, sd = np.empty((tables, 3, k)), np.empty((tables, 1))
    moments = np.empty_like(raw) if layout.blocked else raw
    df = error_df(layout.sizes, layout.blocked)

    def work(piece: slice) -> None:
        if not kernel.group_moments(layout.values[piece], layout.ends, raw[piece]):
            _require_safe_values(layout, piece, raw[piece])
        if layout.blocked:
            aligned = layout.cube[piece] - layout.cube[piece, :1]
            aligned -= aligned.mean(axis=1, keepdims=True)
            kernel.group_moments(aligned.reshape(len(aligned), -1), layout.ends, moments[piece])
        pooled = sd[piece]
        kernel.pool(moments[piece], pooled)
        pooled /= np.sqrt(df[piece] if len(df) > 1 else df)

    run_pieces(work, tables, 1e-9 * layout.values.shape[1], n_jobs)
    return Summary(layout.sizes, raw, moments, sd, df)


def _require_safe_values(layout: Layout, piece: slice, moments: Floats) -> None:
    """Refuse tables whose sums could overflow, or whose spreads are so small that a float has few digits for them."""
    values = layout.values[piece]
    if not layout.omits and not checks.all_finite(values):
        layout.require_finite()
    count = values.shape[1]
    too_wide = _too_wide(values, count if layout.blocked else np.sqrt(count))
    spreads = moments[:, kernel.ROOT_SS]
    too_narrow = ((spreads > 0) & (spreads < kernel.SMALLEST)).any(axis=1)
    for refused, fault in (too_wide, "too far apart"), (too_narrow, "too close together"):
        if refused.any():
            place = layout.in_table(piece.start + int(refused.argmax()))
            raise ValueError(f"the values{place} are {fault} for floating-point arithmetic; change their units")


def _too_wide(values: Floats, growth: Any) -> Flags:
    """For each row, whether a sum that reaches `growth` times its range could overflow."""
    half_range = np.fmax.reduce(values, axis=1) / 2 - np.fmin.reduce(values, axis=1) / 2
    wide: Flags = half_range > np.finfo(float).max / 4 / growth
    return wide


def summarise_ranks(layout: Layout, n_jobs: int | None = 1) -> Summary:
    """The summary of the ranks. Its `sd` is their spread under the null, which carries the correction for ties."""
    tables, k = len(layout.values), len(layout.ends)
    memory.require("ranking these tables", 8 * tables * (3 * k + 1))
    moments, sd = np.empty((tables, 3, k)), np.empty((tables, 1))

    def work(piece: slice) -> None:
        some = layout.take(piece)
        if not checks.all_finite(some.values) and (not layout.omits or np.isinf(some.values).any()):
            layout.require_finite()
        summary = summarise(replace(some.ranked(), blocked=False))
        free = summary.sizes.sum(1, keepdims=True) - (summary.sizes[:, :1] if layout.blocked else 1)
        moments[piece] = summary.moments
        sd[piece] = np.hypot(summary.root_between(), summary.root_within()) / np.sqrt(free)

    run_pieces(work, tables, 4e-8 * layout.values.shape[1], n_jobs)
    return Summary(layout.sizes, moments, moments, sd, np.full((1, 1), np.inf))


def given_summary(means: Floats, sizes: Floats, sd: Floats, df: Floats) -> Summary:
    """A summary of means and a pooled `sd` that come without observations. The groups' own spreads are left at 0."""
    checks.require("sizes", sizes, sizes <= 2**53, "at most 2^53")
    if np.abs(means).max() > kernel.LARGEST and _too_wide(means, np.sqrt(sizes.sum(axis=1))).any():
        raise ValueError("the means are too far apart for floating-point arithmetic; change their units")
    memory.require("this batch of means", 8 * 3 * means.size)
    moments = np.zeros((len(means), 3, means.shape[1]))
    moments[:, kernel.ANCHOR] = means
    return Summary(sizes, moments, moments, sd, df)
