"""A scenario's plain arguments as JSON. Code from outside stands by its name alone; see `references.py`."""

import dataclasses
import functools
import hashlib
import inspect
import json
import numbers
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from fastmcp._core.registry import is_built_in

_LONGEST = 1000  # a longer list stands by its digest
_ORDER_OF_MODELS = "+labels"  # version 1 of the store named it so


def digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def describe(value: Any) -> Any:
    """A value as numbers, text, lists and dicts. Random streams and stores depend on every detail of the result."""
    match value:
        case None | bool() | str():
            return value
        case numbers.Real():
            return int(float(value)) if float(value).is_integer() else repr(float(value))
        case list() | tuple() | range():
            items = [describe(item) for item in value]
            return items if len(items) <= _LONGEST else digest(items)
        case Mapping():
            return describe(sorted(([str(key), item] for key, item in value.items()), key=lambda pair: pair[0]))
        case type() | np.ufunc():
            return value.__name__
        case functools.partial() | MethodType():
            return {}
        case FunctionType():
            return {"function": value.__name__}
    if hasattr(type(value), "__array__"):
        return describe(np.asarray(value).tolist())
    if hasattr(value, "__wrapped__"):  # by Numba, or a cache
        return describe(inspect.unwrap(value))
    entries = {name: describe(item) for name, item in arguments_of(value).items()}
    if is_built_in(type(value)) and hasattr(value, "labels"):  # a mapping's description loses its order
        entries[_ORDER_OF_MODELS] = describe(value.labels)
    entries = {"type": getattr(value, "__name__", type(value).__name__)} | entries
    return Fields(entries, value) if is_built_in(type(value)) else entries


class Fields(dict[str, Any]):
    """The description of a dataclass, which knows the fields that are `set_by_the_user` to other than their default."""

    def __init__(self, entries: dict[str, Any], instance: Any = None) -> None:
        super().__init__(entries)
        fields = dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ()
        with_default = (each for each in fields if each.name in entries and each.default is not dataclasses.MISSING)
        self.set_by_the_user = {each.name for each in with_default if entries[each.name] != describe(each.default)}


def is_estimator(value: Any) -> bool:
    return hasattr(type(value), "__sklearn_tags__") and hasattr(type(value), "get_params")


def arguments_of(value: Any) -> dict[str, Any]:
    """The fields of one of our own objects, or those parameters of a scikit-learn estimator that are not defaults."""
    if is_built_in(type(value)) and dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    if not is_estimator(value):
        return {}
    defaults = {name: each.default for name, each in inspect.signature(type(value)).parameters.items()}
    return {name: item for name, item in value.get_params(deep=False).items() if repr(item) != repr(defaults.get(name))}


def is_plain(value: Any) -> bool:
    """Whether its description tells all that it does, because it holds no code but ours."""
    if isinstance(value, list | tuple | Mapping):
        return all(map(is_plain, value.values() if isinstance(value, Mapping) else value))
    if is_built_in(type(value)):
        return all(map(is_plain, arguments_of(value).values()))
    return value is None or isinstance(value, str | numbers.Number | range | np.ndarray | np.generic)


def differences(stored: Any, given: Any, path: str = "") -> Iterator[str]:
    """A sentence for each place where two descriptions disagree.

    An entry that only one has, as after an upgrade, is no difference, unless it is a field that the user has set.
    """
    if given == {} and isinstance(stored, list):  # version 1 listed the parts of a partial or a method
        return
    if isinstance(stored, dict) and isinstance(given, dict) and stored.keys() & given.keys():
        for name in (name for name in stored if name in given):
            yield from differences(stored[name], given[name], f"{path}.{name.lstrip('+')}")
        for name in sorted(getattr(given, "set_by_the_user", set()) - stored.keys()):
            yield changed(f"{path}.{name}"[1:], "the default", given[name])
    elif isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given) and holds_objects(given):
        for position, pair in enumerate(zip(stored, given, strict=True)):
            yield from differences(*pair, f"{path}[{position}]")
    elif stored != given:
        yield changed(path[1:], stored, given)


def holds_objects(description: Any) -> bool:
    """Whether a description has a dict at any depth. Text with a brace counts too, which only costs a closer look."""
    return "{" in str(description)


def changed(name: str, stored: Any, given: Any) -> str:
    return f"{name} is {stored!s:.200} there and {given!s:.200} here".replace("'", "")
