"""What a store of version 1 knew of a scenario's functions: their values, inside the description."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fastmcp.simulation.engine.values import shown


def stored_values(description: Any, today: Mapping[str, Any]) -> dict[str, Any]:
    """The stored numbers and lists of numbers that no value of their name has today, by the path of one such."""
    paths = defaultdict(list)
    for path in today:
        owner, _, name = path.rpartition(".")
        if not (owner.endswith(".function") and f"{owner.removesuffix('.function')}.{name}" in today):
            paths[name].append(path)  # but not a default that a partial overrides
    values = {}
    for name, value in _named_entries(description):
        with contextlib.suppress(TypeError, ValueError):  # numbers were written as text, unless they were whole
            is_list = isinstance(value, list)
            stored = shown([float(item) for item in value] if is_list else float(value))
            alike = [path for path in paths[name] if (_is_list if is_list else _is_number)(today[path])]
            if alike and all(today[path] != stored for path in alike):
                values[alike[0]] = stored
    return values


def _is_number(entry: Any) -> bool:
    return type(entry) in (int, float)


def _is_list(entry: Any) -> bool:
    return isinstance(json.loads(str(entry)), list)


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
