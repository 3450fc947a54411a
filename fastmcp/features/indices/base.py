"""What a relevance index must define."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.threads import cached_property, map_on_threads
from fastmcp.data.dataset import Dataset
from fastmcp.data.tasks import TASKS
from fastmcp.features.matrix import Matrix, slices
from fastmcp.features.moments import Grouping, varying_columns
from fastmcp.features.probes import Probes

REPLACED_PROPORTION = 0.1


class Index(ABC):
    """An index applied to one data set, whose X is a Matrix. Its options are keywords of `__init__`."""

    tasks: ClassVar[tuple[str, ...]] = TASKS
    many_classes: ClassVar[bool] = True
    options: ClassVar[tuple[str, ...]] = ()
    has_test: ClassVar[bool] = False
    takes_repeated_rows: ClassVar[bool] = True

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        self.data, self.n_jobs = data, n_jobs
        self.matrix: Matrix = data.X

    @cached_property
    def classes(self) -> Grouping:
        """For regression, one group."""
        y = self.data.y
        return Grouping(np.zeros(len(y), np.int64) if self.data.classes is None else y.astype(np.int64))

    @cached_property
    def varying(self) -> Ints:
        return varying_columns(self.matrix, self.n_jobs)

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

    def probe_scores(self, probes: Probes) -> Floats:
        columns = self.varying

        def work(piece: slice) -> Floats:
            sources = probes.sources(piece, columns)
            return self.score_block(probes.draw(self.matrix, piece, sources, self.prepare), sources)

        return self.matrix.by_blocks(work, self.n_jobs, probes.count)

    def probe_scores_in_context(self, probes: Probes) -> Floats:
        """For an index that looks at all features at once: in each round a few are replaced by their probes.

        Like a real distracter, a probe is then scored among the other features, and itself affects that score.
        """
        columns = self.varying

        def work(piece: slice) -> Floats:
            generator = np.random.default_rng(probes.afresh(piece.start).key)
            sources = np.sort(generator.choice(columns, piece.stop - piece.start, replace=False))
            return self.score_block(probes.draw(self.matrix, piece, sources, self.prepare), sources)

        rounds = slices(probes.count, max(1, int(REPLACED_PROPORTION * len(columns))))
        return np.concatenate(map_on_threads(work, rounds, self.n_jobs))
