"""Warnings for a result that rests on the order of levels which nobody put in order."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from fastmcp._core import checks
from fastmcp.data.levels import spells_number

_MOST_LISTED = 12
_AMOUNT = re.compile(r"(?P<before>\D*?)(?P<number>(?:^-)?(?:\d+[.,]|\.)?\d+)(?P<after>\D*)")


class SortedText(NamedTuple):
    """A factor whose levels are words, in no order but that of the alphabet."""

    name: str
    levels: tuple[Hashable, ...]
    first_in_data: Hashable  # None if there are no data
    remedy: str  # where their order can be given

    @property
    def starts_as_data_do(self) -> bool:
        return self.levels[0] == self.first_in_data


def warn_of_order(factors: Iterable[SortedText], dependent: str) -> None:
    """Warn that `dependent`, which names a test or some contrasts, takes sorted words as rising doses."""
    for factor in factors:
        if len(factor.levels) > 2 or not factor.starts_as_data_do:
            checks.warn(
                f"the order of the levels matters to {dependent}, but those of {factor.name!r} are only sorted as "
                f"text: {listed(factor.levels)}; give their order with {factor.remedy}"
            )


def warn_of_default_control(factors: Iterable[SortedText]) -> None:
    """Warn where the first level is not the data's first group, which `compare` would take as the control."""
    for factor in factors:
        if not factor.starts_as_data_do:
            data = "" if factor.first_in_data is None else f", and the data start with {factor.first_in_data!r}"
            checks.warn(
                f"the control has the level {factor.levels[0]!r} of {factor.name!r} only because that sorts first"
                f"{data}; name the control with control="
            )


def amounts(labels: Sequence[Any]) -> list[float] | None:
    """The numbers in labels that differ in nothing else.

    >>> amounts([0, "2.5"]), amounts(["0,5 mg", "10 mg"]), amounts(["day-1", "day-7"]), amounts(["5 mg", "1 g"])
    ([0.0, 2.5], [0.5, 10.0], [1.0, 7.0], None)
    """
    if all(map(spells_number, labels)):
        return list(map(float, labels))
    found = [match for label in labels if isinstance(label, str) and (match := _AMOUNT.fullmatch(label))]
    if len(found) < len(labels) or len({match.group("before", "after") for match in found}) > 1:
        return None
    return [float(match["number"].replace(",", ".")) for match in found]


def listed(labels: tuple[Hashable, ...]) -> str:
    shown = labels if len(labels) <= _MOST_LISTED else (*labels[: _MOST_LISTED - 1], "...", labels[-1])
    return ", ".join(map(str, shown))
