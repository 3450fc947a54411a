"""Text and categorical inputs, and their coding as indicators."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks, memory
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import label_array
from fastmcp.data.frames import as_labels, declared_ranks, entries, factorise, is_frame, is_missing, is_ordered

Levels = tuple[Hashable, ...]
MOST_LEVELS = 1000
_FEW = 10  # so many levels need no explanation, even if they are rare or look like numbers


@dataclass(frozen=True, eq=False)
class MixedInputs:
    """Rows of inputs, of which some are numbers and some are levels."""

    values: Floats  # (rows, columns); a level stands as its position in `levels`
    levels: tuple[Levels | None, ...]  # None for a column of numbers
    names: tuple[Hashable, ...] | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """An object array that holds the levels themselves, for a user's function of (model, X, y)."""
        table = self.values.astype(object)
        for column, own in enumerate(self.levels):
            if own:
                table[:, column] = label_array(own)[self.values[:, column].astype(np.intp)]
        return np.asarray(table, dtype)

    def levels_in(self, rows: Any) -> tuple[Levels | None, ...]:
        """For each column, the levels that occur in these rows. None for a column of numbers."""
        return tuple(
            own and tuple(own[at] for at in np.flatnonzero(np.bincount(self.values[rows, column].astype(np.intp))))
            for column, own in enumerate(self.levels)
        )


def read_mixed(X: Any) -> MixedInputs | None:
    """Read inputs of which some are levels, or return None if all are numbers.

    Text that spells numbers counts as numbers, and so do ordered categories of numbers.
    """
    if isinstance(X, MixedInputs):
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":
        return None
    columns = _columns(X)
    has_levels = [_has_levels(column) for column in columns.values()]
    if not any(has_levels):
        return None
    values, levels = zip(*map(_read_column, columns, columns.values(), has_levels), strict=True)
    for name, own, column in zip(columns, levels, columns.values(), strict=True):
        if own:
            _require_plausible(name, own, column)
    return MixedInputs(np.column_stack(values), levels, tuple(entries(X)) if is_frame(X) else None)


def holds_levels(X: Any) -> bool:
    return any(map(_has_levels, _columns(X).values()))


def _columns(X: Any) -> dict[str, Any]:
    """The columns of X, under the names that an error would give them. It is empty if X is not a table."""
    if is_frame(X):
        return {f"X[{name!r}]": column for name, column in entries(X).items()}
    if is_ordered(X) is not None:
        return {"X": X}
    try:
        table = checks.as_array(X)
    except ValueError:  # ragged rows
        return {}
    if isinstance(X, list | tuple) and table.dtype.kind in "US":  # NumPy made text of the numbers and of NaN
        table = np.array(X, object)
    if table.ndim == 2:
        return {f"X[:, {at}]": table[:, at] for at in range(table.shape[1])}
    return {"X": table} if table.ndim == 1 else {}


def spells_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _has_levels(column: Any) -> bool:
    ordered = is_ordered(column)
    if ordered is False:
        return True
    values = as_labels(column)
    if values.dtype.kind not in "OUST":
        return False
    words = (value for value in values.tolist() if ordered or isinstance(value, str | bytes))
    return any(not (spells_number(word) or is_missing(word)) for word in words)


def _read_column(name: str, column: Any, has_levels: bool) -> tuple[Floats, Levels | None]:
    """A column's values and levels. The levels are in their declared order or else sorted, whatever the rows' order."""
    if not has_levels:
        return checks.finite_floats(name, column), None
    remedy = "; drop such rows, or give them a level of their own, such as 'missing'"
    levels, codes = factorise(name, as_labels(column), if_missing=remedy)
    if (ranks := declared_ranks(column)) is not None:
        order = np.argsort(ranks[np.unique(codes, return_index=True)[1]]).tolist()
    else:
        order = level_order(levels)
    return np.argsort(order)[codes].astype(np.float64), tuple(levels[at] for at in order)


def level_order(levels: Sequence[Hashable]) -> list[int]:
    """The positions that sort levels with no declared order: as numbers if all are, and else as text."""
    sortable = levels if all(isinstance(level, int | float) for level in levels) else list(map(str, levels))
    order: list[int] = np.argsort(np.array(sortable, object), kind="stable").tolist()
    return order


def _require_plausible(name: str, levels: Levels, column: Any) -> None:
    """Refuse text that is unlikely to be levels: numbers with a stray word among them, or identifiers."""
    checks.count(f"the number of levels of {name}", len(levels), most=MOST_LEVELS)
    if is_ordered(column) is not None or len(levels) <= _FEW:
        return
    words = [level for level in levels if not spells_number(level)]
    if 2 * len(words) < len(levels):
        raise ValueError(
            f"{name} holds numbers, but also the text {words[0]!r}; "
            "correct it or, if all the values are levels, make the column categorical"
        )
    if 2 * len(levels) > len(column):
        raise ValueError(
            f"{name} has {len(levels)} different texts in {len(column)} rows, as an identifier or a date would; "
            "drop it or, if they are levels, make the column categorical"
        )


class Coding(tuple[Hashable, ...]):
    """How one training set's inputs become numbers. It is the tuple of their names, for `Dataset.input_names`.

    Each level has an indicator. With `baseline`, or if there are only two, the first level has none.
    """

    levels: tuple[Levels | None, ...]
    names: tuple[Hashable, ...] | None  # of the columns
    sources: Ints  # the column that each coded input comes from

    @classmethod
    def of(cls, levels: tuple[Levels | None, ...], names: tuple[Hashable, ...] | None, baseline: bool) -> Self:
        by_column: list[Sequence[Hashable]] = []
        for at, own in enumerate(levels):
            name = f"x{at}" if names is None else names[at]
            if own is None:
                by_column.append([name])
            else:
                drops_first = len(own) == 2 or (baseline and len(own) > 2)
                by_column.append([f"{name}={level}" for level in (own[1:] if drops_first else own)])
        coding = cls(name for own in by_column for name in own)
        coding.levels, coding.names = levels, names
        coding.sources = np.arange(len(levels)).repeat([len(own) for own in by_column])
        return coding

    def apply(self, inputs: MixedInputs) -> Floats:
        """The coded matrix. A level that the training rows lacked is an equal mixture of those that they had."""
        memory.require("an indicator for each of these levels", 16 * len(inputs) * len(self))
        return np.hstack(list(self._blocks(inputs)))

    def _blocks(self, inputs: MixedInputs) -> Iterator[NDArray[Any]]:
        """The coded columns that come from each input."""
        for values, known, given, width in zip(
            inputs.values.T, self.levels, inputs.levels, np.bincount(self.sources), strict=True
        ):
            if known is None or given is None:
                yield values[:, None]
                continue
            # A row for each known level, and a last one for any other.
            indicators = np.vstack([np.eye(len(known)), np.full(len(known), 1 / len(known))])[:, -width:]
            row_of_known = {level: at for at, level in enumerate(known)}
            row_of_given = np.array([row_of_known.get(level, -1) for level in given])
            yield indicators[row_of_given[values.astype(np.intp)]]

    def read(self, X: Any) -> Floats:
        """The coded matrix of new rows, whose columns must be in the fitted order."""
        if isinstance(X, MixedInputs):
            return self.apply(X)
        columns = _columns(X)
        if not columns:
            raise ValueError(f"X must be a frame, or be shaped (rows, inputs), but is a {type(X).__name__}")
        if len(columns) != len(self.levels):
            raise ValueError(f"X has {len(columns)} inputs in each row, but the model was fitted on {len(self.levels)}")
        if not all(map(len, columns.values())):
            raise ValueError("X must not be empty")
        values, levels = zip(*map(_read_column, columns, columns.values(), map(bool, self.levels)), strict=True)
        matched = tuple(map(_as_known, columns, levels, self.levels))
        return self.apply(MixedInputs(np.column_stack(values), matched, self.names))


def _as_known(name: str, given: Levels | None, known: Levels | None) -> Levels | None:
    """Match the levels of new rows to those of the fit, and warn of unknown ones.

    They are also matched as text, since a reader of files may have turned "3" into 3.
    """
    if given is None or known is None:
        return None
    own: dict[Hashable, Hashable] = {str(level): level for level in known} | {level: level for level in known}
    matched = tuple(own.get(level, own.get(str(level), level)) for level in given)
    if new := [level for level in matched if level not in own]:
        others = f" and {len(new) - 1} more" if len(new) > 1 else ""
        checks.warn(
            f"{name} has the level {new[0]!r}{others}, which the model was not fitted on; "
            f"it is taken as an equal mixture of the {len(known)} known levels"
        )
    return matched
