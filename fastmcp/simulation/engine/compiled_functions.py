"""Hands a batch to a user's function. One that Numba compiles cannot take an object whose arrays come on demand."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmcp._core.jitted import as_named_tuple, jitted_in
from fastmcp.simulation.engine.sources import attributes_read


class BatchReader:
    """A compiled function gets a named tuple of the `fields` that its source reads, so nothing else is drawn."""

    def __init__(self, function: Callable[[Any], Any], fields: tuple[str, ...]) -> None:
        self._function = function
        self._fields: tuple[str, ...] | None = None
        if inner := jitted_in(function):
            read = attributes_read(inspect.unwrap(inner).__code__)
            self._fields = tuple(name for name in fields if read is None or name in read)

    def __call__(self, batch: Any) -> Any:
        if self._fields is None:
            return self._function(batch)
        values = (getattr(batch, name) for name in self._fields)
        in_one_layout = (np.ascontiguousarray(each) if isinstance(each, np.ndarray) else each for each in values)
        return self._function(as_named_tuple(dict(zip(self._fields, in_one_layout, strict=True))))
