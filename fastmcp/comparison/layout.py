"""A batch of one-way or blocked tables, in the one form that the rest of the package reads."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from fastmcp._checks import Floats, Ints
from fastmcp.kernels import ranks


@dataclass(frozen=True)
class Layout:
    labels: tuple[Hashable, ...]
    values: Floats  # (tables, observations): the groups end to end; NaN where a value is omitted
    ends: Ints  # (groups,): where each group ends
    sizes: Floats  # (1 or tables, groups): the values that count
    batch_shape: tuple[int, ...] = ()
    blocked: bool = False
    test_to_train: float | None = None  # for resampled scores: the ratio of the two sets' sizes

    @classmethod
    def of_cube(
        cls,
        cube: Floats,
        labels: tuple[Hashable, ...] | None = None,
        blocked: bool = False,
        test_to_train: float | None = None,
    ) -> "Layout":
        """From valid (..., groups, observations) values without NaN."""
        *batch, k, n = cube.shape
        values, ends = np.ascontiguousarray(cube).reshape(-1, k * n), n * np.arange(1, k + 1)
        return cls(
            labels or tuple(range(k)), values, ends, np.full((1, k), float(n)), tuple(batch), blocked, test_to_train
        )

    @property
    def cube(self) -> Floats:
        """(tables, groups, observations), for groups of one length."""
        return self.values.reshape(len(self.values), len(self.ends), int(self.ends[0]))

    def groups(self) -> list[Floats]:
        return np.split(self.values, self.ends[:-1], axis=1)

    def holding(self, values: Floats) -> "Layout":
        return replace(self, values=np.ascontiguousarray(values).reshape(self.values.shape))

    def ranked(self) -> "Layout":
        """Ranks within each block, or over the whole table."""
        if self.blocked:
            return self.holding(midranks(self.cube.swapaxes(1, 2)).swapaxes(1, 2))
        return self.holding(midranks(self.values))


def midranks(values: Floats) -> Floats:
    """Ranks from 1 along the last axis. Ties share their mean rank."""
    rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = np.empty_like(rows)
    ranks.midranks(rows, np.argsort(rows), out)
    return out.reshape(values.shape)
