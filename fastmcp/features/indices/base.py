"""What a relevance index must define."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import abandonable
from fastmcp._core.threads import cached_property, for_each_on_threads, thread_count
from fastmcp.data.dataset import Dataset
from fastmcp.data.tasks import TASKS
from fastmcp.features.effects import Effects
from fastmcp.features.lines import Lines, fit_lines
from fastmcp.features.matrix import Matrix
from fastmcp.features.moments import Grouping, Spreads, class_spreads, varying_columns
from fastmcp.features.probes import Probes

_REPLACED_PROPORTION = 0.1  # of the features, in each round of probes for an index that looks at all of them


class Index(ABC):
    """An index applied to one data set, whose X is a Matrix. Its options are keywords of `__init__`."""

    tasks: ClassVar[tuple[str, ...]] = TASKS
    many_classes: ClassVar[bool] = True  # whether it takes more than two
    options: ClassVar[tuple[str, ...]] = ()
    has_test: ClassVar[bool] = False
    takes_repeated_rows: ClassVar[bool] = True  # as in a bootstrap sample
    takes_gaps: ClassVar[bool] = False  # missing values of X
    strength: ClassVar[int | None] = None  # its statistic in kernels/features/strengths.py, if max-T can permute it
    data_sets = 1  # a study puts the columns of several side by side in X

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        self.data, self.n_jobs = data, n_jobs
        self.matrix: Matrix = data.X

    @cached_property
    def classes(self) -> Grouping:
        """The rows by class. For regression they are one group."""
        y = self.data.y
        return Grouping(np.zeros(len(y), np.int64) if self.data.classes is None else y.astype(np.int64))

    @cached_property
    def varying(self) -> Ints:
        """The columns that are not constant."""
        return varying_columns(self.data.X, self.n_jobs)

    @cached_property
    def spreads(self) -> Spreads:
        return class_spreads(self.matrix, self.classes, self.n_jobs)

    @cached_property
    def lines(self) -> Lines:
        return fit_lines(self.matrix, self.data.y, self.n_jobs)

    def rows_by_feature(self) -> Ints:
        if not self.matrix.gaps:
            return np.full(self.matrix.features, len(self.matrix))
        rows = self.lines.rows if self.data.classes is None else self.spreads.sizes.sum(1)
        return np.asarray(rows, np.int64)

    def effects(self) -> Effects:
        return Effects.of_lines(self.lines) if self.data.classes is None else Effects.of_spreads(self.spreads)

    def weights(self) -> Floats:
        """For max-T: what multiplies each feature's strength, so that all are in the order of their statistics."""
        return np.ones(self.matrix.features)

    def prepare(self, block: Floats) -> Floats:
        """The part of the work that a shuffle leaves as it is, such as ranking, so that probes can skip it."""
        return block

    @abstractmethod
    def score_block(self, prepared: Floats, columns: Any) -> Floats:
        """Score each row of a block that holds these columns, or probes that imitate them."""

    def scores(self) -> Floats:
        return self.matrix.by_blocks(
            lambda piece: self.score_block(self.prepare(self.matrix.block(piece)), piece), self.n_jobs
        )

    def order(self, length: int) -> Ints:
        """The columns of the best features, best first. Ties go to the earlier column."""
        return np.argsort(-self.scores(), kind="stable")[:length]

    def test(self) -> tuple[Floats, Floats]:
        """Scores and p-values, if `has_test`."""
        raise NotImplementedError

    def null_distribution(self, probes: Probes) -> Floats:
        """The probes' scores, in ascending order."""
        scores = self.probe_scores(probes)
        abandonable(5e-8 * len(scores), scores.sort)
        return scores

    def draw_probes(self, probes: Probes, piece: slice, sources: Ints) -> Floats:
        return probes.draw(self.matrix, piece, sources, self.prepare)

    def probe_scores(self, probes: Probes) -> Floats:
        columns = self.varying

        def work(piece: slice) -> Floats:
            sources = probes.sources(piece, columns)
            return self.score_block(self.draw_probes(probes, piece, sources), sources)

        return _score_probes(work, probes.count, self.matrix.block_width, self.n_jobs)

    def probe_scores_in_context(self, probes: Probes, n_jobs: int | None) -> Floats:
        """For an index that looks at all features at once: in each round a few are replaced by their probes.

        Like a real distracter, a probe is then scored among the other features, and itself affects that score.
        """
        columns = self.varying

        def work(piece: slice) -> Floats:
            generator = np.random.default_rng(probes.afresh(piece.start).key)
            sources = np.sort(generator.choice(columns, piece.stop - piece.start, replace=False))
            return self.score_block(self.draw_probes(probes, piece, sources), sources)

        return _score_probes(work, probes.count, max(1, int(_REPLACED_PROPORTION * len(columns))), n_jobs)


def _score_probes(work: Callable[[slice], Floats], count: int, at_once: int, n_jobs: int | None) -> Floats:
    """Only the scores are kept: a list of the pieces could take many times their memory."""
    scores, starts = np.empty(count), range(0, count, at_once)

    def keep(start: int) -> None:
        piece = slice(start, min(start + at_once, count))
        scores[piece] = work(piece)

    for_each_on_threads(keep, starts, min(thread_count(n_jobs), len(starts)))
    return scores
