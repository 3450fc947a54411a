"""Least squares for a batch of responses on one factorisation, and the covariance of what it estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastmcp._core import memory
from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import norm
from fastmcp._core.pieces import slices
from fastmcp._core.threads import cached_property
from fastmcp.linear.design import Design

COVARIANCES = "classical", "HC0", "HC1", "HC2", "HC3"

_EPSILON = float(np.finfo(float).eps)
_CACHED = 2**15  # values in a piece of the batch, which then stays in the cache between passes
_FULL_LEVERAGE = 1 - 1e-10


@dataclass(frozen=True, eq=False)
class Fit:
    """The least squares fits of some responses on one design. Each array has a row for each response.

    A response is fitted less its `origin`, which is one of its values, so that an offset costs no digits.
    """

    design: Design
    cov: str
    origin: Floats  # (responses, 1); 0 if the model has no constant
    effects: Floats  # (responses, rank)
    residuals: Floats  # (responses, rows), times the roots of the weights
    sd: Floats  # (responses, 1)
    rounding: Floats  # (responses, 1): the least that `sd` is taken to be

    @classmethod
    def of(cls, design: Design, y: Floats, cov: str) -> Self:
        basis, rows = design.factorisation.basis, y.shape[1]
        if design.df < 1:
            raise ValueError(
                f"there are no error degrees of freedom: the model has {design.factorisation.rank} parameters for "
                f"{rows} rows; drop a term, such as the highest interaction"
            )
        memory.require("the residuals of this batch", 2 * y.nbytes)
        origin = np.zeros((len(y), 1)) if design.constant is None else y[:, [design.root_weights.argmax()]]
        effects, residuals = np.empty((len(y), basis.shape[1])), np.empty_like(y)
        for piece in slices(len(y), max(_CACHED // rows, 32)):
            check_stop()
            own = np.subtract(y[piece], origin[piece], out=residuals[piece])
            if design.weights is not None:
                own *= design.root_weights
            own -= np.matmul(own, basis, out=effects[piece]) @ basis.T
        # With an exact fit and no floor, effects that are only rounding would be divided by less rounding still.
        rounding = _EPSILON * (np.abs(origin) * design.root_weights.mean() + 8 * norm(effects))
        sd = np.maximum(norm(residuals) / np.sqrt(design.df), rounding)
        fit = cls(design, cov, origin, effects, residuals, sd, rounding)
        if fit.is_robust:
            fit._require_residuals()
        return fit

    @property
    def is_robust(self) -> bool:
        return self.cov != "classical"

    def notes(self) -> Iterator[str]:
        yield from self.design.notes
        if exact := np.count_nonzero(self.sd == self.rounding):
            which = "The fit is" if len(self.sd) == 1 else f"{exact:,} of the fits are"
            yield f"{which} exact, so the error is only rounding."

    @property
    def root_residual(self) -> Floats:
        """The root of the residual sum of squares, (responses, 1)."""
        return np.asarray(self.sd * np.sqrt(self.design.df))

    @property
    def root_explained(self) -> Floats:
        """The root of the model's sum of squares about the mean, or about 0 if it has no constant."""
        if (constant := self.design.constant) is None:
            return norm(self.effects)
        direction = constant / np.linalg.norm(constant)
        return norm(self.effects - np.outer(self.effects @ direction, direction))

    @cached_property
    def leverages(self) -> Floats:
        return np.square(norm(self.design.factorisation.basis)[:, 0])

    def _require_residuals(self) -> None:
        if (alone := self.leverages > _FULL_LEVERAGE).any():
            raise ValueError(
                f"cov={self.cov!r} needs a residual from every row, but row {self.design.rows[alone.argmax()]} has "
                "leverage 1, as a row that is alone in its cell does"
            )

    def covariance(self, functions: Floats) -> Floats:
        """The covariance of linear functions of the effects, over `sd` squared.

        `functions` is shaped (..., m, rank), and the result (1 or responses, ..., m, m).
        """
        if not self.is_robust:
            return (functions @ functions.swapaxes(-1, -2))[None]
        shape = len(self.sd), *functions.shape[:-1], functions.shape[-2]
        memory.require("the sandwich covariances", 16 * np.prod(shape, dtype=float))
        cov = np.empty(shape)
        for piece, root in self.sandwich_roots(functions):
            np.matmul(root, root.swapaxes(-1, -2), out=cov[piece])
        return cov

    def standard_errors(self, functions: Floats) -> Floats:
        """The standard errors of linear functions of the effects, shaped (responses, functions)."""
        if not self.is_robust:
            return self.sd * norm(functions).T
        return self.sd * np.vstack([norm(root)[..., 0] for _, root in self.sandwich_roots(functions)])

    def sandwich_roots(self, functions: Floats) -> Iterator[tuple[slice, Floats]]:
        """For each piece of the batch, R shaped (responses, ..., functions, rows), whose R R' is `covariance`."""
        rows = len(self.leverages)
        memory.require("the sandwich covariances", 24 * rows * functions[..., 0].size)
        on_rows = functions @ self.design.factorisation.basis.T
        inflation = {
            "HC0": 1.0,
            "HC1": np.sqrt(rows / self.design.df),
            "HC2": 1 / np.sqrt(1 - self.leverages),
            "HC3": 1 / (1 - self.leverages),
        }[self.cov]
        for piece in slices(len(self.sd), max(4 * _CACHED // on_rows.size, 1)):
            check_stop()
            sizes, sd = np.maximum(np.abs(self.residuals[piece]), self.rounding[piece]), self.sd[piece]
            errors = inflation * np.divide(sizes, sd, out=np.ones_like(sizes), where=sd > 0)
            yield piece, on_rows * errors.reshape(-1, *[1] * (on_rows.ndim - 1), rows)
