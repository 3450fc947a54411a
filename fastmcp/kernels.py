"""In a checkout, makes the top-level `kernels/` folder importable as `fastmcp.kernels`, as in the wheel."""

from pathlib import Path
from typing import TYPE_CHECKING

__path__ = [str(Path(__file__).resolve().parent.parent / "kernels")]

if TYPE_CHECKING:
    from kernels import jit as jit
    from kernels import normal_maximum as normal_maximum
    from kernels import normal_range as normal_range
    from kernels import panels as panels
    from kernels import streams as streams
    from kernels import studentized as studentized
