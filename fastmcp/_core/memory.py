"""Refuses work that cannot fit in memory. Linux would grant the arrays, and kill the process as it fills them."""

import contextlib
import math
import os
import sys
from pathlib import Path

from fastmcp._core.threads import thread_count

_SMALL = 10**7  # bytes: not worth asking the system about
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def capacity() -> float:
    """The bytes of the machine, or the lower limit of this container or process."""
    if sys.platform == "win32":  # it refuses an array that it cannot back
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text(encoding="ascii")))
    return min((limit for limit in limits if limit > 0), default=math.inf)


def require(job: str, needed: float) -> None:
    """Raise if `needed` bytes can never be had."""
    if needed > _SMALL and needed > capacity():
        raise ValueError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, but this process can have {capacity() / 1e9:,.1f} GB"
        )


def threads_that_fit(job: str, bytes_each: float, n_jobs: int | None) -> int | None:
    """`n_jobs`, or fewer if the threads' work spaces would take over half of the memory. Raises if one cannot fit."""
    if bytes_each <= _SMALL:
        return n_jobs
    require(job, bytes_each)
    return int(max(1, min(thread_count(n_jobs), capacity() / (2 * bytes_each))))
