"""Indices made of means, variances and covariances."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp._core.numerics import ratio
from fastmcp._core.pieces import cut_into_pieces
from fastmcp._core.threads import cached_property, map_on_threads
from fastmcp.data.dataset import Dataset
from fastmcp.data.pairing import by_name
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.distributions.classical import f_tail
from fastmcp.features.effects import Effects
from fastmcp.features.indices.base import Index
from fastmcp.features.matrix import Matrix
from fastmcp.features.moments import Spreads, class_spreads, unit_rows, whole_columns
from fastmcp.features.probes import Probes
from fastmcp.kernels.features import strengths
from fastmcp.kernels.simd import lanes


class MomentIndex(Index):
    """An index that takes one pass over a matrix, so that its permuted probes need never be written out."""

    takes_gaps = True
    strength = strengths.POOLED

    @abstractmethod
    def score_matrix(self, matrix: Matrix, columns: Any, n_jobs: int | None) -> Floats: ...

    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        return self.score_matrix(Matrix(prepared.T), columns, 1)

    def probe_scores(self, probes: Probes) -> Floats:
        columns = self.varying
        rows = len(self.matrix)
        if probes.kind != "permuted":
            return super().probe_scores(probes)

        def work(piece: slice) -> Floats:
            sources = probes.sources(piece, columns)
            return self.score_matrix(probes.shuffles(self.matrix, piece, sources), sources, 1)

        # A piece holds a copy of the columns that it shuffles, so those must fit a block.
        width = self.matrix.block_width // lanes.WIDTH * lanes.WIDTH
        longest = probes.count // len(columns) * width
        tasks = cut_into_pieces(probes.count, 2e-9 * (rows + 50), self.n_jobs, width, most=longest)
        return np.concatenate(map_on_threads(work, tasks, self.n_jobs))


class Pearson(MomentIndex):
    """The absolute correlation with the target."""

    many_classes = False
    has_test = True

    @cached_property
    def direction(self) -> Floats:
        return unit_rows(self.data.y)

    def score_matrix(self, matrix: Matrix, columns: Any, n_jobs: int | None) -> Floats:
        return np.abs(whole_columns(matrix, n_jobs, self.direction).cosines)

    def scores(self) -> Floats:
        return np.abs(self.lines.correlations)

    def test(self) -> tuple[Floats, Floats]:
        scores = self.scores()
        return scores, cosine_tail(scores, np.maximum(self.lines.rows - 1, 2))

    def effects(self) -> Effects:
        return Effects.of_lines(self.lines)


def cosine_tail(cosines: Any, dimensions: Any) -> Floats:
    """The probability that a Gaussian vector has a larger |cosine| with a given one: cos^2 is Beta(1/2, (v - 1)/2)."""
    df = dimensions - 1
    return f_tail(df * ratio(np.square(cosines), (1 - cosines) * (1 + cosines)), 1, df)


class ClassMoments(MomentIndex):
    """A function of the classes' means and spreads."""

    tasks = (CLASSIFICATION,)
    has_test = True

    @abstractmethod
    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats: ...

    def score_matrix(self, matrix: Matrix, columns: Any, n_jobs: int | None) -> Floats:
        return self.of_spreads(class_spreads(matrix, self.classes, n_jobs), columns)

    def scores(self) -> Floats:
        return self.of_spreads(self.spreads, slice(None))


class FTested(ClassMoments):
    """An index whose test is an F test: by default, that of the analysis of variance."""

    def f_test(self) -> tuple[Floats, Any, Any]:
        """F and its degrees of freedom."""
        return f_ratio(self.spreads), *self.spreads.df

    def test(self) -> tuple[Floats, Floats]:
        return self.scores(), f_tail(*self.f_test())


def f_ratio(spreads: Spreads) -> Floats:
    with np.errstate(over="ignore"):
        ratios: Floats = np.square(ratio(spreads.between, spreads.within)) * (spreads.df[1] / spreads.df[0])
    return ratios


class Anova(FTested):
    """The mean square between classes over that within them."""

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        return f_ratio(spreads)


class Fisher(FTested):
    """The variance between classes over that within them."""

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        scores: Floats = f_ratio(spreads) * (spreads.df[0] / spreads.df[1])
        return scores


class Student(FTested):
    """|t|, with the pooled variance."""

    many_classes = False

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        return ratio(spreads.between, spreads.within / np.sqrt(spreads.df[1]))


class Normal(ClassMoments):
    """|z|, for a known standard deviation. Failing that, the whole column's, which is right under the null."""

    many_classes = False
    options = ("sd",)

    def __init__(self, data: Dataset, n_jobs: int | None, sd: Any = None) -> None:
        super().__init__(data, n_jobs)
        self.sd = None if sd is None else _known_sd(by_name("sd", sd, self.matrix.names), self.matrix.features)

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        if self.sd is not None:
            return ratio(spreads.between, self.sd[columns])
        return ratio(spreads.between, spreads.total / np.sqrt(sum(spreads.df)))

    def test(self) -> tuple[Floats, Floats]:
        scores = self.scores()
        return scores, 2 * special.ndtr(-scores)

    def weights(self) -> Floats:
        return super().weights() if self.sd is None else np.minimum(ratio(self.spreads.total, self.sd), 1e300)


def _known_sd(sd: Any, features: int) -> Floats:
    known = checks.finite_floats("sd", sd)
    checks.require("sd", known, known > 0, "above 0")
    if known.shape not in ((), (features,)):
        raise ValueError(f"sd must be one number, or one for each of the {features} features, but is {known.shape}")
    return np.broadcast_to(known, features)


class SignalToNoise(ClassMoments):
    """The distance between the two means, over the sum of the two sample standard deviations."""

    many_classes = False
    has_test = False
    strength = strengths.SIGNAL_TO_NOISE

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        sizes = np.maximum(spreads.sizes, 1)
        first, second = (spreads.by_class / np.sqrt(np.maximum(sizes - 1, 1))).T
        return ratio(spreads.between * np.sqrt((1 / sizes).sum(-1)), first + second)
