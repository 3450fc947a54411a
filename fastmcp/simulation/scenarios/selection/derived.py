"""Arguments of a scenario that the user left out, and that were worked out from others."""

from typing import Any


class Derived:
    """Marks an argument that followed from others, so that a copy in which those change works it out anew."""


class _DerivedCount(Derived, int):
    pass


class _DerivedTuple(Derived, tuple[Any, ...]):
    pass


def derived(value: int | tuple[Any, ...]) -> Any:
    return _DerivedTuple(value) if isinstance(value, tuple) else _DerivedCount(value)
