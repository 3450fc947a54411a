"""What a user's batched rule or test gets, and what such a rule returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core.checks import Floats, Ints
from fastmcp._core.results import frozen, label_array
from fastmcp._core.threads import cached_property
from fastmcp.models.family import Statuses
from fastmcp.selection.evidence import Evidence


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
        """As an array, which positions can pick from."""
        labels = self._evidence.labels
        return np.array(labels) if all(type(label) is int for label in labels) else label_array(labels)

    @property
    def means(self) -> Floats:
        """(tables, models)."""
        return self._evidence.means

    @property
    def by_repeat(self) -> Floats:
        """(tables, models, repeats), or of a single repeat the folds."""
        return frozen(self._evidence.replicates.view())

    @cached_property
    def rng(self) -> np.random.Generator:
        if self._make_rng is None:
            raise ValueError("a rule that draws from tables.rng works only in a study, which seeds it")
        return self._make_rng()


def batched_choices(function: Any, tables: ScoreTables, fault: type[ValueError] = ValueError) -> Ints:
    """The positions of the labels that a batched rule returns."""
    returned, positions = function(tables), {label: at for at, label in enumerate(tables._evidence.labels)}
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
