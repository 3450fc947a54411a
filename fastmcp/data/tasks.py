"""The one rule for whether y holds classes."""

import datetime
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import as_column, as_labels, is_missing, is_ordered

REGRESSION, CLASSIFICATION = TASKS = "regression", "classification"
MOST_CODED_CLASSES = 20
_MOST_PLAIN_CODES = 10  # as of digits; a longer run of whole numbers is as likely a count


def task_of(y: Any, most_coded: int) -> str:
    """Whether y is for classification or for regression, with a warning where it looks like the other.

    Classes are labels, or from 2 to `most_coded` whole numbers that each occur twice on average.
    """
    values = as_labels(y)
    ordered = is_ordered(as_column(y))
    if holds_labels(values):
        if doubt := _doubt_of_labels(values, categorical=ordered is not None):
            _warn(doubt, CLASSIFICATION)
        return CLASSIFICATION
    measured = checks.finite_floats("y", values)
    distinct = np.unique(measured)
    coded = _may_be_codes(distinct, measured.size)
    if coded and len(distinct) <= most_coded:
        if ordered is None and len(distinct) > 2 and not _are_plain_codes(measured):
            _warn(f"y holds {len(distinct)} whole numbers from {distinct[0]:g} to {distinct[-1]:g}", CLASSIFICATION)
        return CLASSIFICATION
    if ordered is False:  # its numbers may be mere codes
        _warn("y is categorical", REGRESSION)
    elif coded:
        _warn(f"y holds only {len(distinct)} whole numbers", REGRESSION)
    return REGRESSION


def holds_labels(y: Any) -> bool:
    """Whether y can only be classes, since its values are not numbers."""
    values = as_labels(y)
    return values.dtype.kind in "USTb" or (values.dtype.kind == "O" and any(map(_is_label, values.ravel().tolist())))


def _as_numbers(labels: NDArray[Any]) -> Floats | None:
    """The numbers that the labels are or spell, if all do."""
    try:
        return checks.finite_floats("y", labels)
    except ValueError:
        return None


def _is_label(value: Any) -> bool:
    is_quantity = isinstance(value, (numbers.Number, datetime.date, datetime.timedelta))
    return isinstance(value, bool) or not (is_quantity or np.ndim(value) or is_missing(value))


def _may_be_codes(distinct: Floats, rows: int) -> bool:
    """Whether these distinct values could number classes: they are few, whole, and repeat."""
    return 2 <= len(distinct) <= min(MOST_CODED_CLASSES, max(2, rows // 2)) and not (distinct % 1).any()


def _are_plain_codes(values: Floats) -> bool:
    """Whether the values are a short run such as 0, 1, 2, in which each occurs at least twice."""
    distinct, counts = np.unique(values, return_counts=True)
    is_run = distinct[0] in (-1, 0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return bool(is_run and len(distinct) <= _MOST_PLAIN_CODES and counts.min() > 1)


def _doubt_of_labels(labels: NDArray[Any], categorical: bool) -> str:
    """Why these labels may not be classes, in words for a warning. It is empty if there is no doubt."""
    classes = sum(not is_missing(label) for label in set(labels.ravel().tolist()))
    scattered = 2 * classes > labels.size
    if classes <= 2 or (categorical and not scattered):
        return ""
    spelled = _as_numbers(labels)
    if spelled is not None and not _may_be_codes(np.unique(spelled), spelled.size):
        return f"y holds {classes} numbers as text"
    return f"y has {classes} different values in {labels.size} rows" if scattered else ""


def _warn(doubt: str, task: str) -> None:
    reading = "numbers" if task == REGRESSION else "classes"
    advice = "give task='classification' if they are classes, or else task='regression'"
    checks.warn(f"{doubt}, and its values are taken as {reading}; {advice}")
