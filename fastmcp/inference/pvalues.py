"""Adjusted p-values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.frames import is_frame


def bonferroni(p: Floats, tests: Any) -> Floats:
    adjusted: Floats = np.minimum(p * tests, 1.0)
    return adjusted


def sidak(p: Floats, tests: Any) -> Floats:
    with np.errstate(divide="ignore"):
        adjusted: Floats = 0.0 - np.expm1(tests * np.log1p(-p))
    return adjusted


@dataclass(frozen=True)
class Steps:
    """Multiply the p-value of each rank by `factor(rank, tests)`, and make the results monotone."""

    factor: Callable[[Any, Any], Any]
    step_up: bool

    def __call__(self, p: Floats, tests: Any) -> Floats:
        order = np.argsort(p, axis=-1)  # NaN comes last, and fmin passes over it
        scaled = np.take_along_axis(p, order, -1) * self.factor(np.arange(1, p.shape[-1] + 1), tests)
        monotone = (
            np.fmin.accumulate(scaled[..., ::-1], -1)[..., ::-1] if self.step_up else np.maximum.accumulate(scaled, -1)
        )
        out = np.empty_like(p)
        np.put_along_axis(out, order, np.minimum(monotone, 1.0), -1)
        return out


def _harmonic(ranks: Any, tests: Any) -> Any:
    return np.r_[0, np.cumsum(1 / ranks)][tests]


holm = Steps(lambda ranks, tests: tests - ranks + 1, step_up=False)

ADJUSTMENTS: dict[str, Callable[[Floats, Any], Floats]] = {
    "bonferroni": bonferroni,
    "sidak": sidak,
    "holm": holm,
    "hochberg": Steps(lambda ranks, tests: tests - ranks + 1, step_up=True),
    "bh": Steps(lambda ranks, tests: tests / ranks, step_up=True),
    "by": Steps(lambda ranks, tests: tests / ranks * _harmonic(ranks, tests), step_up=True),
}
ADJUSTMENTS |= {"benjamini-hochberg": ADJUSTMENTS["bh"], "benjamini-yekutieli": ADJUSTMENTS["by"]}


class _Default(int):
    """An axis that the caller did not state."""


_LAST = _Default(-1)


def adjust(pvalues: ArrayLike, method: str = "holm", *, axis: int | None = _LAST, nan_policy: str = "raise") -> Floats:
    """Adjust each family of p-values along `axis`, or all of them as one family if `axis` is None.

    "bonferroni", "sidak", "holm" and "hochberg" control the familywise error rate. "bh" ("benjamini-hochberg")
    and "by" ("benjamini-yekutieli") control the false discovery rate. With nan_policy="omit", a NaN stays
    NaN and does not count as a test. A frame of one column is one family.

    >>> import fastmcp as fm
    >>> fm.adjust([0.01, 0.04, 0.02], method="holm")
    array([0.03, 0.04, 0.04])
    """
    adjustment = checks.lookup("method", method, ADJUSTMENTS)
    omit = checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    p = checks.floats("pvalues", pvalues)
    if axis is _LAST and p.ndim == 2 and len(p) > 1:
        if is_frame(pvalues) and p.shape[1] == 1:
            axis = 0
        elif is_frame(pvalues) or p.shape[1] == 1:
            checks.warn(
                f"each row of pvalues is adjusted as a family of {p.shape[1]}; give axis=1 if that is meant, "
                "axis=0 for a family in each column, or axis=None for one in all"
            )
    checks.require("pvalues", p, ((p >= 0) & (p <= 1)) | (omit & np.isnan(p)), "between 0 and 1")
    flat = axis is None or p.ndim == 0
    families = p.reshape(-1) if flat else np.moveaxis(p, axis or 0, -1)
    adjusted = adjustment(families, np.count_nonzero(~np.isnan(families), axis=-1, keepdims=True))
    return adjusted.reshape(p.shape) if flat else np.moveaxis(adjusted, -1, axis or 0)
