"""The source of a scenario's functions, and the values that they visibly refer to.

No such reading sees all that code depends on, so `recheck.py` tests what the code does. This catches the changes that
are too slight to show in the replicates that it has time for, and says what has changed.
"""

import contextlib
import functools
import itertools
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from fastmcp.kernels import jit
from fastmcp.simulation.engine.description import arguments_of, digest, is_estimator
from fastmcp.simulation.engine.members import DICTS, MOST_MEMBERS, is_users, members_of, used_by
from fastmcp.simulation.engine.sources import mentions_of, source_of, with_inner
from fastmcp.simulation.engine.values import short_form, short_form_of_file

_MOST_PATHS, _DEEPEST, _SECONDS = 10_000, 20, 0.3  # where the reading stops
_RECENT = 600  # seconds


class References:
    """The sources and values that can be reached from some arguments, by paths such as "methods.mine.threshold".

    The nearest are read first, while time lasts.
    """

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.sources: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.fingerprints: dict[str, Any] = {}  # of files, compiled code and so on: no use as columns of a frame
        self.defaults: set[str] = set()  # estimators' parameters that are left to their library
        with jit.without_garbage_collection():  # in a large process, one collection can take all the time allowed
            self._read(arguments)

    def _read(self, arguments: Mapping[str, Any]) -> None:
        seen: dict[int, Any] = {}  # it holds the objects, so that no id is used twice
        queue = [(name, value, 0) for name, value in arguments.items()]
        deadline = time.thread_time() + _SECONDS
        for path, value, depth in itertools.islice(queue, _MOST_PATHS):  # the queue grows
            if time.thread_time() > deadline:
                break
            with contextlib.suppress(Exception):  # any look at a proxy may raise; its behaviour is still checked
                if not self._note(path, value) and id(value) not in seen and depth < _DEEPEST:
                    seen[id(value)] = value
                    members = itertools.islice(self._open(path, value).items(), MOST_MEMBERS)
                    queue += [(f"{path}.{name}", member, depth + 1) for name, member in members]

    @property
    def settings(self) -> dict[str, Any]:
        """What a store compares, beside the sources."""
        return self.values | self.fingerprints

    def _note(self, path: str, value: Any) -> bool:
        """Record a value's short form. True if that tells all about it, so that its members need no reading."""
        if isinstance(value, float) and _is_start_time(value):
            return True
        if (entry := short_form(value)) is not NotImplemented:
            self.values[path] = entry
        elif callable(value) and isinstance(name := getattr(value, "__name__", None), str):
            self.values[path] = name
        if isinstance(value, str | Path):
            self._note_file(path, value)
        return entry is not NotImplemented

    def _note_file(self, path: str, name: str | Path) -> None:
        with contextlib.suppress(OSError):
            if content := short_form_of_file(name):
                self.fingerprints[path] = content

    def _open(self, path: str, value: Any) -> Mapping[Any, Any]:
        """The members of a value that are to be read in their turn."""
        if isinstance(value, FunctionType) and is_users(value):
            return self._open_function(path, value)
        members = members_of(value)
        if isinstance(value, (*DICTS, SimpleNamespace, functools.partial)):
            # An option that is added has no stored value to differ from. A cache's keys are seldom text.
            self.fingerprints[f"{path}.keys()"] = short_form({key for key in members if isinstance(key, str)})
        if is_estimator(value):
            parameters = value.get_params(deep=False)
            self.defaults |= {f"{path}.{name}" for name in parameters.keys() - arguments_of(value).keys()}
            return {**members, **parameters}
        return members

    def _open_function(self, path: str, function: FunctionType) -> dict[str, Any]:
        code = function.__code__
        if source := source_of(code):
            self.sources[path] = source
        else:  # as with exec or standard input. Each version of Python compiles in its own way.
            self.fingerprints[f"{path}.code for {sys.implementation.cache_tag}"] = _digest_of_code(code)
        # The source is the file's as it is now, which may have been edited since it was imported.
        floats = {item for each in with_inner(code) for item in each.co_consts if isinstance(item, float)}
        self.fingerprints[f"{path}.constants for {sys.implementation.cache_tag}"] = short_form(floats)
        names = [name for each in with_inner(code) for name in each.co_names]
        mentions = mentions_of(code, source)
        for text in mentions.texts:
            self._note_file(f"{path}.{text}", text)
            if text.isidentifier() and {"environ", "getenv"}.intersection(names):
                self.fingerprints[f"{path}.${text}"] = digest(os.environ.get(text))  # it may be a secret
        return used_by(function, names, mentions)


def _is_start_time(value: float) -> bool:
    """Whether it is a recent reading of a clock, which the next run will not share."""
    return (
        value > _RECENT
        and not value.is_integer()
        and any(0 <= clock() - value < _RECENT for clock in (time.time, time.perf_counter))
    )


def _digest_of_code(code: CodeType) -> str:
    parts = [
        (each.co_code.hex(), each.co_names, [str(short_form(item)) for item in each.co_consts])
        for each in with_inner(code)
    ]
    return digest(parts)
