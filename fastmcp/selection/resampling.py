"""Ways to split the rows into training and test sets."""

from dataclasses import dataclass

import numpy as np

from fastmcp import _checks
from fastmcp._checks import Ints
from fastmcp.kernels import folds
from fastmcp.models.data import Dataset, Splits
from fastmcp.models.family import Keys

MOST_SPLIT_ROWS = 10**9  # splits times rows


@dataclass(frozen=True)
class KFold:
    """`repeats` shuffles, each cut into `folds` test sets; classes are stratified. The default is the paper's."""

    folds: int = 2
    repeats: int = 30

    def __post_init__(self) -> None:
        vars(self).update(folds=_checks.count("folds", self.folds, 2), repeats=_checks.count("repeats", self.repeats))

    def splits(self, data: Dataset, key: int) -> Splits:
        """Numbered repeat by repeat."""
        if data.classes is None:
            return self.stacked_splits(len(data.y), np.array([key], np.uint64))
        counts = np.bincount(data.y.astype(np.intp), minlength=len(data.classes))
        if counts.min() < self.folds:
            raise ValueError(
                f"class {data.classes.tolist()[counts.argmin()]!r} of y is too small to split: "
                f"it has {counts.min()} of the {self.folds} rows that {self.folds} folds need"
            )
        return self._deal(np.argsort(data.y, kind="stable"), counts.cumsum(), np.array([key], np.uint64))

    def stacked_splits(self, rows: int, keys: Keys) -> Splits:
        """The splits of one data set for each key, where the sets have no classes and lie end to end."""
        if rows < self.folds:
            raise ValueError(f"too few points for {self.folds} folds: X has {rows}")
        return self._deal(np.arange(rows), np.array([rows]), keys)

    def _deal(self, by_stratum: Ints, ends: Ints, keys: Keys) -> Splits:
        rows, count = len(by_stratum), len(keys) * self.repeats * self.folds
        _checks.count("splits x rows", count * rows, most=MOST_SPLIT_ROWS)
        train = np.empty((count, rows - rows // self.folds), np.uint32)
        test = np.empty((count, -(-rows // self.folds)), np.uint32)
        splits = Splits(train, np.empty(count, np.int64), test, np.empty(count, np.int64))
        folds.deal(keys, self.folds, by_stratum, ends, *splits)
        return splits
