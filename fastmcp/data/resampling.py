"""Ways to split the rows into training and test sets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Ints
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import Dataset, Splits, mean_size
from fastmcp.kernels.random import folds

MOST_SPLIT_ROWS = 10**9  # splits times rows


def check_split_rows(splits: int, rows: int) -> None:
    if splits * rows > MOST_SPLIT_ROWS:
        checks.count("splits x rows", splits * rows, most=MOST_SPLIT_ROWS)


class Design(ABC):
    """A way of resampling. Its splits are numbered repeat by repeat, with equally many in each."""

    if TYPE_CHECKING:

        @property
        def repeats(self) -> int: ...

    @abstractmethod
    def splits(self, data: Dataset, key: int) -> Splits: ...

    def training_rows(self, splits: Splits) -> float:
        """The mean number of different rows in a training set, which is what the corrected standard error needs."""
        return 1 + int(np.count_nonzero(np.diff(np.sort(splits.train)))) / len(splits.train)


class UnitDesign(Design):
    """Splits units, which are rows or else whole groups, and keeps the classes in proportion."""

    @abstractmethod
    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        """`by_stratum` lists the units, stratum by stratum, and `ends` where each stratum ends."""

    def _needs(self) -> tuple[int, str]:
        """The fewest units that can be split, and what needs them."""
        return 2, "a training and a test set"

    def splits(self, data: Dataset, key: int) -> Splits:
        if data.groups is not None:
            return self._split_groups(data, key)
        if data.classes is None:
            self._require(len(data.y), "points", "X")
            return self._split_units(np.arange(len(data.y)), np.array([len(data.y)]), key)
        counts, (least, needer) = np.bincount(data.y.astype(np.intp), minlength=len(data.classes)), self._needs()
        if counts.min() < least:
            raise ValueError(
                f"class {data.classes.tolist()[counts.argmin()]!r} of y is too small to split: "
                f"it has {counts.min()} of the {least} rows that {needer} need"
            )
        return self._split_units(np.argsort(data.y, kind="stable"), counts.cumsum(), key)

    def _require(self, count: int, units: str, holder: str) -> None:
        least, needer = self._needs()
        if count < least:
            raise ValueError(f"too few {units} for {needer}: {holder} has {count}")

    def _split_groups(self, data: Dataset, key: int) -> Splits:
        """A group's stratum is its commonest class."""
        _, group_of_row = np.unique(np.asarray(data.groups), return_inverse=True)
        count = int(group_of_row.max()) + 1
        self._require(count, "groups", "groups")
        classes = np.zeros_like(group_of_row) if data.classes is None else data.y.astype(np.intp)
        members = np.zeros((count, classes.max() + 1), np.int64)
        np.add.at(members, (group_of_row, classes), 1)
        strata = members.argmax(axis=1)
        ends = np.unique(strata, return_counts=True)[1].cumsum()
        by_group, rows = self._split_units(np.argsort(strata, kind="stable"), ends, key), np.arange(len(data.y))
        check_split_rows(len(by_group.train), len(rows))

        def rows_of(groups: np.typing.NDArray[np.uint32]) -> Ints:
            return rows.repeat(np.bincount(groups, minlength=count)[group_of_row])

        return Splits.of_pairs([(rows_of(train), rows_of(test)) for train, test in by_group.pairs()])


@dataclass(frozen=True)
class KFold(UnitDesign):
    """`repeats` shuffles, each cut into `folds` test sets; classes are stratified. The default is the paper's."""

    folds: int = 2
    repeats: int = 30

    def __post_init__(self) -> None:
        vars(self).update(folds=checks.count("folds", self.folds, 2), repeats=checks.count("repeats", self.repeats))

    def _needs(self) -> tuple[int, str]:
        return self.folds, f"{self.folds} folds"

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        return self._deal(by_stratum, ends, np.array([key], np.uint64))

    def fits(self, rows: int) -> bool:
        return self.folds <= rows <= MOST_SPLIT_ROWS // (self.folds * self.repeats)

    def mean_sizes(self, rows: int) -> tuple[float, float]:
        """Of the training and the test sets."""
        return rows * (self.folds - 1) / self.folds, rows / self.folds

    def stacked_splits(self, rows: int, keys: Keys) -> Splits:
        """The splits of one data set for each key, where the sets have no classes and lie end to end."""
        self._require(rows, "points", "X")
        return self._deal(np.arange(rows), np.array([rows]), keys)

    def training_rows(self, splits: Splits) -> float:
        return mean_size(splits.train_sizes)

    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        rows, count = len(by_stratum), len(keys) * self.repeats * self.folds
        check_split_rows(count, rows)
        train = np.empty((count, rows - rows // self.folds), np.uint32)
        test = np.empty((count, -(-rows // self.folds)), np.uint32)
        splits = Splits(train, np.empty(count, np.int64), test, np.empty(count, np.int64))
        folds.deal(keys, self.folds, by_stratum, ends, *splits)
        return splits


@dataclass(frozen=True)
class Holdout(UnitDesign):
    """One random split, or `repeats` of them. `test_size` is a proportion, or a count, of the rows or groups."""

    test_size: float = 1 / 3
    repeats: int = 1

    def __post_init__(self) -> None:
        is_count = isinstance(self.test_size, int | np.integer)
        size = (checks.count if is_count else checks.level)("test_size", self.test_size)
        vars(self).update(test_size=size, repeats=checks.count("repeats", self.repeats))

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        units, rng = len(by_stratum), np.random.default_rng(key)
        check_split_rows(self.repeats, units)
        size = int(self.test_size) if self.test_size >= 1 else max(1, round(self.test_size * units))
        if size >= units:
            raise ValueError(f"test_size={self.test_size:g} leaves nothing of {units} to train on")
        strata = np.split(by_stratum, ends[:-1])
        decks = np.hstack([rng.permuted(np.tile(stratum, (self.repeats, 1)), axis=1) for stratum in strata])
        held = np.zeros(units, bool)
        held[(2 * np.arange(size) + 1) * units // (2 * size)] = (
            True  # evenly spaced, so the strata keep their proportions
        )
        return Splits.of(decks[:, ~held], decks[:, held])


@dataclass(frozen=True)
class LeaveOneOut(UnitDesign):
    """A fold for each row, or for each group.

    With `virtual`, each model is trained once, on all the rows, and `virtual_loo` gives the predictions.
    """

    repeats = 1

    virtual: bool = False

    def splits(self, data: Dataset, key: int) -> Splits:
        return super().splits(Dataset(data.X, data.y, groups=data.groups), key)  # in order, without strata

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        check_split_rows(len(by_stratum), len(by_stratum))
        units = np.arange(len(by_stratum), dtype=np.uint32)
        return Splits.of(units[:-1] + (units[:-1] >= units[:, None]), units[:, None])


@dataclass(frozen=True)
class Bootstrap(UnitDesign):
    """Train on rows or groups drawn with replacement, class by class, and test on those that were not drawn."""

    repeats: int = 100

    def __post_init__(self) -> None:
        vars(self).update(repeats=checks.count("repeats", self.repeats))

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        units, sizes, rng = len(by_stratum), np.diff(ends, prepend=0), np.random.default_rng(key)
        check_split_rows(self.repeats, units)
        if sizes.max() < 2:
            raise ValueError("too few groups for a bootstrap: every class has one, so none is ever left out")
        low, high = (ends - sizes).repeat(sizes), ends.repeat(sizes)
        pairs: list[tuple[Ints, Ints]] = []
        while len(pairs) < self.repeats:
            drawn = by_stratum[rng.integers(low, high)]
            if len(out_of_bag := np.flatnonzero(np.bincount(drawn, minlength=units) == 0)):
                pairs.append((drawn, out_of_bag))
        return Splits.of_pairs(pairs)
