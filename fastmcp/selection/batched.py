"""What a user's batched rule or test gets, and what such a rule returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.jitted import as_named_tuple, jitted_in
from fastmcp._core.results import frozen, label_array
from fastmcp._core.threads import cached_property
from fastmcp.models.family import Statuses
from fastmcp.selection.evidence import Evidence

_ARRAYS = "values", "status", "by_repeat", "means", "n_train", "n_test"


class ScoreTables:
    """The members of `Scores`, with a leading axis of tables. In a study there is `rng` too."""

    def __init__(
        self,
        evidence: Evidence,
        sizes: Floats | None = None,
        make_rng: Callable[[], np.random.Generator] | None = None,
        alpha: float | None = None,
    ) -> None:
        self._evidence, self._make_rng = evidence, make_rng
        self.values: Floats = frozen(evidence.values.view())  # (tables, models, repeats, folds)
        self.status: Statuses = frozen(evidence.status.view())
        self.loss, self.higher_is_better = evidence.loss, evidence.higher_is_better
        sizes = np.array([evidence.n_train, evidence.n_test], float) if sizes is None else sizes
        self.n_train, self.n_test = np.broadcast_to(sizes, (len(self), 2)).T  # (tables,) each
        self.alpha = alpha

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The labels as an array, so that positions can index it."""
        labels = self._evidence.labels
        return np.array(labels) if all(type(label) is int for label in labels) else label_array(labels)

    @property
    def means(self) -> Floats:
        """The mean scores, shaped (tables, models)."""
        return self._evidence.means

    @property
    def by_repeat(self) -> Floats:
        """The means over the folds, shaped (tables, models, repeats). With a single repeat, its folds."""
        return frozen(self._evidence.replicates.view())

    @cached_property
    def rng(self) -> np.random.Generator:
        if self._make_rng is None:
            raise ValueError("a rule that draws from tables.rng works only in a study, which seeds it")
        return self._make_rng()

    def _for(self, function: Any) -> Any:
        """These tables, or a named tuple for a jitted function, in which positions stand for non-numeric labels."""
        if not jitted_in(function):
            return self
        labels = self._evidence.labels
        members = {name: np.array(getattr(self, name), order="C") for name in _ARRAYS}  # one type, so one compilation
        members |= {name: getattr(self, name) for name in ("loss", "higher_is_better", "alpha")}
        members["labels"] = np.array(labels) if set(map(type, labels)) <= {int, float} else np.arange(len(labels))
        return as_named_tuple(members | ({"rng": self.rng} if self._make_rng else {}))


def batched_choices(function: Any, tables: ScoreTables, fault: type[ValueError] = ValueError) -> Ints:
    """The positions of the labels that a batched rule returns."""
    given = tables._for(function)
    returned, positions = function(given), {label: at for at, label in enumerate(given.labels.tolist())}
    if isinstance(returned, np.ndarray):
        returned = returned.tolist()
    try:
        choices = np.array([positions[label] for label in returned])
    except (KeyError, TypeError):
        choices = np.empty(0)
    if len(choices) != len(tables):
        raise fault(
            f"the batched rule {getattr(function, '__name__', 'function')} must return a label for each of "
            f"{len(tables)} tables, as tables.labels[positions] gives, but returned {returned!r:.80}"
        )
    return choices
