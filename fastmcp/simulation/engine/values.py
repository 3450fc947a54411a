"""Short forms of values, by which a store sees that one has changed."""

import hashlib
import math
import numbers
from collections import deque
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from fastmcp.simulation.engine.description import digest

_ROOM = 10_000  # items of a collection, with those inside them
_NUMBERS_PER_ITEM = 100  # an array is that much quicker to read
_LONGEST_TEXT, _LONGEST_LISTED = 200, 100
_MOST_BYTES = 2**24


def short_form(value: Any, room: int = _ROOM) -> Any:
    """A scalar, or a collection of scalars, as one short JSON value. Anything else gives NotImplemented.

    Floats drop their last digits, and a long value stands by the digest of a sample. `room` bounds the items read.
    """
    if isinstance(value, list | tuple | deque) and len(value) > room > 0 and isinstance(value[0], numbers.Real):
        value = np.array(list(value)[:: 1 + len(value) // (room * _NUMBERS_PER_ITEM)], object)
        value = value.astype(np.float64) if set(map(type, value)) <= {int, float, np.float64} else value
    if isinstance(value, np.ndarray) and value.size > _LONGEST_LISTED:
        if value.dtype.kind in "biuf":
            sample = value.flat[:: 1 + value.size // (1 + room * _NUMBERS_PER_ITEM)]
            return digest([value.shape, short_form(weighted_sums(sample))])
        value = value.flat[:: 1 + value.size // (1 + room // 2)]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum):
        return short_form([value.name, value.value], room)
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else float(f"{value:.10g}")
    if value is None or isinstance(value, int | str):
        return value if len(str(value)) <= _LONGEST_TEXT else digest(str(value)[:_MOST_BYTES])
    if isinstance(value, bytes):
        return _digest_of_bytes(value[:_MOST_BYTES], len(value))
    if isinstance(value, numbers.Number | range | slice):
        return str(value)
    if isinstance(value, list | tuple | deque | set | frozenset) and len(value) <= room:
        items = [short_form(item, room // (len(value) + 1)) for item in value]
        if not any(item is NotImplemented for item in items):
            return short_form(str(sorted(items, key=str) if isinstance(value, set | frozenset) else items))
    return NotImplemented


def short_form_of_file(name: str | Path) -> str | None:
    """The digest of a file of data, or None. Files in /proc have no size, and scripts are read as sources instead."""
    path = Path(name)
    if path.suffix == ".py" or not path.is_file() or not (size := path.stat().st_size):
        return None
    with path.open("rb") as file:
        return f"a file with the digest {_digest_of_bytes(file.read(_MOST_BYTES), size)}"


def _digest_of_bytes(start: bytes, size: int) -> str:
    return digest([size, hashlib.sha256(start).hexdigest()])


def weighted_sums(array: Any) -> list[float]:
    """Two checksums that bear rounding: weighted sums of the positive and the negative values, so nothing cancels."""
    values = np.nan_to_num(np.ravel(array).astype(np.float64), posinf=0, neginf=0)
    weighted = values * ((2 + np.cos(np.arange(len(values)))) / (3 * len(values)))
    return [float(weighted[values > 0].sum()), float(weighted[values < 0].sum())]
