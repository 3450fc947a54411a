"""The mark that `batched` leaves on a function."""

import functools
from typing import Any

BATCH_SIZE = "_fastmcp_batch_size"


def is_batched(function: Any) -> bool:
    return own_batch_size(function) is not None


def own_batch_size(function: Any) -> int | None:
    """The batch size that `batched` recorded on a function, even under a partial. None if it is not batched."""
    if isinstance(function, functools.partial):
        return own_batch_size(function.func)
    # An object may have the mark on its class's __call__.
    size = getattr(function, BATCH_SIZE, getattr(type(function).__call__, BATCH_SIZE, None))
    return size if isinstance(size, int) else None
