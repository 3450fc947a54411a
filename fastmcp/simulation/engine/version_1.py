"""What a store of version 1 knew of a scenario's functions: their values, inside the description."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from fastmcp.simulation.engine.references import shown


def stored_values(description: Any, today: Mapping[str, Any]) -> dict[str, Any]:
    """The numbers and lists of numbers whose name alone tells their path among today's `References.values`."""
    stored, paths = defaultdict(list), defaultdict(list)
    for name, value in _named_entries(description):
        stored[name].append(value)
    for path in today:
        paths[path.rpartition(".")[2]].append(path)
    values = {}
    for name in stored.keys() & paths.keys():
        (value, *other_values), (path, *other_paths) = stored[name], paths[name]
        if other_values or other_paths:
            continue
        with contextlib.suppress(TypeError, ValueError):  # numbers were written as text, unless they were whole
            if type(today[path]) in (int, float):
                values[path] = shown(float(value))
            elif isinstance(value, list) and isinstance(json.loads(today[path]), list):
                values[path] = shown([float(item) for item in value])
    return values


def _named_entries(description: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(description, list):
        for item in description:
            yield from _named_entries(item, depth)
    elif isinstance(description, dict):
        for name, item in description.items():
            if depth and "+" not in name:  # "+" marked a second entry for the same value, and "~" possible state
                yield name.lstrip("~"), item
            yield from _named_entries(item, depth + 1)
