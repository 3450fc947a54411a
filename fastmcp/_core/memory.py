"""Refuses an array that cannot fit. The system would grant it, and end the process when it is filled."""

import contextlib
import math
import os
from pathlib import Path

_ALWAYS_FITS = 2**28  # bytes
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_memory(what: str, size: int) -> None:
    """`size` is in bytes."""
    if size > _ALWAYS_FITS and size > (limit := _limit()):
        raise ValueError(
            f"{what} would take {size / 1e9:.1f} GB, and this process can have {limit / 1e9:.1f} GB; "
            "pass fewer tables at a time"
        )


def _limit() -> float:
    """The least of the machine's memory, its container's and `ulimit -v`. Windows refuses an allocation by itself."""
    if os.name != "posix":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)
