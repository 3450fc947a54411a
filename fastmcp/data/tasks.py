"""The one rule for whether y holds classes."""

import warnings
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp.data.frames import is_frame

REGRESSION, CLASSIFICATION = TASKS = "regression", "classification"
MOST_CODED_CLASSES = 20


def task_of(y: Any, most_coded: int) -> str:
    """Classes are labels, or from 2 to `most_coded` whole numbers that each occur twice on average."""
    if holds_labels(y):
        return CLASSIFICATION
    values = checks.finite_floats("y", y)
    distinct = np.unique(values)
    repeated = len(distinct) <= max(2, values.size // 2)
    if 2 <= len(distinct) <= most_coded and repeated and not (distinct % 1).any():
        return CLASSIFICATION
    kind = next(iter(y.dtypes), None) if is_frame(y) else getattr(y, "dtype", None)
    if getattr(kind, "ordered", None) is False:  # a pandas categorical, whose numbers may be mere codes
        advice = "give task='classification' if they are classes, or else task='regression'"
        warnings.warn(f"y is categorical, but its values are taken as numbers; {advice}", stacklevel=2)
    return REGRESSION


def holds_labels(y: Any) -> bool:
    """Whether y can only be classes, since its values are not numbers."""
    values = np.asarray(y)
    return values.dtype.kind in "USb" or (
        values.dtype.kind == "O" and any(isinstance(v, str | bool) for v in values.flat)
    )
