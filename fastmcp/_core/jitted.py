"""Support for users' functions that Numba compiles. Those cannot read our objects, so they are given named tuples."""

import functools
from collections import namedtuple
from collections.abc import Mapping
from typing import Any

from numba.extending import is_jitted


def jitted_in(function: Any) -> Any:
    """The compiled function under any wrappers and partials, or None."""
    while not is_jitted(function) and (isinstance(function, functools.partial) or hasattr(function, "__wrapped__")):
        function = function.func if isinstance(function, functools.partial) else function.__wrapped__
    return function if is_jitted(function) else None


def as_named_tuple(members: Mapping[str, Any]) -> Any:
    return _tuple_of(tuple(members))(**members)


@functools.cache
def _tuple_of(fields: tuple[str, ...]) -> Any:
    """One class for each set of fields, since Numba would compile the user's function anew for every new class."""
    return namedtuple("Batch", fields)
