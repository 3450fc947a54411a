"""What a result calls its response, its factor, and the levels of `by` that split it into families."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Ints
from fastmcp._core.results import Report, Table, label_array
from fastmcp.comparison.ordering import SortedText

_MOST_PRINTED_LEVELS = 100


@dataclass(frozen=True)
class Naming:
    """The names around a result's numbers, and the tables and headings that show them.

    With `by`, the last axis of a batch runs over `levels`. Those are tuples if `by` has several names.
    """

    response: Hashable = None
    factor: Hashable = None
    by: tuple[Hashable, ...] = ()
    levels: tuple[Hashable, ...] = ()
    notes: tuple[str, ...] = ()  # what a model's means are, such as what they average over
    tables: tuple[Hashable, ...] = ()  # the names of a batch of responses
    sorted_text: tuple[SortedText, ...] = ()  # the factors behind the labels that have no order of their own

    def outer_shape(self, batch_shape: tuple[int, ...]) -> tuple[int, ...]:
        """The batch without the axis of levels."""
        return batch_shape[:-1] if self.by else batch_shape

    def heading(self, level: int) -> str:
        return ", ".join(settings(self.by, self.levels[level]))

    def sections(self, batch_shape: tuple[int, ...], reports: Iterable[Report]) -> Report:
        """The report of each level, under its heading. Of a batch they show the first table."""
        outer = self.outer_shape(batch_shape)
        lines: Report = [f"A batch of {outer} tables. The first:"] if outer else []
        for level, report in zip(range(_MOST_PRINTED_LEVELS), reports, strict=False):
            lines += ["", f"{self.heading(level)}:", *report] if self.by else report
        hidden = len(self.levels) - _MOST_PRINTED_LEVELS
        if hidden > 0:
            lines.append(f"... {hidden:,} more levels in to_frame()")
        return [*lines, *self.notes]

    def note_on_families(self) -> str:
        return f"Each level of {' and '.join(map(str, self.by))} is a family of its own." if self.by else ""

    def subject(self, preposition: str) -> str:
        """Words to follow a title, such as " for breaks by tension", as far as those names are known."""
        names = [str(name) for name in (self.response, self.factor) if name is not None]
        return f" {preposition} {' by '.join(names)}" if names else ""

    def keyed(self, batch_shape: tuple[int, ...], tables: Ints, columns: Table) -> Table:
        """Put columns in front that name each row's table and level. `tables` holds its place in the flat batch."""
        table, level = np.divmod(tables, len(self.levels) or 1)
        keys: dict[str, Any] = {"table": table} if self.outer_shape(batch_shape) else {}
        if self.tables:
            keys = {"response": label_array(self.tables)[table]}
        by_name = zip(*(_labels(self.by, each) for each in self.levels), strict=True)
        for name, labels in zip(self.by, by_name, strict=True):
            keys[_free_name(name, keys.keys() | columns.keys())] = label_array(labels)[level]
        return keys | dict(columns)

    def listed(self, batch_shape: tuple[int, ...], name: str, labels: tuple[Hashable, ...], columns: Table) -> Table:
        """A row for each table and label, from columns shaped (..., labels)."""
        tables, at = np.divmod(np.arange(math.prod(batch_shape) * len(labels)), len(labels))
        shape = (*batch_shape, len(labels))
        flat = {heading: np.broadcast_to(column, shape).ravel() for heading, column in columns.items()}
        return self.keyed(batch_shape, tables, {name: label_array(labels)[at]} | flat)


UNNAMED = Naming()


class Named:
    """A result with a `Naming`."""

    _naming: Naming

    @property
    def response(self) -> Hashable:
        """The name of what was measured, or None."""
        return self._naming.response

    @property
    def by(self) -> tuple[Hashable, ...]:
        """The names of the factors that split the result into families."""
        return self._naming.by

    @property
    def levels(self) -> tuple[Hashable, ...]:
        """The levels of `by`, along the last axis of the batch. With several factors, each is a tuple."""
        return self._naming.levels


def settings(by: tuple[Hashable, ...], level: Hashable) -> list[str]:
    """The text of a level for each factor, such as "wool = A"."""
    return [f"{name} = {label}" for name, label in zip(by, _labels(by, level), strict=True)]


def _labels(by: tuple[Hashable, ...], level: Any) -> Any:
    return level if len(by) > 1 else (level,)


def _free_name(name: Any, taken: Any) -> Any:
    """A user's name for a column, with underscores after it if one of ours has it."""
    while name in taken:
        name = f"{name}_"
    return name


def missing_note(labels: Any) -> list[str]:
    """The line of a report that names what cannot be estimated, if there is any."""
    return [f"Not estimable: {', '.join(map(str, labels))}."] if len(labels) else []
