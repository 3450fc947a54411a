"""Welch's tests, which give each class its own variance."""

from typing import Any

import numpy as np

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.numerics import ratio
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset
from fastmcp.features.indices.parametric import FTested
from fastmcp.features.moments import Spreads
from fastmcp.features.probes import Probes
from fastmcp.kernels.features import strengths, welch


class Welch(FTested):
    """|t| for two classes, and F for more (Welch 1951)."""

    strength = strengths.WELCH

    def __init__(self, data: Dataset, n_jobs: int | None) -> None:
        super().__init__(data, n_jobs)
        if self.classes.sizes.min() < 2:
            (label,) = data.decoded(self.classes.sizes.argmin(0, keepdims=True)).tolist()
            raise ValueError(f"'welch' needs two rows in every class for its variance, but class {label!r} has one")

    def of_spreads(self, spreads: Spreads, columns: Any) -> Floats:
        roots: Floats = (self._roots_and_df if spreads is self.spreads else _welch_test(spreads))[0]
        with np.errstate(over="ignore"):
            return roots if len(self.classes.sizes) == 2 else np.square(roots)

    def f_test(self) -> tuple[Floats, Any, Any]:
        roots, df = self._roots_and_df
        with np.errstate(over="ignore"):
            return np.square(roots), self.spreads.df[0], df

    def draw_probes(self, probes: Probes, piece: slice, sources: Ints) -> Floats:
        """Gaussian ones keep each class's own variance, and so are a parametric bootstrap of the null distribution."""
        if probes.kind == "permuted":
            return super().draw_probes(probes, piece, sources)
        spreads = self.spreads
        sd = ratio(spreads.by_class[sources], spreads.within[sources, None]) / np.sqrt(self.classes.sizes - 1)
        scaled: Floats = probes.normals(piece, len(self.matrix)) * sd[:, self.classes.groups]
        return scaled

    @cached_property
    def _roots_and_df(self) -> Floats:
        return _welch_test(self.spreads)


def _welch_test(spreads: Spreads) -> Floats:
    """(2, columns): the square root of Welch's F, and its error df."""
    out = np.empty((2, len(spreads.moments)))
    welch.roots_and_df(spreads.moments, np.atleast_2d(spreads.sizes), out)
    return out
