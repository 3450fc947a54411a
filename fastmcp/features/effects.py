"""Each feature's direction and effect size."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Flags, Floats
from fastmcp._core.numerics import ratio
from fastmcp._core.results import label_array
from fastmcp.data.frames import as_column, as_labels, declared_ranks
from fastmcp.features.lines import Lines
from fastmcp.features.moments import Spreads


@dataclass(frozen=True)
class Effects:
    """The effect sizes before a reference class is chosen. A numeric target counts as two classes, one unit apart."""

    measure: str
    sizes: Floats  # (features,). For two classes, of the second against the first.
    means: Floats  # (features, classes), about any one centre
    centres: Floats | None = None  # what tells the direction among more than two classes, if not the means

    @classmethod
    def of_spreads(cls, spreads: Spreads) -> "Effects":
        means = spreads.means
        if means.shape[1] > 2:
            return cls("eta squared", np.square(ratio(spreads.between, spreads.total)), means)
        return cls("Cohen's d", ratio(means[:, 1] - means[:, 0], spreads.within / np.sqrt(spreads.df[1])), means)

    @classmethod
    def of_lines(cls, lines: Lines) -> "Effects":
        return cls("Pearson's r", lines.correlations, np.stack([np.zeros_like(lines.slopes), lines.slopes]).T)

    def against(self, reference: int, classes: tuple[Hashable, ...], untested: Flags) -> dict[str, Any]:
        """The fields of a `Screening`, for the reference class at this position."""
        size, farthest = self.sizes, None
        if self.means.shape[1] == 2:
            if reference == 1:
                size = 0.0 - size  # unlike -size, it gives no negative zero
            signed = size
            difference = self.means[:, 1 - reference] - self.means[:, reference]
        else:
            centres = self.means if self.centres is None else self.centres
            offsets = centres - centres[:, [reference]]
            distances = np.fmax(np.abs(offsets), -1)  # a class without values comes after all that have some
            distances[:, reference] = -2  # and the reference comes last
            features, chosen = np.arange(len(offsets)), distances.argmax(1)
            signed = offsets[features, chosen]
            difference = self.means[features, chosen] - self.means[:, reference]
            farthest = label_array(classes)[chosen]
            farthest[untested | ~(np.abs(signed) > 0)] = None
        if untested.any():
            signed, size, difference = (np.where(untested, np.nan, each) for each in (signed, size, difference))
        return {
            "direction": np.subtract(signed > 0, signed < 0, dtype=np.int64),
            "difference": difference,
            "effect_size": size,
            "effect_measure": self.measure,
            "farthest": farthest,
        }


def class_order(classes: tuple[Hashable, ...], y: Any, reference: Hashable) -> list[int]:
    """The places of the sorted classes as results list them: the reference first, and categories in their order."""
    order = list(range(len(classes)))
    if classes and (ranks := declared_ranks(as_column(y))) is not None:
        rank_of = dict(zip(as_labels(y).tolist(), ranks.tolist(), strict=True))
        order.sort(key=lambda place: rank_of[classes[place]])
    if reference is None:
        return order
    if not classes:
        raise ValueError("reference names a class, but y is read as numbers; give task='classification'")
    if not isinstance(reference, Hashable) or reference not in classes:
        raise ValueError(f"reference {reference!r} is not a class of y; those are {', '.join(map(repr, classes[:20]))}")
    return sorted(order, key=lambda place: place != classes.index(reference))
