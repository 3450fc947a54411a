"""Ways to split the rows into training and test sets."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from fastmcp._core import checks, memory
from fastmcp._core.checks import Ints
from fastmcp._core.interrupts import abandonable, check_stop, stoppable
from fastmcp._core.pieces import slices
from fastmcp._core.seeds import Keys
from fastmcp.data.dataset import ROWS_AT_ONCE, Dataset, Splits, mean_size, pad
from fastmcp.kernels.random import folds, resamples, seed_sequence

Rows: TypeAlias = NDArray[np.uint32]
MOST_SPLIT_ROWS = 10**9  # splits times rows
_JOB = "listing the rows of these splits"


def check_split_rows(splits: int, rows: int, bytes_a_row: float = 0) -> None:
    """Refuse a design whose lists of rows would be past the limit, or past the memory at `bytes_a_row`."""
    if splits * rows > MOST_SPLIT_ROWS:
        checks.count("splits x rows", splits * rows, most=MOST_SPLIT_ROWS)
    memory.require(_JOB, splits * (bytes_a_row * rows + 16))


def _batches(splits: int, rows: int) -> list[slice]:
    """Slices of the splits, each short enough for its temporary arrays to stay small."""
    return slices(splits, 1 + ROWS_AT_ONCE // rows)


def _numpy_seeds(keys: Keys) -> Keys:
    """For each key, the four words with which NumPy's `SeedSequence` would seed a generator."""
    words = np.empty((len(keys), 4), np.uint64)
    seed_sequence.state_words(keys, words)
    return words


def _rows_of_groups(groups: Rows, counts: Ints, group_of_row: Ints) -> tuple[Rows, Ints]:
    """Turn the training or the test sets of some splits from padded lists of groups into those of rows, with sizes."""
    members, rows = np.bincount(group_of_row), np.arange(len(group_of_row))
    sizes = np.array([members[own[:count]].sum() for own, count in zip(groups, counts, strict=True)], np.int64)
    memory.require(_JOB, groups.nbytes + 4 * len(sizes) * int(sizes.max()))
    lines = np.empty((len(sizes), sizes.max()), np.uint32)
    for line, own, count in zip(lines, groups, counts, strict=True):
        check_stop()
        pad(line, rows.repeat(np.bincount(own[:count], minlength=len(members))[group_of_row]))
    return lines, sizes


class Design(ABC):
    """A way of resampling. Its splits are numbered repeat by repeat, with equally many in each."""

    if TYPE_CHECKING:

        @property
        def repeats(self) -> int: ...

    @abstractmethod
    def splits(self, data: Dataset, key: int) -> Splits: ...

    def training_rows(self, splits: Splits) -> float:
        """The mean number of different rows in a training set, which is what the corrected standard error needs."""
        batches = (splits.train[batch] for batch in _batches(*splits.train.shape))
        return 1 + sum(int(np.count_nonzero(np.diff(np.sort(train)))) for train in batches) / len(splits.train)


class UnitDesign(Design):
    """A design that splits units, which are rows or else whole groups, and keeps the classes in proportion."""

    @abstractmethod
    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        """The splits of the units. `by_stratum` lists them stratum by stratum, and `ends` says where each ends."""

    def _needs(self) -> tuple[int, str]:
        """The fewest units that can be split, and what needs them."""
        return 2, "a training and a test set"

    def _split_count(self, units: int) -> int:
        return self.repeats

    def splits(self, data: Dataset, key: int) -> Splits:
        if data.groups is not None:
            return self._split_groups(data, key)
        if data.classes is None:
            self._require(len(data.y), "points", "X")
            return self._split_units(np.arange(len(data.y)), np.array([len(data.y)]), key)
        counts = np.bincount(data.y.astype(np.intp), minlength=len(data.classes))
        least, needer = self._needs()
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
        """Split whole groups. A group's stratum is its commonest class."""
        _, group_of_row = np.unique(np.asarray(data.groups), return_inverse=True)
        count = int(group_of_row.max()) + 1
        self._require(count, "groups", "groups")
        check_split_rows(self._split_count(count), len(data.y))
        classes = np.zeros_like(group_of_row) if data.classes is None else data.y.astype(np.intp)
        members = np.zeros((count, classes.max() + 1), np.int64)
        np.add.at(members, (group_of_row, classes), 1)
        strata = members.argmax(axis=1)
        ends = np.unique(strata, return_counts=True)[1].cumsum()
        by_group = self._split_units(np.argsort(strata, kind="stable"), ends, key)
        return Splits(
            *self._training_side(by_group, group_of_row),
            *_rows_of_groups(by_group.test, by_group.test_sizes, group_of_row),
        )

    def _training_side(self, by_group: Splits, group_of_row: Ints) -> tuple[Rows, Ints]:
        return _rows_of_groups(by_group.train, by_group.train_sizes, group_of_row)


class RandomDesign(UnitDesign):
    """A design whose kernel draws the splits of any number of data sets in one call."""

    @abstractmethod
    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        """As `_split_units`, for a data set for each key. The data sets lie end to end."""

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        return self._deal(by_stratum, ends, np.array([key], np.uint64))

    def stacked_splits(self, rows: int, keys: Keys) -> Splits:
        """The splits of one data set for each key, where the sets have no classes and lie end to end."""
        self._require(rows, "points", "X")
        return self._deal(np.arange(rows), np.array([rows]), keys)


@dataclass(frozen=True)
class KFold(RandomDesign):
    """Repeated K-fold cross-validation, with classes stratified.

    The default is the design of Galindo, Pizarro-Junquera and Guerrero.

    Parameters
    ----------
    folds
        The number of test sets that each shuffle of the rows is cut into.
    repeats
        The number of shuffles.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 3, 20)
    >>> scores = fm.evaluate(fm.Polynomial([1, 2]), x, np.sin(x), cv=fm.KFold(folds=5, repeats=3), rng=0)
    >>> scores.values.shape  # models, repeats, folds
    (2, 3, 5)
    """

    folds: int = 2
    repeats: int = 30

    def __post_init__(self) -> None:
        vars(self).update(folds=checks.count("folds", self.folds, 2), repeats=checks.count("repeats", self.repeats))

    def _needs(self) -> tuple[int, str]:
        return self.folds, f"{self.folds} folds"

    def _split_count(self, units: int) -> int:
        return self.repeats * self.folds

    def fits(self, rows: int) -> bool:
        """Whether so many rows are enough for the folds, and within the limit."""
        return self.folds <= rows <= MOST_SPLIT_ROWS // (self.folds * self.repeats)

    def mean_sizes(self, rows: int) -> tuple[float, float]:
        """The mean numbers of rows in a training set and in a test set."""
        return rows * (self.folds - 1) / self.folds, rows / self.folds

    def training_rows(self, splits: Splits) -> float:
        return mean_size(splits.train_sizes)

    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        rows, count = len(by_stratum), len(keys) * self.repeats * self.folds
        check_split_rows(count, rows, bytes_a_row=4)
        train = np.empty((count, rows - rows // self.folds), np.uint32)
        test = np.empty((count, -(-rows // self.folds)), np.uint32)
        splits = Splits(train, np.empty(count, np.int64), test, np.empty(count, np.int64))
        abandonable(5e-9 * count * rows, folds.deal, keys, self.folds, by_stratum, ends, *splits)
        return splits


@dataclass(frozen=True)
class Holdout(RandomDesign):
    """Random splits into a training set and a test set.

    Parameters
    ----------
    test_size
        The proportion, or the number, of the rows or groups in the test set.
    repeats
        The number of splits.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 3, 20)
    >>> scores = fm.evaluate(fm.Polynomial([1, 2]), x, np.sin(x), cv=fm.Holdout(0.25, repeats=10), rng=0)
    >>> scores.values.shape  # models, repeats, folds
    (2, 10, 1)
    """

    test_size: float = 1 / 3
    repeats: int = 1

    def __post_init__(self) -> None:
        if isinstance(self.test_size, int | np.integer):
            size: float = checks.count("test_size", self.test_size)
        else:
            size = checks.level("test_size", self.test_size)
        vars(self).update(test_size=size, repeats=checks.count("repeats", self.repeats))

    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        units, count = len(by_stratum), len(keys) * self.repeats
        check_split_rows(count, units, bytes_a_row=4)
        size = int(self.test_size) if self.test_size >= 1 else max(1, round(self.test_size * units))
        if size >= units:
            raise ValueError(f"test_size={self.test_size:g} leaves nothing of {units} to train on")
        held = np.zeros(units, bool)
        held[(2 * np.arange(size) + 1) * units // (2 * size)] = True  # evenly, so the strata keep their proportions
        train, test = np.empty((count, units - size), np.uint32), np.empty((count, size), np.uint32)
        stoppable(5e-9 * count * units, resamples.hold_out, _numpy_seeds(keys), by_stratum, ends, held, train, test)
        return Splits.of(train, test)


class _AllButOne(NDArrayOperatorsMixin):
    """Stands in for `Splits.train` where split i trains on all units but the ith.

    It lists the rows of the splits that are indexed. For any other use as an array it lists them all.
    """

    def __init__(self, unit_of_row: Ints) -> None:
        self.unit_of_row = unit_of_row
        self.sizes = len(unit_of_row) - np.bincount(unit_of_row)
        self.shape = len(self.sizes), int(self.sizes.max())

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Any:
        splits, *places = index if isinstance(index, tuple) else (index,)
        if np.ndim(splits) and any(map(np.ndim, places)):  # two arrays index in pairs
            return self[:][index]
        units = np.arange(len(self))[splits]
        memory.require(_JOB, 4 * units.size * self.shape[1])
        lines = np.empty((units.size, self.shape[1]), np.uint32)
        for line, unit in zip(lines, units.flat, strict=True):
            pad(line, np.flatnonzero(self.unit_of_row != unit))
        return lines.reshape(*units.shape, self.shape[1])[..., *places]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    @classmethod
    def side(cls, unit_of_row: Ints) -> tuple[Rows, Ints]:
        """The training sets and their sizes. The sets are a plain array unless that would be large."""
        train = cls(unit_of_row)
        if math.prod(train.shape) <= ROWS_AT_ONCE:
            return train[:], train.sizes
        return cast(Rows, train), train.sizes


@dataclass(frozen=True)
class LeaveOneOut(UnitDesign):
    """Cross-validation with a fold for each row, or for each group.

    Parameters
    ----------
    virtual
        Whether to train each model just once, on all the rows, and take the predictions from `virtual_loo`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 3, 20)
    >>> scores = fm.evaluate(fm.Polynomial([1, 2]), x, np.sin(x), cv=fm.LeaveOneOut(), loss="mse")
    >>> scores.values.shape  # models, repeats, folds
    (2, 1, 20)
    """

    repeats = 1

    virtual: bool = False

    def __post_init__(self) -> None:
        checks.optional_flag("virtual", self.virtual)

    def splits(self, data: Dataset, key: int) -> Splits:
        return super().splits(Dataset(data.X, data.y, groups=data.groups), key)  # in order, without strata

    def _split_units(self, by_stratum: Ints, ends: Ints, key: int) -> Splits:
        count = len(by_stratum)
        check_split_rows(count, count)
        units = np.arange(count, dtype=np.uint32)
        if count**2 <= ROWS_AT_ONCE:
            return Splits.of(units[:-1] + (units[:-1] >= units[:, None]), units[:, None])
        return Splits(*_AllButOne.side(np.arange(count)), units[:, None], np.ones(count, np.int64))

    def _split_count(self, units: int) -> int:
        return units

    def _training_side(self, by_group: Splits, group_of_row: Ints) -> tuple[Rows, Ints]:
        return _AllButOne.side(group_of_row)

    def training_rows(self, splits: Splits) -> float:
        return mean_size(splits.train_sizes)


@dataclass(frozen=True)
class Bootstrap(RandomDesign):
    """Train on rows or groups drawn with replacement, class by class, and test on those that were not drawn.

    Parameters
    ----------
    repeats
        The number of bootstrap samples.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(0, 3, 20)
    >>> scores = fm.evaluate(fm.Polynomial([1, 2]), x, np.sin(x), cv=fm.Bootstrap(50), rng=0)
    >>> scores.values.shape  # models, repeats, folds
    (2, 50, 1)
    """

    repeats: int = 100

    def __post_init__(self) -> None:
        vars(self).update(repeats=checks.count("repeats", self.repeats))

    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        units, count = len(by_stratum), len(keys) * self.repeats
        check_split_rows(count, units, bytes_a_row=5.5)  # 37% of the rows are listed again, as out of the bag
        if len(ends) == units:
            raise ValueError("too few groups for a bootstrap: every class has one, so none is ever left out")
        train, test_sizes = np.empty((count, units), np.uint32), np.empty(count, np.int64)
        stoppable(5e-9 * train.size, resamples.bootstrap, _numpy_seeds(keys), by_stratum, ends, train, test_sizes)
        test = np.empty((count, test_sizes.max()), np.uint32)  # found again: keeping them would double their memory
        stoppable(2e-9 * train.size, resamples.out_of_bag, train, self.repeats, test)
        return Splits(train, np.full(count, units), test, test_sizes)
