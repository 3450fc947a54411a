"""Progress bars."""

import sys
from typing import Any


def progress_bar(total: int, unit: str, show: bool | None = None) -> Any:
    """A bar on stderr with the time left. By default it shows on a terminal or in a notebook, and nowhere else."""
    from tqdm import tqdm

    if show is None:
        show = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    return tqdm(total=total, unit=f" {unit}", unit_scale=total > 1000, disable=not show, leave=False, delay=0.2)
