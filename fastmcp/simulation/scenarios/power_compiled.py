"""Procedures that kernels decide on a block. The estimates and the adjustment say which, and never a name."""

from abc import ABC, abstractmethod

import numpy as np

from fastmcp._core.registry import is_built_in
from fastmcp.comparison.procedure import Procedure, apply
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs, all_pairs
from fastmcp.inference.limits import Limits
from fastmcp.inference.means import MeanRanks, PooledMeans
from fastmcp.inference.tests import Tests
from fastmcp.inference.words import WORD, Bits, positions
from fastmcp.simulation.scenarios.power_block import Block, Source
from fastmcp.simulation.scenarios.power_measures import Decisions, Truth


class Compiled(ABC):
    reads_observations: bool  # whether a block's table must be in memory

    def __init__(self, procedure: Procedure, alpha: float, truth: Truth) -> None:
        self.procedure, self.alpha, self.truth = procedure, alpha, truth

    @abstractmethod
    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        """The rejections, the rises, and the tables that must be left to the p-values."""

    def decide(self, block: Block) -> Decisions:
        rejected, rises, unsure = self._decide(block)
        if unsure.any() and len(rows := positions(unsure, len(block))):
            comparison = apply(self.procedure, block.tables_at(rows), self.alpha, 1)
            first, second = all_pairs(block.source.k)
            rises = rises.copy()  # other methods share them
            _overwrite(rejected, rows, comparison.reject[:, first, second])
            _overwrite(rises, rows, comparison._estimates.differences(first, second) > 0)
        return Decisions(rejected, rises, self.truth)


def _overwrite(bits: Bits, rows: np.ndarray, flags: np.ndarray) -> None:
    words, places = rows // WORD, (rows % WORD).astype(np.uint64)[:, None]
    np.bitwise_xor.at(bits, words, ((bits[words] >> places & np.uint64(1)) ^ flags) << places)


class _OnMeans(Compiled):
    def __init__(self, procedure: Procedure, alpha: float, truth: Truth, limits: Limits, ranks: bool | None) -> None:
        super().__init__(procedure, alpha, truth)
        self.limits, self.ranks = limits, ranks
        self.reads_observations = ranks is not None

    def _decide(self, block: Block) -> tuple[Bits, Bits, Bits]:
        estimates = block.standardised_means if self.ranks is None else block.standardised_ranks(self.ranks)
        rejected, unsure = self.limits.decide(estimates)
        return rejected, estimates.rises, unsure


def compile_procedure(procedure: Procedure, source: Source, alpha: float, truth: Truth) -> Compiled | None:
    """None where it must be run as `compare` runs it."""
    if not is_built_in(type(procedure).estimate):
        return None
    comparison = apply(procedure, _example(source), alpha, 1)
    estimates, pairs, adjustment = comparison._estimates, comparison.hypotheses, comparison._adjustment
    if not is_built_in(type(adjustment)) or type(pairs) not in (Pairs, AgainstTheBest):
        return None
    if type(estimates) not in (PooledMeans, MeanRanks):
        return None
    limits = adjustment._limits(Tests(estimates, pairs), alpha)
    if limits is None or not limits.spares_ties:
        return None
    return _OnMeans(
        procedure, alpha, truth, limits, estimates.corrects_for_ties if type(estimates) is MeanRanks else None
    )


def _example(source: Source) -> Layout:
    """One table of the design, which shows what kind of estimates a procedure makes."""
    return source.tables.layout(np.arange(float(source.observations))[None] ** 2)
