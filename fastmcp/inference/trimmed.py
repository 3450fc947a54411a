"""Trimmed means, with Yuen's (1974) standard errors from the Winsorized values."""

from dataclasses import replace

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats
from fastmcp._core.pieces import run_pieces
from fastmcp.data.layout import Layout
from fastmcp.inference.means import SeparateMeans
from fastmcp.inference.omnibus import TestResult
from fastmcp.inference.summary import Summary, summarise
from fastmcp.kernels.groups import moments as kernel


def cut_sizes(sizes: Floats, trim: float) -> Floats:
    """The number of values that are cut from each end of each group."""
    return np.floor(trim * sizes)


def kept_sizes(sizes: Floats, trim: float) -> Floats:
    return sizes - 2 * cut_sizes(sizes, trim)


class TrimmedMeans(SeparateMeans):
    """Yuen's test is Welch's on a summary of the kept sizes, the trimmed means and the Winsorized sums of squares."""

    quantity = "trimmed mean"

    def __init__(self, layout: Layout, trim: float, n_jobs: int | None) -> None:
        super().__init__(_summarise_trimmed(layout, trim, n_jobs))
        self.trim = trim

    def omnibus(self) -> TestResult:
        return replace(super().omnibus(), name="Welch's ANOVA of trimmed means")


def _summarise_trimmed(layout: Layout, trim: float, n_jobs: int | None) -> Summary:
    tables, k = len(layout.values), len(layout.ends)
    memory.require("summarising these tables", 8 * tables * (3 * k + 1))
    layout.require_finite()
    moments, sd = np.empty((tables, 3, k)), np.empty((tables, 1))
    kept = kept_sizes(layout.sizes, trim)

    def work(piece: slice) -> None:
        some = layout.take(piece)
        cuts = cut_sizes(some.sizes, trim).astype(np.int64)
        winsorized = []
        ends = np.empty((2, len(some.values), k))  # the least and the largest value that is kept
        for group, values in enumerate(some.groups()):
            cut, size = cuts[:, [group]], some.sizes[:, [group]].astype(np.int64)
            ordered = np.sort(values)
            low, high = (np.take_along_axis(ordered, at, 1) for at in (cut, size - 1 - cut))
            winsorized.append(np.clip(values, low, high))
            ends[:, :, group] = low[:, 0], high[:, 0]
        summary = summarise(some.holding(np.concatenate(winsorized, axis=1)))
        found = summary.moments
        # The kept values sum to the Winsorized ones less the copies of the two ends, all measured from the anchor.
        total = some.sizes * found[:, kernel.SHIFT] - cuts * (ends - found[:, kernel.ANCHOR]).sum(axis=0)
        found[:, kernel.SHIFT] = total / (some.sizes - 2 * cuts)
        moments[piece], sd[piece] = found, summary.sd

    run_pieces(work, tables, 1e-8 * layout.values.shape[1], n_jobs)
    return Summary(kept, moments, moments, sd, kept.sum(axis=1, keepdims=True) - k)
