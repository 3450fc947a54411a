"""Plain JSON descriptions of scenarios, by which a store recognises them."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import json
import numbers
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

# Bytecode differs between versions of Python, so each version's hash has its own name.
_CODE = f"code_{sys.implementation.cache_tag}"
# Marks a value that may be a setting, or mere state such as a counter or a cache.
STATE = "~"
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
            return list(map(inner, value)) if len(value) <= _LONGEST else digest(list(map(inner, value)))
        case Mapping():
            return inner(sorted(([str(key), item] for key, item in value.items()), key=lambda pair: pair[0]))
        case type() | ModuleType() | np.ufunc():
            return value.__name__
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case MethodType():
            return inner([value.__func__, value.__self__])
        case FunctionType():
            return _describe_function(value, inner)
    if hasattr(type(value), "__array__"):
        return inner(np.asarray(value).tolist())
    if hasattr(value, "__wrapped__"):  # by Numba, or a cache
        return inner(inspect.unwrap(value))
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
    return {"type": name} | {attribute: inner(item) for attribute, item in attributes.items()}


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


def _describe_function(function: FunctionType, inner: Any) -> dict[str, Any]:
    """Its code, and the values that it refers to."""
    used, described = inspect.getclosurevars(function).nonlocals if function.__closure__ else {}, {}
    if _is_users(function):
        program = list(_instructions(function.__code__))
        names = [name for step, name in program if step in ("LOAD_GLOBAL", "LOAD_NAME")]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__} | dict(used)
        described = {_CODE: digest(repr(program)), "defaults": inner([function.__defaults__, function.__kwdefaults__])}
    values = {STATE * isinstance(item, list | dict | set) + name: inner(item) for name, item in used.items()}
    return {"function": function.__name__} | described | values


def differences(stored: Any, given: Any, path: str = "") -> list[str]:
    """Where two descriptions disagree. An attribute that only one has, as after an upgrade, is no difference.

    The sentences about what may be mere state start with STATE.
    """
    if isinstance(stored, dict) and isinstance(given, dict) and stored.keys() & given.keys():
        shared = [name for name in stored if name in given]
        return [each for name in shared for each in differences(stored[name], given[name], f"{path}.{name}")]
    if isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given) and "{" in str(stored):
        pairs = enumerate(zip(stored, given, strict=True))
        return [each for i, pair in pairs for each in differences(*pair, f"{path}[{i}]")]
    if stored == given:
        return []
    name = STATE * (STATE in path) + path[1:].replace(STATE, "")
    if name.endswith(_CODE):
        return [f"{name.removesuffix('.' + _CODE)} has other code"]
    return [f"{name} is {stored!s:.200} there and {given!s:.200} here".replace("'", "")]
