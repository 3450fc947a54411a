"""Plain JSON descriptions of scenarios, by which a store recognises them."""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import json
import logging
import numbers
import operator
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from fastmcp.data.frames import is_frame
from fastmcp.models.estimators import Estimators
from fastmcp.models.joined import Families

# Bytecode differs between versions of Python, so each version's hash has its own name.
_CODE = f"code_{sys.implementation.cache_tag}"
# Marks a value that may be a setting, or mere state such as a counter or a cache.
STATE = "~"
# Marks an entry that older stores lack. A description may only grow by entries, or they would be refused.
_ADDED = "+"
_SHOWN_BY_REPR = complex, bytes, slice, Decimal, Enum, re.Pattern, operator.itemgetter, operator.attrgetter
_INSIDE_CLASS = 0  # among the ids of what is being described
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEEPEST, _LONGEST = 16, 1000


def digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def describe(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Numbers, text, lists, and dicts of attributes. Mappings become lists, so that every entry is compared."""
    inner = functools.partial(describe, within=(*within, id(value)))
    match value:
        case None | bool() | str():
            return value
        case numbers.Real():
            return int(float(value)) if float(value).is_integer() else repr(float(value))
        case _ if id(value) in within or len(within) > _DEEPEST:
            return type(value).__name__
        case list() | tuple() | range():
            return (
                list(map(inner, value)) if len(value) <= _LONGEST else digest(_as_first_stored(list(map(inner, value))))
            )
        case Mapping():
            return inner(sorted(([str(key), item] for key, item in value.items()), key=lambda pair: pair[0]))
        case type() | ModuleType() | np.ufunc():
            return value.__name__
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case MethodType():
            return inner([value.__func__, value.__self__])
        case FunctionType():
            return _describe_function(value, inner, within)
        case logging.Logger():  # it refers to every logger of the process
            return {"type": type(value).__name__, "name": value.name}
    if hasattr(type(value), "__array__"):
        return inner(np.asarray(value).tolist())
    if hasattr(value, "__wrapped__"):  # by Numba, or a cache
        wrapped = inner(inspect.unwrap(value))
        if isinstance(wrapped, dict) and callable(value) and _is_users(type(value).__call__):
            wrapped[f"{STATE}{_ADDED}wrapper"] = _describe_object(value, inner, within)
        return wrapped
    return _describe_object(value, inner, within)


def _as_first_stored(described: Any) -> Any:
    if isinstance(described, dict):
        return {name: _as_first_stored(item) for name, item in described.items() if _ADDED not in name[:2]}
    return list(map(_as_first_stored, described)) if isinstance(described, list) else described


def _describe_object(value: Any, inner: Any, within: tuple[int, ...]) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        attributes = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    elif hasattr(value, "get_params"):  # scikit-learn's
        attributes = value.get_params(deep=False)
    else:
        slots = {name: getattr(value, name, None) for kind in type(value).__mro__ for name in _slots(kind)}
        state = getattr(value, "__dict__", {}) | slots
        attributes = {STATE * name.startswith("_") + name: item for name, item in state.items()}
    if callable(value) and _is_users(type(value).__call__):
        attributes["__call__"] = type(value).__call__
    name = getattr(value, "__name__", type(value).__name__)
    entries = _entries(attributes, inner, within) | _members("__class__", type(value), within)
    return {"type": name} | entries | _hidden_content(value, inner)


def _hidden_content(value: Any, inner: Any) -> dict[str, Any]:
    """What an object's attributes do not show."""
    if isinstance(value, set | frozenset):
        return {
            f"{STATE * isinstance(value, set)}{_ADDED}members": inner(sorted(digest(inner(member)) for member in value))
        }
    if isinstance(value, _SHOWN_BY_REPR) and " at 0x" not in (text := repr(value)):
        return {f"{_ADDED}value": text if len(text) <= _LONGEST else digest(text)}
    if isinstance(value, date | timedelta):  # it may be when the run began
        return {f"{STATE}{_ADDED}value": str(value)}
    if isinstance(value, Estimators | Families):  # the one kind of mapping whose order counts
        return {f"{_ADDED}labels": inner(value.labels)}
    if hasattr(value, "get_params") and any(name.endswith("_") for name in getattr(value, "__dict__", ())):
        with contextlib.suppress(Exception):  # pickling may raise anything
            return {f"{STATE}{_ADDED}fit": hashlib.sha256(pickle.dumps(value, 5)).hexdigest()[:16]}
    return {}


def _entries(items: Mapping[str, Any], inner: Any, within: tuple[int, ...]) -> dict[str, Any]:
    """Those described as a number, a name or a list get a second entry for what that leaves out."""
    entries = {name: inner(item) for name, item in items.items()}
    for name, item in items.items():
        bare = name.removeprefix(STATE)
        added = name.removesuffix(bare) + _ADDED + bare
        if isinstance(item, type):
            entries |= _members(bare, item, within)
        elif isinstance(item, numbers.Integral) and abs(int(item)) >= 2**53:
            entries[added] = str(item)
        elif hasattr(type(item), "__array__") and is_frame(item):
            entries[added] = inner(list(item.columns))
    return entries


def _members(name: str, kind: type, within: tuple[int, ...]) -> dict[str, Any]:
    """The methods and constants of a user's class. The scenario may use none of them, so they count as state."""
    if _INSIDE_CLASS in within:  # classes that refer to each other would be walked along every path
        return {}
    members = {}
    for base in filter(_is_users_class, reversed(kind.__mro__)):
        for member, item in vars(base).items():
            if member in ("__init__", "__post_init__", "__call__") or not member.endswith("_"):
                with contextlib.suppress(Exception):  # an unused method may name objects that are not yet whole
                    members[member] = describe(
                        item.fget if isinstance(item, property) else item, (*within, _INSIDE_CLASS)
                    )
    return {STATE + _ADDED + name: {"type": kind.__name__} | members} if members else {}


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__.partition(".")[0] == "fastmcp":
        return False
    return kind.__module__ == "__main__" or bool(file and not file.startswith(_INSTALLED))


def _slots(kind: type) -> list[str]:
    return [name for name in vars(kind).get("__slots__", ()) if not name.startswith("__")]


def _is_users(function: Any) -> bool:
    """Whether it is Python code from outside any library, and so may change between two runs."""
    if not isinstance(function, FunctionType) or str(function.__module__).partition(".")[0] == "fastmcp":
        return False
    return not function.__code__.co_filename.startswith(_INSTALLED)


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """What the code does, without its docstring and its line numbers."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        else:
            yield step.opname, sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval


def _wiring(code: CodeType) -> Iterator[Any]:
    """What those instructions leave out: the positions of the arguments, and the keywords of calls."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _wiring(step.argval)
        elif step.opname == "KW_NAMES":
            yield code.co_consts[step.arg or 0]
        elif step.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE")):
            yield step.arg


def _describe_function(function: FunctionType, inner: Any, within: tuple[int, ...]) -> dict[str, Any]:
    """Its code, and the values that it refers to."""
    used, described = inspect.getclosurevars(function).nonlocals if function.__closure__ else {}, {}
    if _is_users(function):
        program = list(_instructions(function.__code__))
        names = [name for step, name in program if step in ("LOAD_GLOBAL", "LOAD_NAME")]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__} | dict(used)
        described = {_CODE: digest(repr(program)), "defaults": inner([function.__defaults__, function.__kwdefaults__])}
        described[_ADDED + _CODE] = digest(list(_wiring(function.__code__)))
        own = {name: item for name, item in vars(function).items() if not name.startswith("__")}
        described |= {f"{STATE}{_ADDED}__dict__": inner(own)} if own else {}
    values = {STATE * isinstance(item, list | dict | set) + name: item for name, item in used.items()}
    return {"function": function.__name__} | described | _entries(values, inner, within)


def differences(stored: Any, given: Any, path: str = "") -> list[str]:
    """Where two descriptions disagree. An attribute that only one has, as after an upgrade, is no difference.

    The sentences about what may be mere state start with STATE.
    """
    if isinstance(stored, dict) and isinstance(given, dict) and stored.keys() & given.keys():
        here = {name.removeprefix(STATE): name for name in given}  # a number may have become a list
        shared = [(name, here[bare]) for name in stored if (bare := name.removeprefix(STATE)) in here]
        found = (differences(stored[a], given[b], f"{path}.{a if STATE in a else b}") for a, b in shared)
        return list(dict.fromkeys(each for sentences in found for each in sentences))
    if isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given) and "{" in str(stored):
        pairs = enumerate(zip(stored, given, strict=True))
        return [each for i, pair in pairs for each in differences(*pair, f"{path}[{i}]")]
    if stored == given:
        return []
    name = STATE * (STATE in path) + path[1:].replace(STATE, "").replace(_ADDED, "")
    if name.endswith(_CODE):
        return [f"{name.removesuffix('.' + _CODE)} has other code"]
    return [f"{name} is {stored!s:.200} there and {given!s:.200} here".replace("'", "")]
