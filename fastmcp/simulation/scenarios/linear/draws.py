"""The replicates of a linear scenario.

All that a test reads of one lies in R, the triangular factor of [basis, drawn covariates, errors]. Under normal errors
R is drawn at once (Bartlett's decomposition), and the rows follow from it if they are asked for.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import seeds
from fastmcp._core.checks import Floats
from fastmcp._core.seeds import TablePurpose
from fastmcp._core.threads import cached_property
from fastmcp.inference.words import WORD, empty_lanes, to_lanes, to_rows, words_for
from fastmcp.kernels.groups import sufficient
from fastmcp.kernels.models import linear_study
from fastmcp.simulation.scenarios.draws.errors import NORMAL, ErrorDistribution
from fastmcp.simulation.scenarios.linear.space import Space

_ERRORS, _SUFFICIENT = int(TablePurpose.ERRORS), int(TablePurpose.SUFFICIENT)


class Source:
    """How a scenario's replicates are drawn, worked out once for all its blocks."""

    def __init__(self, space: Space, errors: ErrorDistribution) -> None:
        self.space, self.errors = space, errors
        population = space.population
        self.rows = int(population.counts.sum())
        self.ends = population.counts.cumsum()  # of each cell's rows
        self.omitted = [name for name in population.drawn if name not in space.covariates]  # by the formula
        self.lack_of_fit = math.sqrt(population.counts @ space.misfit**2)
        is_spherical = errors.is_normal and population.sds.min() == population.sds.max() and not self.omitted
        # Whether R is drawn at once, without the rows.
        self.is_sufficient = is_spherical and not (self.lack_of_fit and (space.covariates or space.df < 2))
        self.largest_batch = errors.largest_batch(self.rows)
        self.basis = space.basis  # of what is drawn. Means outside the model add a direction.
        if self.is_sufficient and self.lack_of_fit:
            self.basis = np.vstack([space.basis, space.misfit / self.lack_of_fit])

    def keys(self, key: int, covariates: Any) -> list[int]:
        """The keys of the random streams of some drawn covariates."""
        names = list(self.space.population.drawn)
        return [seeds.child(key, 0, TablePurpose.GROUPS, names.index(name)) for name in covariates]

    @property
    def seconds_each(self) -> float:
        """Roughly, apart from any code of the user's."""
        columns, size = len(self.space.covariates) + 1, self.space.size
        adjusting = 2e-9 * size * (columns**2 - 1)
        if self.is_sufficient:
            return columns * (1e-8 + 2e-9 * size) + adjusting
        drawing = 1.5e-9 * columns + (0.0 if self.errors.in_kernel else 8e-9) + 5e-9 * len(self.omitted)
        return 1e-8 + drawing * self.rows + 2e-10 * columns * self.basis.size + adjusting


def combine(weights: Floats, lanes: Floats) -> Floats:
    """`weights @ lanes`, with the same bits in any block."""
    out = empty_lanes(len(lanes), len(weights))
    linear_study.combine(weights, lanes, out)
    return out


def _product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, with the same bits in any block."""
    return to_rows(combine(np.ascontiguousarray(matrix.T), to_lanes(np.ascontiguousarray(rows))), len(rows))


class _Factor(NamedTuple):
    """R's columns for the covariates and the errors, in lanes."""

    above: Floats  # (columns, words, basis + covariates, WORD). A column's entries end at the diagonal.
    diagonal: Floats  # (columns, words, 1, WORD)


class Data(NamedTuple):
    """What is drawn, as (replicates, rows)."""

    covariates: dict[str, Floats]
    response: Floats


@dataclass(frozen=True)
class Block:
    """Consecutive replicates. Its arrays are in lanes, in units of the largest true sd, and must not be written to."""

    source: Source
    key: int
    replicates: range

    def __len__(self) -> int:
        return len(self.replicates)

    @cached_property
    def sd(self) -> Floats:
        """The root of the mean square error, (words, 1, WORD)."""
        source = self.source
        above, diagonal = self._factor
        residuals = diagonal[-1]
        if len(source.basis) > source.space.rank:  # the last direction lies outside the model
            residuals = np.sqrt(np.square(residuals) + np.square(above[-1, :, -1:] + source.lack_of_fit))
        sd: Floats = residuals * source.space.df**-0.5
        return sd

    @cached_property
    def solved(self) -> Floats:
        """`loadings` and then `errors`, one after the other along the first axis."""
        space = self.source.space
        above, diagonal = self._factor
        if not space.covariates:
            return np.ascontiguousarray(above[0, :, : space.rank])
        out = empty_lanes(len(above) * above.shape[1], space.size)
        linear_study.back_substitute(np.reshape(above, out.shape), diagonal.reshape(-1, 1, WORD), space.rank, out)
        return out

    @property
    def errors(self) -> Floats:
        """The errors of the estimates of the space's parameters, (words, parameters, WORD)."""
        return self.solved[-words_for(len(self)) :]

    @property
    def loadings(self) -> list[Floats]:
        """The columns of R's inverse for the covariates. The square of each adds to the covariance of `errors`."""
        return np.split(self.solved, len(self.source.space.covariates) + 1)[:-1]

    @cached_property
    def studentised(self) -> Floats:
        """`errors` and a row of ones, over `sd`. Weights, followed by their true value, give an estimate over `sd`."""
        out = empty_lanes(len(self.sd), self.source.space.size + 1)
        np.multiply(self.errors, np.divide(1, self.sd, out=out[:, -1:]), out=out[:, :-1])
        return out

    @cached_property
    def _factor(self) -> _Factor:
        source, words = self.source, words_for(len(self))
        keys = [*source.keys(self.key, source.space.covariates), self.key]  # of R's columns
        above = empty_lanes(len(keys) * words, len(source.basis) + len(keys) - 1)
        diagonal = empty_lanes(len(keys) * words, 1)
        factor = _Factor(*(lanes.reshape(len(keys), words, -1, WORD) for lanes in (above, diagonal)))
        if source.is_sufficient:
            self._draw_by_bartlett(keys, factor)
        else:
            self._draw_by_rows(keys, above, diagonal)
        return factor

    def _draw_by_bartlett(self, keys: list[int], factor: _Factor) -> None:
        """Each column has standard normals above the diagonal, and the root of a chi-square on it."""
        ones = np.ones(factor.above.shape[2])
        for column, (key, above, diagonal) in enumerate(zip(keys, *factor, strict=True)):
            df = float(self.source.rows - len(self.source.basis) - column)
            sufficient.draw_pooled(ones, df, key, self.replicates.start, _SUFFICIENT, above, diagonal)
            diagonal *= math.sqrt(df)

    def _draw_by_rows(self, keys: list[int], above: Floats, diagonal: Floats) -> None:
        """The kernel draws the errors itself if it can, and is otherwise given them."""
        source, space = self.source, self.source.space
        if source.errors.in_kernel and not source.omitted:
            errors, sds, given = source.errors, space.population.sds / space.unit, np.empty((0, 0))
        else:
            errors, sds, given = NORMAL, np.ones(len(source.ends)), self.noise
        design = source.ends, source.basis, sds, space.misfit, errors.code, errors.parameters, given
        stream = np.array(keys, np.uint64), self.replicates.start, len(self), _ERRORS
        linear_study.draw_factor(*design, *stream, above, diagonal)

    # With a row for each replicate.

    @cached_property
    def noise(self) -> Floats:
        """The errors and the effects of omitted covariates. Where R is drawn first, `data` adjusts them to it."""
        source, population, unit = self.source, self.source.space.population, self.source.space.unit
        errors = source.errors.draw(self.key, self.replicates, _ERRORS, source.rows, source.largest_batch)
        noise: Floats = errors * (population.sds / unit).repeat(population.counts)
        for name, values in self._covariates(source.omitted).items():
            noise += population.drawn[name] / unit * values
        return noise

    def _covariates(self, names: Any) -> dict[str, Floats]:
        keys = zip(names, self.source.keys(self.key, names), strict=True)
        return {name: NORMAL.draw(key, self.replicates, _ERRORS, self.source.rows) for name, key in keys}

    def frame(self, position: int) -> Any:
        """One replicate, for `linear_model`."""
        space, data = self.source.space, self.data
        drawn = data.covariates | {space.response: data.response}
        return space.population.frame({name: values[position] for name, values in drawn.items()})

    @cached_property
    def data(self) -> Data:
        source, space, population = self.source, self.source.space, self.source.space.population
        covariates = self._covariates(list(population.drawn))
        if source.is_sufficient:
            *columns, noise = self._with_factor([*(covariates[name] for name in space.covariates), self.noise])
            covariates |= zip(space.covariates, columns, strict=True)
        else:
            noise = self.noise
        response = space.unit * noise + sum(population.drawn[name] * covariates[name] for name in space.covariates)
        return Data(covariates, space.expected.repeat(population.counts) + response)

    def _with_factor(self, columns: list[Floats]) -> list[Floats]:
        """Changes normal columns so that they have the R that was drawn, which keeps their distribution.

        Each keeps only its direction apart from the basis and the columns before it, and takes its lengths from R.
        """
        above, diagonal = (np.moveaxis(a, 2, 1).reshape(len(a), a.shape[2], -1, 1) for a in self._factor)
        source, count = self.source, len(self)
        counts, rank = source.space.population.counts, len(source.basis)

        def along_basis(coordinates: Floats) -> Floats:
            return _product(coordinates, source.basis).repeat(counts, axis=1)

        directions: list[Floats] = []
        given = []
        for j, column in enumerate(columns):
            own = column - along_basis(_product(np.add.reduceat(column, source.ends - counts, axis=1), source.basis.T))
            for direction in directions:
                own -= direction * (own * direction).sum(axis=1, keepdims=True)
            directions.append(own / np.linalg.norm(own, axis=1, keepdims=True))
            lengths = [*above[j, rank : rank + j, :count], diagonal[j, 0, :count]]
            rest = sum(length * direction for length, direction in zip(lengths, directions, strict=True))
            given.append(along_basis(above[j, :rank, :count, 0].T) + rest)
        return given
