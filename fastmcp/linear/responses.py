"""How the results of a fit are shaped and named, for one response or a batch."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastmcp._core.checks import Floats
from fastmcp._core.results import Table, frozen
from fastmcp.comparison.naming import Naming


@dataclass(frozen=True)
class Responses:
    name: Hashable  # None if the formula has no left side
    shape: tuple[int, ...]  # of the batch
    labels: tuple[Hashable, ...]  # the columns, if they came in a frame

    @property
    def naming(self) -> Naming:
        return Naming(self.name, tables=self.labels)

    @property
    def of_name(self) -> str:
        return "" if self.name is None else f" of {self.name}"

    def shaped(self, values: Floats) -> Floats:
        """Values shaped (responses, items), in the shape of the batch."""
        return frozen(values.reshape(*self.shape, values.shape[1]))

    def each(self, values: Floats) -> Any:
        """One value for each response, from (responses, 1): a float, or an array shaped like the batch."""
        return frozen(values.reshape(self.shape))[()]

    def listed(self, name: str, items: Sequence[Hashable], columns: Mapping[str, Floats]) -> Table:
        """A row for each response and item, from columns shaped (1 or responses, items)."""
        shaped = {heading: self.shaped(own) if len(own) > 1 else own[0] for heading, own in columns.items()}
        return self.naming.listed(self.shape, name, tuple(items), shaped)

    def first(self) -> list[str]:
        """The line that says which response prints."""
        which = f", {self.labels[0]}" if self.labels else ""
        return [f"A batch of {self.shape} responses. The first{which}:"] if self.shape else []
