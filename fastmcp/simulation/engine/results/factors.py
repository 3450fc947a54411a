"""One measure of a study, and the conditions that vary in it: what its tables and its facets are arranged by."""

import itertools
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fastmcp._core import checks

Key = tuple[Any, ...]

_NO_CONDITIONS = "scenario", "replicates"
_IMPLIED = "methods", "rules", "models", "alpha_value"  # conditions that usually follow from the others
BRADLEY = {"liberal": (0.5, 1.5), "stringent": (0.9, 1.1)}  # times alpha (Bradley 1978)


class Cell(NamedTuple):
    """A row of the study's frame."""

    levels: dict[str, Any]  # the conditions, and the method or rule
    value: float
    mcse: float

    def key(self, names: Iterable[str]) -> Key:
        return tuple(self.levels.get(name) for name in names)


class Factors:
    """The cells of one measure, with the names of the conditions and the heading of the methods."""

    def __init__(self, study: Any, measure: str) -> None:
        frame, conditions = study.to_frame(), study.conditions
        self.measure = checks.one_of("measure", measure, [name for name in frame if f"{name}_mcse" in frame])
        if frame[measure].isna().all():
            raise ValueError(f"{measure} is undefined in every scenario of this study")
        self.method: str = study.scenarios[0].row_heading
        rows = [
            own | {self.method: row} for own, each in zip(conditions, study.scenarios, strict=True) for row in each.rows
        ]
        self.cells = list(map(Cell, rows, frame[measure].tolist(), frame[f"{measure}_mcse"].tolist()))
        self.conditions = [name for name in dict.fromkeys(itertools.chain(*conditions)) if name not in _NO_CONDITIONS]

    def read(self, **arguments: str | Sequence[str] | None) -> list[list[str]]:
        """Each argument as a list of names."""
        valid = [*self.conditions, self.method, "scenario"]
        lists = []
        for argument, given in arguments.items():
            names = [] if given is None else given if isinstance(given, list | tuple) else [given]
            lists.append([checks.one_of(argument, name, valid) for name in names])
        named = list(itertools.chain(*lists))
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f"{name} is named twice among {', '.join(arguments)}")
        return lists

    def keys(self, names: Sequence[str]) -> list[Key]:
        """The combinations that occur. Each name's levels are in the study's order, and the last varies fastest."""
        found = dict.fromkeys(cell.key(names) for cell in self.cells)
        orders = [{level: at for at, level in enumerate(dict.fromkeys(levels))} for levels in zip(*found, strict=True)]
        return sorted(found, key=lambda key: [order[level] for order, level in zip(orders, key, strict=True)])

    def count(self, names: Sequence[str]) -> int:
        """How many combinations of these names occur."""
        return len({cell.key(names) for cell in self.cells})

    def fixed(self) -> dict[str, Any]:
        """The conditions that have one value throughout."""
        return {name: self.cells[0].levels[name] for name in self.conditions if self.count([name]) == 1}

    def others(self, named: Sequence[str]) -> list[str]:
        """The further conditions that vary, the slowest first. With them and the method, no two cells are alike."""
        implied = [*_IMPLIED, *(["pattern", "means"] if "effect" in self.conditions else [])]
        varied = [name for name in self.conditions if name not in named and self.count([name]) > 1]
        taken: list[str] = []
        for name in [*sorted(varied, key=lambda name: name in implied), "scenario"]:
            known = [*named, self.method, *taken]
            if name not in [*implied, "scenario"] or self.count([*known, name]) > self.count(known):
                taken.append(name)
        return sorted(taken, key=self._runs)

    def _runs(self, name: str) -> int:
        """How many stretches of one level a condition has, down the study's frame."""
        return len(list(itertools.groupby(cell.levels.get(name) for cell in self.cells)))


def alpha_of(levels: dict[str, Any]) -> float | None:
    alpha = levels.get("alpha_value", levels.get("alpha"))
    return float(alpha) if isinstance(alpha, numbers.Real) and 0 < float(alpha) < 1 else None


def is_error_rate(measure: str) -> bool:
    """Whether alpha is its nominal level."""
    order, _, last = measure.rpartition("-")
    return measure in ("fwer", "fdr", "per_comparison") or (order.isdigit() and last == "fwer")


def text_of(level: Any) -> str:
    if isinstance(level, tuple):
        return f"({', '.join(map(text_of, level))})"
    if isinstance(level, float):
        return f"{level:.12g}"
    return "none" if level is None else str(level)
