"""A batch of one-way or blocked tables, in the one form that the rest of the package reads."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import midranks
from fastmcp._core.results import frozen


class Resamples(NamedTuple):
    """What is known of groups that are models' scores on the same splits."""

    by_split: Floats  # (tables, models, splits)
    test_to_train: float | None  # the ratio of the two sets' sizes
    higher_is_better: bool
    failures: str = ""  # sentences about the fits that have no score

    def sizes(self) -> Floats:
        """The `sizes` of a layout in which each model has a value for each split."""
        _, models, splits = self.by_split.shape
        return np.full((1, models), float(splits))


@dataclass(frozen=True)
class Layout:
    """A batch of tables with the same groups. `groups()` gives a (tables, n) array for each label.

    Attributes
    ----------
    labels
        The names of the groups.
    sizes
        The number of values in each group, shaped (1 or tables, groups).
    blocked
        Whether value j of every group belongs to block j.
    """

    labels: tuple[Hashable, ...]
    values: Floats  # (tables, observations): the groups end to end
    ends: Ints  # (groups,): where each group ends
    sizes: Floats  # (1 or tables, groups): the values that count
    batch_shape: tuple[int, ...] = ()
    blocked: bool = False
    resamples: Resamples | None = None
    omits: bool = False  # whether NaN marks an omitted value; if not, whoever first reads the values refuses it
    response: Hashable = None  # the name of the values, if they came with one

    @classmethod
    def of_cube(
        cls,
        cube: Floats,
        labels: tuple[Hashable, ...] | None = None,
        blocked: bool = False,
        resamples: Resamples | None = None,
    ) -> "Layout":
        """From valid (..., groups, observations) values without NaN."""
        *batch, k, n = cube.shape
        values = np.ascontiguousarray(cube).reshape(-1, k * n)
        ends, sizes = np.arange(n, n * k + 1, n), np.array([[float(n)] * k])
        return cls(labels or tuple(range(k)), values, ends, sizes, tuple(batch), blocked, resamples)

    @classmethod
    def of_design(cls, labels: tuple[Hashable, ...], sizes: Floats, blocked: bool = False) -> "Layout":
        """Groups of these (1 or tables, groups) sizes, without their values."""
        return cls(labels, np.empty((0, 0)), np.zeros(len(labels), np.int64), frozen(sizes.view()), blocked=blocked)

    @property
    def cube(self) -> Floats:
        """(tables, groups, observations), for groups of one length."""
        return self.values.reshape(len(self.values), len(self.ends), int(self.ends[0]))

    def groups(self) -> list[Floats]:
        return np.split(self.values, self.ends[:-1], axis=1)

    def holding(self, values: Floats) -> "Layout":
        """The same design with other values."""
        return replace(self, values=np.ascontiguousarray(values).reshape(self.values.shape))

    def in_table(self, table: int) -> str:
        """Words such as " of table [2, 0]" for an error message. They are empty unless there is a batch."""
        return f" of table {[int(i) for i in np.unravel_index(table, self.batch_shape)]}" if self.batch_shape else ""

    def require_finite(self) -> None:
        if checks.all_finite(self.values):
            return
        bad = np.isinf(self.values) if self.omits else ~np.isfinite(self.values)
        if bad.any():
            table, position = divmod(int(bad.argmax()), bad.shape[1])
            group = np.searchsorted(self.ends, position, side="right")
            place = f"value {position - np.r_[0, self.ends][group]} of group {self.labels[group]!r}"
            raise bad_value(self.values[table, position], place + self.in_table(table))

    def ranked(self) -> "Layout":
        """Ranks within each block, or over the whole table."""
        if self.blocked:
            return self.holding(midranks(self.cube.swapaxes(1, 2)).swapaxes(1, 2))
        return self.holding(midranks(self.values))

    def take(self, tables: slice) -> "Layout":
        values = self.values[tables]
        sizes = self.sizes[tables] if len(self.sizes) > 1 else self.sizes
        return replace(self, values=values, sizes=sizes, batch_shape=(len(values),), resamples=None)

    def for_users_code(self, name: str) -> "Layout":
        """A read-only layout without NaN, for the user's procedure `name`."""
        self.require_finite()
        layout = self
        if self.omits:
            if len(self.values) > 1:
                raise ValueError(f"{name} cannot leave NaN out of a batch; compare the tables one by one")
            kept = self.values[~np.isnan(self.values)][None]
            layout = replace(self, values=kept, ends=self.sizes[0].astype(np.int64).cumsum(), omits=False)
        return layout.read_only()

    def read_only(self) -> "Layout":
        return replace(self, values=frozen(self.values.view()), sizes=frozen(self.sizes.view()))


class HoldsGroups(ABC):
    """A result that the tests of groups can read, such as a table of scores."""

    @abstractmethod
    def _layout(self, least_groups: int) -> Layout: ...


def bad_value(value: float, place: str) -> ValueError:
    if np.isnan(value):
        return ValueError(f"{place} is NaN; pass nan_policy='omit' to leave such values out")
    return ValueError(f"{place} is infinite")
