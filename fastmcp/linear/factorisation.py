"""The QR factorisation of a model matrix, which leaves out each column that the earlier ones span."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import abandonable, check_stop
from fastmcp.inference.aliasing import Aliasing

MOST_RANK = 2000
_EPSILON = float(np.finfo(float).eps)
_ROUNDING = 1e-12  # of the factorisation, in columns whose entries are at most about 1
_NEGLIGIBLE = 1e-8  # in a relation between such columns
_BLURRED = 1e-3  # a proportion of rounding that would show in a printed result


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The kept columns are Q R, and the aliased ones are the kept ones times `relations`."""

    basis: Floats  # Q, (rows, rank). The effects of a response y are Q'y.
    inverse: Floats  # of R: it turns effects into the coefficients of the kept columns
    kept: Ints
    aliased: Ints
    relations: Floats  # (kept, aliased)
    tolerances: Floats  # (aliased,): how well each relation is known
    blurred: Ints  # the columns so far from 0 that their rounding is much, or all, of what the others leave of them

    @classmethod
    def of(cls, matrix: Floats, offsets: Floats, length: float) -> Self:
        """Factorise a matrix whose entries are at most about 1, times its rows' weights, of which `length` is the norm.

        `offsets` are what centring took from each column. The data were rounded before that, so they add to its noise.
        """
        rows, columns = matrix.shape
        noise = max(_ROUNDING, rows * _EPSILON / 16) + 4 * _EPSILON * offsets
        used = np.flatnonzero(matrix.any(0))
        basis, triangle = _qr(matrix if len(used) == columns else matrix[:, used])
        inverse = _inverse_if_independent(triangle, length * noise[used])
        kept = used
        coordinates = np.zeros((len(triangle), columns))
        coordinates[:, used] = triangle
        if inverse is None:
            kept = used[_independent_columns(triangle, length * noise[used])]
            rotation, triangle = _qr(coordinates[:, kept])
            basis, coordinates = basis @ rotation, rotation.T @ coordinates
            inverse = linalg.solve_triangular(triangle, np.eye(len(kept)))
        if not len(kept):
            raise ValueError("every column of the model is zero")
        checks.count("the rank of the model", len(kept), most=MOST_RANK)
        aliased = np.setdiff1d(np.arange(columns), kept)
        relations = inverse @ coordinates[:, aliased]
        tolerances = _NEGLIGIBLE + noise[aliased] + noise[kept] @ np.abs(relations)
        relations[np.abs(relations) <= tolerances] = 0
        from_offsets = length * _EPSILON * offsets[kept] @ np.abs(inverse)
        blurred = np.union1d(kept[from_offsets > _BLURRED], aliased[offsets[aliased] > 1 / _BLURRED])
        return cls(basis, inverse, kept, aliased, relations, tolerances, blurred)

    @property
    def rank(self) -> int:
        return len(self.kept)

    def aliasing(self, functions: Floats) -> Aliasing:
        """How far (..., columns) weights on the columns are from being estimable."""
        own = functions[..., self.kept]
        slack = self.tolerances * np.maximum(np.abs(own) @ np.abs(self.relations), 1)
        return Aliasing(functions[..., self.aliased] - own @ self.relations, slack)

    def lost_without(self, dropped: Flags, added: Floats) -> Floats:
        """Orthonormal rows, on the effects, for what the model loses if it drops some columns and gains others.

        The `added` columns lie in the model. Rows of the inverse are orthogonal to all kept columns but their own, so
        the answer is those mixtures of the dropped rows that the aliased and added columns do not bring back.
        """
        own, staying = dropped[self.kept], ~dropped[self.aliased]
        rows = self.inverse[own]
        back = np.hstack(
            [self.relations[own][:, staying] / self.tolerances[staying], rows @ (self.basis.T @ added) / _NEGLIGIBLE]
        )
        if back.any():
            mixtures, sizes, _ = linalg.svd(back[:, back.any(0)])
            rows = mixtures[:, np.count_nonzero(sizes > np.sqrt(len(rows))) :].T @ rows
        return orthonormal(rows)


def orthonormal(rows: Floats) -> Floats:
    """Independent rows, made orthonormal in their order as by Gram and Schmidt, up to signs."""
    return _qr(rows.T)[0].T


def _qr(matrix: Floats) -> tuple[Floats, Floats]:
    seconds = 2e-10 * matrix.size * min(matrix.shape)
    basis, triangle = abandonable(seconds, lambda: linalg.qr(matrix, mode="economic", check_finite=False))
    return basis, triangle


def _inverse_if_independent(triangle: Floats, noise: Floats) -> Floats | None:
    """The inverse of the triangle, or None unless `_independent_columns` would keep every column.

    It makes that test on all of them at once, since a column of the inverse is (-weights, 1) / remainder.
    """
    if len(triangle) < len(noise) or (np.abs(np.diag(triangle)) <= noise).any():
        return None
    inverse: Floats = linalg.solve_triangular(triangle, np.eye(len(noise)))
    with np.errstate(over="ignore", invalid="ignore"):
        return inverse if (noise @ np.abs(inverse) < 1).all() else None


def _independent_columns(columns: Floats, noise: Floats) -> list[int]:
    """The columns whose remainder, after the earlier ones, is more than the noise in them all could leave."""
    size = min(len(columns), MOST_RANK + 1)
    basis, inverse = np.zeros((size, len(columns))), np.zeros((size, size))
    kept: list[int] = []
    for at, column in enumerate(columns.T):
        check_stop()
        rank = len(kept)
        if rank == size:
            break
        known = basis[:rank, : at + 1]  # the columns are triangular
        coordinates = known @ column[: at + 1]
        remainder = column[: at + 1] - coordinates @ known
        remainder -= (known @ remainder) @ known  # a second pass restores the orthogonality that rounding lost
        length = np.linalg.norm(remainder)
        weights = inverse[:rank, :rank] @ coordinates
        if length > noise[at] + noise[kept] @ np.abs(weights):
            basis[rank, : at + 1] = remainder / length
            inverse[: rank + 1, rank] = np.append(-weights, 1) / length
            kept.append(at)
    return kept
