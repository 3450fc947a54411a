"""What a value or a function refers to, as far as `references.py` follows it."""

import argparse
import contextlib
import functools
import itertools
import numbers
import sys
import sysconfig
from collections import ChainMap, UserDict, deque
from collections.abc import Mapping
from dataclasses import is_dataclass
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from fastmcp._core.registry import is_built_in
from fastmcp.simulation.engine.description import arguments_of, is_estimator
from fastmcp.simulation.engine.sources import Mentions

_LIBRARIES = sysconfig.get_path("stdlib"), "<frozen", "site-packages", "dist-packages"  # marks of their files' paths
DICTS = dict, MappingProxyType, UserDict, ChainMap  # another mapping may read a disk, or be the whole environment
MOST_MEMBERS = 2000  # of one value


def members_of(value: Any) -> Mapping[Any, Any]:
    """A value's members by name, but not a library's own code and state, which an upgrade may change harmlessly."""
    if isinstance(value, DICTS):
        items = itertools.islice(value.items(), MOST_MEMBERS)
        return {key: item for key, item in items if isinstance(key, str | numbers.Number | tuple)}
    match value:
        case list() | tuple() | deque():
            return dict(enumerate(itertools.islice(value, MOST_MEMBERS)))
        case functools.partial():
            return {"function": value.func, **dict(enumerate(value.args)), **value.keywords}
        case MethodType():
            return {"function": value.__func__, "self": value.__self__}
        case BuiltinMethodType():
            return {"self": value.__self__}
        case FunctionType():
            return {"function": value.__wrapped__} if hasattr(value, "__wrapped__") else _closure_of(value)
        case staticmethod() | classmethod():
            return {"function": value.__func__}
        case property():
            return {"function": value.fget}
        case functools.cached_property():  # noqa: TID251  (in a class of the user's)
            return {"function": value.func}
        case type():
            bases = filter(is_users, reversed(value.__mro__))
            members = {name: item for base in bases for name, item in vars(base).items()}
            return {name: item for name, item in members.items() if name == "__call__" or not name.endswith("_")}
        case ModuleType():
            return {}
        case SimpleNamespace() | argparse.Namespace():
            return vars(value)
    if is_users(type(value)):
        names = (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()))
        slots = {name: getattr(value, name, None) for name in names if not name.startswith("__")}
        return {"class": type(value), **getattr(value, "__dict__", {}), **slots}
    return _data_of(value)


def _data_of(value: Any) -> Mapping[Any, Any]:
    """What the user has put into a library's object."""
    library = type(value).__module__.partition(".")[0]
    if is_estimator(value):  # what it has learnt
        return {name: item for name, item in vars(value).items() if np.ndarray is type(item) and item.dtype == float}
    if library == "pandas" and hasattr(value, "columns"):
        return {name: column.to_numpy() for name, column in itertools.islice(value.items(), MOST_MEMBERS)}
    if library == "pandas" and hasattr(value, "to_numpy"):
        return {"values": value.to_numpy()}
    if library in ("scipy", "numpy"):
        if hasattr(value, "dist") and hasattr(value, "kwds"):  # a frozen distribution
            return {"distribution": value.dist.name, "args": value.args, "kwds": value.kwds}
        of_curves = {name: getattr(value, name) for name in ("coef", "x", "y", "c") if hasattr(value, name)}
        if of_curves:  # a polynomial or an interpolant
            return of_curves
    return {"function": value.__wrapped__} if hasattr(value, "__wrapped__") else arguments_of(value)


def used_by(function: FunctionType, names: list[str], mentions: Mentions) -> dict[str, Any]:
    """The globals that a user's function names, and its defaults, attributes and closure."""
    code, known = function.__code__, function.__globals__
    used = {name: known[name] for name in names if name in mentions.variables and name in known}
    used |= {name: item for name, item in _closure_of(function).items() if name in mentions.variables}
    for name in [name for name in used if name in mentions.parts]:
        # A script's options may hold a shard's number or a path, which this function does not look at.
        entries = _entries_of(used[name])
        if mentions.parts[name] <= entries.keys():
            del used[name]
            used |= {f"{name}.{part}": entries[part] for part in sorted(mentions.parts[name])}
    positional = reversed(code.co_varnames[: code.co_argcount])
    used |= dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    used |= (function.__kwdefaults__ or {}) | vars(function)
    return _with_members_of_modules(used, names)


def _with_members_of_modules(used: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Add what a function names in the user's own modules, such as `settings.ALPHA`."""
    paths, opened = list(used), set()
    for path in paths:  # it grows, for a package's modules
        module = used[path]
        if issubclass(type(module), ModuleType) and module not in opened and is_users(module):
            opened.add(module)
            members = {f"{path}.{name}": vars(module)[name] for name in names if name in vars(module)}
            used |= members
            paths += members
    return used


def _entries_of(value: Any) -> dict[Any, Any]:
    """The entries of a dict, a namespace or a user's dataclass. Anything else has none."""
    kind = type(value)
    if kind in (SimpleNamespace, argparse.Namespace) or (is_dataclass(kind) and not is_built_in(kind)):
        return getattr(value, "__dict__", {})
    return value if kind is dict else {}


def _closure_of(function: FunctionType) -> dict[str, Any]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is still empty
            closure[name] = cell.cell_contents
    return closure


def is_users(definition: FunctionType | type | ModuleType) -> bool:
    """Whether it comes from outside any installed library."""
    name = definition.__name__ if isinstance(definition, ModuleType) else str(definition.__module__)
    if isinstance(definition, FunctionType):  # a wrapper takes the module's name of what it wraps
        name = definition.__globals__.get("__name__", name)
    if name.partition(".")[0] == "fastmcp":
        return False
    if isinstance(definition, FunctionType):
        file = definition.__code__.co_filename
    else:
        file = "__main__" if name == "__main__" else getattr(sys.modules.get(name), "__file__", None) or "<frozen"
    return not any(mark in file for mark in _LIBRARIES)
