"""Which of a formula's columns are factors, and what their levels are."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from fastmcp.cli.files.column import Column
from fastmcp.cli.files.numerals import MISSING, is_number
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.labels import in_typed_order
from fastmcp.cli.output import note
from fastmcp.comparison.ordering import amounts
from fastmcp.linear.formula import Expression

_MOST_DOSES = 8  # more numbers with a unit are likely to be measurements


def is_factor(
    column: Column, name: str, uses: list[Expression], compared: Collection[str], held: Collection[str]
) -> bool:
    """Whether the column holds text, stands in C(), or is compared. The formula `uses` it under this `name`."""
    if any(each.declared_factor == name for each in uses):
        return True
    if column.is_text:
        cells = list({cell for cell in column.distinct if cell.lower() not in MISSING})
        if len(cells) > _MOST_DOSES and cells[0][0].isdigit() and amounts(cells) and column.name not in compared:
            note(f"column {column.name!r} is read as a factor of {len(cells):,} levels; a covariate must have no unit")
        return True
    if column.name not in compared or not all(each.is_column for each in uses):
        return False
    if column.name in held:
        note(f"column {column.name!r} is read as a covariate, since --at names it; C({name}) would be a factor")
        return False
    note(f"column {column.name!r} is read as a factor, since --group or --by names it")
    return True


class FactorColumn:
    """A factor's labels, as the file writes them unless the formula reads them as numbers. Numeric levels rise."""

    def __init__(self, sheet: Sheet, column: Column, uses: list[Expression]) -> None:
        self.name = column.name
        self._numbers: dict[Any, float] = {}
        if column.is_text or not all(is_number(cell) or cell.lower() in MISSING for cell in column.distinct):
            self.values: Any = sheet.labels(column)
            return
        numbers = sheet.numbers(column)
        self.values = numbers if any(map(_reads_numbers, uses)) else sheet.labels(column, MISSING)
        present = ~np.isnan(numbers)
        self._numbers = dict(zip(self.values[present].tolist(), numbers[present].tolist(), strict=True))
        spellings: dict[float, str] = {}
        for label, number in self._numbers.items():
            if (first := spellings.setdefault(number, label)) != label:
                note(f"column {self.name!r} has {first!r} and {label!r}, which are read as two levels")

    def categorical(self, kept: Any, order: list[str] | None) -> Any:
        """A pandas Categorical of the values that are `kept`, with its levels in order."""
        import pandas as pd

        levels = list(dict.fromkeys(kept.tolist()))
        if self._numbers:
            levels.sort(key=self._numbers.__getitem__)
        if lost := len(pd.unique(self.values[pd.notna(self.values)])) - len(levels):
            note(f"left out {lost} of the levels of {self.name!r}, which have no complete row")
        return pd.Categorical(np.asarray(kept), in_typed_order(order, levels) if order else levels, ordered=True)


def _reads_numbers(use: Expression) -> bool:
    """Whether this part of a formula needs numbers, as log(dose) and C(dose, levels=[0, 5]) do."""
    return not use.is_column and (use.declared_factor is None or bool(re.search(r"\b\d", use.code)))
