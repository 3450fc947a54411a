"""A user's function that draws whole tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.marks import is_batched
from fastmcp.data.frames import entries, is_labelled
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import MalformedResult
from fastmcp.simulation.scenarios.draws import users_draws


@dataclass(frozen=True)
class TableGenerator:
    function: Callable[..., Any]
    sizes: tuple[int, ...]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"generator must be a function that draws tables, not {self.function!r}")

    @property
    def largest_batch(self) -> int | None:
        return batches.largest_batch(self.function, sum(self.sizes)) if is_batched(self.function) else None

    def draw(self, key: int, replicates: range) -> Floats:
        """The tables, (replicates, observations), with the groups end to end."""
        if largest := self.largest_batch:
            return users_draws.by_batches("generator", self._batch, key, replicates, largest)
        return users_draws.one_by_one("generator", self._table, key, replicates, sum(self.sizes))

    def _table(self, rng: np.random.Generator) -> Floats:
        return self._end_to_end(self.function(rng), ())

    def _batch(self, rng: np.random.Generator, count: int) -> Floats:
        return self._end_to_end(self.function(rng, count), (count,))

    def _end_to_end(self, result: Any, leading: tuple[int, ...]) -> Floats:
        if type(result) is not np.ndarray and is_labelled(result):  # as for `compare`, a frame's columns are groups
            result = list(entries(result).values())
        if isinstance(result, list | tuple):
            groups = [users_draws.real_numbers("generator", group) for group in result]
            shapes = [group.shape for group in groups]
            if shapes == [(*leading, size) for size in self.sizes]:
                return np.concatenate(groups, axis=-1)
            raise self._malformed(leading, f"a list with the shapes {shapes!s:.200}")
        values = users_draws.real_numbers("generator", result)
        if values.shape != self._cube_shape(leading):
            raise self._malformed(leading, "None" if result is None else f"the shape {values.shape}")
        return values.reshape(*leading, -1)

    def _cube_shape(self, leading: tuple[int, ...]) -> tuple[int, ...] | None:
        k, n = len(self.sizes), self.sizes[0]
        return (*leading, k, n) if self.sizes.count(n) == k else None

    def _malformed(self, leading: tuple[int, ...], found: str) -> MalformedResult:
        wanted = f"a list of groups with the shapes {[(*leading, size) for size in self.sizes]!s:.200}"
        if cube := self._cube_shape(leading):
            wanted = f"an array of the shape {cube}, or a list of its groups"
        return MalformedResult(f"for these means and n, the generator must return {wanted}, not {found}")
