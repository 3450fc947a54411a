"""Plain JSON descriptions of scenarios, by which a store recognises them."""

import dataclasses
import functools
import hashlib
import json
import numbers
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

# Bytecode differs between versions of Python, so each version's hash has its own name.
_CODE = f"code_{sys.implementation.cache_tag}"
_DEEPEST = 12


def digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def describe(value: Any, depth: int = 0) -> Any:
    """Numbers, text, lists, and dicts of attributes. Mappings become lists, so that every entry is compared."""
    inner = functools.partial(describe, depth=depth + 1)
    match value:
        case None | bool() | str():
            return value
        case numbers.Real():
            return int(float(value)) if float(value).is_integer() else repr(float(value))
        case _ if depth > _DEEPEST:
            return type(value).__name__
        case np.ndarray() | np.generic():
            return inner(value.tolist()) if value.size <= 1000 else digest(inner(value.tolist()))
        case list() | tuple() | range():
            return list(map(inner, value))
        case Mapping():
            return sorted(([str(key), inner(item)] for key, item in value.items()), key=lambda pair: pair[0])
        case type() | ModuleType() | np.ufunc():
            return value.__name__
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case MethodType():
            return [value.__name__, inner(value.__self__)]
        case FunctionType():
            return _describe_function(value, depth)
    if dataclasses.is_dataclass(value):
        attributes = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    elif hasattr(value, "get_params"):  # scikit-learn's
        attributes = value.get_params(deep=False)
    else:
        attributes = {name: item for name, item in getattr(value, "__dict__", {}).items() if name[0] != "_"}
    name = getattr(value, "__name__", type(value).__name__)
    return {"type": name} | {attribute: inner(item) for attribute, item in attributes.items()}


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _describe_function(function: FunctionType, depth: int) -> dict[str, Any]:
    """Its code, and the constants and sibling functions that it refers to. Lists and dicts may be mere state."""
    codes = list(_code_objects(function.__code__))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    used = {name: function.__globals__.get(name) for code in codes for name in code.co_names}
    used |= dict(zip(function.__code__.co_freevars, cells, strict=True))
    constants = {
        name: describe(item, depth + 4)
        for name, item in used.items()
        if isinstance(item, numbers.Real | str | tuple | np.ndarray)
        or (isinstance(item, FunctionType) and item.__module__ == function.__module__)
    }
    program = [[code.co_code.hex(), code.co_names, describe(code.co_consts)] for code in codes]
    defaults = describe([function.__defaults__, function.__kwdefaults__], depth + 4)
    return {"function": function.__name__, _CODE: digest(program), "defaults": defaults, **constants}


def differences(stored: Any, given: Any, path: str = "") -> list[str]:
    """Where two descriptions disagree. An attribute that only one has, as after an upgrade, is no difference."""
    if isinstance(stored, dict) and isinstance(given, dict) and stored.keys() & given.keys():
        shared = [name for name in stored if name in given]
        return [each for name in shared for each in differences(stored[name], given[name], f"{path}.{name}")]
    if isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given) and "{" in str(stored):
        return [
            each
            for i, pair in enumerate(zip(stored, given, strict=True))
            for each in differences(*pair, f"{path}[{i}]")
        ]
    if stored == given:
        return []
    if path.endswith(_CODE):
        return [f"the code of {path[1:].removesuffix('.' + _CODE)} has changed"]
    return [f"{path[1:]} is {stored} there and {given} here".replace("'", "")]
