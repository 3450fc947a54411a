"""A block of a power scenario's replicates. Whatever is read of it is drawn then, and agrees with all the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.seeds import TablePurpose
from fastmcp._core.threads import cached_property
from fastmcp.data.layout import Layout
from fastmcp.inference.means import MeanRanks, untied_sd
from fastmcp.inference.summary import Summary, summarise, summarise_ranks
from fastmcp.inference.trimmed import cut_sizes
from fastmcp.inference.words import WORD, Bits, Standardised, empty_lanes, positions, to_columns, words_for
from fastmcp.kernels.groups import mean_ranks, moments, observations, sufficient, summaries, trimmed_means
from fastmcp.simulation.scenarios.draws.errors import NORMAL
from fastmcp.simulation.scenarios.power.source import Source

_VALUES_IN_CACHE = 2**16
_DRAWN_AT_ONCE = 256  # replicates, in the time that one takes alone

# Numba takes tens of microseconds to find the type of an enum's member.
_ERRORS, _BLOCK_EFFECTS = int(TablePurpose.ERRORS), int(TablePurpose.BLOCK_EFFECTS)
SUFFICIENT, _MOMENTS = int(TablePurpose.SUFFICIENT), int(TablePurpose.MOMENTS)


class Moments(NamedTuple):
    """The moments of the errors, in lanes, and in units of the largest true standard deviation."""

    means: Floats  # (words, groups, WORD)
    sd: Floats  # (words, 1, WORD): the pooled one
    variances: Floats  # (words or 0, groups, WORD): each group's, over the pooled one

    @classmethod
    def empty(cls, replicates: int, groups: int, with_variances: bool) -> "Moments":
        words = words_for(replicates)
        variances = empty_lanes(words if with_variances else 0, groups)
        return cls(empty_lanes(words, groups), empty_lanes(words, 1), variances)


NO_MOMENTS = Moments.empty(0, 1, with_variances=False)


class _Observed(NamedTuple):
    """What kernels/groups/summaries.py finds of the observations."""

    means: Floats
    variances: Floats
    centred: Floats
    sd: Floats
    unsure: Bits


@dataclass(frozen=True)
class Block:
    """Consecutive replicates of a scenario. All the methods share its arrays, so none may write to them."""

    source: Source
    key: int
    replicates: range

    def __len__(self) -> int:
        return len(self.replicates)

    # With a row for each replicate, in the user's units.

    @cached_property
    def layout(self) -> Layout:
        """The observations."""
        if not self.source.in_kernel:
            return self.source.tables.draw(self.key, self.replicates)
        return replace(self.source.design, values=self._draw_values(0, len(self)), batch_shape=(len(self),))

    @cached_property
    def summary(self) -> Summary:
        """The summary of the observations, as `compare` makes it."""
        return summarise(self.layout)

    @cached_property
    def means(self) -> Floats:
        """(replicates, groups)."""
        source, tables = self.source, self.source.tables
        if not source.in_kernel:
            return self._mended(to_columns(self._observed.means, len(self)), Summary.means)
        means = to_columns(source.unit * self.moments.means + tables.means[:, None], len(self))
        if source.blocks:
            effects = NORMAL.draw(self.key, self.replicates, _BLOCK_EFFECTS, source.blocks)
            means += tables.block_sd * effects.mean(axis=1, keepdims=True)
        return means

    @cached_property
    def variances(self) -> Floats:
        """(replicates, groups), and NaN for a group of one. In blocks they include the block effects."""
        if self.source.in_kernel and not self.source.blocks:
            return to_columns(self.relative_variances * np.square(self.source.unit * self.moments.sd), len(self))
        return self._mended(to_columns(self._observed.variances, len(self)), _variances)

    @cached_property
    def mse(self) -> Floats:
        """(replicates,). In blocks, that of the additive two-way model."""
        return np.square(self.sd)

    @cached_property
    def sd(self) -> Floats:
        """The root of `mse`. Unlike that, it does not overflow or underflow in extreme units."""
        if self.source.in_kernel:
            return self.source.unit * self.moments.sd.ravel()[: len(self)]
        return self._mended(self._observed.sd.ravel()[: len(self)].copy(), lambda summary: summary.sd[:, 0])

    def tables_at(self, rows: Ints) -> Layout:
        """The observations of a few replicates, by their places in the block."""
        if "layout" in vars(self) or len(rows) * _DRAWN_AT_ONCE > len(self):
            return self.source.tables.layout(self.layout.values[rows])
        alone = (Block(self.source, self.key, self.replicates[row : row + 1]) for row in rows)
        return self.source.tables.layout(np.concatenate([block.layout.values for block in alone]))

    def _mended(self, array: Floats, careful: Callable[[Summary], Floats]) -> Floats:
        """Replaces the rows that the kernel is unsure of with `careful` of their summary."""
        if len(rows := positions(self._observed.unsure, len(self))):
            array[rows] = careful(summarise(self.tables_at(rows)))
        return array

    # In lanes, for the kernels.

    @cached_property
    def standardised_means(self) -> Standardised:
        if self.source.in_kernel:
            return Standardised.of(self.source.centres, self.moments.means, self.moments.sd)
        estimates = Standardised.of_centred(self._observed.centred, self._observed.sd, self.source.tables.sizes)
        return estimates._replace(unsure=estimates.unsure | self._observed.unsure)

    def standardised_ranks(self, correct_for_ties: bool) -> Standardised:
        source = self.source
        if not source.blocks and source.observations > mean_ranks.MOST_VALUES:
            return Standardised.of_pooled(MeanRanks(summarise_ranks(self.layout), False, correct_for_ties))
        means, sd, unsure = self._mean_ranks
        if not correct_for_ties:
            sd = np.full_like(sd, untied_sd(source.k if source.blocks else source.observations))
        return Standardised.of(np.zeros(source.k), means, sd)._replace(unsure=unsure)

    def studentised_ranks(self) -> Standardised:
        """Mean ranks in units of the ranks' pooled standard deviation within groups, as Conover's test takes them."""
        source = self.source
        means, sd, unsure = self._mean_ranks
        total = np.square(sd) * (source.observations - (source.blocks or 1))
        within = total - source.tables.sizes[None] @ np.square(means)
        # A sum of squares of ranks about their means is 0, or at least 1/8.
        within_sd = np.sqrt(np.where(within > 0.1, within, 0.0) / source.df)
        estimates = Standardised.of_centred(means, within_sd, source.tables.sizes)
        return estimates._replace(unsure=estimates.unsure | unsure)

    def separate_means(self, trim: float | None) -> tuple[Standardised, Floats]:
        """The means and their groups' `relative_variances`. With a `trim`, trimmed means and Winsorized variances."""
        if trim is None:
            return self.standardised_means, self.relative_variances
        if trim not in self._trimmed:
            self._trimmed[trim] = self._trimmed_means(trim)
        return self._trimmed[trim]

    @cached_property
    def _trimmed(self) -> dict[float, tuple[Standardised, Floats]]:
        return {}

    def _trimmed_means(self, trim: float) -> tuple[Standardised, Floats]:
        sizes, words = self.source.tables.sizes, words_for(len(self))
        centred, variances = empty_lanes(2 * words, len(sizes)).reshape(2, words, len(sizes), WORD)
        sd, unsure = empty_lanes(words, 1), np.empty(words, np.uint64)
        design = sizes.astype(np.int64), cut_sizes(sizes, trim).astype(np.int64)
        for at, values in self.stretches():
            trimmed_means.summarise(values, *design, centred[at], variances[at], sd[at], unsure[at])
        estimates = Standardised.of_centred(centred, sd, sizes)
        return estimates._replace(unsure=estimates.unsure | unsure), variances

    @cached_property
    def relative_variances(self) -> Floats:
        """Each group's variance over the pooled one, for independent groups."""
        if self.source.in_kernel:
            # A pooled variance that is drawn first stretches all residuals alike, which leaves these as they are.
            return (self.moments if self.source.draws_moments else self._moments_of_errors).variances
        with np.errstate(all="ignore"):  # only in tables that are unsure
            return self._observed.variances / np.maximum(np.square(self._observed.sd), np.finfo(float).tiny)

    @cached_property
    def moments(self) -> Moments:
        """The moments of the errors, where kernels draw the tables."""
        source, first = self.source, self.replicates.start
        if not source.moments_come_first:
            return self._moments_of_errors
        drawn, sizes = Moments.empty(len(self), source.k, source.draws_moments), source.tables.sizes
        if source.draws_moments:
            sufficient.draw_separate(sizes, source.sds, self.key, first, _MOMENTS, *drawn)
        else:
            sufficient.draw_pooled(sizes, source.df, self.key, first, SUFFICIENT, drawn.means, drawn.sd)
        return drawn

    @cached_property
    def _moments_of_errors(self) -> Moments:
        return self.draw_moments_of_errors(with_variances=not self.source.blocks)

    def draw_moments_of_errors(self, with_variances: bool) -> Moments:
        """Draws every error, and keeps only their moments."""
        source, errors = self.source, self.source.tables.distribution
        drawn = Moments.empty(len(self), source.k, with_variances)
        design = source.tables.sizes, source.sds, source.observations, source.blocks, source.df
        stream = self.key, self.replicates.start, len(self), _ERRORS
        observations.draw_moments(*design, errors.code, errors.parameters, *stream, *drawn)
        return drawn

    def _draw_values(self, start: int, stop: int) -> Floats:
        """The observations of some replicates. `start` must begin a word."""
        source, tables, errors = self.source, self.source.tables, self.source.tables.distribution
        drawn_first = self.moments if source.moments_come_first else NO_MOMENTS
        given = Moments(*(lanes[start // WORD :] for lanes in drawn_first))
        design = tables.means, tables.sizes, source.error_sds, source.blocks, tables.block_sd, source.df
        stream = self.key, self.replicates[start], _ERRORS, _BLOCK_EFFECTS
        values = np.empty((stop - start, source.observations))
        observations.draw_tables(*design, errors.code, errors.parameters, *stream, *given, values)
        return values

    @cached_property
    def _observed(self) -> _Observed:
        source, words = self.source, words_for(len(self))
        means, variances, centred = empty_lanes(3 * words, source.k).reshape(3, words, source.k, WORD)
        out = _Observed(means, variances, centred, empty_lanes(words, 1), np.empty(words, np.uint64))
        summaries.summarise(self.layout.values, source.tables.sizes, source.tables.blocked, source.df, *out)
        return out

    def stretches(self) -> Iterator[tuple[slice, Floats]]:
        """Slices of a few words, with their observations. If it can, it draws each by itself, to stay in the cache."""
        whole = not self.source.in_kernel or "layout" in vars(self)
        step = max(_VALUES_IN_CACHE // (WORD * self.source.observations), 1)
        for word in range(0, words_for(len(self)), step):
            start, stop = word * WORD, min((word + step) * WORD, len(self))
            yield slice(word, word + step), self.layout.values[start:stop] if whole else self._draw_values(start, stop)

    @cached_property
    def _mean_ranks(self) -> tuple[Floats, Floats, Bits]:
        source, words = self.source, words_for(len(self))
        means, sd, unsure = empty_lanes(words, source.k), empty_lanes(words, 1), np.empty(words, np.uint64)
        for at, values in self.stretches():
            if source.blocks:
                mean_ranks.within_blocks(values, means[at], sd[at], unsure[at])
            else:
                mean_ranks.over_tables(values, source.design.ends, means[at], sd[at], unsure[at])
        return means, sd, unsure


def _variances(summary: Summary) -> Floats:
    with np.errstate(all="ignore"):
        variances: Floats = summary.raw_moments[:, moments.ROOT_SS] ** 2 / (summary.sizes - 1)
    return variances
