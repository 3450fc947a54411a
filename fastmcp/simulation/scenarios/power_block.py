"""A block of a power scenario's replicates. Whatever is read of it is drawn then, and agrees with all the rest."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import TablePurpose
from fastmcp._core.threads import cached_property
from fastmcp.data.layout import Layout
from fastmcp.inference.means import MeanRanks, PooledMeans, untied_sd
from fastmcp.inference.summary import Summary, summarise, summarise_ranks
from fastmcp.inference.words import Bits, Standardised, empty_lanes, to_rows, words_for
from fastmcp.kernels.groups import mean_ranks, moments, observations, sufficient, welch
from fastmcp.simulation.scenarios.errors import NORMAL
from fastmcp.simulation.scenarios.power_tables import Tables

DRAWS = "observations", "moments"


class Moments(NamedTuple):
    """Of the errors, in lanes, and in units of the largest true standard deviation."""

    means: Floats  # (words, groups, WORD)
    sd: Floats  # (words, 1, WORD): the pooled one
    variances: Floats  # (words or 0, groups, WORD): each group's, over the pooled one

    @classmethod
    def empty(cls, replicates: int, groups: int, with_variances: bool) -> "Moments":
        words = words_for(replicates)
        return cls(empty_lanes(words, groups), empty_lanes(words, 1), empty_lanes(words * with_variances, groups))


class Source:
    """How a scenario's tables are drawn, worked out once for all its blocks."""

    def __init__(self, tables: Tables, draw: str) -> None:
        self.tables, self.draws_moments = tables, draw == "moments"
        self.in_kernel, self.sufficient = tables.in_kernel, tables.sufficient
        if self.draws_moments and tables.blocked:
            raise ValueError(
                "draw='moments' is for independent groups; in blocks, the groups' variances are not enough"
            )
        if self.draws_moments and not (self.in_kernel and tables.distribution.code == NORMAL.code):
            raise ValueError(
                "draw='moments' needs independent normal errors, since the means and variances of others have no known "
                "distribution"
            )
        self.k, self.observations, self.df = len(tables.sizes), int(tables.sizes.sum()), tables.df
        self.blocks = int(tables.sizes[0]) if tables.blocked else 0
        self.unit = float(tables.sds.max())
        self.centres, self.sds = (tables.means - tables.means[0]) / self.unit, tables.sds / self.unit
        self.design = tables.design

    @property
    def moments_come_first(self) -> bool:
        """Whether the means and the pooled variance need no observations."""
        return self.draws_moments or self.sufficient

    @property
    def seconds_each(self) -> float:
        """Roughly, for a replicate's means and pooled variance, apart from any code of the user's."""
        if self.moments_come_first:
            return 1e-8 + (8e-9 if self.draws_moments else 3e-9) * self.k
        return 1e-8 + (2e-9 * self.observations if self.in_kernel else 2e-8 * self.k + 5e-9 * self.observations)


@dataclass(frozen=True)
class Block:
    """The arrays lead with the replicates and are in the user's units. Those who read them must not write to them."""

    source: Source
    key: int
    replicates: range

    def __len__(self) -> int:
        return len(self.replicates)

    @cached_property
    def layout(self) -> Layout:
        """The observations."""
        source, tables = self.source, self.source.tables
        if not source.in_kernel:
            return tables.draw(self.key, self.replicates)
        given = self._moments if source.moments_come_first else Moments.empty(0, source.k, False)
        sds = np.full(source.k, source.unit) if source.draws_moments else tables.sds
        values = np.empty((len(self), source.observations))
        design = tables.means, tables.sizes, sds, source.blocks, tables.block_sd, source.df
        stream = self.key, self.replicates.start, TablePurpose.ERRORS, TablePurpose.BLOCK_EFFECTS
        observations.draw_tables(
            *design, tables.distribution.code, tables.distribution.parameters, *stream, *given, values
        )
        return replace(source.design, values=values, batch_shape=(len(self),))

    @cached_property
    def means(self) -> Floats:
        """(replicates, groups)."""
        source, tables = self.source, self.source.tables
        if not source.in_kernel:
            return self.summary.means()
        means = to_rows(source.unit * self._moments.means + tables.means[:, None], len(self))
        if source.blocks:
            effects = NORMAL.draw(self.key, self.replicates, TablePurpose.BLOCK_EFFECTS, source.blocks)
            means += tables.block_sd * effects.mean(axis=1, keepdims=True)
        return means

    @cached_property
    def variances(self) -> Floats:
        """(replicates, groups), and NaN for a group of one. In blocks they include the block effects."""
        source = self.source
        if source.in_kernel and not source.blocks:
            return to_rows(self.relative_variances[0] * np.square(source.unit * self._moments.sd), len(self))
        with np.errstate(invalid="ignore"):
            variances: Floats = self.summary.raw_moments[:, moments.ROOT_SS] ** 2 / (source.tables.sizes - 1)
        return variances

    @cached_property
    def mse(self) -> Floats:
        """(replicates,). In blocks, that of the additive two-way model."""
        return np.square(self.sd)

    @property
    def sd(self) -> Floats:
        """The root of `mse`, which is a float in any units."""
        if not self.source.in_kernel:
            return self.summary.sd[:, 0]
        return self.source.unit * self._moments.sd.ravel()[: len(self)]

    @cached_property
    def summary(self) -> Summary:
        """Of the observations."""
        return summarise(self.layout)

    def tables_at(self, rows: Ints) -> Layout:
        """The observations of a few replicates, by their places in the block."""
        if "layout" in vars(self) or len(rows) * 256 > len(self):
            return self.source.tables.layout(self.layout.values[rows])
        alone = (Block(self.source, self.key, self.replicates[row : row + 1]) for row in rows)
        return self.source.tables.layout(np.concatenate([block.layout.values for block in alone]))

    @cached_property
    def standardised_means(self) -> Standardised:
        if not self.source.in_kernel:
            return Standardised.of_pooled(PooledMeans(self.summary, self.source.tables.blocked))
        return Standardised.of(self.source.centres, self._moments.means, self._moments.sd)

    def standardised_ranks(self, correct_for_ties: bool) -> Standardised:
        source = self.source
        if not source.blocks and source.observations > mean_ranks.MOST_VALUES:
            return Standardised.of_pooled(MeanRanks(summarise_ranks(self.layout), False, correct_for_ties))
        means, sd, unsure = self._mean_ranks
        if not correct_for_ties:
            sd = np.full_like(sd, untied_sd(source.k if source.blocks else source.observations))
        return Standardised.of(np.zeros(source.k), means, sd)._replace(unsure=unsure)

    @cached_property
    def _mean_ranks(self) -> tuple[Floats, Floats, Bits]:
        words, layout = words_for(len(self)), self.layout
        out = empty_lanes(words, self.source.k), empty_lanes(words, 1), np.empty(words, np.uint64)
        if layout.blocked:
            mean_ranks.within_blocks(layout.values, *out)
        else:
            mean_ranks.over_tables(layout.values, layout.ends, *out)
        return out

    @cached_property
    def relative_variances(self) -> tuple[Floats, Bits]:
        """Of independent groups: each one's over the pooled one, in lanes, and the tables that lost their digits."""
        source, unsure = self.source, np.zeros(words_for(len(self)), np.uint64)
        if source.in_kernel:
            # A pooled variance that is drawn first stretches all residuals alike, which leaves these as they are.
            return (self._moments if source.draws_moments else self._moments_of_observations).variances, unsure
        variances = empty_lanes(len(unsure), source.k)
        welch.relative_variances(self.summary.moments, self.summary.sd, source.tables.sizes, variances, unsure)
        return variances, unsure

    @cached_property
    def _moments(self) -> Moments:
        source, first = self.source, self.replicates.start
        if not source.moments_come_first:
            return self._moments_of_observations
        drawn, sizes = Moments.empty(len(self), source.k, source.draws_moments), source.tables.sizes
        if source.draws_moments:
            sufficient.draw_separate(sizes, source.sds, self.key, first, TablePurpose.MOMENTS, *drawn)
        else:
            sufficient.draw_pooled(sizes, source.df, self.key, first, TablePurpose.SUFFICIENT, drawn.means, drawn.sd)
        return drawn

    @cached_property
    def _moments_of_observations(self) -> Moments:
        source, errors = self.source, self.source.tables.distribution
        drawn = Moments.empty(len(self), source.k, with_variances=not source.blocks)
        design = source.tables.sizes, source.sds, source.blocks, source.df
        stream = self.key, self.replicates.start, len(self), TablePurpose.ERRORS
        observations.draw_moments(*design, errors.code, errors.parameters, *stream, *drawn)
        return drawn
