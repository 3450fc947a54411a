"""Which models are right, too small and too large."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.models.family import Family
from fastmcp.models.linear import Linear
from fastmcp.models.subsets import Subsets
from fastmcp.simulation.scenarios.selection.derived import Derived, derived
from fastmcp.simulation.scenarios.selection.regression import FixedDesign


def judge(family: Family, source: Any, true_choice: Any) -> tuple[Hashable, Floats]:
    """The true choice, and `correct`, `under` and `over` for each model and then for no choice: (3, models + 1)."""
    given = None if isinstance(true_choice, Derived) and isinstance(source, FixedDesign) else true_choice
    if isinstance(family, Subsets) and given is not None:
        given = family._label_of("true_choice", given)
    if isinstance(source, FixedDesign) and source.coefficients is not None and isinstance(family, Subsets | Linear):
        needed = _needed_columns(family, source)
        right = _smallest_true_model(family, needed)
        if given not in (None, right):
            raise ValueError(f"true_choice is {true_choice!r}, but the coefficients make it {right!r}; leave it out")
        true_choice = derived(right) if given is None else given
        return true_choice, _verdicts(family, right)
    if given is None:
        return None, np.full((3, len(family.labels) + 1), np.nan)
    if given not in family.labels:
        raise ValueError(f"true_choice {true_choice!r} is not among the family's {str(family.labels)[:200]}")
    return given, _verdicts(family, given)


def _needed_columns(family: Subsets | Linear, design: FixedDesign) -> list[int]:
    assert design.coefficients is not None
    needed = np.flatnonzero(design.coefficients).tolist()
    has_intercept = isinstance(family, Linear) or family.intercept
    for column in needed:
        if has_intercept and not np.ptp(design.X[:, column]):
            raise ValueError(
                f"column {column} of the design is constant, and the models have an intercept already; leave the "
                "column out, or choose among all the columns with Subsets(intercept=False)"
            )
    return needed


def _smallest_true_model(family: Subsets | Linear, needed: list[int]) -> Any:
    """The label of the smallest model with all the needed columns. The family may lack that model."""
    if isinstance(family, Subsets):
        return family._label_of("keep", [*family.keep, *(family._names[column] for column in needed)])
    count = max(needed, default=-1) + 1
    return next((features for features in family.features if features >= count), count)


def _verdicts(family: Family, right: Any) -> Floats:
    """As `judge` returns them. An ordered family that lacks the right model has only models that are too small."""
    rows: Iterable[tuple[bool, ...]]
    if isinstance(family, Subsets):
        true = set(right)
        rows = ((own == true, not own >= true, own > true) for own in map(set, family.labels))
    else:
        place = family.labels.index(right) if right in family.labels else len(family.labels)
        rows = ((own == place, own < place, own > place) for own in range(len(family.labels)))
    return np.array([*rows, (False, False, False)], float).T.copy()
