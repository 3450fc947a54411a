"""Hypotheses applied to estimates, before any adjustment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp.distributions.classical import t_tail
from fastmcp.inference.estimates import Estimates, Tested
from fastmcp.inference.hypotheses import Hypotheses, Pairs


@dataclass(frozen=True)
class Tests:
    """The tests that an `Adjustment` reads. The arrays are shaped (tables, hypotheses), or broadcast against that.

    Attributes
    ----------
    estimate, se, df
        Each hypothesis' estimate, with its standard error and degrees of freedom.
    statistic, pvalue
        Its statistic, and its unadjusted p-value.
    """

    __test__ = False  # not for pytest to collect

    estimates: Estimates
    hypotheses: Hypotheses

    def take(self, tables: Any) -> "Tests":
        return Tests(self.estimates.take(tables), self.hypotheses)

    @property
    def has_parts(self) -> bool:
        return self.hypotheses.has_parts and not isinstance(self.estimates, Tested)

    def parts(self) -> Iterator[tuple[slice, "Tests"]]:
        """As `Hypotheses.parts`."""
        if self.has_parts:
            yield from ((at, Tests(self.estimates, part)) for at, part in self.hypotheses.parts())
        else:
            yield slice(None), self

    def _joined(self, name: str) -> Floats:
        """An attribute of all the parts."""
        out = np.empty((self.estimates.tables, len(self.hypotheses)))
        for at, part in self.parts():
            out[:, at] = getattr(part, name)
        return out

    @property
    def estimate(self) -> Floats:
        return self._joined("estimate") if self.has_parts else self.hypotheses.estimate(self.estimates)

    @property
    def se(self) -> Floats:
        return self._joined("se") if self.has_parts else self.hypotheses.se(self.estimates)

    @property
    def df(self) -> Floats:
        if not self.has_parts:
            return self.hypotheses.df(self.estimates)
        df = next(self.parts())[1].df
        return df if df.shape[1] == 1 else self._joined("df")

    @property
    def statistic(self) -> Floats:
        return self._joined("statistic") if self.has_parts else self.hypotheses.statistic(self.estimates)

    @property
    def oriented(self) -> Floats:
        """The statistic, turned so that large values speak against the hypothesis: |t| on two sides."""
        if self.has_parts:
            return self._joined("oriented")
        t = self.statistic
        if not self.hypotheses.direction:
            return np.abs(t)
        return np.where((t == 0) & (self.se == 0), -np.inf, self.hypotheses.direction * t)  # equal constants: p = 1

    @property
    def pvalue(self) -> Floats:
        """The unadjusted p-value of each hypothesis."""
        if isinstance(self.estimates, Tested):
            return self.estimates.pvalues
        return self._joined("pvalue") if self.has_parts else t_tail(self.oriented, self.df, self.hypotheses.sides)

    def as_matrices(
        self,
        entries_of: Callable[["Tests"], Floats | tuple[Floats, Floats]],
        diagonal: float,
        sign: float = 1.0,
        in_parts: bool = False,
    ) -> Floats:
        """(tables, groups, groups) from an entry for each pair, and NaN where nothing is tested.

        Across the diagonal from each entry stands `sign` times itself, or times its counterpart in a second array.
        Set `in_parts` if no entry depends on the tests of other pairs.
        """
        out = None
        for _, part in self.parts() if in_parts and self.has_parts else [(None, self)]:
            assert isinstance(part.hypotheses, Pairs)
            entries = entries_of(part)
            if out is None:  # only now, when what the entries needed has been freed
                out = _blank_matrices(self.estimates.tables, self.estimates.k, diagonal)
            own, mirrored = entries if isinstance(entries, tuple) else (entries, entries)
            part.hypotheses.place(self.estimates, own, mirrored, sign, out)
        assert out is not None
        return out


class LentTests(Tests):
    """Tests for a user's adjustment, which may work in place. Every array that it reads is a new one."""

    @property
    def estimate(self) -> Floats:
        return super().estimate.copy()

    @property
    def se(self) -> Floats:
        return super().se.copy()

    @property
    def df(self) -> Floats:
        return super().df.copy()

    @property
    def statistic(self) -> Floats:
        return super().statistic.copy()

    @property
    def pvalue(self) -> Floats:
        return super().pvalue.copy()


def _blank_matrices(tables: int, k: int, diagonal: float) -> Floats:
    """NaN everywhere but on the diagonal."""
    flat = np.empty((tables, k * k))
    flat[:1] = np.nan
    flat[:1, :: k + 1] = diagonal
    flat[1:] = flat[:1]
    return flat.reshape(tables, k, k)
