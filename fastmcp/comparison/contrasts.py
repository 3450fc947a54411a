"""Contrasts of the groups: a user's weights, their tests, and the result."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.pieces import run_pieces
from fastmcp._core.registry import is_built_in
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp.comparison.naming import Named, Naming, missing_note
from fastmcp.data.frames import column_names, entries, index_of, is_frame, is_labelled, shape_of
from fastmcp.inference.adjustments.base import Adjustment, checked_pvalues
from fastmcp.inference.hypotheses import ContrastMatrix
from fastmcp.inference.tests import Tests

_MOST_WEIGHTS = 10**7  # contrasts x groups
_COLUMNS = "estimate", "se", "df", "ci_low", "ci_high", "statistic", "pvalue"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contrasts(Named, Result):
    """The result of `contrasts`: a test of each contrast, adjusted over them all.

    Arrays are shaped (..., contrasts). A contrast that cannot be estimated holds NaN, and is not rejected.

    Attributes
    ----------
    labels, null
        Each contrast's name, and the value that it is tested against.
    estimate, se, df
        Each contrast's value, its standard error, and the degrees of freedom of that.
    statistic
        The estimate less its null value, over its standard error.
    pvalue, reject
        The adjusted p-values, and whether each is at most `alpha`.
    ci_low, ci_high, has_intervals
        The confidence limits at the level 1 - alpha, and whether there are any. A stepwise method's are NaN.
    alpha, title
        The level, and the heading of the report.
    response, by, levels
        The name of what was measured. For marginal means, also the factors that split them into families, and the
        levels of those, which run along the last axis of the batch.
    """

    title: str
    alpha: float
    labels: tuple[Hashable, ...]
    null: Floats  # (contrasts,)
    estimate: Floats
    se: Floats
    df: Floats
    ci_low: Floats
    ci_high: Floats
    statistic: Floats
    pvalue: Floats
    reject: Flags
    _notes: tuple[str, ...]
    _naming: Naming
    _shows_errors: bool = True  # in its table

    @property
    def has_intervals(self) -> bool:
        return not np.isnan(self.ci_low).all()

    def _columns(self) -> dict[str, Any]:
        names = [name for name in (*_COLUMNS, "reject") if self._shows_errors or name not in ("se", "df")]
        if self.null.any():
            names.insert(names.index("statistic"), "null")
        return {name: np.broadcast_to(getattr(self, name), self.pvalue.shape) for name in names}

    def _table(self) -> Table:
        return self._naming.listed(self.pvalue.shape[:-1], "contrast", self.labels, self._columns())

    def _report(self) -> Report:
        batch_shape = self.pvalue.shape[:-1]
        levels = map(self._of_level, range(len(self.levels) or 1))
        body = self._naming.sections(batch_shape, levels) if self._shows_errors or self.by else [self._table()]
        return [f"{self.title}, alpha = {self.alpha:g}", *filter(None, self._notes), *body]

    def _of_level(self, level: int) -> Report:
        at, labels = np.unravel_index(level, self.pvalue.shape[:-1]), label_array(self.labels)
        shown = ~np.isnan(self.estimate[at])
        columns = {name: column[at][shown] for name, column in self._columns().items()}
        table = {name: column for name, column in columns.items() if not np.isnan(column).all()}
        tables: Report = [{"contrast": labels[shown]} | table] if shown.any() else []
        return [*tables, *missing_note(labels[~shown])]


def with_alternative(controls: str, alternative: str, null: Floats) -> str:
    """A report's sentence on the error rate, with the contrasts' alternative in place of any for pairs."""
    if alternative == "two-sided":
        return controls
    rate = controls.partition("The alternative is")[0].strip()
    bound = "its null value" if null.any() else "0"
    return f"{rate} The alternative is that a contrast is {alternative} than {bound}.".lstrip()


class ContrastFamily(NamedTuple):
    """The contrasts that can be estimated at one level of `by`."""

    rows: Ints  # their positions among all the contrasts
    tests: Tests
    adjustment: Adjustment


def tested_contrasts(
    families: Sequence[ContrastFamily | None], count: int, batch_shape: tuple[int, ...], alpha: float, n_jobs: int
) -> dict[str, Any]:
    """The arrays of `Contrasts`, from a family for each level, or None where nothing can be estimated."""
    tables = math.prod(batch_shape)
    memory.require("these contrasts", 8 * len(_COLUMNS) * tables * count)
    out = np.full((len(_COLUMNS), tables // len(families), len(families), count), np.nan)
    for level, family in enumerate(families):
        if family is not None:
            _fill(family, alpha, n_jobs, out[:, :, level])
    columns = dict(zip(_COLUMNS, out.reshape(len(_COLUMNS), *batch_shape, count), strict=True))
    return columns | {"reject": columns["pvalue"] <= alpha}


def _fill(family: ContrastFamily, alpha: float, n_jobs: int, out: Floats) -> None:
    """Test one family, into `out`, which is shaped (columns, tables, contrasts)."""
    rows, tests, adjustment = family

    def work(piece: slice) -> None:
        some = tests.take(piece)
        ends = adjustment._intervals(some, alpha) if adjustment.has_intervals else (np.nan, np.nan)
        pvalue = checked_pvalues(adjustment, some, type(adjustment).__name__)
        for column, values in zip(out, (some.estimate, some.se, some.df, *ends, some.statistic, pvalue), strict=True):
            column[piece, rows] = values

    seconds_each = len(rows) * (3e-7 + 2e-8 * tests.estimates.k)
    run_pieces(work, tests.estimates.tables, seconds_each, n_jobs if is_built_in(type(adjustment)) else 1)


def contrast_matrix(weights: Any, labels: tuple[Hashable, ...]) -> tuple[tuple[Hashable, ...], ContrastMatrix]:
    """The contrasts' names, and their hypotheses."""
    names, rows = read_weights(weights, labels, sum_to_zero=True)
    return names, ContrastMatrix(rows)


def read_weights(weights: Any, labels: tuple[Hashable, ...], sum_to_zero: bool) -> tuple[tuple[Hashable, ...], Floats]:
    """The contrasts' names, and their (contrasts, groups) weights."""
    if isinstance(weights, str) or not (is_labelled(weights) or np.iterable(weights)):
        raise ValueError(f"weights must be a row of numbers, several rows, or a mapping to rows, not {weights!r}")
    if len(shape_of(weights)) > 1:  # before an array is taken apart
        require_few_weights(*shape_of(weights)[:2])
    given = _named_rows(weights, labels)
    require_few_weights(len(given), len(labels))
    rows = {name: _coefficients(name, row, labels) for name, row in given.items()}
    for name, row in rows.items():
        scaled = row / (np.abs(row).max() or 1.0)  # so that no sum overflows
        if sum_to_zero and not abs(scaled.sum()) < 1e-9 * np.abs(scaled).sum():
            raise ValueError(f"the weights of contrast {name!r} must sum to 0, and not all be 0")
        if not row.any():
            raise ValueError(f"the weights of contrast {name!r} are all 0")
    return tuple(rows), np.array(list(rows.values()))


def require_few_weights(contrasts: int, groups: int) -> None:
    checks.count("contrasts x groups", contrasts * groups, least=0, most=_MOST_WEIGHTS)


def _named_rows(weights: Any, labels: tuple[Hashable, ...]) -> Mapping[Hashable, Any]:
    """Weights in any form, as a mapping from the contrasts' names to their rows. A lone row is named 0."""
    if is_frame(weights) and _has_groups_as_columns(weights, labels):
        columns = {label: checks.floats("weights", values) for label, values in entries(weights).items()}
        names = range(len(weights)) if index_of(weights) is None else weights.index
        rows = {name: {label: values[at] for label, values in columns.items()} for at, name in enumerate(names)}
        if len(rows) < len(names):
            raise ValueError("two rows of weights have the same name")
    elif is_labelled(weights):
        rows = entries(weights)
    elif len(shape_of(weights)) == 1 and len(weights):
        return {0: weights}
    else:
        rows = dict(enumerate(weights))
    if not rows:
        raise ValueError("weights holds no contrast")
    first = next(iter(rows.values()))
    if is_labelled(first) or shape_of(first):
        return rows
    return {0: rows if is_labelled(weights) else list(rows.values())}


def _has_groups_as_columns(frame: Any, labels: tuple[Hashable, ...]) -> bool:
    """Whether a frame's rows are the contrasts. If not, or if its index names groups too, its columns are."""
    index = index_of(frame)
    return set(column_names(frame)) <= set(labels) and (index is None or not set(index) <= set(labels))


def _coefficients(name: Hashable, row: Any, labels: tuple[Hashable, ...]) -> Floats:
    if is_labelled(row):
        row = entries(row)
        if unknown := [label for label in row if label not in labels]:
            raise ValueError(f"contrast {name!r} names the unknown group {unknown[0]!r}")
        row = [row.get(label, 0) for label in labels]
    if shape_of(row) != (len(labels),):
        found = f"has length {len(row)}" if len(shape_of(row)) == 1 else f"has the shape {shape_of(row)}"
        raise ValueError(f"contrast {name!r} must have one weight for each of the {len(labels)} groups, but {found}")
    return checks.finite_floats(f"contrast {name!r}", row)
