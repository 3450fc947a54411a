"""Adjusted p-values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmcp._core import checks
from fastmcp._core.checks import Floats, Ints
from fastmcp.data.frames import is_frame
from fastmcp.inference.equal_pairs import most_equal_pairs
from fastmcp.kernels.groups import adaptive


def bonferroni(p: Floats, tests: Any) -> Floats:
    adjusted: Floats = np.minimum(p * tests, 1.0)
    return adjusted


def sidak(p: Floats, tests: Any) -> Floats:
    with np.errstate(divide="ignore"):
        adjusted: Floats = 0.0 - np.expm1(tests * np.log1p(-p))
    return adjusted


def sidak_level(alpha: float, tests: Any) -> Any:
    """The inverse of `sidak`."""
    return -np.expm1(math.log1p(-alpha) / tests)


def _in_order(p: Floats, adjusted: Callable[[Floats], Floats]) -> Floats:
    """Adjust the p-values in ascending order, with NaN last, and put the results in their places."""
    order = np.argsort(p, axis=-1)
    out = np.empty_like(p)
    np.put_along_axis(out, order, adjusted(np.take_along_axis(p, order, -1)), -1)
    return out


@dataclass(frozen=True)
class Steps:
    """A stepwise adjustment: each p-value is multiplied by `factor(rank, tests)`, and all are made monotone."""

    factor: Callable[[Any, Any], Any]
    step_up: bool

    def __call__(self, p: Floats, tests: Any) -> Floats:
        def adjusted(ascending: Floats) -> Floats:
            scaled = self._scaled(ascending, self.factor(np.arange(1, p.shape[-1] + 1), tests))
            if self.step_up:  # fmin passes over NaN
                return np.fmin.accumulate(scaled[..., ::-1], -1)[..., ::-1]
            return np.maximum.accumulate(scaled, -1)

        return _in_order(p, adjusted)

    def levels(self, alpha: float, tests: int) -> Floats:
        """The level at which the smallest p-value is tested, then the next, and so on."""
        return self._level(alpha, self.factor(np.arange(1, tests + 1), tests))

    def _scaled(self, p: Floats, factors: Any) -> Floats:
        return bonferroni(p, factors)

    def _level(self, alpha: float, factors: Any) -> Floats:
        return np.asarray(alpha / factors)


class _SidakSteps(Steps):
    """The same steps, with Sidak's bound in place of Bonferroni's."""

    def _scaled(self, p: Floats, factors: Any) -> Floats:
        return sidak(p, factors)

    def _level(self, alpha: float, factors: Any) -> Floats:
        return np.asarray(sidak_level(alpha, factors))


def _remaining(ranks: Any, tests: Any) -> Any:
    return tests - ranks + 1


def _harmonic(ranks: Any, tests: Any) -> Any:
    """1 + 1/2 + ... + 1/tests."""
    return np.r_[0, np.cumsum(1 / ranks)][tests]


def _most_true(ranks: Any, tests: Any) -> Any:
    """Shaffer's factors. The families of a batch may differ in their numbers of tests."""
    counts, codes = np.unique(tests, return_inverse=True)
    factors = np.ones((len(counts), len(ranks)))
    for row, count in zip(factors, counts.tolist(), strict=True):
        row[:count] = most_equal_pairs(count)
    return factors[codes.reshape(np.shape(tests)[:-1])]


def _by_kernel(kernel: Callable[[Floats, Ints, Floats], None], p: Floats, tests: Any) -> Floats:
    def adjusted(ascending: Floats) -> Floats:
        counts = np.broadcast_to(tests, (*p.shape[:-1], 1)).astype(np.int64).ravel()
        rows = np.ascontiguousarray(ascending).reshape(len(counts), p.shape[-1])
        out = np.full(rows.shape, np.nan)
        kernel(rows, counts, out)
        return out.reshape(p.shape)

    return _in_order(p, adjusted)


def hommel(p: Floats, tests: Any) -> Floats:
    return _by_kernel(adaptive.hommel, p, tests)


def two_stage_bh(p: Floats, tests: Any) -> Floats:
    """The least level at which Benjamini, Krieger and Yekutieli's (2006) definition 6 rejects each hypothesis."""
    return _by_kernel(adaptive.two_stage, p, tests)


def storey(p: Floats, tests: Any) -> Floats:
    """Storey's q-values. The number of true hypotheses is Storey, Taylor and Siegmund's (2004), and is never 0."""
    true = (np.count_nonzero(p >= adaptive.STOREY_LAMBDA, axis=-1, keepdims=True) + 1) / (1 - adaptive.STOREY_LAMBDA)
    q: Floats = benjamini_hochberg(p, tests) * np.minimum(true / np.maximum(tests, 1), 1.0)
    return q


holm = Steps(_remaining, step_up=False)
shaffer = Steps(_most_true, step_up=False)
benjamini_hochberg = Steps(lambda ranks, tests: tests / ranks, step_up=True)

ADJUSTMENTS: dict[str, Callable[[Floats, Any], Floats]] = {
    "bonferroni": bonferroni,
    "sidak": sidak,
    "holm": holm,
    "holm-sidak": _SidakSteps(_remaining, step_up=False),
    "shaffer": shaffer,
    "hochberg": Steps(_remaining, step_up=True),
    "hommel": hommel,
    "bh": benjamini_hochberg,
    "by": Steps(lambda ranks, tests: tests / ranks * _harmonic(ranks, tests), step_up=True),
    "two-stage-bh": two_stage_bh,
    "storey": storey,
}
ADJUSTMENTS |= {"benjamini-hochberg": ADJUSTMENTS["bh"], "benjamini-yekutieli": ADJUSTMENTS["by"]}


class _Default(int):
    """Marks an axis that the caller did not state."""


_LAST = _Default(-1)


def _holds_pairs(p: Floats) -> bool:
    """Whether it has symmetric matrices with no tests on their diagonals."""
    if p.ndim < 2 or not p.size or not 1 < p.shape[-1] == p.shape[-2]:
        return False
    diagonal = p.diagonal(axis1=-2, axis2=-1)
    return bool(((diagonal == 1) | np.isnan(diagonal)).all()) and np.array_equal(p, p.swapaxes(-1, -2), equal_nan=True)


def _default_axis(p: Floats, from_frame: bool) -> int:
    """The last axis, or the first for a frame of one column. Warns where the rows are unlikely to be the families."""
    if p.ndim == 2 and len(p) > 1:
        if from_frame and p.shape[1] == 1:
            return 0
        if from_frame or p.shape[1] == 1:
            checks.warn(
                f"each row of pvalues is adjusted as a family of {p.shape[1]}; give axis=1 if that is meant, "
                "axis=0 for a family in each column, or axis=None for one in all"
            )
    if _holds_pairs(p):
        checks.warn(
            "pvalues looks like a matrix of pairs, but each row is adjusted as a family; give each pair once, as in "
            "pvalues[np.triu_indices(k, 1)], or use compare's adjust=, or give axis=-1 if rows are meant"
        )
    return -1


def adjust(pvalues: ArrayLike, method: str = "holm", *, axis: int | None = _LAST, nan_policy: str = "raise") -> Floats:
    """Adjust p-values for multiple testing.

    A method rejects at the level alpha exactly where its result is at most alpha.

    Parameters
    ----------
    pvalues
        Of any shape. A frame of one column is one family.
    method
        For the familywise error rate: "bonferroni", "sidak", "holm", "holm-sidak", "hochberg", "hommel", or
        "shaffer" for the two-sided tests of all pairs of some groups. For the false discovery rate: "bh"
        ("benjamini-hochberg"), "by" ("benjamini-yekutieli"), "two-stage-bh", or "storey" for q-values.
    axis
        The axis along which each family of p-values lies. With None, all of them are one family.
    nan_policy
        "raise", or "omit": a NaN stays NaN and does not count as a test.

    Returns
    -------
    ndarray
        The adjusted p-values, shaped like `pvalues`.

    References
    ----------
    Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of Statistics 6, 65-70.

    Benjamini and Hochberg (1995), Controlling the false discovery rate, JRSS B 57, 289-300.

    Benjamini, Krieger and Yekutieli (2006), Adaptive linear step-up procedures that control the false discovery rate,
    Biometrika 93, 491-507.

    Examples
    --------
    >>> import fastmcp as fm
    >>> fm.adjust([0.01, 0.04, 0.02], method="holm")
    array([0.03, 0.04, 0.04])
    """
    adjustment = checks.lookup("method", method, ADJUSTMENTS)
    omit = checks.one_of("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    p = checks.floats("pvalues", pvalues)
    if axis is _LAST:
        axis = _default_axis(p, is_frame(pvalues))
    elif not (axis is None or np.asarray(axis).dtype.kind in "iub"):
        raise ValueError(f"axis must be a whole number or None, not {axis!r}")
    checks.require("pvalues", p, ((p >= 0) & (p <= 1)) | (omit & np.isnan(p)), "between 0 and 1")

    def along_last_axis(families: Floats) -> Floats:
        return adjustment(families, np.count_nonzero(~np.isnan(families), axis=-1, keepdims=True))

    if axis is None or p.ndim == 0:
        return along_last_axis(p.reshape(-1)).reshape(p.shape)
    return np.moveaxis(along_last_axis(np.moveaxis(p, axis, -1)), -1, axis)
