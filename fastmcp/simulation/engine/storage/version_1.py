"""What a store of version 1 knew of a scenario's functions: their values, inside the description."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fastmcp.simulation.engine.values import short_form


def stored_values(description: Any, today: Mapping[str, Any]) -> dict[str, Any]:
    """The stored numbers and lists of numbers that have given way to others of the same name, by today's paths."""
    paths = defaultdict(list)
    for path in today:
        owner, _, name = path.rpartition(".")
        if not (owner.endswith(".function") and f"{owner.removesuffix('.function')}.{name}" in today):
            paths[name].append(path)  # but not a default that a partial overrides
    stored = defaultdict(list)
    for name, value in _named_entries(description):
        with contextlib.suppress(TypeError, ValueError):  # numbers were written as text, unless they were whole
            numbers = [float(item) for item in value] if isinstance(value, list) else float(value)
            stored[name].append(short_form(numbers))
    values = {}
    for name, entries in stored.items():
        gone = [entry for entry in entries if all(today[path] != entry for path in paths[name])]
        new = [path for path in paths[name] if today[path] not in entries]
        for entry, path in itertools.product(gone, new):
            if (_is_number(entry) and _is_number(today[path])) or (_is_list(entry) and _is_list(today[path])):
                values[path] = entry
    return values


def _is_number(entry: Any) -> bool:
    return type(entry) in (int, float)


def _is_list(entry: Any) -> bool:
    return str(entry).startswith("[")


def _named_entries(description: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(description, list):
        if len(description) == 2 and isinstance(description[0], str):  # an item of a mapping
            yield description[0], description[1]
        for item in description:
            yield from _named_entries(item, depth)
    elif isinstance(description, dict):
        for name, item in description.items():
            if depth and "+" not in name:  # "+" marked a second entry for the same value, and "~" possible state
                yield name.lstrip("~"), item
            yield from _named_entries(item, depth + 1)
