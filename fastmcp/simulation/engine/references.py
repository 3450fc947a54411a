"""The source of a scenario's functions, and the plain values that they visibly refer to.

No such reading sees all that code depends on, so `recheck.py` tests what the code does. This catches the changes that
are too slight to show in the replicates that it has time for, and says what has changed.
"""

import argparse
import ast
import contextlib
import copy
import functools
import linecache
import numbers
import re
import symtable
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from fastmcp._core.registry import is_built_in
from fastmcp.simulation.engine.description import arguments_of, digest

_LIBRARIES = sysconfig.get_path("stdlib"), "<frozen", "site-packages", "dist-packages"
_DEEPEST, _MOST_ITEMS, _LONGEST_TEXT = 12, 100, 200
_MOST_SUMMED = 100_000


class References:
    """`sources` and `values` are by path, such as "methods.mine.threshold"."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.sources: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.kinds: set[type] = set()  # of all that was met
        self._seen: dict[int, Any] = {}  # it holds the objects, so that no id is used twice
        for name, value in arguments.items():
            self._visit(value, name, 0)

    def _visit(self, value: Any, path: str, depth: int) -> None:
        self.kinds.add(type(value))
        if (entry := shown(value)) is not NotImplemented:
            self.values[path] = entry
        elif id(value) not in self._seen and depth < _DEEPEST:
            self._seen[id(value)] = value
            if isinstance(value, FunctionType) and _is_users(value) and (source := _source_of(value.__code__)):
                self.sources[path] = source
            for name, member in _members(value).items():
                self._visit(member, f"{path}.{name}", depth + 1)


def same_source(one: str, other: str) -> bool:
    """Layout aside, which versions of Python write differently."""
    try:
        return one == other or ast.dump(ast.parse(one)) == ast.dump(ast.parse(other))
    except SyntaxError:  # of a later Python
        return False


def shown(value: Any, depth: int = 0) -> Any:
    """A scalar or a collection of them as one JSON value; else NotImplemented. Floats drop their last digits."""
    if isinstance(value, list | tuple | deque) and len(value) > _MOST_ITEMS and isinstance(value[0], numbers.Real):
        with contextlib.suppress(ValueError):  # not all are numbers
            value = np.array(value)
    if isinstance(value, np.ndarray) and value.size > _MOST_ITEMS:
        sample = value.flat[:: 1 + value.size // _MOST_SUMMED]
        return digest([value.shape, shown(weighted_sums(sample)) if value.dtype.kind in "biuf" else None])
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum | range | slice):
        return str(value)
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else float(f"{value:.10g}")
    if value is None or isinstance(value, int | str):
        return value if len(str(value)) <= _LONGEST_TEXT else digest(value)
    if isinstance(value, numbers.Number):
        return str(value)
    if isinstance(value, list | tuple | deque | set | frozenset) and len(value) <= _MOST_ITEMS and depth < 3:
        items = [shown(item, depth + 1) for item in value]
        if not any(item is NotImplemented for item in items):
            return shown(str(sorted(items, key=str) if isinstance(value, set | frozenset) else items))
    return NotImplemented


def weighted_sums(array: Any) -> list[float]:
    """Of the positive and the negative values: they follow every value and its place, and nothing cancels."""
    values = np.nan_to_num(np.ravel(array).astype(np.float64), posinf=0, neginf=0)
    weighted = values * ((2 + np.cos(np.arange(len(values)))) / (3 * len(values)))
    return [float(weighted[values > 0].sum()), float(weighted[values < 0].sum())]


def _members(value: Any) -> Mapping[Any, Any]:
    """What is followed. Libraries' own code and state are not, since an upgrade may change them harmlessly."""
    match value:
        case Mapping():
            named = {key: item for key, item in value.items() if isinstance(key, str | numbers.Number | tuple)}
            return named if len(named) <= _MOST_ITEMS else {}
        case list() | tuple() | deque():
            return dict(enumerate(value)) if len(value) <= _MOST_ITEMS else {}
        case functools.partial():
            return {"function": value.func, **dict(enumerate(value.args)), **value.keywords}
        case MethodType():
            return {"function": value.__func__, "self": value.__self__}
        case FunctionType():
            return _used_by(value)
        case staticmethod() | classmethod():
            return {"function": value.__func__}
        case property():
            return {"function": value.fget}
        case type():
            bases = filter(_is_users, reversed(value.__mro__))
            members = {name: item for base in bases for name, item in vars(base).items()}
            return {name: item for name, item in members.items() if name == "__call__" or not name.endswith("_")}
        case ModuleType():
            return {}
        case SimpleNamespace() | argparse.Namespace():
            return vars(value)
    if _is_users(type(value)):
        slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
        return {"class": type(value), **getattr(value, "__dict__", {}), **slots}
    return {"function": value.__wrapped__} if hasattr(value, "__wrapped__") else arguments_of(value)


def _used_by(function: FunctionType) -> dict[str, Any]:
    """Its closure and, if it is the user's, its defaults, attributes and the globals that it names."""
    code, used = function.__code__, {}
    if _is_users(function):
        names = list(_names_in(code))
        for name in filter(function.__globals__.__contains__, _globals_among(names, code)):
            used[name] = value = function.__globals__[name]
            if isinstance(value, ModuleType) and _is_users(value):
                used |= {f"{name}.{member}": vars(value)[member] for member in names if member in vars(value)}
        positional = reversed(code.co_varnames[: code.co_argcount])
        used |= dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        used |= (function.__kwdefaults__ or {}) | vars(function)
    elif hasattr(function, "__wrapped__"):
        return {"function": function.__wrapped__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is still empty
            used[name] = cell.cell_contents
    return used


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _globals_among(names: list[str], code: CodeType) -> list[str]:
    """Without the names of attributes, which a script's own variables may happen to have too."""
    source = _source_of(code)
    if source is None:
        return [name for name in names if name not in code.co_varnames]
    scopes = [symtable.symtable(re.sub(r"\bnonlocal\b", "global", source), "function", "exec")]  # it stands alone
    for scope in scopes:
        scopes += scope.get_children()
    variables = {symbol.get_name() for scope in scopes for symbol in scope.get_symbols() if symbol.is_global()}
    return [name for name in names if name in variables]


def _is_users(definition: FunctionType | type | ModuleType) -> bool:
    """Whether it comes from outside any installed library."""
    if isinstance(definition, FunctionType):
        file = definition.__code__.co_filename
    else:
        name = definition.__name__ if isinstance(definition, ModuleType) else definition.__module__
        if name.partition(".")[0] == "fastmcp":
            return False
        file = "__main__" if name == "__main__" else getattr(sys.modules.get(name), "__file__", None) or "<frozen"
    return not (is_built_in(definition) or any(mark in file for mark in _LIBRARIES))


@functools.lru_cache(maxsize=64)
def _definitions(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    except SyntaxError:  # the file has been edited since it was run
        return []


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _source_of(code: CodeType) -> str | None:
    """Without comments, docstring and decorators. `inspect` would give a lambda's whole line."""
    linecache.checkcache(code.co_filename)
    steps = [(line, start) for line, _, start, end in code.co_positions() if line and start is not None and end]
    for node in reversed(_definitions("".join(linecache.getlines(code.co_filename)))):  # inner ones first
        if isinstance(node, ast.Lambda):
            begins, ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
            if code.co_name == "<lambda>" and steps and all(begins <= step <= ends for step in steps):
                return ast.unparse(node)
        elif node.name == code.co_name and _first_line(node) == code.co_firstlineno:
            bare = copy.copy(node)
            bare.decorator_list = []
            bare.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
            return ast.unparse(bare)
    return None
