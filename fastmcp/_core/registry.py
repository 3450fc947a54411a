"""Classes by the names that arguments, study files and the command line use for them."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from fastmcp._core import checks

T = TypeVar("T")
C = TypeVar("C", bound=type)


class Registry(dict[str, type[T]]):
    """Classes by name. Defining a subclass does not add it: that takes `add`, or for users `extend.register`."""

    def __init__(self, noun: str, attribute: str = "name") -> None:
        self.noun = noun  # what an error calls an entry
        self.attribute = attribute  # which holds a class's name

    def add(self, kind: C) -> C:
        """Register a class. It may replace an earlier definition of itself, as when a notebook's cell is run again."""
        name = vars(kind).get(self.attribute)
        if not (isinstance(name, str) and name):
            raise ValueError(f"{kind.__name__} needs a class attribute {self.attribute!r} of its own, which is text")
        holder = self.get(name, kind)
        if (holder.__module__, holder.__qualname__) != (kind.__module__, kind.__qualname__):
            raise ValueError(f"the {self.noun} {name!r} is taken by {holder.__module__}.{holder.__qualname__}")
        self[name] = kind
        return kind

    def lookup(self, name: object) -> type[T]:
        return checks.lookup(self.noun, name, self)


def _is_built_in(definition: object) -> bool:
    """Whether a class or a method is fastmcp's own. A fast path serves those alone, and never their subclasses."""
    return str(getattr(definition, "__module__", "")).startswith("fastmcp.")


is_built_in: Callable[[Any], bool] = functools.lru_cache(_is_built_in)  # a small call asks several times


def overrides(instance: object, *names: str) -> bool:
    """Whether a class of the user's defines one of these members of `instance`."""
    if is_built_in(type(instance)):
        return False
    users = (kind for kind in type(instance).__mro__ if not is_built_in(kind))
    return any(name in vars(kind) for kind in users for name in names)
