"""Splits made elsewhere, and the forms that `cv` takes."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastmcp._core import checks
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.resampling import Design, KFold, Rows, check_split_rows

DesignLike: TypeAlias = Design | int | Any  # or a scikit-learn splitter, or (train, test) pairs
_PAPERS_DESIGN = KFold()


@dataclass(frozen=True)
class Splitter(Design):
    """A scikit-learn splitter, or a tuple of (train, test) row numbers."""

    source: Any

    @property
    def repeats(self) -> int:
        return int(getattr(self.source, "n_repeats", 1))

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.source, tuple)

    def splits(self, data: Dataset, key: int) -> Splits:
        source = self.source
        if getattr(source, "random_state", 0) is None and getattr(source, "shuffle", True):
            source = copy.copy(source)
            source.random_state = key % 2**32
        if type(source).__module__.startswith("sklearn."):
            shown = data.for_sklearn()
        else:
            shown = data if self.is_fixed else data.copy()  # a user's splitter may shuffle or sort in place
        given = source if self.is_fixed else source.split(shown.X, shown.decoded(shown.y), shown.groups)
        pairs = []
        for number, pair in enumerate(given):
            check_split_rows(number + 1, len(data.y))
            pairs.append(_read_split(f"split {number} of cv", pair, data))
        if not pairs or len(pairs) % self.repeats:
            raise ValueError(f"cv gave {len(pairs)} splits, which do not fill {self.repeats} repeat(s)")
        return Splits.of_pairs(pairs)


def _read_split(name: str, pair: Any, data: Dataset) -> tuple[Rows, Rows]:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of training rows and test rows") from None
    train = _read_rows(f"the training rows of {name}", train, len(data.y))
    test = _read_rows(f"the test rows of {name}", test, len(data.y))
    if (shared := np.isin(test, train)).any():
        raise ValueError(f"the training and test rows of {name} overlap: row {test[shared][0]} is in both")
    if data.groups is not None and (shared := np.isin(data.groups[test], data.groups[train])).any():
        raise ValueError(
            f"{name} has the group of row {test[shared][0]} on both sides; use a splitter that keeps groups whole"
        )
    return train, test


def _read_rows(name: str, given: Any, count: int) -> Rows:
    rows = np.asarray(given)
    rows = np.flatnonzero(rows) if rows.dtype == bool and rows.shape == (count,) else rows
    if not rows.size:
        raise ValueError(f"{name} are empty")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count:
        raise ValueError(f"{name} must be a mask, or a list of row numbers from 0 to {count - 1}")
    return rows.astype(np.uint32)


def read_design(cv: DesignLike, name: str = "cv") -> Design:
    if cv is None:
        return _PAPERS_DESIGN
    if isinstance(cv, Design):
        return cv
    if isinstance(cv, int | np.integer):
        return KFold(checks.count(name, cv, 2), 1)
    if not isinstance(cv, str | bytes | type):
        if hasattr(cv, "split"):
            return Splitter(cv)
        if isinstance(cv, Iterable):
            return Splitter(tuple(cv))
    raise ValueError(
        f"{name} must be a design such as KFold(folds=10, repeats=3), a number of folds, "
        f"a scikit-learn splitter or a list of (train, test) rows, not {cv!r}"
    )
